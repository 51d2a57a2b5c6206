// Reading a run: folding events into it, and naming its models, answers and tokens.
import { h } from "./dom.js";

/** @import { Result, Round, Run, RunEvent, Step } from "./records.js" */

// What Python's `strip` removes, which `trim` does not quite. Claims count their offsets from it.
const SPACE = "[\\p{White_Space}\\x1c-\\x1f]+";
const ENDS = new RegExp(`^${SPACE}|${SPACE}$`, "gu");

/**
 * The same as `fold` in decodelens/events.py.
 * @param {Run} run
 * @param {RunEvent} event
 */
export function fold(run, event) {
  if (event.type === "saw") run.seen.push(event.seen);
  if (!("index" in event)) return;
  const result = run.results[event.index];
  switch (event.type) {
    case "edit":
      result.token_ids.splice(event.keep, Infinity, ...event.token_ids);
      result.pieces.splice(event.keep, Infinity, ...event.pieces);
      result.steps.splice(event.keep, Infinity, ...event.steps);
      result.text = result.pieces.join("").replace(ENDS, "");
      break;
    case "round":
      result.rounds.push(event.round);
      break;
    case "progress":
      result.cost = event.cost;
      break;
    case "finished":
      result.finish = event.finish;
      result.error = event.error;
      result.cost = event.cost;
      break;
    case "checked":
      result.claims = event.claims;
      result.claims_note = event.note;
      run.check = event.check;
      break;
    case "grounded":
      result.grounding = event.grounding;
      run.check = event.check;
  }
}

/** A text that the user gave to be checked, which has no model, cost or seed. See app/server/jobs.py.
 * @param {Result} result */
export const isPasted = (result) => result.method === "pasted" && !result.models.length;

/** @param {Result} result */
export const isWhole = ({ finish }) => finish === "eos" || finish === "length";

/** Whatever was left unfinished counts as stopped.
 * @param {Run} run */
export function ended(run) {
  for (const result of run.results) result.finish ??= "cancelled";
  return run;
}

// Okabe and Ito's palette. A letter, a pattern and a line style go with each colour.
const COLOURS = ["#2b8cce", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"];
const PATTERNS = ["", "/", ".", "x", "\\", "-"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash", "longdashdot"];
const UNDERLINES = ["solid", "dashed", "dotted", "double"];
const HOMES = ["SmolVLM-500M-Instruct", "SmolVLM2-500M-Video-Instruct", "SmolVLM-256M-Instruct"];
/** @type {string[]} */
const others = [];

export const shortName = (model = "") => model.slice(model.lastIndexOf("/") + 1);

/** A model keeps its look for as long as the page is open.
 * @param {string} model */
export function look(model) {
  const name = shortName(model);
  if (!HOMES.includes(name) && !others.includes(name)) others.push(name);
  const slot = [...HOMES, ...others].indexOf(name);
  /** @param {string[]} list */
  const pick = (list) => list[slot % list.length];
  return {
    name: name.replace(/-(Instruct|hf)$/, ""),
    letter: String.fromCharCode(65 + (slot % 26)),
    colour: pick(COLOURS),
    pattern: pick(PATTERNS),
    dash: pick(DASHES),
    underline: pick(UNDERLINES),
  };
}

/** @param {string} model */
export function modelChip(model) {
  const { name, letter, colour } = look(model);
  return h("span.model", { title: model, style: `--model: ${colour}` }, h("b", letter), name);
}

/** No two answers of a run have the same one.
 * @type {(run: Run, result: Result) => string} */
export function titleOf(run, result) {
  const name = nameOf(run, result);
  const place = run.results.filter((other) => nameOf(run, other) === name).indexOf(result);
  return place > 0 ? `${name} (${place + 1})` : name;
}

/** @type {(run: Run, result: Result) => string} */
function nameOf(run, result) {
  const title = result.title || result.method;
  const twins = run.results.filter(
    (other) => (other.title || other.method) === title && !other.branch,
  );
  const name = twins.length > 1 ? `${title} ${look(result.models[0]).letter}` : title;
  if (!result.branch) return name;
  const { step } = result.branch;
  const token = step in result.pieces ? `: ${tokenLabel(result, step)}` : "";
  return `${name}, what if at step ${step + 1}${token}`;
}

/** A token on its own, with its invisible characters made visible.
 * @param {string} label */
export const showToken = (label) =>
  label.replaceAll(" ", "␣").replaceAll("\n", "↵").replaceAll("\t", "⇥").replaceAll("\r", "␍") ||
  "∅";

/** @param {Step} step */
export const labelOf = (step) => (step.label ? showToken(step.label) : `#${step.token_id}`);

/** A method with no steps has only the text that each token adds.
 * @type {(result: Result, at: number) => string} */
export const tokenLabel = ({ steps, pieces, finish }, at) => {
  if (at in steps) return labelOf(steps[at]);
  return finish === "eos" && at === pieces.length - 1 && !pieces[at]
    ? "<end>"
    : showToken(pieces[at]);
};

/** The candidate that a round would return, where the run does not say.
 * @param {Round} round */
export const chosenIn = (round) =>
  round.chosen ?? round.clusters.toSorted((a, b) => b.posterior - a.posterior)[0]?.members[0] ?? 0;

/** @param {Result} result
 * @param {number} round */
export const candidatesOf = (result, round) =>
  result.rounds.slice(0, round + 1).flatMap((each) => each.candidates);

/** "4 of 4 agreed": the size of the chosen answer's cluster.
 * @type {(result: Result, at?: number) => string} */
export function agreement(result, at = result.rounds.length - 1) {
  const round = result.rounds[at];
  const total = candidatesOf(result, at).length;
  const top = round.clusters.find((cluster) => cluster.members.includes(chosenIn(round)));
  if (!top || top.abstains)
    return total === 1 ? "One sample, with no answer" : `None of ${total} gave an answer`;
  if (total === 1) return "One sample";
  return top.members.length > 1
    ? `${top.members.length} of ${total} agreed`
    : `No two of ${total} agreed`;
}
