// The round inspector's two charts.
import { ACCENT, band, counting, GREY, level, plain } from "./charts.js";
import { clip } from "./dom.js";

export function drawPosteriors(chart, result, at, selected, threshold) {
  const { clusters, chosen } = result.rounds[at];
  const x = clusters.map((_, k) => k + 1);
  const weighted = clusters[0]?.weight != null;
  const name = result.method === "camd" ? "posterior" : "share of samples";
  /** @type {import("./types.js").Plot[]} */
  const traces = [
    {
      type: "bar",
      x,
      y: clusters.map((cluster) => cluster.posterior),
      name,
      width: 0.6,
      marker: {
        color: clusters.map((cluster) => (cluster.members.includes(chosen) ? ACCENT : GREY)),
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
  const line = weighted && threshold != null ? level(threshold, "1 − δ") : { shapes: [] };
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

const SYMBOLS = { continue: "circle-open", confident: "star", budget: "square" };
const COLOURS = { continue: ACCENT, confident: "#009e73", budget: "#d55e00" };
const WORDS = { continue: "went on", confident: "confident", budget: "out of budget" };

export function drawStopping(chart, result, at, threshold) {
  const { rounds } = result;
  if (rounds[0].statistic === null) return chart.hide();
  const x = rounds.map((_, round) => round + 1);
  const by = (table) => rounds.map((round) => table[round.decision]);
  const traces = [
    {
      x,
      y: rounds.map((round) => round.statistic),
      mode: "lines+markers+text",
      cliponaxis: false,
      text: rounds.map((round) => (round.decision === "continue" ? "" : WORDS[round.decision])),
      textposition: rounds.map(
        (round, i) => `${round.statistic > 0.5 ? "bottom" : "top"} ${i > 2 ? "left" : "center"}`,
      ),
      line: { color: ACCENT, width: 1.5 },
      marker: { size: 12, symbol: by(SYMBOLS), color: by(COLOURS) },
      hovertemplate: "%{y:.3f}<extra></extra>",
    },
  ];
  const line = level(threshold, "delta" in result.settings ? "1 − δ" : "threshold");
  const small = rounds.every((round) => round.statistic < 0.1 && round.threshold < 0.1);
  chart.draw(`When to stop: ${rounds[0].measure}`, traces, {
    ...line,
    shapes: [...line.shapes, band(at + 1)],
    hovermode: "x",
    showlegend: false,
    xaxis: counting("round", Math.max(rounds.length, 4)),
    yaxis: small ? { rangemode: "tozero" } : { range: [0, 1.1], dtick: 0.25 },
  });
}
