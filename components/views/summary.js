// The plain sentence on top: what differed, and what it cost.
import { firstDifference, wordsOf } from "./diff.js";
import { fixed, list } from "./dom.js";
import { rulesOf } from "./rules.js";
import { isPasted, isWhole, titleOf } from "./runs.js";

/** @import { Result, Run } from "./records.js" */

/** @param {Run} run */
export function summary(run) {
  if (run.results.some(isPasted)) return "";
  const answers = run.results.filter((result) => !result.branch);
  const done = answers.filter(isWhole);
  if (!done.length) return "No answer was finished; the cards show how far each one got.";
  const unfinished = answers.filter((result) => !isWhole(result));
  const who = unfinished.length > 1 ? "The rest" : unfinished.map((one) => titleOf(run, one));
  return comparison(run, done) + (unfinished.length ? ` ${who} did not finish.` : "");
}

/** @type {(run: Run, done: Result[]) => string} */
function comparison(run, done) {
  const base = done.find((result) => rulesOf(result).baseline) ?? done[0];
  const name = titleOf(run, base);
  const methods = done.filter((result) => result.method !== base.method);
  const others = methods.length ? methods : done.filter((result) => result !== base);
  // A cost counts cached and shared work, so it can be more than the time that the user waited.
  if (!others.length)
    return `${name} answered. Alone and with nothing cached, that takes ${fixed(base.cost.seconds, 1)} s.`;
  /** @param {Result} result */
  const parts = (result) => firstDifference(wordsOf(base.text), wordsOf(result.text));
  /** @param {Result} result */
  const times = (result) => result.cost.seconds / (base.cost.seconds || Infinity);
  if (others.length > 3) {
    const changed = others.filter((result) => parts(result) >= 0).length;
    const ends = [Math.min(...others.map(times)), Math.max(...others.map(times))];
    const range = [...new Set(ends.map((end) => fixed(end, 1)))].join(" to ");
    const cost = ends[0] ? `, at ${range} times its time` : "";
    return `Against ${name}, ${changed} of ${others.length} answers differed${cost}.`;
  }
  const clauses = others.map((result) => {
    const short = Math.max(base.text.length, result.text.length) <= 24;
    const change = short
      ? `said “${result.text}” for “${base.text}”`
      : `departs at word ${parts(result) + 1}`;
    const cost = times(result) ? ` at ${fixed(times(result), 1)}× the time` : "";
    return `${titleOf(run, result)} ${parts(result) < 0 ? "changed nothing" : change}${cost}`;
  });
  return `Against ${name}, ${list(clauses)}.`;
}
