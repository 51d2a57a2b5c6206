// One claim in full: the question, each model's vote, the support, and where the models looked.
import { accuracyOf, HINT } from "./claims.js";
import { bar, button, fixed, h, percent } from "./dom.js";
import { claimDependence, dependenceBars } from "./grounding.js";
import { regionMap } from "./regions.js";
import { look, modelChip } from "./runs.js";

/** @import { Claim, Result, Run } from "./records.js" */

/** There is no `accept` where marks cannot be kept, as in a report.
 * @type {(run: Run, result: Result, claim: Claim, accept?: (claim: Claim) => void) => HTMLElement} */
export function claimDetails(run, result, claim, accept) {
  const [models, accuracy] = [run.check?.models ?? [], accuracyOf(run)];
  const dependence = claimDependence(result, claim);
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
      bar(h("b", "Support"), claim.support, fixed(claim.support, 2)),
      h(
        "p.hint",
        "Support is a score from 0 to 1, made of the votes. A “yes” counts for more if the models looked at the picture.",
      ),
    ]),
    claim.doubted &&
      accept &&
      button(
        marked ? "Marked as hallucinated" : "Mark as hallucinated",
        () => marked || accept(claim),
        { "aria-disabled": marked && "true" },
      ),
    regionMap(run, claim.regions, "on this question", "even if the thing is absent"),
    dependence && dependenceBars(result, dependence, "these words"),
    h("p.hint", claim.doubted ? HINT : "The models can be wrong about this too."),
    claim.doubted &&
      accuracy &&
      h("details.hint", h("summary", "How often is a doubt right?"), accuracy),
  ]);
}
