// Writes a method's declared equations with the numbers of one step or one sample filled in.
import { fixed, h, list, signed } from "./dom.js";
import { rulesOf } from "./rules.js";
import { candidatesOf, look } from "./runs.js";

/** @import { Equation, Result, Step, Term } from "./records.js" */
/** @typedef {(string | { sub: string })[]} Formula */
/** @typedef {{ name: string, formula: Formula, where?: string }} Line */
/** @typedef {Partial<Record<Equation["kind"], (terms: Term[]) => Formula | null>>} Writers */

/** @type {Record<Equation["kind"], (terms: Term[]) => string>} What each kind's symbols mean. */
const SYMBOLS = {
  logits: (terms) =>
    `z is the chosen token’s logit, its score before the softmax. It combines the logits of ${list(terms.map(({ of }) => `“${of}”`))}, in that order.`,
  entropies: () =>
    "H is the entropy of a model’s prediction, in nats (natural-log units). 0 means certain, and 0.69 is a coin flip between two tokens.",
  weights: () => "w is a model’s weight. The weights add up to 1.",
  fused_logits: () => "z is the blend’s logit: the sum of each model’s weight times its logit.",
  fused_probabilities: () =>
    "p is the blend’s probability: the sum of each model’s weight times its probability.",
  score: (terms) =>
    terms.length
      ? `S is the sample’s score, made of ${list(terms.map(({ of }) => SCORE_TERMS[of] ?? of))}.`
      : "A higher score means a better sample.",
  posterior: () =>
    "A cluster’s posterior is the sum (Σ) of exp S over its samples, divided by that sum over all samples. S is a sample’s score.",
  dirichlet: () =>
    "π is the cluster’s weight in steering the next round: (1 + samples × posterior) / (clusters + samples).",
  share: () => "The cluster’s samples, divided by all samples.",
};
/** @type {Record<string, string>} */
const SCORE_TERMS = {
  generation: "gen (its mean log-probability)",
  alignment: "align (its match with the picture)",
  coherence: "coh (how smoothly its tokens follow each other)",
};

/** @param {Line} line */
export function equation({ name, formula, where }) {
  const parts = formula.map((part) => (typeof part === "string" ? part : h("sub", part.sub)));
  return h(".equation", h("span", name), h("code", parts), where && h("p.hint", where));
}

/** @type {(result: Result, step: Step) => Line[]} */
export function stepLines(result, step) {
  const members = [...step.weights.keys()];
  const sub = (/** @type {number} */ m) => ({ sub: look(result.models[m]).letter });
  /** @type {(between: string, write: (m: number) => Formula) => Formula | null} */
  const perModel = (separator, write) =>
    members.length ? members.flatMap((m) => [m ? separator : "", ...write(m)]) : null;
  /** @type {(terms: Term[], model: number | null) => ReturnType<typeof sum>} */
  const logits = (terms, model) =>
    sum(
      terms,
      2,
      (title) => step.tables.find((t) => t.title === title && t.model === model)?.logit,
    );
  const declared = declaredLines(result, {
    logits(terms) {
      const sums = (members.length ? members : [null]).map((m) => logits(terms, m));
      if (!sums.every((total) => total !== null)) return null;
      const sides = sums.map(({ text, value }) => ` = ${text} = ${fixed(value, 2)}`);
      return perModel("\n", (m) => ["z", sub(m), sides[m]]) ?? ["z", sides[0]];
    },
    entropies: () => perModel(",  ", (m) => ["H", sub(m), ` = ${fixed(step.entropies[m])}`]),
    weights: () =>
      members.length > 1
        ? perModel(",  ", (m) => ["w", sub(m), ` = ${fixed(step.weights[m], 2)}`])
        : null,
    fused_probabilities: () =>
      perModel(" + ", (m) => [`${m ? "" : "p = "}${fixed(step.weights[m], 2)} × p`, sub(m)]),
    fused_logits(terms) {
      const sums = members.map((m) => logits(terms, m));
      if (!members.length || !sums.every((total) => total !== null)) return null;
      const parts = sums.map(({ value }, m) => `${fixed(step.weights[m], 2)} × ${signed(value)}`);
      const fused = sums.reduce((total, { value }, m) => total + step.weights[m] * value, 0);
      return [`z = ${parts.join(" + ")} = ${fixed(fused, 2)}`];
    },
  });
  const p = step.top.find((choice) => choice.token_id === step.token_id)?.p;
  const outcome = `${p === undefined ? "" : `p = ${fixed(p)}, `}H = ${fixed(step.entropy)} nats`;
  return [
    ...declared,
    {
      name: "Outcome",
      formula: [outcome],
      where:
        "p is the chosen token’s probability, and H is the entropy of the final prediction. In nats, 0 means certain and 0.69 is a coin flip.",
    },
    ...Object.entries(step.values).map(([name, value]) => ({
      name,
      formula: [String(Number(value.toPrecision(4)))],
    })),
  ];
}

/** @type {(result: Result, round: number, selected: number) => Line[]} */
export function candidateLines(result, round, selected) {
  const { clusters } = result.rounds[round];
  const cluster = clusters.find(({ members }) => members.includes(selected));
  if (!cluster) return [];
  const samples = candidatesOf(result, round);
  const { score, generation, alignment, coherence } = samples[selected];
  /** @type {Record<string, number | null>} */
  const fields = { generation, alignment, coherence };
  /** @param {number[]} indices */
  const mass = (indices) => indices.reduce((total, i) => total + Math.exp(samples[i].score), 0);
  const [n, posterior] = [samples.length, fixed(cluster.posterior)];
  return declaredLines(result, {
    score(terms) {
      const parts = sum(terms, 3, (name) => fields[name]);
      return [parts ? `S = ${parts.text} = ${fixed(score)}` : fixed(score)];
    },
    posterior() {
      const [clusterMass, totalMass] = [mass(cluster.members), mass([...samples.keys()])];
      // A plug-in's posterior need not come from the scores.
      const matchesScores = Math.abs(clusterMass / totalMass - cluster.posterior) < 1e-4;
      return [
        matchesScores
          ? `Σ exp S = ${fixed(clusterMass)} of ${fixed(totalMass)} = ${posterior}`
          : posterior,
      ];
    },
    dirichlet: () => [
      `π = (1 + ${n} × ${posterior}) / (${clusters.length} + ${n}) = ${fixed(cluster.weight)}`,
    ],
    share: () => [`${cluster.members.length} / ${n} = ${posterior}`],
  });
}

/** The method's equations as lines. An equation whose numbers were not recorded is left out.
 * @type {(result: Result, writers: Writers) => Line[]} */
const declaredLines = (result, writers) =>
  rulesOf(result).equations.flatMap(({ name, kind, terms }) => {
    const formula = writers[kind]?.(terms);
    return formula ? [{ name, formula, where: SYMBOLS[kind](terms) }] : [];
  });

/**
 * @param {Term[]} terms
 * @param {number} digits
 * @param {(of: string) => number | null | undefined} read
 */
function sum(terms, digits, read) {
  let [text, value] = ["", 0];
  for (const { of, factor, written } of terms) {
    const number = read(of);
    if (typeof number !== "number") return null;
    if (text || factor < 0) text += factor < 0 ? " − " : " + ";
    if (written) text += `${written} × `;
    text += (text ? signed : fixed)(number, digits);
    value += factor * number;
  }
  return text ? { text, value } : null;
}
