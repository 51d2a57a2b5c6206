// Shows how much a token or a claim depended on the picture, and where the models attended.
import { bar, h } from "./dom.js";
import { regionMap } from "./regions.js";

/** @import { Claim, Grounding, Result, Run } from "./records.js" */
/** @typedef {Pick<Grounding, "logprob" | "logprob_without">} Dependence */

// Probabilities within this factor of each other are called about the same.
const SIMILAR_RATIO = 1.25;

/** @type {WeakMap<string[], { text: string, spans: [number, number][] }>} */
const spanCache = new WeakMap();

/** Each token's [start, end] in code points of the text. Empty if the pieces do not contain the
 * text.
 * @type {(result: Result) => [number, number][]} */
export function tokenSpans({ pieces, text }) {
  const cached = spanCache.get(pieces); // Drawing one card asks several times.
  if (cached?.text === text && cached.spans.length === pieces.length) return cached.spans;
  const joined = pieces.join("");
  if (!joined.includes(text)) return [];
  let end = -[...joined.slice(0, joined.indexOf(text))].length;
  /** @type {[number, number][]} */
  const spans = pieces.map((piece) => {
    const start = end;
    end += [...piece].length;
    return [start, end];
  });
  spanCache.set(pieces, { text, spans });
  return spans;
}

/** The summed log-probabilities of a claim's tokens, or null if the answer has no grounding.
 * @type {(result: Result, claim: Claim) => Dependence | null} */
export function claimDependence(result, claim) {
  const spans = tokenSpans(result);
  const tokens = (result.grounding ?? []).filter((_, step) => {
    const [start, end] = spans[step] ?? [Infinity, Infinity];
    // An empty piece holds the first bytes of the character that follows.
    return start < claim.end && Math.max(end, start + 1) > claim.start;
  });
  if (!tokens.length) return null;
  return {
    logprob: tokens.reduce((sum, token) => sum + token.logprob, 0),
    logprob_without: tokens.reduce((sum, token) => sum + token.logprob_without, 0),
  };
}

/** The token that the picture helped most.
 * @type {(result: Result) => number} */
export function mostDependent(result) {
  const gains = (result.grounding ?? []).map((token, step) =>
    result.pieces[step].trim() ? token.logprob - token.logprob_without : -Infinity,
  );
  return gains.indexOf(Math.max(...gains));
}

/** A percentage with two significant digits, since small probabilities are compared.
 * @type {(logprob: number) => string} */
export function probability(logprob) {
  const percent = 100 * Math.exp(logprob);
  if (percent > 99) return "over 99%";
  return percent < 0.001 ? "under 0.001%" : `${Number(percent.toPrecision(2))}%`;
}

/** @type {(dependence: Dependence) => string} */
export function effect({ logprob, logprob_without }) {
  const ratio = Math.exp(Math.abs(logprob - logprob_without));
  if (ratio < SIMILAR_RATIO) return "About as likely with no picture.";
  const times = ratio > 1000 ? "Over 1,000" : Number(ratio.toPrecision(2)).toLocaleString("en");
  return `${times} times as likely with ${logprob > logprob_without ? "the" : "no"} picture.`;
}

/** @type {(result: Result, dependence: Dependence, subject: string) => HTMLElement} */
export function dependenceBars(result, dependence, subject) {
  /** @type {(name: string, logprob: number) => HTMLElement} */
  const row = (name, logprob) => bar(name, Math.exp(logprob), probability(logprob));
  // Only a stepwise ensemble's answer is scored by all its models. Others use the first model.
  const source = result.stepwise && result.models.length > 1 ? "models' mean" : "model's own";
  return h(".dependence", [
    h("p.hint", `The ${source} probability of ${subject}`),
    row("With the picture", dependence.logprob),
    row("With no picture", dependence.logprob_without),
    h("p", effect(dependence)),
  ]);
}

/** A token's attention map and picture dependence, or null if the answer has no grounding.
 * @type {(run: Run, result: Result, step: number) => HTMLElement | null} */
export function tokenGrounding(run, result, step) {
  const token = result.grounding?.[step];
  if (!token) return null;
  return h(".grounding", [
    regionMap(run, token.regions, "from this token", "even for a word like “the”"),
    dependenceBars(result, token, "this token"),
  ]);
}
