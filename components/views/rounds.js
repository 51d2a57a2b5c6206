// The round inspector, for CAMD and the other methods that sample whole answers.
import { Chart } from "./charts.js";
import { candidatePanel, clusterList } from "./clusters.js";
import { fill, h, picker, refill, stepper } from "./dom.js";
import { drawPosteriors, drawStopping } from "./roundcharts.js";
import { hasPosterior, rulesOf } from "./rules.js";
import { agreement, chosenIn, titleOf } from "./runs.js";
import { deltaAdvice, deltaRange, outcomeBadge, underDelta } from "./stopping.js";

/** @import { Result, Run } from "./records.js" */

export class RoundInspector {
  /** @type {Run} */
  run;
  index = -1;
  at = 0;
  /** @type {number | null} */
  candidate = null;
  /** @type {number | null} Where the user has moved the slider. */
  delta = null;
  touched = false;
  offered = "";

  constructor() {
    this.posteriors = new Chart("posteriors", (point) => {
      const cluster = this.run.results[this.index].rounds[this.at].clusters[point.x - 1];
      this.select(this.index, this.at, cluster.members[0]);
    });
    this.stopping = new Chart("stopping", (point) => this.select(this.index, point.x - 1));
    this.chooser = h("span");
    this.controls = h(".stepper");
    this.verdict = h(".verdict");
    this.list = h(".clusters");
    this.working = h(".working");
    this.slider = h("input", { type: "range", step: 0.001, "aria-label": "What if delta were" });
    this.slider.addEventListener("input", () => {
      this.delta = Number(this.slider.value);
      this.refresh();
    });
    this.deltaLabel = h("b");
    this.replay = h("output");
    this.advice = h("p.hint");
    this.whatIf = h(".delta", h("label", this.deltaLabel, this.slider), this.replay, this.advice);
    this.element = h("section.section.rounds", [
      h("header", h("h2", "Round by round"), this.chooser, this.controls),
      this.verdict,
      h(".pair", this.posteriors.element, this.stopping.element),
      this.whatIf,
      h(".panel", h(".pair", this.list, this.working)),
    ]);
  }

  /** @param {Run} run */
  show(run) {
    this.run = run;
    Object.assign(this, { index: -1, touched: false, candidate: null, delta: null, offered: "" });
    this.refresh();
  }

  /** @type {(index: number, at: number, candidate?: number | null) => void} */
  select(index, at, candidate = null) {
    if (index !== this.index) this.delta = null;
    Object.assign(this, { index, at, candidate, touched: true });
    this.refresh();
  }

  /** @param {number} by */
  move(by) {
    this.select(this.index, this.at + by);
  }

  refresh() {
    const { results } = this.run;
    const able = [...results.keys()].filter((index) => results[index].rounds.length);
    this.element.hidden = !able.length;
    if (!able.length) return;
    if (!this.touched) {
      this.index = able.find((index) => hasPosterior(results[index])) ?? able[0];
      this.at = Infinity;
    }
    if (this.offered !== `${able} ${this.index}`) {
      this.offered = `${able} ${this.index}`;
      const choices = able.map((index) => [index, titleOf(this.run, results[index])]);
      refill(
        this.chooser,
        picker("Method to inspect", choices, this.index, (index) => this.select(index, Infinity)),
      );
    }
    const result = results[this.index];
    this.at = Math.min(Math.max(this.at, 0), result.rounds.length - 1);
    const { at } = this;
    const round = result.rounds[at];
    const selected = this.candidate ?? chosenIn(round);
    refill(
      this.controls,
      stepper("round", at, result.rounds.length, (to) => this.select(this.index, to)),
    );
    fill(this.verdict, [
      h("p", h("strong", agreement(result, at)), outcomeBadge(result, at)),
      h(
        "p.reason",
        this.delta !== null && `As it ran, with δ = ${rulesOf(result).delta}: `,
        round.reason,
      ),
      h(
        "p.hint",
        "Agreement is not correctness: a model that is right 70% of the time is unanimous " +
          "on four samples about a quarter of the time, and a model can be steadily wrong.",
      ),
    ]);
    const cluster = round.clusters.findIndex((each) => each.members.includes(selected));
    drawPosteriors(this.posteriors, result, at, cluster, this.delta);
    drawStopping(this.stopping, result, at, this.delta);
    this.drawDelta(result);
    refill(
      this.list,
      clusterList(result, at, selected, (i) => this.select(this.index, at, i)),
    );
    fill(this.working, candidatePanel(result, at, selected));
  }

  /** @param {Result} result */
  drawDelta(result) {
    const delta = this.delta ?? rulesOf(result).delta;
    this.whatIf.hidden = delta === null || result.rounds[0].statistic === null;
    if (delta === null || this.whatIf.hidden) return;
    Object.assign(this.slider, deltaRange(result), { value: delta });
    this.deltaLabel.textContent = `What if δ = ${delta.toFixed(3)}?`;
    this.replay.textContent = underDelta(result, delta);
    this.advice.textContent = deltaAdvice(result);
  }
}
