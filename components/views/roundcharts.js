// Draws the charts of methods that sample whole answers, such as CAMD: the posterior or vote bars
// (`drawClusterBars`), the stopping chart (`drawStopping`) and the inspector's flow of samples into
// clusters (`drawSampleFlow`).
import { clustersOf } from "./clusters.js";
import { count, fixed } from "./dom.js";
import { label, line, namedBar, pathThrough, rect, svg, theme } from "./plot.js";
import { answerOf } from "./reasoning.js";
import { hasPosterior, rulesOf } from "./rules.js";
import { candidatesOf } from "./runs.js";
import { OUTCOMES, outcomeOf, replay, shareText, thresholdOf } from "./stopping.js";

/** @import { NamedCluster } from "./clusters.js" */
/** @import { Chart } from "./plot.js" */
/** @import { Result } from "./records.js" */

const MOST_BARS = 7; // The limit on a card. The inspector lists every cluster.
const [TOP, RIGHT] = [14, 38]; // Margins, for the threshold's label and for the bars' values.
const DASHED = { "stroke-dasharray": "4 3", "stroke-width": 1.5, "data-threshold": "" };

/** The threshold applies to the bars only if the method stops on the top cluster's posterior.
 * @type {(result: Result, delta: number | null) => number | null} */
const barThreshold = (result, delta) =>
  rulesOf(result).stop === "posterior" ? thresholdOf(result, delta) : null;

/** @type {(threshold: number | null, left: number, width: number, bottom: number) => SVGElement[]} */
function thresholdLine(threshold, left, width, bottom) {
  if (threshold === null) return [];
  const x = left + threshold * width;
  const labelOnRight = threshold < 0.5;
  return [
    line(`M${x} 1V${bottom}`, theme("bad"), DASHED),
    label(x + (labelOnRight ? 4 : -4), 5, `stops at ${shareText(threshold)}`, {
      anchor: labelOnRight ? "start" : "end",
      colour: theme("bad"),
    }),
  ];
}

/** @type {(cluster: NamedCluster, threshold: number | null) => Parameters<typeof namedBar>[1]} */
const barOf = ({ name, posterior, leads }, threshold) => ({
  name,
  share: posterior,
  value: shareText(posterior, threshold),
  strong: leads,
});

/** @param {NamedCluster[]} clusters */
const describe = (clusters) =>
  clusters.map(({ name, posterior }) => `${name} ${shareText(posterior)}`).join("; ") ||
  "No samples yet";

/** One bar per cluster after round `roundIndex`, which is -1 before the first round ends.
 * @type {(chart: Chart, result: Result, roundIndex: number, pick: () => void) => void} */
export function drawClusterBars(chart, result, roundIndex, pick) {
  const clusters = roundIndex < 0 ? [] : clustersOf(result, roundIndex);
  const threshold = barThreshold(result, null);
  const hidden = clusters.length > MOST_BARS ? clusters.slice(MOST_BARS - 1) : [];
  const namesAreShort = clusters.every(({ name }) => name.length <= 20);
  /** @param {number} size */
  const noteOf = (size) => (namesAreShort ? count(size, "sample") : `×${size}`);
  const bars = clusters
    .slice(0, clusters.length - hidden.length)
    .map((cluster) => ({ ...barOf(cluster, threshold), note: noteOf(cluster.members.length) }));
  // The chart is as tall as its largest round needs, so that playback does not shift the layout.
  const maxClusters = Math.max(
    result.finish ? 1 : 3,
    ...result.rounds.map((r) => r.clusters.length),
  );
  const height = TOP + 20 * Math.min(maxClusters, MOST_BARS);
  const samples =
    roundIndex < 0 ? "the samples" : count(candidatesOf(result, roundIndex).length, "sample");
  const caption = hasPosterior(result)
    ? `Posterior: weighted vote of ${samples}`
    : `Votes: each answer’s share of ${samples}`;
  chart.draw(caption, describe(clusters), (width) => ({
    height,
    marks: [
      bars.map((bar, row) =>
        namedBar({ x: 0, y: TOP + 20 * row, width: width - RIGHT, height: 18 }, bar),
      ),
      hidden.length > 0 && label(6, height - 11, `and ${hidden.length} more: click to see all`),
      roundIndex < 0 && rect(0, TOP, width - RIGHT, 18, theme("well"), { rx: 3 }),
      thresholdLine(threshold, 0, width - RIGHT, height),
    ],
    targetAt: (_, y) => ({
      title: clusters[Math.floor((y - TOP) / 20)]?.text ?? "",
      pick,
    }),
  }));
}

/**
 * The stopping statistic of each round against its threshold, with the decision underneath.
 * @param {Chart} chart
 * @param {Result} result
 * @param {object} view
 * @param {number} view.shown How many rounds are drawn.
 * @param {number | null} view.selected
 * @param {number | null} view.delta Null unless the user has moved the slider.
 * @param {(round: number) => void} view.pick
 */
export function drawStopping(chart, result, { shown, selected, delta, pick }) {
  const { stop } = rulesOf(result);
  if (result.rounds.length ? result.rounds[0].statistic === null : !stop) return chart.hide();
  const rounds = result.rounds.slice(0, shown);
  const threshold = thresholdOf(result, delta);
  const outcomes =
    delta === null ? rounds.map((_, index) => outcomeOf(result, index)) : replay(result, delta);
  const decisions = rounds.map((_, index) => OUTCOMES[outcomes[index] ?? "unreached"]);
  const values = rounds.map((round) => round.statistic ?? 0);
  /** @param {number} value */
  const format = (value) => (stop === "other" ? fixed(value, 3) : shareText(value, threshold));
  const measure = stop === "posterior" ? "top cluster’s share" : rounds[0]?.measure || "statistic";
  const whatIf = delta === null ? "" : `, if δ = ${delta.toFixed(3)}`;
  const texts = values.map(
    (v, index) => `Round ${index + 1}: ${format(v)}, ${decisions[index].words}`,
  );
  const caption = `After each round: the ${measure}${whatIf}`;
  chart.draw(caption, texts.join(". ") || "No round has ended yet", (width, large) => {
    const height = large ? 140 : 52;
    const column = (width - RIGHT) / Math.max(result.rounds.length, result.finish ? 1 : 4);
    const top = stop === "other" ? Math.max(threshold ?? 0, ...values) || 1 : 1;
    /** @param {number} value */
    const y = (value) => height - 3 - ((height - 9) * Math.max(value, 0)) / top;
    const points = values.map((value, index) => [(index + 0.5) * column, y(value)]);
    const marks = points.map(([cx, cy], index) => {
      const { words, colour, stops } = decisions[index];
      const isWide = column >= 46;
      const anchor = isWide || cx < 50 ? "middle" : "end";
      const x = anchor === "end" ? cx + column / 2 : Math.max(cx, 28);
      const ink = { anchor, colour: theme(colour), bold: stops };
      const fill = theme(stops ? colour : "paper");
      // The value goes below its dot, unless the dot is near the axis.
      const valueY = cy + (cy > height - 20 ? -11 : 12);
      return svg("g", { "data-round": index, "data-outcome": outcomes[index] ?? "unreached" }, [
        svg("circle", { cx, cy, r: 4, fill, stroke: theme(colour), "stroke-width": 1.5 }),
        (isWide || stops) && [
          label(cx, valueY, format(values[index]), { anchor: "middle", colour: theme("ink") }),
          label(x, height + 9, `round ${index + 1}`, { anchor }),
          label(x, height + 22, words, ink),
        ],
      ]);
    });
    return {
      height: height + 30,
      marks: [
        selected !== null &&
          rect(selected * column, 0, column, height + 30, theme("accent"), {
            opacity: 0.1,
            rx: 4,
            "data-cursor": selected,
          }),
        line(`M0 ${height}H${width - RIGHT}`, theme("line")),
        threshold !== null && [
          line(`M0 ${y(threshold)}H${width - RIGHT}`, theme("bad"), DASHED),
          label(width - RIGHT + 6, y(threshold), format(threshold), { colour: theme("bad") }),
        ],
        line(pathThrough(points), theme("muted"), { "stroke-width": 1.5 }),
        marks,
      ],
      targetAt(x) {
        const index = Math.floor(x / column);
        return index in rounds ? { title: texts[index], pick: () => pick(index) } : undefined;
      },
    };
  });
}

/**
 * The samples of round `roundIndex` flowing into every cluster so far. Each dot is one sample.
 * @param {Chart} chart
 * @param {Result} result
 * @param {object} view
 * @param {number} view.roundIndex
 * @param {number | null} view.delta
 * @param {boolean} view.animate Whether the new samples drop into place.
 * @param {(sample: number) => void} view.pick
 */
export function drawSampleFlow(chart, result, { roundIndex, delta, animate, pick }) {
  const clusters = clustersOf(result, roundIndex);
  const newSamples = result.rounds[roundIndex].candidates.map(({ text }) => ({
    text: answerOf(text),
  }));
  const firstNew = candidatesOf(result, roundIndex).length - newSamples.length;
  const threshold = barThreshold(result, delta);
  const caption = `Round ${roundIndex + 1}: ${count(newSamples.length, "new sample")} (solid dots), clustered by meaning`;
  chart.draw(caption, describe(clusters), (width) => {
    const row = 22;
    const height = TOP + row * Math.max(clusters.length, newSamples.length);
    const samplesWidth = width < 480 ? 0 : 0.3 * width;
    const dotsLeft = samplesWidth && samplesWidth + 56;
    const largest = Math.max(
      4,
      ...result.rounds.flatMap((r) => r.clusters.map((c) => c.members.length)),
    );
    const spacing = Math.min(11, (0.2 * width) / largest);
    const barLeft = dotsLeft + spacing * largest + 8;
    const barWidth = width - barLeft - RIGHT;
    /** @param {number} position */
    const middle = (position) => TOP + row * position + 10;
    const samples = (samplesWidth ? newSamples : []).map(({ text }, position) => {
      const target = clusters.findIndex(({ members }) => members.includes(firstNew + position));
      const [from, to, bend] = [middle(position), middle(target), samplesWidth + 28];
      const curve = `M${samplesWidth} ${from}C${bend} ${from} ${bend} ${to} ${dotsLeft - 3} ${to}`;
      const ink = { size: 12, colour: theme("ink"), maxWidth: samplesWidth - 12 };
      return svg("g", { "data-sample": firstNew + position }, [
        rect(0.5, from - 9.5, samplesWidth - 1, 19, theme("paper"), {
          rx: 4,
          stroke: theme("line"),
        }),
        label(6, from, text || "(empty)", ink),
        target >= 0 && line(curve, theme("accent"), { "stroke-width": 1.5, opacity: 0.55 }),
      ]);
    });
    const bars = clusters.map((cluster, position) => [
      cluster.members.map((sample, n) => {
        const cx = dotsLeft + 5 + n * spacing;
        const isNew = sample >= firstNew;
        const from = `--x: ${samplesWidth - cx}px; --y: ${middle(sample - firstNew) - middle(position)}px`;
        return svg("circle", {
          cx,
          cy: middle(position),
          r: 4,
          fill: theme(isNew ? "accent" : "paper"),
          stroke: theme("accent"),
          class: isNew && animate && "dl-falling",
          style: isNew && animate && `${from}; --order: ${(sample - firstNew) / newSamples.length}`,
        });
      }),
      namedBar(
        { x: barLeft, y: middle(position) - 10, width: barWidth, height: 20 },
        barOf(cluster, threshold),
      ),
    ]);
    return {
      height,
      marks: [
        samples,
        bars,
        thresholdLine(threshold, barLeft, barWidth, TOP + row * clusters.length),
      ],
      targetAt(x, y) {
        const position = Math.floor((y - TOP) / row);
        if (x < samplesWidth)
          return (
            newSamples[position] && {
              title: newSamples[position].text,
              pick: () => pick(firstNew + position),
            }
          );
        const cluster = clusters[position];
        return cluster && { title: cluster.text, pick: () => pick(cluster.best) };
      },
    };
  });
}
