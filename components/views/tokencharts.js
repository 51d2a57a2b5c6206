// Draws the per-token charts: ATED's model weights (`drawWeights`), entropy (`drawEntropy`), the
// top tokens of one step (`drawChoices`) and ATED's weight search (`drawSearch`).
import { fixed, percent, shortPercent } from "./dom.js";
import { label, line, namedBar, pathThrough, rect, svg, textWidth, theme } from "./plot.js";
import { rulesOf } from "./rules.js";
import { look, tokenNames, tokenText, wordInContext, wordOf } from "./runs.js";

/** @import { Chart } from "./plot.js" */
/** @import { Result, Step } from "./records.js" */
/**
 * @typedef {object} StepView
 * @property {number} shown How many steps are drawn. Playback draws fewer than all.
 * @property {number | null} selected
 * @property {number[]} disputed
 * @property {(step: number) => void} pick
 */

const [LEFT, RIGHT, AXIS] = [16, 34, 18];
const DASHES = ["", "4 2", "1 2", "6 2 1 2"];

/** The horizontal scale that the two per-token charts share.
 * @type {(result: Result, view: StepView, width: number) => { column: number, x: (index: number) => number, stepAt: (x: number) => number }} */
function scale(result, view, width) {
  // A live answer starts with room to grow.
  const columns = Math.max(result.steps.length, result.finish ? 1 : 8);
  const column = (width - LEFT - RIGHT) / columns;
  return {
    column,
    x: (index) => LEFT + index * column,
    stepAt: (x) => Math.min(Math.max(Math.floor((x - LEFT) / column), 0), view.shown - 1),
  };
}

/** Groups the steps into bins about one pixel wide. Unless the answer is long, a bin is one step.
 * @type {(steps: Step[], column: number) => { index: number, bin: Step[] }[]} */
function binsOf(steps, column) {
  const size = Math.max(Math.floor(1 / column), 1);
  return Array.from({ length: Math.ceil(steps.length / size) }, (_, position) => ({
    index: position * size,
    bin: steps.slice(position * size, (position + 1) * size),
  }));
}

/** @type {(steps: Step[], model: number) => number} */
const meanWeight = (steps, model) =>
  steps.reduce((sum, step) => sum + step.weights[model], 0) / (steps.length || 1);

/** @type {(view: StepView, x: (index: number) => number, column: number, height: number) => SVGElement | false} */
const cursor = ({ selected }, x, column, height) =>
  selected !== null &&
  rect(x(selected), 0, Math.max(column, 2), height, "none", {
    stroke: theme("accent"),
    "stroke-width": 2,
    rx: 2,
    "data-cursor": selected,
  });

/** Labels the columns with their tokens. Disputed and selected tokens are placed first.
 * @type {(result: Result, view: StepView, width: number, y: number) => SVGElement[]} */
function tokenAxis(result, view, width, y) {
  const { x, column } = scale(result, view, width);
  const everyToken = column >= 15;
  const important = [...view.disputed, ...(view.selected === null ? [] : [view.selected])];
  /** @type {number[][]} */
  const occupied = [];
  return [...new Set([...important, ...(everyToken ? result.steps.keys() : [])])].flatMap(
    (index) => {
      const text = tokenText(result, index);
      const disputed = view.disputed.includes(index);
      const half = Math.min(textWidth(text, 10, disputed), 80) / 2;
      const middle = Math.min(Math.max(x(index + 0.5), half), width - half);
      const collides = occupied.some(([from, to]) => middle - half < to && middle + half > from);
      if (index >= view.shown || collides) return [];
      occupied.push([middle - half - 3, middle + half + 3]);
      const colour = theme(disputed ? "on-highlight" : index === view.selected ? "ink" : "muted");
      return svg("g", {}, [
        disputed && rect(middle - half - 2, y - 6, 2 * half + 4, 13, theme("highlight"), { rx: 3 }),
        label(middle, y, text, {
          anchor: "middle",
          size: 10,
          colour,
          bold: disputed,
          maxWidth: 80,
        }),
      ]);
    },
  );
}

/** @type {(chart: Chart, result: Result, view: StepView) => void} */
export function drawWeights(chart, result, view) {
  const models = result.models.map(look);
  const steps = result.steps.slice(0, view.shown);
  const means = models.map(({ letter }, m) => `${letter} ${percent(meanWeight(steps, m))}`);
  const caption = "Each model’s weight at each token";
  chart.draw(caption, `Mean weights: ${means.join(", ")}`, (width, large) => {
    const height = large ? 140 : 56;
    const { x, column, stepAt } = scale(result, view, width);
    const gap = column > 6 ? 1.5 : 0;
    const bands = models.map(({ colour }, m) => {
      const boxes = binsOf(steps, column).map(({ index, bin }) => {
        const weights = models.map((_, model) => meanWeight(bin, model));
        const barWidth = bin.length * column - gap;
        const top = height * weights.slice(0, m).reduce((sum, weight) => sum + weight, 0);
        return `M${x(index) + gap / 2} ${top}h${barWidth}v${height * weights[m]}h${-barWidth}z`;
      });
      return svg("path", { d: boxes.join(""), fill: colour, "data-model": m });
    });
    const legend = models.map(({ letter, colour }, m) => {
      const y = (height * (m + 0.5)) / models.length;
      return [
        rect(width - RIGHT + 5, y - 4, 8, 8, colour, { rx: 2 }),
        label(width - 18, y, letter),
      ];
    });
    return {
      height: height + AXIS,
      marks: [
        rect(LEFT, 0, width - LEFT - RIGHT, height, theme("well")),
        [label(0, 5, "1", { size: 10 }), label(0, height - 5, "0", { size: 10 })],
        bands,
        legend,
        cursor(view, x, column, height),
        tokenAxis(result, view, width, height + 10),
      ],
      targetAt(pointer) {
        const index = stepAt(pointer);
        if (index < 0) return;
        const shares = models.map(
          ({ letter }, m) => `${letter} ${fixed(steps[index].weights[m], 2)}`,
        );
        return {
          title: `${wordOf(result, index)}: ${shares.join(", ")}`,
          pick: () => view.pick(index),
        };
      },
    };
  });
}

/** The entropy at each token. An ensemble gets a line per model over a filled area for the blend.
 * @type {(chart: Chart, result: Result, view: StepView, ensemble: boolean) => void} */
export function drawEntropy(chart, result, view, ensemble) {
  const models = ensemble ? result.models.map(look) : [];
  const steps = result.steps.slice(0, view.shown);
  const peak = result.steps.reduce((highest, s) => Math.max(highest, s.entropy, ...s.entropies), 0);
  const top = Math.max(Math.ceil(peak), 1);
  const caption = "Uncertainty (entropy): 0.7 is a coin flip";
  chart.draw(caption, `Entropy per token, at most ${fixed(peak, 1)} nats`, (width, large) => {
    const height = large ? 140 : 56;
    const { x, column, stepAt } = scale(result, view, width);
    /** @param {(step: Step) => number} read */
    const points = (read) =>
      binsOf(steps, column).map(({ index, bin }) => [
        x(index + bin.length / 2),
        height - ((height - 2) * Math.max(...bin.map(read))) / top,
      ]);
    const area = [[x(0.5), height], ...points((s) => s.entropy), [x(steps.length - 0.5), height]];
    const names = [...models.map(({ letter }) => letter), "blend"];
    /** @param {number} position */
    const legendY = (position) => (height * (position + 0.5)) / names.length;
    const lines = models.map(({ colour, letter }, m) => {
      const style = { "stroke-width": 1.75, "stroke-dasharray": DASHES[m % DASHES.length] || null };
      const modelPoints = points((step) => step.entropies[m] ?? 0);
      const dots = column > 12 ? modelPoints : [];
      return [
        line(pathThrough(modelPoints), colour, { ...style, "data-model": m }),
        dots.map(([cx, cy]) => svg("circle", { cx, cy, r: 2, fill: colour })),
        line(`M${width - RIGHT + 4} ${legendY(m)}h10`, colour, style),
        label(width - 18, legendY(m), letter),
      ];
    });
    const axis = large || !ensemble;
    return {
      height: height + (axis ? AXIS : 2),
      marks: [
        [
          label(0, 5, large ? `${top} nats` : String(top), { size: 10 }),
          label(0, height - 5, "0", { size: 10 }),
        ],
        line(`M${LEFT} ${height}H${width - RIGHT}`, theme("line")),
        svg("path", {
          d: pathThrough(area),
          fill: theme("muted"),
          opacity: 0.25,
          "data-blend": "",
        }),
        lines,
        ensemble && [
          rect(width - RIGHT + 3, legendY(models.length) - 6, 31, 13, theme("line"), { rx: 2 }),
          label(width - RIGHT + 6, legendY(models.length), "blend", {
            size: 10,
            colour: theme("ink"),
          }),
        ],
        cursor(view, x, column, height),
        axis && tokenAxis(result, view, width, height + 10),
      ],
      targetAt(pointer) {
        const index = stepAt(pointer);
        if (index < 0) return;
        const values = [...steps[index].entropies.slice(0, models.length), steps[index].entropy];
        const parts = values.map((value, m) => `${ensemble ? `${names[m]} ` : ""}${fixed(value)}`);
        return {
          title: `${wordOf(result, index)}: ${parts.join(", ")}`,
          pick: () => view.pick(index),
        };
      },
    };
  });
}

/** The likeliest tokens at one step, for a method with a single model.
 * @type {(chart: Chart, result: Result, index: number, pick: () => void) => void} */
export function drawChoices(chart, result, index, pick) {
  const step = result.steps[index];
  if (!step?.top.length) return chart.hide();
  const names = tokenNames(step.top);
  const bars = step.top.slice(0, 4).map((choice, row) => ({
    name: names[row],
    share: Math.min(choice.p, 1),
    value: shortPercent(choice.p),
    strong: choice.token_id === step.token_id,
  }));
  const description = bars.map(({ name, value }) => `${name} ${value}`).join(", ");
  chart.draw(`Why ${wordInContext(result, index)}: its top options`, description, (width) => ({
    height: 4 * 20,
    marks: bars.map((bar, row) =>
      namedBar({ x: 0, y: row * 20, width: width - 38, height: 18 }, bar),
    ),
    targetAt: () => ({ title: "Inspect this step", pick }),
  }));
}

/** The weight search at one step. Its x-axis is the added model's share, 1 − λ, which is easier to
 * read than λ.
 * @type {(chart: Chart, result: Result, step: Step) => void} */
export function drawSearch(chart, result, step) {
  if (!step.search.length) return chart.hide();
  const { search_goal, search_step: spacing } = rulesOf(result);
  const values = step.search.flatMap(({ curve }) => curve);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const caption = `The search: the blend’s ${search_goal || "objective"} as a model is added`;
  chart.draw(caption, caption, (width) => {
    const [left, height] = [36, 110];
    /** @type {(share: number, value: number) => number[]} */
    const toPoint = (share, value) => [
      left + share * (width - left - 8),
      height - 6 - ((height - 12) * (value - low)) / (high - low || 1),
    ];
    const curves = step.search.map(({ model, curve, best }, order) => {
      const { colour, letter } = look(result.models[model]);
      const last = curve.length - 1;
      const shares = curve.map((_, index) => (index === last ? 1 : index * (spacing ?? 1 / last)));
      const chosen = shares.findIndex((share) => Math.abs(share - (1 - best)) < 1e-6);
      const [cx, cy] = toPoint(1 - best, curve[Math.max(chosen, 0)]);
      const text = `${letter} gets ${Math.round(100 * (1 - best))}%`;
      return [
        line(pathThrough(curve.map((value, index) => toPoint(shares[index], value))), colour, {
          "stroke-width": 2,
        }),
        svg("circle", { cx, cy, r: 4.5, fill: colour }),
        label(cx, cy + (cy < height / 2 ? 14 : -14) * (order + 1), text, {
          anchor: best < 0.5 ? "end" : "start",
          colour: theme("ink"),
          bold: true,
        }),
      ];
    });
    return {
      height: height + AXIS,
      marks: [
        line(`M${left} 0V${height}H${width}`, theme("line")),
        [label(0, 6, fixed(high, 2)), label(0, height - 6, fixed(low, 2))],
        label(left, height + 10, "0%"),
        label((left + width) / 2, height + 10, "the added model’s share, 1 − λ", {
          anchor: "middle",
        }),
        label(width, height + 10, "100%", { anchor: "end" }),
        curves,
      ],
    };
  });
}
