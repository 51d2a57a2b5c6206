// The round inspector, for CAMD and the other methods that sample whole answers.
import { Chart } from "./charts.js";
import { candidatePanel, clusterList } from "./clusters.js";
import { clip, count, fill, h, picker, refill, stepper } from "./dom.js";
import { drawPosteriors, drawStopping } from "./roundcharts.js";
import { agreement, candidatesOf, chosenIn, decisionBadge, titleOf } from "./runs.js";

/** Samples do not depend on delta, so a recorded run can be replayed under another. */
export function underDelta(result, delta) {
  const at = result.rounds.findIndex((round) => round.statistic >= 1 - delta);
  const last = result.rounds.length - 1;
  const samples = count(candidatesOf(result, at < 0 ? last : at).length, "sample");
  if (at >= 0) {
    const answer = clip(candidatesOf(result, at)[chosenIn(result.rounds[at])].text, 60);
    return `It would have stopped after round ${at + 1}, on ${samples}, with “${answer}”`;
  }
  return result.rounds[last].decision === "budget"
    ? `It would have run out of budget after round ${last + 1}, on ${samples}.`
    : `It would have gone on past round ${last + 1}, the last one recorded; run it to see where it stops.`;
}

export class RoundInspector {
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
    this.slider = h("input", {
      type: "range",
      min: 0.001,
      max: 0.5,
      step: 0.001,
      "aria-label": "What if delta were",
      oninput: () => {
        this.delta = Number(this.slider.value);
        this.refresh();
      },
    });
    this.deltaLabel = h("b");
    this.replay = h("output");
    this.whatIf = h(".delta", h("label", this.deltaLabel, this.slider), this.replay);
    this.element = h("section.section.rounds", [
      h("header", h("h2", "Round by round"), this.chooser, this.controls),
      this.verdict,
      h(".pair", this.posteriors.element, this.stopping.element),
      this.whatIf,
      h(".panel", h(".pair", this.list, this.working)),
    ]);
  }

  show(run) {
    this.run = run;
    Object.assign(this, {
      index: null,
      touched: false,
      candidate: null,
      delta: null,
      offered: null,
    });
    this.refresh();
  }

  select(index, at, candidate = null) {
    if (index !== this.index) this.delta = null;
    Object.assign(this, { index, at });
    this.candidate = candidate;
    this.touched = true;
    this.refresh();
  }

  move(by) {
    this.select(this.index, this.at + by);
  }

  refresh() {
    const { results } = this.run;
    const able = [...results.keys()].filter((index) => results[index].rounds.length);
    this.element.hidden = !able.length;
    if (!able.length) return;
    if (!this.touched) {
      this.index = able.find((index) => results[index].method === "camd") ?? able[0];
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
      h("p", h("strong", agreement(result, at)), decisionBadge(round)),
      h("p.reason", round.reason),
      h(
        "p.hint",
        "Agreement is not correctness: a model that is right 70% of the time is unanimous " +
          "on four samples about a quarter of the time, and a model can be steadily wrong.",
      ),
    ]);
    const threshold = this.delta === null ? round.threshold : 1 - this.delta;
    const cluster = round.clusters.findIndex((each) => each.members.includes(selected));
    drawPosteriors(
      this.posteriors,
      result,
      at,
      cluster,
      result.settings.stop === "leader" ? null : threshold,
    );
    drawStopping(this.stopping, result, at, threshold);
    this.drawDelta(result);
    refill(
      this.list,
      clusterList(result, at, selected, (i) => this.select(this.index, at, i)),
    );
    fill(this.working, candidatePanel(result, at, selected));
  }

  drawDelta(result) {
    const delta = this.delta ?? result.settings.delta;
    this.whatIf.hidden = typeof delta !== "number" || result.rounds[0].statistic === null;
    if (this.whatIf.hidden) return;
    this.slider.value = delta;
    this.deltaLabel.textContent = `What if δ = ${delta.toFixed(3)}?`;
    this.replay.textContent = underDelta(result, delta);
  }
}
