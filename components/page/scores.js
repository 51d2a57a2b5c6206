// The scores and costs of a results file, as tables and charts.
import { Chart } from "./charts.js";
import { coalesce } from "./coalesce.js";
import { count, fill, h, picker } from "./dom.js";
import { Notice } from "./notice.js";
import { drawCoverage, drawDifficulty, drawTradeOff } from "./scorecharts.js";
import { ask } from "./server.js";

const MEASURES = [
  ["forward_passes", "forward passes"],
  ["tokens", "tokens"],
  ["seconds", "seconds"],
];

/** The intervals take a while for a large file, so nothing is fetched while this is folded. */
export class Scores {
  tradeOff = new Chart("trade-off");
  difficulty = new Chart("difficulty");
  coverage = new Chart("coverage");
  notice = new Notice();
  tables = h(".score-tables");
  remark = h("p.hint");
  sampling = h(
    ".score-tables",
    { hidden: true },
    h(".pair", this.difficulty.element, this.coverage.element),
    this.remark,
  );
  source = "";
  stale = false;

  /** @param {boolean} open */
  constructor(open) {
    this.load = coalesce(this.notice.guard(() => this.fetch()));
    this.element = h(
      "details.section",
      { open, ontoggle: () => this.load() },
      h("summary", "Scores and costs"),
      this.notice.element,
      this.tables,
      this.sampling,
    );
  }

  /** Call it again whenever the results have changed. */
  show(source) {
    if (source !== this.source) {
      fill(this.tables, h("p.hint", "Computing the scores…"));
      this.sampling.hidden = true;
    }
    Object.assign(this, { source, stale: true });
    return this.load();
  }

  async fetch() {
    const { source } = this;
    if (!this.stale || !this.element.open) return;
    this.stale = false;
    const board = await ask("scores", {}, { source });
    if (source !== this.source) return;
    const scored = board.points.length > 0;
    fill(this.tables, h("p.hint", board.caption), scored && figures(board, this.tradeOff));
    this.sampling.hidden = !board.coverage;
    drawDifficulty(this.difficulty, board);
    drawCoverage(this.coverage, board);
    this.remark.textContent = board.coverage ? coverageRemark(board.coverage) : "";
  }
}

function figures(board, chart) {
  const known = MEASURES.filter(([name]) => board.points.some((point) => point[name]));
  const draw = (name) => drawTradeOff(chart, board, name);
  const timed = board.points.some((point) => point.seconds);
  draw("forward_passes");
  return [
    h("p", board.lead),
    table(board.scores),
    h(".costs", [
      h(
        "div",
        h("h4", "Cost for one item"),
        table(board.costs),
        !timed && h("p.hint", "These results hold no times."),
      ),
      h(
        "div",
        h("label.hint", "Cost axis ", picker("Cost axis", known, "forward_passes", draw)),
        chart.element,
      ),
    ]),
    h(
      "details.more-tables",
      h("summary", "What the columns mean"),
      h(
        "dl.terms-list",
        board.terms.map(([name, meaning]) => [h("dt", name), h("dd", meaning)]),
      ),
    ),
    board.sections.map(({ title, note, rows }) =>
      h("details.more-tables", h("summary", title), h("p.hint", note), rows[0] && table(rows)),
    ),
  ];
}

function table([head, ...rows]) {
  // An interval may go under its figure, so that a wide table still fits.
  const parts = (text) => text.split(/ (?=\[)|(?<=\]) /).map((part) => [h("span", part), " "]);
  const cell = (text, index) =>
    index
      ? h("td", { "data-verdict": / (better|worse)$/.exec(text)?.[1] }, parts(text))
      : h("th", { scope: "row" }, text);
  const names = head.map((text) => h("th", { scope: "col" }, text));
  const lines = rows.map((row) => h("tr", row.map(cell)));
  return h(
    ".scroll",
    { tabindex: 0 },
    h("table.scores", h("thead", h("tr", names)), h("tbody", lines)),
  );
}

function coverageRemark({ never, needed, note }) {
  const median = needed
    ? `The median question needs ${count(needed, "sample")} for a 95% chance of a right one. `
    : "";
  return `${median}${Math.round(100 * never)}% of the questions got no right sample. The fit describes these few samples; it does not establish the tail. ${note}`;
}
