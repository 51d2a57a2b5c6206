// Exports a batch's starred rows as a figure for a paper, or as one offline HTML file.
import { button, fill, h, picker } from "./dom.js";
import { captionPanel, checkbox, fileStem, saveExport, WIDTHS } from "./figurefiles.js";
import { ask } from "./server.js";

const FORMATS = ["pdf", "svg", "png"].map((kind) => [kind, kind.toUpperCase()]);

/**
 * @param {object} batch
 * @param {string} batch.source The results, as the server names them.
 * @param {string} batch.name The batch's name, which the downloads take.
 * @param {() => Iterable<string>} batch.itemIds Returns the ids of the starred rows.
 * @param {string[]} batch.columns The columns' labels.
 * @param {string[]} batch.names The columns' headings in the grid.
 * @returns {HTMLElement}
 */
export function figureExport({ source, name, itemIds, columns, names }) {
  const figure = { kind: "pdf", width: WIDTHS[0][0] };
  const charts = checkbox("Add ATED’s weights and CAMD’s posteriors");
  const chooser = columnChooser(new Map(columns.map((label, index) => [label, names[index]])));
  const caption = captionPanel();
  const status = h("span.hint", { role: "status" });
  const problem = h("p.problem", { role: "alert" });
  let busy = false;

  /** @param {{ kind: string, width?: number, charts?: boolean }} format */
  async function start(format) {
    if (busy) return;
    const items = [...itemIds()];
    problem.textContent = items.length ? "" : "Star the items that you want first.";
    if (!items.length) return;
    busy = true;
    status.textContent = "Exporting…";
    try {
      const stem = `${fileStem(name)}-${format.kind === "html" ? "report" : "figure"}`;
      const request = { ...format, ...chooser.choices(), name: stem, items };
      const reply = await ask("figure", request, { source });
      problem.textContent = saveExport(reply, stem, format.kind, caption);
    } catch (error) {
      problem.textContent = error.message;
    } finally {
      busy = false;
      status.textContent = "";
    }
  }

  const draw = button("Figure (PDF)", () => start({ ...figure, charts: charts.input.checked }), {
    title: "The starred items as a figure for a paper",
  });
  const report = button("HTML", () => start({ kind: "html" }), {
    title: "The starred items as one offline HTML file",
  });
  const formats = picker("Figure format", FORMATS, figure.kind, (kind) => {
    figure.kind = kind;
    draw.textContent = `Figure (${kind.toUpperCase()})`;
  });
  const widths = picker("Figure width", WIDTHS, figure.width, (width) => (figure.width = width));
  const options = h(
    "details.figure-options",
    h("summary", "Figure options"),
    h(".links", formats, widths, charts.element),
    chooser.element,
  );
  return h(".figure-export", h(".links", draw, report, status), options, problem, caption.element);
}

/** A line for each column: whether it is shown, its new name, and whether it is highlighted.
 * @param {Map<string, string>} names The name to show for each column's label. */
function columnChooser(names) {
  const lines = [...names].map(([label, name]) => ({
    label,
    shown: checkbox(name, true),
    heading: h("input", {
      type: "text",
      maxlength: 80,
      placeholder: "New name",
      "aria-label": `New name for ${name}`,
    }),
  }));
  /** @type {string | null} */
  let highlight = null;
  const highlighter = h("span");
  const shownLines = () => lines.filter(({ shown }) => shown.input.checked);

  function update() {
    const shown = shownLines().map(({ label }) => label);
    if (!shown.includes(highlight)) highlight = null;
    for (const line of lines) line.heading.disabled = !line.shown.input.checked;
    const choices = [
      [null, "Highlight no column"],
      ...shown.map((label) => [label, `Highlight ${names.get(label)}`]),
    ];
    fill(
      highlighter,
      picker("Column to highlight", choices, highlight, (label) => (highlight = label)),
    );
  }
  for (const { shown } of lines) shown.input.addEventListener("change", update);
  update();

  function choices() {
    const shown = shownLines();
    const names = shown.map(({ label, heading }) => [label, heading.value.trim()]);
    return {
      // With all of them shown, the server puts each method's variants next to it.
      columns: shown.length === lines.length ? null : shown.map(({ label }) => label),
      rename: Object.fromEntries(names.filter(([, heading]) => heading)),
      highlight,
    };
  }
  const fields = lines.map(({ shown, heading }) => [shown.element, heading]);
  return { element: h(".figure-columns", fields, highlighter), choices };
}
