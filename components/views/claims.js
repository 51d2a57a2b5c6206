// Reads a run's claims and summarises the claim check. Older runs have none of these fields.
import { count, fixed, h, list } from "./dom.js";
import { look, shortName } from "./runs.js";

/** @import { Claim, Result, Run } from "./records.js" */
/** @import { Child } from "./types.js" */
/** @typedef {{ start: number, end: number, claims: Claim[] }} ClaimGroup */

export const HINT = "A doubt is a hint, not proof.";

/** A sentence on how often a doubt was right, or "" if that was not measured on this run's models.
 * Older runs carry the figures of one pair of models, whichever models they used.
 * @param {Run} run */
export function accuracyOf({ check }) {
  const names = new Set(check?.models.map((model) => shortName(model)));
  const measured = names.size === 2 && [...names].every((name) => check?.hint.includes(name));
  return check && measured ? check.hint.replace(/^A doubt is a hint\. ?/, "") : "";
}

/** @param {Result} result */
export const claimsOf = (result) => result.claims ?? [];
/** @param {Result} result */
export const doubtsOf = (result) => claimsOf(result).filter((claim) => claim.doubted);
/** @param {Result} result */
const wasChecked = (result) => claimsOf(result).length > 0 || Boolean(result.claims_note);

/** Merges claims whose words overlap into groups, each of which is one click target.
 * @param {Result} result */
export function claimGroups(result) {
  /** @type {ClaimGroup[]} */
  const groups = [];
  for (const claim of claimsOf(result).toSorted((a, b) => a.start - b.start)) {
    const last = groups.at(-1);
    if (last && claim.start < last.end) {
      last.claims.push(claim);
      last.end = Math.max(last.end, claim.end);
    } else groups.push({ start: claim.start, end: claim.end, claims: [claim] });
  }
  return groups;
}

/** Returns a text such as "2 of 7", or false for an answer with no claims.
 * @param {Result} result */
export function doubtCount(result) {
  const total = claimsOf(result).length;
  return total > 0 && `${doubtsOf(result).length} of ${total}`;
}

/** The note that all the answers share, if any. It is shown once, and not on each card.
 * @param {Run} run */
export function commonNote({ results }) {
  const notes = new Set(results.map((result) => result.claims_note ?? ""));
  return results.length > 1 && notes.size === 1 ? [...notes][0] : "";
}

/** The check's result in one line. It is null while a running check has answers left to do.
 * @type {(run: Run, running: boolean) => Child} */
export function checkLine(run, running) {
  const unchecked = run.results.filter((result) => result.text && !wasChecked(result)).length;
  if (!run.check || (running && unchecked)) return null;
  const [total, doubted] = [claimsOf, doubtsOf].map((read) => run.results.flatMap(read).length);
  if (!total) return `No claim was checked. ${commonNote(run)}`.trim();
  const rest = unchecked ? ` ${count(unchecked, "answer was", "answers were")} not checked.` : "";
  const intro = "The claim check asks the models if each thing mentioned is in the picture. It ";
  if (!doubted) return `${intro}doubts 0 of ${total}, but the answers can still be wrong.${rest}`;
  return [
    intro,
    h("span", { "data-doubted": true }, "doubts"),
    ` ${doubted} of ${total}. ${HINT}${rest}`,
  ];
}

/** What the check does, how far to trust it, and what it cost.
 * @param {Run} run */
export function checkDetails(run) {
  if (!run.check) return null;
  const { models, cost } = run.check;
  const costText = `${fixed(cost.seconds, 1)} s and ${count(cost.forward_passes, "forward pass", "forward passes")}`;
  return [
    h("p", [
      "A claim is a thing that an answer says is visible. The models are asked whether it is ",
      "there, and doubted claims get a dotted underline. The check does not test counts, colours ",
      "or yes-or-no answers, and it misses some invented things. ",
      h("b", HINT),
    ]),
    h("p", accuracyOf(run) || "Its accuracy has not been measured on these models."),
    commonNote(run) && h("p", "For every answer: ", commonNote(run)),
    h(
      "p.hint",
      `The check itself took ${costText}, on ${list(models.map((id) => look(id).name))}.`,
    ),
  ];
}
