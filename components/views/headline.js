// Writes the sentence on what the answers disagree about, and locates the disputed words.
import { list } from "./dom.js";
import { tokenSpans } from "./grounding.js";
import { answerStart } from "./reasoning.js";
import { isPasted, isWhole, titleOf } from "./runs.js";

/** @import { Difference, Result, Run } from "./records.js" */

/** The server computes the disagreement. Until it arrives, only identical answers are reported.
 * @param {Run} run */
export function headline(run) {
  const answers = run.results.filter((result) => !result.branch);
  if (answers.some(isPasted) || answers.some((result) => !result.finish)) return "";
  const finished = answers.filter(isWhole);
  if (!finished.length) return "No answer was finished. The cards show how far each one got.";
  const unfinished = answers.filter((result) => !isWhole(result));
  const names = unfinished.map((result) => titleOf(run, result));
  const unfinishedNames = names.length > 3 ? `${names.length} methods` : list(names);
  const identical = finished.length > 1 && finished.every(({ text }) => text === finished[0].text);
  const finding = run.disagreement?.headline ?? (identical ? "The answers are identical." : "");
  return [finding, unfinishedNames && `${unfinishedNames} did not finish.`]
    .filter(Boolean)
    .join(" ");
}

/** @param {Run} run */
export const differencesOf = (run) => run.disagreement?.differences ?? [];

/** A few words that name a difference in a menu.
 * @param {Difference} difference */
export function topicOf({ kind, subject }) {
  if (kind === "answer") return "the final answer";
  if (kind === "mention") return `mentions of “${subject}”`;
  return subject ? `${kind} of “${subject}”` : `the ${kind}`;
}

/** The words of `result` that one difference is about, as offsets in code points.
 * @type {(run: Run, result: Result, difference: number) => [number, number][]} */
export const disputedSpans = (run, result, difference) =>
  (!result.branch && differencesOf(run)[difference]?.spans[run.results.indexOf(result)]) || [];

/** The indices of the tokens that overlap `spans`.
 * @type {(result: Result, spans: [number, number][]) => number[]} */
export const tokensIn = (result, spans) =>
  (spans.length ? tokenSpans(result) : []).flatMap(([from, to], step) =>
    result.pieces[step].trim() && spans.some(([start, end]) => from < end && to > start)
      ? [step]
      : [],
  );

/**
 * The step most worth explaining. The candidates are the disputed tokens, or else the words after
 * any reasoning. The first one at which the models preferred different tokens wins, or else the one
 * with the highest entropy.
 * @type {(result: Result, spans: [number, number][]) => number}
 */
export function keyStep(result, spans) {
  const { steps } = result;
  const disputed = tokensIn(result, spans).filter((step) => step in steps);
  const [start, offsets] = [answerStart(result.text), tokenSpans(result)];
  const words = [...steps.keys()].filter(
    (step) => !(offsets[step]?.[1] <= start) && /[\p{L}\p{N}]/u.test(result.pieces[step] ?? ""),
  );
  const candidates = [disputed, words].find((indices) => indices.length) ?? [...steps.keys()];
  const contested = candidates.find((step) => {
    if (steps[step].weights.length < 2) return false;
    const byModel = new Map(steps[step].tables.map(({ model, top }) => [model, top[0]?.label]));
    return new Set(byModel.values()).size > 1;
  });
  /** @type {(a: number, b: number) => number} */
  const lessCertain = (a, b) => (steps[b].entropy > steps[a].entropy ? b : a);
  return contested ?? candidates.reduce(lessCertain, candidates[0] ?? 0);
}
