// Reads the `Rules` in which a result declares how its method decides. Plug-ins and the oldest
// saved runs declare none, so theirs are inferred here. Apart from descriptions.js, no other script
// may depend on a method's name or a table's title.

/** @import { Equation, Result, Rules, Term } from "./records.js" */

/** @type {(result: Result) => Rules} */
export const rulesOf = (result) => result.rules ?? inferredRules(result);

/** Whether clusters are weighed by their scores, and not merely counted.
 * @type {(result: Result) => boolean} */
export const hasPosterior = (result) =>
  rulesOf(result).equations.some(({ kind }) => kind === "posterior");

/** Whether the method blends models at each token. It is known before the first step arrives.
 * @type {(result: Result) => boolean} */
export const isEnsemble = (result) =>
  result.steps.length
    ? result.steps[0].weights.length > 0
    : rulesOf(result).equations.some(({ kind }) => kind.startsWith("fused"));

/** Whether the method samples whole answers in rounds.
 * @type {(result: Result) => boolean} */
export const isSampler = (result) =>
  result.rounds.length > 0 || rulesOf(result).equations.some(({ kind }) => kind === "score");

/** How many samples remained after a round, and whether they were too few to change the answer.
 * @type {(result: Result, roundIndex: number) => { remaining: number, settled: boolean }} */
export function budgetAfter({ method, settings, rounds }, roundIndex) {
  const { samples_left, settled, decision, reason, clusters } = rounds[roundIndex];
  if (samples_left != null) return { remaining: samples_left, settled: Boolean(settled) };
  const drawn = rounds.slice(0, roundIndex + 1).flatMap((round) => round.candidates).length;
  const budgetIsSpent = decision === "budget" && !reason.includes("cannot overturn");
  const remaining = budgetIsSpent ? 0 : Number(settings.max_samples ?? Infinity) - drawn;
  const votes = clusters
    .filter((cluster) => !cluster.abstains)
    .map((cluster) => cluster.members.length);
  const [first = 0, second = 0] = votes.sort((a, b) => b - a);
  const byLead = method === "camd" && settings.stop === "leader";
  return { remaining, settled: byLead && remaining > 0 && remaining < first - second };
}

/** @type {(name: string, kind: Equation["kind"], ...terms: Term[]) => Equation} */
const equation = (name, kind, ...terms) => ({ name, kind, terms });

/** @type {(of: string, factor?: number, written?: string) => Term} */
const term = (of, factor = 1, written = "") => ({ of, factor, written });

/** @type {Record<string, string>} */
const CONTRASTED = { vcd: "noised", icd: "confused", sid: "least-attended tokens only" };
const OTHER_STOPS = ["threshold", "beta_bernoulli", "expected_improvement"];

/** @type {(result: Result) => Rules} */
export function inferredRules(result) {
  const { method, settings, steps, rounds } = result;
  const ensemble = method === "ated" || steps[0]?.weights.length > 0;
  const delta = typeof settings.delta === "number" ? settings.delta : null;
  const goal = settings.weighting === "confidence" ? "top probability" : "entropy";
  /** @type {Rules["stop"]} */
  let stop = null;
  if (method === "camd") stop = settings.stop === "leader" ? "lead" : "posterior";
  else if (method === "adaptive_consistency") stop = "lead";
  else if (OTHER_STOPS.includes(method)) stop = "other";
  return {
    equations: rounds.length ? candidateEquations(result) : stepEquations(result, ensemble),
    baseline: method === "greedy",
    unchanged_table: steps[0]?.tables.some(({ title }) => title === "clean") ? "clean" : "",
    search_goal: ensemble ? goal : "",
    search_step: ensemble && typeof settings.step === "number" ? settings.step : null,
    stop,
    delta,
  };
}

/** @type {(result: Result, ensemble: boolean) => Equation[]} */
function stepEquations({ method, settings, steps }, ensemble) {
  const alpha = Number(settings.alpha);
  /** @type {(name: string, title: string) => Equation[]} */
  const contrast = (name, title) => {
    const terms = [term("clean", 1 + alpha, `(1 + ${alpha})`), term(title, -alpha, `${alpha}`)];
    return alpha ? [equation(name, "logits", ...terms)] : [];
  };
  if (Object.hasOwn(CONTRASTED, method)) return contrast("Contrast", CONTRASTED[method]);
  if (method === "ed") {
    const whole = term("whole image", 1 - alpha, `(1 − ${alpha})`);
    return [equation("Ensemble", "logits", whole, term("weighted crops", alpha, `${alpha}`))];
  }
  if (!ensemble) return [];
  const fused = steps[0]?.tables.find(({ title }) => title === "contrasted")?.title ?? "clean";
  const kind = settings.mix === "probabilities" ? "fused_probabilities" : "fused_logits";
  return [
    ...contrast("Contrast, eq. 3", "noised"),
    equation("Entropy, eq. 4", "entropies"),
    ...(settings.weighting === "inverse_entropy"
      ? [equation("Weights, w ∝ 1 / H", "weights")]
      : []),
    equation("Fusion, eq. 5", kind, term(fused)),
  ];
}

/** @type {(result: Result) => Equation[]} */
function candidateEquations({ settings, rounds }) {
  const [candidate] = rounds[0].candidates;
  if (candidate?.generation == null) {
    return [equation("Score", "score"), equation("Posterior", "posterior")];
  }
  if (candidate.alignment === null) {
    return [equation("Mean log-probability", "score"), equation("Share of samples", "share")];
  }
  const [lambdaG, lambdaC] = [Number(settings.lambda_g), Number(settings.lambda_c)];
  const terms = [
    term("generation"),
    term("alignment", lambdaG, `${lambdaG}`),
    term("coherence", lambdaC, `${lambdaC}`),
  ];
  return [
    equation("Score, eq. 12", "score", ...terms),
    equation("Posterior, eq. 14", "posterior"),
    equation("Dirichlet, eq. 15", "dirichlet"),
  ];
}
