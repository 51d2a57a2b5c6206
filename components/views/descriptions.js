// Describes each built-in method in one sentence, and spells out its acronym.
import { isSampler } from "./rules.js";
import { isPasted, titleOf, wordOf } from "./runs.js";

/** @import { Result, Run } from "./records.js" */

/** @type {Record<string, { does: string, name?: string, paper?: string }>} */
export const METHODS = {
  greedy: { does: "The baseline. Always takes the likeliest next word." },
  ated: {
    name: "Adaptive Token Ensemble Decoding",
    does: "Blends the models’ predictions at every word, and trusts the surer model more.",
    paper: "2510.18321",
  },
  camd: {
    name: "Coverage-Aware Multimodal Decoding",
    does: "Samples answers in rounds, clusters them by meaning, and stops once one cluster dominates.",
    paper: "2603.14745",
  },
  sample: { does: "Draws each word at random, by the model’s own probabilities." },
  beam: { does: "Keeps several likely answers in play, and returns the best one." },
  vcd: {
    name: "Visual Contrastive Decoding",
    does: "Subtracts what the model says about a noised copy of the picture.",
  },
  icd: {
    name: "Instruction Contrastive Decoding",
    does: "Subtracts what the model says when it is told that it is confused.",
  },
  sid: {
    name: "Self-Introspective Decoding",
    does: "Subtracts what the model says when it sees only the least attended parts of the picture.",
  },
  m3id: {
    name: "Multi-Modal Mutual-Information Decoding",
    does: "Boosts the words that the picture makes likelier, more so as the answer grows.",
  },
  dola: {
    name: "Decoding by Contrasting Layers",
    does: "Subtracts an early layer’s prediction from the last layer’s.",
  },
  opera: {
    name: "Over-trust Penalty and Retrospection-Allocation",
    does: "A beam search that penalises attending too much to one earlier word, and can backtrack.",
  },
  farsight: { does: "Stops attention from piling up on unimportant tokens." },
  pai: {
    name: "Paying More Attention to Image",
    does: "Raises attention to the picture, and subtracts what the model says without it.",
  },
  ed: {
    name: "Ensemble Decoding",
    does: "Adds the predictions for four crops of the picture, weighted by attention.",
  },
  cgd: {
    name: "CLIP-Guided Decoding",
    does: "Drafts each sentence several times, and keeps the drafts that match the picture best.",
  },
  checked: {
    does: "Writes greedily, asks the models if each thing is there, and rewrites doubted claims.",
  },
  self_consistency: { does: "Samples a fixed number of answers, and returns the most common." },
  best_of_n: { does: "Samples a fixed number of answers, and returns the likeliest." },
  adaptive_consistency: { does: "Samples answers until the leader is unlikely to be overtaken." },
  threshold: { does: "Samples answers until one is likely enough, or the best stops improving." },
  beta_bernoulli: { does: "Samples answers until another is unlikely to beat the best so far." },
  expected_improvement: { does: "Samples answers until another is not worth its tokens." },
};

/** The description of a built-in method, or null. A plug-in may be named "constructor", say.
 * @param {Result} result */
export const builtIn = ({ method }) => (Object.hasOwn(METHODS, method) ? METHODS[method] : null);

/** @type {(run: Run, result: Result) => string} */
export function describe(run, result) {
  if (isPasted(result)) return "Your own text, checked against the picture.";
  if (result.branch) {
    const { parent, step } = result.branch;
    const original = run.results[parent];
    const change = step in result.pieces ? wordOf(result, step) : "another token";
    const replaced = step in original.pieces ? ` in place of ${wordOf(original, step)}` : "";
    return `Continues ${titleOf(run, original)} from ${change}${replaced}.`;
  }
  const description = result.summary || builtIn(result)?.does;
  if (description) return description;
  if (isSampler(result)) return "A plug-in method that samples whole answers and picks one.";
  return result.stepwise ? "A plug-in method that chooses word by word." : "A plug-in method.";
}

/** What the acronym stands for, on the method's first card only.
 * @type {(run: Run, result: Result) => string | undefined} */
export const fullName = (run, result) =>
  run.results.find(({ method }) => method === result.method) === result
    ? builtIn(result)?.name
    : undefined;
