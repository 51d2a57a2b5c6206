// Word diffs against a chosen baseline, the first divergence, and the cost chart.
import { ACCENT, Chart, GREY, plain } from "./charts.js";
import { firstDivergence, wordDiff } from "./diff.js";
import { button, clip, fill, h, picker, refill } from "./dom.js";
import { titleOf } from "./runs.js";

/** @import { Cost, Result, Run } from "./records.js" */
/** @typedef {{ run: Run, result: Result, index: number, name: string }} Row */

/** @type {[keyof Cost, string][]} */
const MEASURES = [
  ["seconds", "seconds"],
  ["tokens", "tokens generated"],
  ["forward_passes", "forward passes"],
];

export class Comparison {
  /** @type {Run} */
  run;
  /** @type {Run | null} */
  pinned = null;
  /** @type {keyof Cost} */
  measure = "seconds";
  base = 0;

  /** @param {(index: number, step: number) => void} inspect */
  constructor(inspect) {
    this.inspect = inspect;
    this.cost = new Chart("cost");
    this.chooser = h("span");
    this.diffs = h(".diffs");
    this.measures = h(".measures");
    this.element = h("section.section.compare", [
      h("header", h("h2", "Compare with"), this.chooser),
      this.diffs,
      h(".panel", this.measures, this.cost.element),
    ]);
  }

  /** @type {(run: Run, pinned: Run | null) => void} */
  show(run, pinned) {
    this.run = run;
    this.pinned = pinned;
    this.base = 0;
    this.refresh();
  }

  refresh() {
    /** @type {(run: Run, suffix: string) => Row[]} */
    const rows = (run, suffix) =>
      run.results.map((result, index) => ({
        run,
        result,
        index,
        name: titleOf(run, result) + suffix,
      }));
    const all = [...rows(this.run, ""), ...(this.pinned ? rows(this.pinned, " (pinned)") : [])];
    this.element.hidden = all.length < 2 || all.some(({ result }) => !result.finish);
    if (this.element.hidden) return;
    /** @param {{ base: number } | { measure: keyof Cost }} choice */
    const choose = (choice) => {
      Object.assign(this, choice);
      this.refresh();
    };
    const base = all[this.base];
    // Published runs have no times.
    const timed = all.some(({ result }) => result.cost.seconds);
    const measures = MEASURES.filter(([name]) => timed || name !== "seconds");
    const measure = timed || this.measure !== "seconds" ? this.measure : "forward_passes";
    refill(
      this.chooser,
      picker(
        "Baseline",
        all.map(({ name }, at) => [at, name]),
        this.base,
        (base) => choose({ base }),
      ),
    );
    refill(
      this.measures,
      picker("Measure of cost", measures, measure, (measure) => choose({ measure })),
    );
    fill(
      this.diffs,
      all.filter((row) => row !== base).map((row) => this.diff(base, row)),
    );
    const [x, y] = [all.map(({ result }) => result.cost[measure]), [...all.keys()]];
    const bars = {
      type: "bar",
      orientation: "h",
      x,
      y,
      text: x.map((value) => String(Number(value.toFixed(1)))),
      textposition: "outside",
      cliponaxis: false,
      hoverinfo: "skip",
      marker: { color: all.map((row) => (row === base ? GREY : ACCENT)) },
    };
    this.cost.draw("What each would cost alone", [bars], {
      height: 60 + 28 * all.length,
      xaxis: {
        title: { text: MEASURES.find(([name]) => name === measure)?.[1] },
        range: [0, 1.15 * Math.max(...x)],
      },
      yaxis: {
        autorange: "reversed",
        tickvals: y,
        ticktext: all.map(({ name }) => `${plain(clip(name, 30))} `),
        showgrid: false,
      },
    });
  }

  /** @type {(base: Row, other: Row) => HTMLElement} */
  diff(base, { run, result, index, name }) {
    if (result.text === base.result.text) {
      return h(
        ".diff",
        h("h4", name, h("span", `changed nothing: the same answer as ${base.name}`)),
      );
    }
    const at = firstDivergence(base.result, result);
    const words = `first diverges at token ${at + 1}`;
    const linked = run === this.run && at in result.steps;
    const runs = wordDiff(base.result.text, result.text);
    return h(".diff", [
      h(
        "h4",
        name,
        at >= 0 && (linked ? button(words, () => this.inspect(index, at)) : h("span", words)),
      ),
      h(
        "p",
        { dir: "auto" },
        runs.map(([kind, text]) => [h(kind === "same" ? "span" : kind, text), " "]),
      ),
    ]);
  }
}
