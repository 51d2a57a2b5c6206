// Explains why sampling stopped, and where it would have stopped with another δ.
import { clip, count, fixed } from "./dom.js";
import { answerOf } from "./reasoning.js";
import { budgetAfter, rulesOf } from "./rules.js";
import { candidatesOf, chosenIn } from "./runs.js";

/** @import { Result } from "./records.js" */
/** @typedef {keyof typeof OUTCOMES} Outcome */

export const OUTCOMES = /** @type {const} */ ({
  continue: { words: "go on", colour: "muted", stops: false },
  confident: { words: "stop: sure", colour: "good", stops: true },
  met: { words: "stop", colour: "good", stops: true },
  settled: { words: "stop: safe", colour: "accent", stops: true },
  drawn: { words: "all drawn", colour: "accent", stops: true },
  budget: { words: "stop: limit", colour: "bad", stops: true },
  unreached: { words: "not needed", colour: "muted", stops: false },
});
// The valid range of δ.
const [MIN_DELTA, MAX_DELTA] = [0.001, 0.999];

/** @type {(result: Result, index: number) => Outcome} */
export function outcomeOf(result, index) {
  const { decision, reason, measure } = result.rounds[index];
  if (decision === "confident" && rulesOf(result).stop === "other") return "met";
  if (decision !== "budget") return decision;
  if (budgetAfter(result, index).settled) return "settled";
  return reason && !measure ? "drawn" : "budget";
}

/** The value at which sampling stops. `delta` is null unless the user has moved the slider.
 * @type {(result: Result, delta: number | null) => number | null} */
export function thresholdOf(result, delta) {
  if (delta !== null) return 1 - delta;
  const declared = rulesOf(result).delta;
  return result.rounds.at(-1)?.threshold ?? (declared === null ? null : 1 - declared);
}

/** A whole percentage, or a finer one where rounding would hide which side of `threshold` it is on.
 * @type {(share: number, threshold?: number | null) => string} */
export function shareText(share, threshold = null) {
  const exact = Math.abs(1000 * share - Math.round(1000 * share)) < 1e-6;
  const close = threshold !== null && Math.abs(share - threshold) < 0.01;
  if (threshold === null && exact) return `${Number((100 * share).toFixed(1))}%`;
  return `${close ? Math.floor(1000 * share + 1e-6) / 10 : Math.round(100 * share)}%`;
}

/** One sentence on what the method decided after the round at `index`, and why.
 * @type {(result: Result, index: number) => string} */
export function verdict(result, index) {
  const { statistic, threshold, reason, clusters } = result.rounds[index];
  const { stop } = rulesOf(result);
  const outcome = outcomeOf(result, index);
  const samples = count(candidatesOf(result, index).length, "sample");
  if (statistic === null || threshold === null || !["posterior", "lead"].includes(stop ?? "")) {
    if (reason) return reason;
    if (outcome === "continue") return `Sampling went on after ${samples}.`;
    return `It stopped ${outcome === "budget" ? "at its limit, " : ""}after ${samples}.`;
  }
  if (clusters.every(({ abstains }) => abstains) && outcome !== "confident") {
    const consequence =
      outcome === "continue" ? "sampling went on" : `it stopped at its limit of ${samples}`;
    return `No sample gave a clear, complete answer, so ${consequence}.`;
  }
  const subject = stop === "posterior" ? "top cluster" : "chance that the lead is real";
  const [value, target] = [shareText(statistic, threshold), shareText(threshold)];
  if (outcome === "confident") {
    const reached = value === target ? "" : `${value}, past `;
    return `It stopped after round ${index + 1} because the ${subject} reached ${reached}the ${target} threshold.`;
  }
  if (outcome === "continue")
    return `The ${subject} was at ${value}, short of ${target}, so sampling went on.`;
  if (outcome === "settled")
    return `It stopped after ${samples} because the remaining ones could not overturn the lead.`;
  const missed = stop === "posterior" ? "No cluster reached" : `The ${subject} stayed under`;
  return `${missed} ${target}, so it stopped at its limit of ${samples} and took the leader.`;
}

/** Replays the recorded rounds with another δ, which is possible because the samples do not depend
 * on it. Returns each round's outcome, up to the round that stops.
 * @type {(result: Result, delta: number) => Outcome[]} */
export function replay(result, delta) {
  /** @type {Outcome[]} */
  const outcomes = [];
  for (const [index, { statistic }] of result.rounds.entries()) {
    const { remaining, settled } = budgetAfter(result, index);
    if ((statistic ?? 0) >= 1 - delta) return [...outcomes, "confident"];
    if (settled || remaining <= 0) return [...outcomes, settled ? "settled" : "budget"];
    outcomes.push("continue");
  }
  return outcomes;
}

/** The values of δ at which sampling would stop in an earlier round, in ascending order.
 * @type {(result: Result) => number[]} */
export function turningPoints({ rounds }) {
  /** @type {number[]} */
  const points = [];
  for (const statistic of rounds.map((round) => round.statistic ?? 0)) {
    // The slider moves in thousandths. The comparison is the method's own, so it rounds alike.
    const nearest = Math.max(Math.round(1000 * (1 - statistic)), 1);
    const needed = (statistic >= 1 - nearest / 1000 ? nearest : nearest + 1) / 1000;
    if (needed <= MAX_DELTA && needed < (points[0] ?? Infinity)) points.unshift(needed);
  }
  return points;
}

/** The slider's range: from the smallest δ to a little past the last one that changes anything.
 * @type {(result: Result) => { min: number, max: number }} */
export function deltaRange(result) {
  const furthest = Math.max(rulesOf(result).delta ?? 0, ...turningPoints(result));
  return { min: MIN_DELTA, max: Math.min(Math.ceil(10 * furthest + 0.5) / 10, MAX_DELTA) };
}

/** @type {(result: Result, delta: number) => string} */
export function underDelta(result, delta) {
  const outcomes = replay(result, delta);
  const index = outcomes.length - 1;
  const samples = candidatesOf(result, index);
  const when = `after round ${index + 1}, on ${count(samples.length, "sample")}`;
  if (outcomes[index] === "continue")
    return `It would have gone on past round ${index + 1}, the last one recorded; run it to see where it stops.`;
  if (outcomes[index] === "budget") return `It would have run out of budget ${when}.`;
  const answer = clip(answerOf(samples[chosenIn(result.rounds[index])].text), 60);
  const reasonClause = outcomes[index] === "settled" ? ", as the lead was safe" : "";
  return `It would have stopped ${when}${reasonClause}, with “${answer}”`;
}

/** Says at which values of δ the outcome changes.
 * @type {(result: Result) => string} */
export function deltaAdvice(result) {
  const points = turningPoints(result).filter((delta) => delta > MIN_DELTA);
  const [first] = result.rounds;
  if (replay(result, MIN_DELTA)[0] === "confident")
    return `No δ changes this run: after round 1, the ${first.measure || "statistic"} was already ${fixed(first.statistic)}.`;
  const stops = points.map((delta) => `${fixed(delta)} (round ${replay(result, delta).length})`);
  return stops.length
    ? `It is sure enough to stop from δ = ${stops.join(", ")}.`
    : "No δ makes it sure enough to stop.";
}
