// Reading a run's claims, and saying what the check found. Older runs have none of these fields.
import { count, fixed, h, list } from "./dom.js";
import { look, titleOf } from "./runs.js";

/** @import { Claim, Result, Run } from "./records.js" */
/** @typedef {{ start: number, end: number, claims: Claim[] }} ClaimGroup */

// Above this, the sentence on top gives totals and leaves each answer's count to its card.
const MOST_NAMED = 5;

export const HINT = "A doubt is a hint, not proof.";

/** How often a doubt was right. The run's own words may open with what `HINT` has just said.
 * @param {Run} run */
export const accuracyOf = (run) => (run.check?.hint ?? "").replace(/^A doubt is a hint\. ?/, "");

/** @param {Result} result */
export const claimsOf = (result) => result.claims ?? [];
/** @param {Result} result */
export const doubtsOf = (result) => claimsOf(result).filter((claim) => claim.doubted);
/** @param {Result} result */
const wasChecked = (result) => claimsOf(result).length > 0 || Boolean(result.claims_note);

/** Claims that share words are one thing to click.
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

/** For a card: "2 of 7 claims doubted".
 * @param {Result} result */
export function doubtCount(result) {
  const all = claimsOf(result).length;
  return all > 0 && `${doubtsOf(result).length} of ${count(all, "claim")} doubted`;
}

/** The note that several answers all have, which is then said once and not on each card.
 * @param {Run} run */
export function commonNote({ results }) {
  const notes = new Set(results.map((result) => result.claims_note ?? ""));
  return results.length > 1 && notes.size === 1 ? [...notes][0] : "";
}

/** For the top of a run. While it is `running`, an answer may yet be checked.
 * @type {(run: Run, running: boolean) => string} */
export function doubtSummary(run, running) {
  if (!run.check) return "";
  const answers = run.results.filter((result) => claimsOf(result).length);
  const missed = run.results.filter((result) => result.text && !wasChecked(result)).length;
  if (running && missed) return "";
  if (!answers.length) return "No claim was checked.";
  const rest = missed ? ` ${count(missed, "answer was", "answers were")} not checked.` : "";
  /** @param {(result: Result) => Claim[]} read */
  const total = (read) => answers.flatMap(read).length;
  const [all, doubted] = [total(claimsOf), total(doubtsOf)];
  if (!doubted)
    return `The check ${all > 1 ? `doubts none of the ${all} claims` : "does not doubt the one claim"} it asked about.${rest}`;
  const totals = `The check doubts ${doubted} of ${count(all, "claim")}`;
  if (run.results.length === 1) return `${totals}.`;
  if (answers.length > MOST_NAMED) {
    return `${totals}, in ${answers.filter((result) => doubtsOf(result).length).length} of ${run.results.length} answers.${rest}`;
  }
  const clauses = answers.map((result, at) => {
    const own = claimsOf(result).length;
    return `${doubtsOf(result).length} of ${at ? own : count(own, "claim")} in ${titleOf(run, result)}`;
  });
  return `The check doubts ${list(clauses)}.${rest}`;
}

/** Under the cards: what an underline means, how far to trust it, and what the check cost.
 * @param {Run} run */
export function checkLegend(run) {
  if (!run.check) return null;
  const { models, cost } = run.check;
  const spent = `${fixed(cost.seconds, 1)} s · ${count(cost.forward_passes, "pass", "passes")}`;
  const any = run.results.some((result) => claimsOf(result).length);
  return h(".check", [
    commonNote(run) && h("p.hint", h("b", "For every answer: "), commonNote(run)),
    any &&
      h("p.hint", [
        "A claim is a thing that a text says is visible; the models were asked if it is there. ",
        h("span", { "data-doubted": true }, "Dotted words"),
        " are doubted. ",
        h("b", HINT),
        ` ${accuracyOf(run)} Click any underlined word to see the votes.`,
      ]),
    h(
      "p.cost",
      `The check's own cost: ${spent}, on ${list(models.map((model) => look(model).name))}.`,
    ),
  ]);
}
