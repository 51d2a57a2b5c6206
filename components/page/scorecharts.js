// The charts of a results file's scores.
import { ACCENT, dashedLine, GREY, plain } from "./charts.js";
import { fixed } from "./dom.js";

const COLOURS = ["#2b8cce", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#7c6ff0", "#56b4e9"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x"];
const style = (i) => ({
  color: COLOURS[i % COLOURS.length],
  symbol: SYMBOLS[i % SYMBOLS.length],
  size: 10,
});

/** A chart can be saved by itself, so its title says if the evaluation is unfinished. */
const titled = (title, { unfinished }) => (unfinished ? `${unfinished} ${title}` : title);

export function drawTradeOff(chart, board, measure) {
  // Methods of equal cost would hide each other's intervals.
  const gap = Math.max(...board.points.map((point) => point[measure])) / 130;
  const place = (point) => {
    const ties = board.points.filter((other) => Math.abs(other[measure] - point[measure]) < gap);
    return point[measure] + gap * (ties.indexOf(point) - (ties.length - 1) / 2);
  };
  const trace = (points, name, i) => ({
    name: plain(name),
    mode: points.length > 1 ? "lines+markers" : "markers",
    marker: style(i),
    line: { dash: "dot" },
    x: points.map(place),
    customdata: points.map((point) => point[measure]),
    y: points.map((point) => point.estimate[0]),
    text: points.map((point) => plain(point.label)),
    hovertemplate: "%{text}: %{y:.1f} at %{customdata:.1f}<extra></extra>",
    error_y: {
      visible: points.some(({ estimate: [, low, high] }) => low < high),
      array: points.map(({ estimate: [value, , high] }) => high - value),
      arrayminus: points.map(({ estimate: [value, low] }) => value - low),
      thickness: 1,
      width: 3,
      color: style(i).color,
    },
  });
  const sweep = board.points.filter((point) => point.budget).sort((a, b) => a.budget - b.budget);
  const traces = board.points
    .filter((point) => !point.budget)
    .map((point, i) => trace([point], point.label, i));
  if (sweep.length)
    traces.push(
      trace(sweep, `camd, token budgets ${sweep.map((p) => p.budget).join(", ")}`, traces.length),
    );
  const y = board.points[board.reference].estimate[0];
  const narrow = innerWidth < 800;
  const spread = board.points.some(({ estimate: [, low, high] }) => low < high);
  const main = board.kind === "mme" ? board.main : `${board.main} (%)`;
  const direction = board.lower_is_better && board.kind !== "unlabelled" ? ", lower is better" : "";
  chart.draw(
    titled(
      `${board.main[0].toUpperCase()}${board.main.slice(1)} against cost${spread ? ", with 95% intervals" : ""} (dashed: the best greedy)`,
      board,
    ),
    traces,
    {
      height: narrow ? 320 + 19 * traces.length : 380,
      showlegend: true,
      legend: narrow
        ? { orientation: "v", x: 0, y: 1.02, yanchor: "bottom" }
        : { orientation: "v", x: 1.02, y: 1 },
      shapes: [dashedLine(y, GREY, 1)],
      xaxis: {
        title: { text: `${measure.replace("_", " ")} for one item (ties set apart)` },
        rangemode: "tozero",
      },
      // With no intervals to set the scale, a chance difference would fill the chart.
      yaxis: { title: { text: main + direction }, rangemode: spread ? "normal" : "tozero" },
    },
  );
}

export function drawDifficulty(chart, board) {
  const { difficulty } = board;
  const series = Object.entries(difficulty?.samples ?? {});
  if (!series.length) return chart.hide();
  const x = difficulty.bins.map((name, index) => `${name}<br>n = ${difficulty.items[index]}`);
  const traces = series.map(([label, y], i) => ({
    type: "bar",
    name: plain(label),
    x,
    y,
    marker: { color: i ? GREY : ACCENT, pattern: { shape: ["", "/", "."][i % 3] } },
  }));
  chart.draw(titled("CAMD's samples against a question's difficulty", board), traces, {
    height: 300,
    showlegend: true,
    xaxis: { title: { text: "how often a single sample is right" } },
    yaxis: { title: { text: "mean samples drawn" } },
  });
}

export function drawCoverage(chart, board) {
  const { coverage } = board;
  if (!coverage) return chart.hide();
  const x = coverage.curve.map((_, k) => k + 1);
  /** @type {object[]} */
  const traces = [
    { name: "measured", mode: "markers", x, y: coverage.curve, marker: { color: ACCENT, size: 8 } },
  ];
  if (coverage.tail) {
    const { name, exponent, residuals } = coverage.tail;
    const y = residuals.map((residual) => 1 - residual);
    traces.push({
      name: `best fit: ${name} tail, ${fixed(exponent, 2)}`,
      mode: "lines",
      x,
      y,
      line: { color: GREY },
    });
  }
  chart.draw(titled("Coverage: at least one of K samples is right", board), traces, {
    height: 300,
    showlegend: true,
    xaxis: { title: { text: "K" } },
    yaxis: { title: { text: "C(K)" } },
  });
}
