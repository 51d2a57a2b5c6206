// Why sampling stopped, and where it would have stopped under another δ.
import { clip, count, fixed, h } from "./dom.js";
import { budgetAfter, rulesOf } from "./rules.js";
import { candidatesOf, chosenIn } from "./runs.js";

/** @import { Result } from "./records.js" */
/** @typedef {keyof typeof OUTCOMES} Outcome */

export const OUTCOMES = {
  continue: { sign: "→", words: "went on" },
  confident: { sign: "✓", words: "confident" },
  met: { sign: "✓", words: "stop rule met" },
  settled: { sign: "■", words: "lead is safe" },
  drawn: { sign: "■", words: "all drawn" },
  budget: { sign: "■", words: "out of budget" },
};
// The range of the setting.
const [LEAST, MOST] = [0.001, 0.999];

/** @type {(result: Result, at: number) => Outcome} */
export function outcomeOf(result, at) {
  const { decision, reason, measure } = result.rounds[at];
  if (decision === "confident" && rulesOf(result).stop === "other") return "met";
  if (decision !== "budget") return decision;
  if (budgetAfter(result, at).settled) return "settled";
  return reason && !measure ? "drawn" : "budget";
}

/** @type {(result: Result, at?: number) => HTMLElement} */
export function outcomeBadge(result, at = result.rounds.length - 1) {
  const outcome = outcomeOf(result, at);
  const { sign, words } = OUTCOMES[outcome];
  return h("span.badge", { "data-kind": outcome }, `${sign} ${words}`);
}

/**
 * Samples do not depend on δ, so the recorded rounds can be replayed under another. The outcomes
 * end at the round that stops.
 * @type {(result: Result, delta: number) => Outcome[]}
 */
export function replay(result, delta) {
  /** @type {Outcome[]} */
  const outcomes = [];
  for (const [at, { statistic }] of result.rounds.entries()) {
    const { left, settled } = budgetAfter(result, at);
    if ((statistic ?? 0) >= 1 - delta) return [...outcomes, "confident"];
    if (settled || left <= 0) return [...outcomes, settled ? "settled" : "budget"];
    outcomes.push("continue");
  }
  return outcomes;
}

/** The δ at which each earlier stop sets in, rising. From the last one on, round 1 stops.
 * @type {(result: Result) => number[]} */
export function turningPoints({ rounds }) {
  /** @type {number[]} */
  const points = [];
  for (const statistic of rounds.map((round) => round.statistic ?? 0)) {
    // The slider moves in thousandths, and the comparison is made as the method makes it.
    const nearest = Math.max(Math.round(1000 * (1 - statistic)), 1);
    const needed = (statistic >= 1 - nearest / 1000 ? nearest : nearest + 1) / 1000;
    if (needed <= MOST && needed < (points[0] ?? Infinity)) points.unshift(needed);
  }
  return points;
}

/** From the least δ to a little past the last one that changes anything.
 * @type {(result: Result) => { min: number, max: number }} */
export function deltaRange(result) {
  const furthest = Math.max(rulesOf(result).delta ?? 0, ...turningPoints(result));
  return { min: LEAST, max: Math.min(Math.ceil(10 * furthest + 0.5) / 10, MOST) };
}

/** @type {(result: Result, delta: number) => string} */
export function underDelta(result, delta) {
  const outcomes = replay(result, delta);
  const at = outcomes.length - 1;
  const samples = candidatesOf(result, at);
  const place = `after round ${at + 1}, on ${count(samples.length, "sample")}`;
  if (outcomes[at] === "continue")
    return `It would have gone on past round ${at + 1}, the last one recorded; run it to see where it stops.`;
  if (outcomes[at] === "budget") return `It would have run out of budget ${place}.`;
  const answer = clip(samples[chosenIn(result.rounds[at])].text, 60);
  const why = outcomes[at] === "settled" ? ", as the lead was safe" : "";
  return `It would have stopped ${place}${why}, with “${answer}”`;
}

/** Where on the slider something happens.
 * @type {(result: Result) => string} */
export function deltaAdvice(result) {
  const points = turningPoints(result).filter((delta) => delta > LEAST);
  const [first] = result.rounds;
  if (replay(result, LEAST)[0] === "confident")
    return `No δ changes this run: after round 1, the ${first.measure || "statistic"} was already ${fixed(first.statistic)}.`;
  const stops = points.map((delta) => `${fixed(delta)} (round ${replay(result, delta).length})`);
  return stops.length
    ? `It is confident from δ = ${stops.join(", ")}.`
    : "No δ makes it confident.";
}
