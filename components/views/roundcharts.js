// The round inspector's two charts.
import { ACCENT, band, counting, GREY, level, plain } from "./charts.js";
import { clip } from "./dom.js";
import { hasPosterior, rulesOf } from "./rules.js";
import { OUTCOMES, outcomeOf, replay } from "./stopping.js";

/** @import { Chart } from "./charts.js" */
/** @import { Result } from "./records.js" */
/** @import { Plot } from "./types.js" */

/** `selected` is a cluster, and `delta` is null unless the user has moved the slider.
 * @type {(chart: Chart, result: Result, at: number, selected: number, delta: number | null) => void} */
export function drawPosteriors(chart, result, at, selected, delta) {
  const { clusters, chosen } = result.rounds[at];
  const x = clusters.map((_, k) => k + 1);
  const weighted = clusters[0]?.weight != null;
  const name = hasPosterior(result) ? "posterior" : "share of samples";
  /** @type {Plot[]} */
  const traces = [
    {
      type: "bar",
      x,
      y: clusters.map((cluster) => cluster.posterior),
      name,
      width: 0.6,
      marker: {
        color: clusters.map(({ members }) => (members.includes(chosen ?? -1) ? ACCENT : GREY)),
      },
      hovertemplate: "%{y:.3f}",
    },
  ];
  if (weighted) {
    traces.push({
      x,
      y: clusters.map((cluster) => cluster.weight),
      name: "Dirichlet weight",
      mode: "markers",
      marker: { symbol: "diamond", size: 9, color: "#f0e442", line: { width: 1.2, color: "#333" } },
      hovertemplate: "%{y:.3f}",
    });
  }
  const threshold = rulesOf(result).stop === "posterior" ? thresholdOf(result, at, delta) : null;
  const line = level(threshold, "1 − δ");
  const labels = clusters.map((cluster, k) =>
    clusters.length <= 6 && cluster.label
      ? `${k + 1}<br>“${plain(clip(cluster.label, 12))}”`
      : String(k + 1),
  );
  chart.draw(`Clusters after round ${at + 1}`, traces, {
    ...line,
    shapes: [...line.shapes, band(selected + 1)],
    hovermode: "x unified",
    showlegend: weighted,
    xaxis: { ...counting("cluster", Math.max(clusters.length, 3)), tickvals: x, ticktext: labels },
    yaxis: { title: { text: name }, range: [0, 1.1], dtick: 0.25 },
  });
}

/** @type {(result: Result, at: number, delta: number | null) => number | null} */
const thresholdOf = (result, at, delta) =>
  delta === null ? result.rounds[at].threshold : 1 - delta;

const MARKERS = {
  continue: ["circle-open", ACCENT],
  confident: ["star", "#009e73"],
  met: ["star", "#009e73"],
  settled: ["square", ACCENT],
  drawn: ["square", ACCENT],
  budget: ["square", "#d55e00"],
  unreached: ["x-thin-open", GREY],
};

/** @type {(chart: Chart, result: Result, at: number, delta: number | null) => void} */
export function drawStopping(chart, result, at, delta) {
  const { rounds } = result;
  if (rounds[0].statistic === null) return chart.hide();
  const outcomes =
    delta === null ? rounds.map((_, i) => outcomeOf(result, i)) : replay(result, delta);
  const markers = rounds.map((_, i) => MARKERS[outcomes[i] ?? "unreached"]);
  const y = rounds.map((round) => round.statistic ?? 0);
  const trace = {
    x: rounds.map((_, i) => i + 1),
    y,
    mode: "lines+markers+text",
    cliponaxis: false,
    text: outcomes.map((outcome) => (outcome === "continue" ? "" : OUTCOMES[outcome].words)),
    // Below its marker wherever there is room, since the dashed line is mostly above.
    textposition: y.map(
      (value, i) => `${value > 0.15 ? "bottom" : "top"} ${i > 2 ? "left" : "center"}`,
    ),
    line: { color: ACCENT, width: 1.5 },
    marker: {
      size: 12,
      symbol: markers.map(([symbol]) => symbol),
      color: markers.map(([, colour]) => colour),
    },
    hovertemplate: "%{y:.3f}<extra></extra>",
  };
  const line = level(
    thresholdOf(result, at, delta),
    rulesOf(result).delta === null ? "threshold" : "1 − δ",
  );
  const small = rounds.every((round, i) => y[i] < 0.1 && (round.threshold ?? 0) < 0.1);
  const title = delta === null ? "When to stop" : `When it would stop with δ = ${delta.toFixed(3)}`;
  chart.draw(title, [trace], {
    ...line,
    shapes: [...line.shapes, band(at + 1)],
    hovermode: "x",
    showlegend: false,
    xaxis: counting("round", Math.max(rounds.length, 4)),
    yaxis: {
      title: { text: plain(rounds[0].measure || "statistic") },
      ...(small ? { rangemode: "tozero" } : { range: [0, 1.1], dtick: 0.25 }),
    },
  });
}
