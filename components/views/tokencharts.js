// The token inspector's three charts.
import { ACCENT, counting, GREY, plain } from "./charts.js";
import { rulesOf } from "./rules.js";
import { labelOf, look } from "./runs.js";

/** @import { Chart } from "./charts.js" */
/** @import { Result, Step } from "./records.js" */

const MOST_BARS = 128; // Beyond this, one path for each model stays quick where bars would not.
/** @param {string} model */
const named = (model) => plain(`${look(model).letter} ${look(model).name}`);

/** @param {Result} result */
function along(result) {
  return {
    x: result.steps.map((_, at) => at + 1),
    text: result.steps.map((step) => plain(labelOf(step))),
    hovertemplate: "%{y:.3f} for %{text}",
  };
}

/** @type {(chart: Chart, result: Result) => void} */
export function drawWeights(chart, result) {
  if (!result.steps[0].weights.length) return chart.hide();
  const traces = result.models.map((model, m) => {
    const { colour, pattern } = look(model);
    const shared = {
      ...along(result),
      name: named(model),
      y: result.steps.map((s) => s.weights[m]),
    };
    const texture = { shape: pattern, size: 5, solidity: 0.15, fgcolor: "#fff", bgcolor: colour };
    return result.steps.length <= MOST_BARS
      ? {
          ...shared,
          type: "bar",
          textposition: "none",
          marker: { color: colour, pattern: texture },
        }
      : {
          ...shared,
          stackgroup: "all",
          line: { shape: "hvh", width: 0 },
          fillcolor: colour,
          fillpattern: texture,
        };
  });
  chart.draw("Ensemble weights", traces, {
    barmode: "stack",
    bargap: 0.1,
    hovermode: "x unified",
    showlegend: true,
    xaxis: counting("step", result.steps.length),
    yaxis: { title: { text: "weight" }, range: [0, 1], dtick: 0.25 },
  });
}

/** @type {(chart: Chart, result: Result) => void} */
export function drawEntropies(chart, result) {
  const fused = result.steps[0].entropies.length > 0;
  const mode = result.steps.length > 24 ? "lines" : "lines+markers";
  const members = (fused ? result.models : []).map((model, m) => ({
    ...along(result),
    mode,
    name: look(model).letter,
    y: result.steps.map((step) => step.entropies[m]),
    line: { color: look(model).colour, dash: look(model).dash, width: 1.5 },
  }));
  const whole = {
    ...along(result),
    mode,
    name: fused ? "ensemble" : "entropy",
    y: result.steps.map((step) => step.entropy),
    line: { color: fused ? GREY : ACCENT, width: 1.5 },
    fill: "tozeroy",
    fillcolor: "rgba(139,151,168,0.25)",
  };
  chart.draw(fused ? "Entropy of each model and of the ensemble" : "Entropy", [whole, ...members], {
    hovermode: "x unified",
    showlegend: fused,
    xaxis: counting("step", result.steps.length),
    yaxis: { title: { text: "nats" }, rangemode: "tozero" },
  });
}

/** @type {(chart: Chart, result: Result, step: Step) => void} */
export function drawSearch(chart, result, step) {
  if (!step.search.length) return chart.hide();
  const { search_goal, search_step: spacing } = rulesOf(result);
  const traces = step.search.map((sweep) => {
    const { colour, dash, letter } = look(result.models[sweep.model]);
    const last = sweep.curve.length - 1;
    const x = sweep.curve.map((_, at) => (at === last ? 0 : 1 - at * (spacing ?? 1 / last)));
    const size = x.map((lambda) => (Math.abs(lambda - sweep.best) < 1e-6 ? 11 : 0));
    return {
      x,
      y: sweep.curve,
      name: `adding ${letter}: best λ = ${sweep.best}`,
      mode: "lines+markers",
      line: { color: colour, dash },
      marker: { size, opacity: 1 },
      hovertemplate: "λ = %{x:.2f}: %{y:.4f}<extra></extra>",
    };
  });
  const goal = search_goal || "objective";
  chart.draw(`The search: ${goal} against λ`, traces, {
    showlegend: true,
    height: 210,
    xaxis: { title: { text: "λ, the share of the blend so far" }, range: [-0.04, 1.04] },
    yaxis: { title: { text: plain(goal) } },
  });
}
