// Draws one decoding step's tables of top tokens, and flags a token that every model found
// unlikely.
import { fixed, h, percent, shortPercent } from "./dom.js";
import { rulesOf } from "./rules.js";
import { look, modelChip, showToken, tokenNames } from "./runs.js";

/** @import { Choice, Result, Step, Table } from "./records.js" */
/** @typedef {((choice: Choice) => void) | null} OnPick */

// A token is unlikely if its probability is below UNLIKELY and the top token is BEHIND times as
// likely. The second test matters in a flat distribution, where every probability is low.
const UNLIKELY = 0.1;
const BEHIND = 3;

/** A sentence, if no model would have taken this step's token from the unchanged picture.
 * @type {(result: Result, step: Step) => HTMLElement | null} */
export function unlikelyToken(result, step) {
  const unchangedTitle = rulesOf(result).unchanged_table;
  // The chosen token may not be among the recorded top tokens, so its probability is computed from
  // its logit and the top token's.
  const members = step.tables.flatMap(({ title, model, logit, top: [best] }) =>
    title === unchangedTitle && best && logit !== null
      ? { model: model ?? 0, best, p: best.p * Math.exp(logit - best.logit) }
      : [],
  );
  if (!members.length || members.length < result.models.length) return null;
  if (!members.every(({ best, p }) => p < UNLIKELY && p * BEHIND < best.p)) return null;
  const isEnsemble = members.length > 1;
  const clauses = members.map(({ model, best, p }, i) => [
    `${i ? "; " : ""}${isEnsemble ? look(result.models[model]).letter : "it"} gave it ${percent(p)} and preferred `,
    h("bdi.token", showToken(best.label)),
    ` (${percent(best.p)})`,
  ]);
  return h(
    "p.unlikely",
    h("b", `This token was unlikely for ${isEnsemble ? "every" : "the"} model.`),
    " On the unchanged input, ",
    clauses,
    ".",
  );
}

/** Whether `choice` is the step's token. Ids differ between models, so a member's are matched by
 * text.
 * @type {(step: Step, choice: Choice, member: number | null) => boolean} */
export const isTaken = (step, choice, member) =>
  member !== null && step.label ? choice.label === step.label : choice.token_id === step.token_id;

/** With `onpick`, every other token is a button that starts a what-if.
 * @type {(result: Result, step: Step, table: Omit<Table, "logit">, onpick: OnPick) => HTMLElement} */
export function distribution(result, step, { title, top, model }, onpick) {
  const names = tokenNames(top);
  const rows = top.map((choice, i) => {
    const taken = isTaken(step, choice, model);
    // The diagram's tables have no title. They show plain tokens and rounded percentages.
    const cells = title
      ? [h("bdi", showToken(choice.label)), h("span", fixed(choice.p))]
      : [h("bdi", names[i]), h("span", shortPercent(choice.p))];
    const options = {
      style: `--share: ${Math.min(choice.p, 1) * 100}%`,
      "data-taken": taken,
      title: `${showToken(choice.label)}: logit ${fixed(choice.logit, 2)}`,
    };
    if (!onpick || taken) return h(".choice", options, cells);
    const offer = `Continue from ${showToken(choice.label)} instead`;
    /** @param {MouseEvent} event */
    const onclick = (event) => event.detail < 2 && onpick(choice); // A double click counts once.
    return h("button.choice", { ...options, type: "button", title: offer, onclick }, cells);
  });
  const style = model !== null && `--model: ${look(result.models[model]).colour}`;
  return h(".distribution", { style }, title && h("h5", title), rows);
}

/** @type {(result: Result, step: Step, onpick: OnPick) => HTMLElement[]} */
export function stepTables(result, step, onpick) {
  const modelIndices = [...new Set(step.tables.map((table) => table.model))];
  return modelIndices.map((m) => {
    const tables = step.tables
      .filter((table) => table.model === m)
      .map((table) => distribution(result, step, table, onpick));
    const heading =
      m !== null &&
      h(
        "h4",
        modelChip(result.models[m]),
        m in step.weights && `weight ${fixed(step.weights[m], 2)}`,
      );
    return h(".member", heading, h(".distributions", tables));
  });
}
