// The Benchmarks tab: published results, a user's results file, or a small evaluation run here.
import { Chart } from "./charts.js";
import { button, clip, count, fill, h, picker } from "./dom.js";
import { smallSet } from "./evaluations.js";
import { files } from "./files.js";
import { Notice } from "./notice.js";
import { drawCoverage, drawDifficulty, drawTradeOff } from "./scorecharts.js";
import { ask, catalogue } from "./server.js";
import { session } from "./session.js";

const MEASURES = [
  ["forward_passes", "forward passes"],
  ["tokens", "tokens"],
  ["seconds", "seconds"],
];
const notice = new Notice();

export function mountBenchmarks(element) {
  const [tradeOff, difficulty, coverage] = ["trade-off", "difficulty", "coverage"].map(
    (name) => new Chart(name),
  );
  const [about, measures, numbers, remark, disputes] = [
    h("div"),
    h("div"),
    h(".scroll"),
    h("p.hint"),
    h("section.section"),
  ];
  const sampling = h("section.section", h(".pair", difficulty.element, coverage.element), remark);
  const body = h(
    ".session",
    { hidden: true },
    h("section.section", about, measures, tradeOff.element, numbers),
    sampling,
    disputes,
  );
  let latest;

  async function show(source) {
    latest = source;
    body.hidden = true;
    const board = await ask("results", {}, { source });
    if (source !== latest) return;
    const { items, images, failed } = board.counts;
    body.hidden = false;
    fill(
      about,
      h("h2", board.title),
      h(
        "p.hint",
        `${count(items, "item")} on ${count(images, "image")}, ${failed} failed. Brackets are 95% bootstrap intervals over images. ${board.note}`,
      ),
    );
    const known = MEASURES.filter(([name]) => board.points.some((point) => point[name]));
    fill(
      measures,
      picker("Cost axis", known, "forward_passes", (name) => drawTradeOff(tradeOff, board, name)),
    );
    drawTradeOff(tradeOff, board, "forward_passes");
    fill(numbers, table(board.table));
    sampling.hidden = !board.coverage;
    drawDifficulty(difficulty, board);
    drawCoverage(coverage, board);
    remark.textContent = board.coverage ? coverageRemark(board.coverage) : "";
    fill(
      disputes,
      h("h2", `The methods disagree on ${count(board.disputed, "item")}`),
      h(
        ".disputes",
        board.disputes.map((item) => dispute(board, item, source)),
      ),
    );
  }

  const input = h("input", {
    type: "file",
    hidden: true,
    "data-opens": "results",
    onchange: notice.guard(async () => {
      const [file] = input.files;
      if (file) await show(await files.send(file).finally(() => (input.value = "")));
    }),
  });
  const published = catalogue.results.map((name) => [name, `Published: ${name}`]);
  const bar = h(
    ".toolbar",
    picker("Results", published, null, notice.guard(show)),
    button("Open a results file", () => input.click()),
    input,
  );
  fill(element, h(".session", bar, !catalogue.hosted && smallSet(show), notice.element, body));
  if (published.length) notice.guard(show)(published[0][0]);
}

function table([head, ...rows]) {
  const line = (cell, cells) =>
    h(
      "tr",
      cells.map((text) => h(cell, { "data-verdict": / (better|worse)$/.exec(text)?.[1] }, text)),
    );
  return h(
    "table.scores",
    h("thead", line("th", head)),
    h(
      "tbody",
      rows.map((row) => line("td", row)),
    ),
  );
}

function coverageRemark({ never, needed }) {
  const median = needed
    ? `The median question needs ${count(needed, "sample")} for a 95% chance of a right one. `
    : "";
  return `${median}${Math.round(100 * never)}% of the questions got no right sample. The fit describes these few samples; it does not establish the tail.`;
}

function dispute(board, item, source) {
  const open = notice.guard(async () => {
    session.show({ run: await ask("item", {}, { source, id: item.id }), origin: "benchmark" });
    /** @type {HTMLElement} */ (document.querySelector("[role=tab]")).click();
    scrollTo(0, 0);
  });
  const sides = [...new Set(item.verdicts)].map((verdict) => {
    const who = board.points
      .filter((_, c) => item.verdicts[c] === verdict)
      .map((point) => point.label);
    return h(
      "span.badge",
      { title: who.join("\n") },
      `${clip(verdict, 40) || "(empty)"} × ${who.length}`,
    );
  });
  const truth = item.truth.length ? ` · truth: ${clip(item.truth.join(", "), 80)}` : "";
  return h(
    "button.dispute",
    { type: "button", onclick: open },
    h("span", h("b", clip(item.question, 120)), h("span.hint", ` ${item.media}${truth}`)),
    h("span", sides),
  );
}
