// One decoding step: the equations with this step's numbers, and each distribution's top tokens.
import { fixed, h, percent, signed } from "./dom.js";
import { look, modelChip, showToken } from "./runs.js";

export const equation = (name, ...parts) => h(".equation", h("span", name), h("code", parts));

export function stepEquations(result, step) {
  const logit = (title, model = null) =>
    step.tables.find((table) => table.title === title && table.model === model)?.logit;
  const alpha = result.settings.alpha;
  const contrast = (clean, other) =>
    `(1 + ${alpha}) × ${signed(clean)} − ${alpha} × ${signed(other)} = ${fixed((1 + alpha) * clean - alpha * other, 2)}`;
  const lines = [];
  if (step.weights.length) lines.push(...ensembleEquations(result, step, logit, contrast));
  else if (["vcd", "icd", "sid"].includes(result.method) && step.tables.length === 2) {
    lines.push(equation("Contrast", `z = ${contrast(step.tables[0].logit, step.tables[1].logit)}`));
  } else if (result.method === "ed" && step.tables.length === 2) {
    const [whole, crops] = step.tables.map((table) => table.logit);
    const mixed = fixed((1 - alpha) * whole + alpha * crops, 2);
    lines.push(
      equation(
        "Ensemble",
        `z = (1 − ${alpha}) × ${signed(whole)} + ${alpha} × ${signed(crops)} = ${mixed}`,
      ),
    );
  }
  const p = step.top.find((choice) => choice.token_id === step.token_id)?.p;
  lines.push(
    equation(
      "Outcome",
      `${p === undefined ? "" : `p = ${fixed(p)}, `}H = ${fixed(step.entropy)} nats`,
    ),
  );
  const values = Object.entries(step.values);
  return [
    ...lines,
    ...values.map(([name, value]) => equation(name, String(Number(value.toPrecision(4))))),
  ];
}

function ensembleEquations(result, step, logit, contrast) {
  const letter = (m) => look(result.models[m]).letter;
  const each = (write, between) =>
    step.weights.flatMap((weight, m) => [m ? between : "", ...write(weight, m)]);
  const own = (m) => logit("contrasted", m) ?? logit("clean", m);
  const lines = [];
  if (logit("noised", 0) !== undefined) {
    const line = (_, m) => [
      "z",
      h("sub", letter(m)),
      ` = ${contrast(logit("clean", m), logit("noised", m))}`,
    ];
    lines.push(equation("Contrast, eq. 3", each(line, "\n")));
  }
  const entropies = each(
    (_, m) => ["H", h("sub", letter(m)), ` = ${fixed(step.entropies[m])}`],
    ",  ",
  );
  lines.push(equation("Entropy, eq. 4", entropies));
  if (result.settings.weighting === "inverse_entropy" && step.weights.length > 1) {
    const weights = each((w, m) => ["w", h("sub", letter(m)), ` = ${fixed(w, 2)}`], ",  ");
    lines.push(equation("Weights, w ∝ 1 / H", weights));
  }
  if (result.settings.mix === "probabilities") {
    lines.push(
      equation(
        "Fusion, eq. 5",
        "p = ",
        each((w, m) => [`${fixed(w, 2)} × p`, h("sub", letter(m))], " + "),
      ),
    );
  } else if (own(0) !== undefined) {
    const fused = step.weights.reduce((sum, weight, m) => sum + weight * own(m), 0);
    const terms = each((w, m) => [`${fixed(w, 2)} × ${signed(own(m))}`], " + ");
    lines.push(equation("Fusion, eq. 5", "z = ", terms, ` = ${fixed(fused, 2)}`));
  }
  return lines;
}

// Unlikely is under this probability, and well behind the model's own favourite: where no token
// stands out, every one has a low probability.
const UNLIKELY = 0.1;
const BEHIND = 3;

/** A sentence, if no model would have taken this step's token from the unchanged picture. */
export function unlikelyToken(result, step) {
  const clean = step.tables.filter(
    (table) => table.title === "clean" && table.top.length && typeof table.logit === "number",
  );
  if (!clean.length || clean.length < result.models.length) return null;
  // The token taken may be below the top ones, but two probabilities differ as their logits do.
  const members = clean.map(({ model, logit, top: [best] }) => ({
    model,
    best,
    p: best.p * Math.exp(logit - best.logit),
  }));
  if (!members.every(({ best, p }) => p < UNLIKELY && p * BEHIND < best.p)) return null;
  const several = members.length > 1;
  const clauses = members.map(({ model, best, p }, at) => [
    `${at ? "; " : ""}${several ? look(result.models[model]).letter : "it"} gave it ${percent(p)} and preferred `,
    h("bdi.token", showToken(best.label)),
    ` (${percent(best.p)})`,
  ]);
  return h(
    "p.unlikely",
    h("b", `This token was unlikely for ${several ? "every" : "the"} model.`),
    " On the unchanged input, ",
    clauses,
    ".",
  );
}

/** With `onpick`, every other token is a button that starts a what-if. */
export function distribution(title, top, taken, onpick, colour = null) {
  const rows = top.map((choice) => {
    const cells = [h("bdi", showToken(choice.label)), h("span", fixed(choice.p))];
    const options = {
      style: `--share: ${Math.min(choice.p, 1) * 100}%`,
      "data-taken": choice.token_id === taken,
      title: `${showToken(choice.label)}: logit ${fixed(choice.logit, 2)}`,
    };
    if (!onpick || choice.token_id === taken) return h(".choice", options, cells);
    const label = `Continue from ${showToken(choice.label)} instead`;
    return h(
      "button.choice",
      { ...options, type: "button", "aria-label": label, onclick: () => onpick(choice) },
      cells,
    );
  });
  return h(".distribution", { style: colour && `--model: ${colour}` }, h("h5", title), rows);
}

export function stepTables(result, step, onpick) {
  const owners = [...new Set(step.tables.map((table) => table.model))];
  return owners.map((m) => {
    const model = m === null ? null : result.models[m];
    const tables = step.tables
      .filter((table) => table.model === m)
      .map((table) =>
        distribution(table.title, table.top, step.token_id, onpick, model && look(model).colour),
      );
    const heading =
      model &&
      h("h4", modelChip(model), m in step.weights && `weight ${fixed(step.weights[m], 2)}`);
    return h(".member", heading, h(".distributions", tables));
  });
}
