// What the exports of a run and of a batch share: the downloads, and the suggested caption.
import { button, copy, download, h } from "./dom.js";

/** @type {[number, string][]} In inches. */
export const WIDTHS = [
  [7, "Two columns wide (7 in)"],
  [3.25, "One column wide (3.25 in)"],
];

/** A name that both a file system and LaTeX's \includegraphics accept.
 * @param {string} name */
export function fileStem(name) {
  const words = name.match(/[\p{L}\p{M}\p{N}_]+/gu) ?? ["decodelens"];
  return [...words.join("-")].slice(0, 50).join("");
}

/** @param {string} label */
export function checkbox(label, checked = false) {
  const input = h("input", { type: "checkbox", checked });
  return { input, element: h("label.figure-check", input, label) };
}

/** Shows the LaTeX for the figure that was exported last, to copy or to download. */
export function captionPanel() {
  const text = h("pre", { tabindex: 0 });
  const copied = h("span.hint", { role: "status" });
  let fileName = "";
  const actions = h(
    ".links",
    h("b", "Suggested caption"),
    button("Copy the caption", async () => {
      await copy(text);
      copied.textContent = "Copied.";
    }),
    button("Download the caption", () => download(fileName, new Blob([text.textContent]))),
    button("Close", () => (element.hidden = true), { "aria-label": "Close the caption" }),
    copied,
  );
  const element = h(".figure-caption", { hidden: true }, actions, text);
  /** @type {(caption: string, stem: string) => void} */
  const show = (caption, stem) => {
    fileName = `${stem}-caption.tex`;
    text.textContent = caption;
    copied.textContent = "";
    element.hidden = false;
  };
  return { element, show };
}

/**
 * Downloads an export and shows its caption.
 * @param {{ content: string, caption: string, warnings: string[] }} reply See app/server/figures.py.
 * @param {string} stem
 * @param {string} kind
 * @param {ReturnType<typeof captionPanel>} panel
 * @returns {string} The server's warnings.
 */
export function saveExport({ content, caption, warnings }, stem, kind, panel) {
  const characters = atob(content);
  const bytes = new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
  download(`${stem}.${kind}`, new Blob([bytes]));
  if (caption) panel.show(caption, stem);
  return warnings.join(" ");
}
