// Building elements. Strings always become text nodes, never markup.
/** @import { Attributes, Child, ElementOf } from "./types.js" */

/**
 * h("button.primary", { onclick }, "Run"). Children that are null or false are left out.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {...(Attributes | Child)} rest
 * @returns {ElementOf<Selector>}
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.map((name) => `dl-${name}`).join(" ");
  const options = /** @type {Attributes} */ (rest[0]?.constructor === Object ? rest.shift() : {});
  for (const [name, value] of Object.entries(options)) {
    if (name.startsWith("on"))
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value !== null && value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  return /** @type {ElementOf<Selector>} */ (fill(element, /** @type {Child[]} */ (rest)));
}

export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...kept);
  return element;
}

/** @type {(element: Element, selector: string) => HTMLElement[]} */
export const all = (element, selector) =>
  Array.from(/** @type {NodeListOf<HTMLElement>} */ (element.querySelectorAll(selector)));

export const button = (label, onclick, options = {}) =>
  h("button.button", { type: "button", onclick, ...options }, label);

/** `choices` are [value, label] pairs. */
export function picker(label, choices, chosen, onpick) {
  const options = choices.map(([value, text]) =>
    h("option", { value: String(value), selected: value === chosen }, text),
  );
  const onchange = (event) => onpick(choices[event.target.selectedIndex][0]);
  return h("select.picker", { "aria-label": label, onchange }, options);
}

export function stepper(what, at, count, onmove) {
  const move = (label, sign, by) =>
    button(sign, () => onmove(at + by), {
      "aria-label": `${label} ${what}`,
      "aria-disabled": at + by < 0 || at + by >= count ? "true" : null,
    });
  const place = h("span.place", { "aria-live": "polite" }, `${what} ${at + 1} of ${count}`);
  return [move("Previous", "←", -1), place, move("Next", "→", 1)];
}

/** Like `fill`, but a focused control stays focused although it is built anew. */
export function refill(element, ...children) {
  const controls = () => [...element.querySelectorAll("button, select")];
  const at = controls().indexOf(document.activeElement);
  fill(element, children);
  controls()[at]?.focus({ preventScroll: true });
}

export function download(name, blob) {
  const link = h("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** A notebook's frame and a page on plain HTTP have no clipboard, but may copy a selection. */
export async function copy(element) {
  try {
    await navigator.clipboard.writeText(element.textContent);
  } catch {
    getSelection().selectAllChildren(element);
    document.execCommand("copy");
  }
}

export const fixed = (value, digits = 3) =>
  typeof value === "number" ? value.toFixed(digits).replace("-", "−") : "–";
export const signed = (value, digits = 2) =>
  value < 0 ? `(${fixed(value, digits)})` : fixed(value, digits);
export const count = (n, noun, plural = `${noun}s`) =>
  `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;
export const percent = (share) =>
  share < 0.01 ? "under 1%" : share > 0.99 ? "over 99%" : `${Math.round(share * 100)}%`;
export const list = (items) => new Intl.ListFormat("en-GB").format(items);
export const clip = (text, most) => {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
};
export const duration = (seconds) =>
  seconds < 90 ? `${Math.max(1, Math.round(seconds))} s` : `${Math.round(seconds / 60)} min`;
