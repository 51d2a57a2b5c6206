// Draws one claim in the inspector: the models' yes/no votes, its support score and its attention map.
import { accuracyOf, HINT } from "./claims.js";
import { bar, button, fixed, h, list, percent } from "./dom.js";
import { claimDependence, dependenceBars } from "./grounding.js";
import { regionMap } from "./regions.js";
import { look, modelChip } from "./runs.js";

/** @import { Claim, Result, Run } from "./records.js" */

/** `accept` marks the claim as hallucinated. It is absent where marks cannot be saved, as in a
 * report.
 * @type {(run: Run, result: Result, claim: Claim, accept?: (claim: Claim) => void) => HTMLElement} */
export function claimDetails(run, result, claim, accept) {
  const [models, accuracy] = [run.check?.models ?? [], accuracyOf(run)];
  const first = firstMention(result, claim);
  const dependence = claimDependence(result, first);
  const marked = result.marks.some(
    (mark) => mark.label === "hallucinated" && mark.start <= claim.start && mark.end >= claim.end,
  );
  return h(".votes", [
    h("h4", h("bdi", claim.text), h("span.badge", claim.doubted ? "doubted" : "not doubted")),
    h("p.quote", { dir: "auto" }, claim.question),
    h(".support", [
      h("p.hint", "Probability of “yes”"),
      claim.votes.map((vote, m) =>
        bar(modelChip(models[m]), vote, percent(vote), look(models[m]).colour),
      ),
      otherAnswers(models, claim),
      bar(h("b", "Support"), claim.support, fixed(claim.support, 2)),
      h("p.hint", `Support is a score from 0 to 1. It rests on ${list(signalsOf(claim))}.`),
    ]),
    dependence &&
      dependenceBars(
        result,
        dependence,
        first.start === claim.start ? "these words" : `the earlier “${first.text}”`,
      ),
    claim.doubted &&
      accept &&
      button(
        marked ? "Marked as hallucinated" : "Mark as hallucinated",
        () => marked || accept(claim),
        { "aria-disabled": marked && "true" },
      ),
    regionMap(run, claim.regions, "on this question", "even if the thing is absent"),
    h("p.hint", claim.doubted ? HINT : "The models can be wrong about this too."),
    claim.doubted &&
      accuracy &&
      h("details.hint", h("summary", "How often is a doubt right?"), accuracy),
  ]);
}

/** Whether each other model named the thing in its own greedy answer.
 * @type {(models: string[], claim: Claim) => HTMLElement[]} */
const otherAnswers = (models, claim) =>
  (claim.named_by ?? []).flatMap((named, m) =>
    named === null
      ? []
      : h(
          "p.named",
          modelChip(models[m]),
          ` ${named ? "names" : "does not name"} it in its own answer.`,
        ),
  );

/** @type {(claim: Claim) => string[]} */
const signalsOf = (claim) => [
  "these yes/no votes",
  ...(claim.named_by?.some((named) => named !== null) ? ["the models' own answers"] : []),
  ...(claim.dependence == null ? [] : ["how much the words depended on the picture"]),
];

/** Support uses the picture dependence of a thing's first mention, since the text alone predicts
 * later mentions.
 * @type {(result: Result, claim: Claim) => Claim} */
const firstMention = (result, claim) =>
  claim.dependence == null
    ? claim
    : (result.claims?.find((other) => other.dependence === claim.dependence) ?? claim);
