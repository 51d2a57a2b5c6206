// Names a round's clusters, and draws the table of their samples and one sample's equations.
import { clip, count, fixed, h } from "./dom.js";
import { candidateLines, equation } from "./equations.js";
import { answerOf } from "./reasoning.js";
import { hasPosterior } from "./rules.js";
import { candidatesOf, chosenIn, look } from "./runs.js";

/** @import { Candidate, Cluster, Result } from "./records.js" */
/** @import { Child } from "./types.js" */

/** @typedef {Cluster & { name: string, text: string, best: number, leads: boolean }} NamedCluster */

const MAX_BAR_CHARACTERS = 36; // Longer answers do not fit on a bar.
const LONG_WORDS = 40;
const TERMS = /** @type {const} */ (["generation", "alignment", "coherence"]);
const HEADS = { generation: "gen", alignment: "align", coherence: "coh", score: "S" };

/**
 * The clusters after a round, the leader first and the rest by posterior. Each is named by the
 * text of its best sample. If the texts are long, the short answer that the clusterer read is used,
 * or else the text from where the clusters begin to differ.
 * @type {(result: Result, roundIndex: number) => NamedCluster[]}
 */
export function clustersOf(result, roundIndex) {
  const round = result.rounds[roundIndex];
  const samples = candidatesOf(result, roundIndex);
  const clusters = round.clusters.map((cluster) => {
    const leads = cluster.members.includes(chosenIn(round));
    const ranked = cluster.members.toSorted((a, b) => samples[b].score - samples[a].score);
    const best = leads ? chosenIn(round) : ranked[0];
    return { ...cluster, best, leads, text: answerOf(samples[best].text) };
  });
  const words = clusters.map(({ text }) => text.split(/\s+/));
  const short = clusters.every(({ text }) => text.length <= MAX_BAR_CHARACTERS);
  const answering = clusters.filter(({ abstains }) => !abstains);
  const hasShortAnswers =
    round.compared_by === "value" || answering.every(({ label }) => /^\S+$/.test(label ?? ""));
  /** @type {(cluster: (typeof clusters)[0], k: number) => string} */
  const nameOf = ({ text, label, abstains }, k) => {
    if (abstains && label) return `(${label}) ${text}`.trim();
    // A bare "4" would read as the number of a cluster.
    if (!short && hasShortAnswers && label) return `Answer: ${label}`;
    const shared = words.map((other, j) => (j === k ? 0 : commonPrefixLength(words[k], other)));
    // One shared word is kept for context.
    const skipped = text.length > MAX_BAR_CHARACTERS ? Math.max(...shared) - 1 : 0;
    return skipped > 1 ? `…${words[k].slice(skipped).join(" ")}` : text || "(no answer)";
  };
  const named = clusters.map((cluster, k) => ({ ...cluster, name: nameOf(cluster, k) }));
  return named.sort((a, b) => Number(b.leads) - Number(a.leads) || b.posterior - a.posterior);
}

/** @type {(a: string[], b: string[]) => number} */
function commonPrefixLength(a, b) {
  const differs = a.findIndex((word, i) => word !== b[i]);
  return differs < 0 ? a.length : differs;
}

/** A caution if the answers were long and so clustered by embedding similarity, or else "".
 * @param {Result} result */
export function looseAgreement({ rounds }) {
  const last = rounds.at(-1);
  // Older runs do not record how they compared their samples.
  const byEmbedding = last?.compared_by
    ? last.compared_by === "embedding"
    : last?.candidates.some(({ text }) => text.split(/\s+/).length > LONG_WORDS);
  return byEmbedding
    ? "Long answers are clustered by rough similarity, so their agreement means little."
    : "";
}

/** @type {(result: Result, candidate: Candidate) => ReturnType<typeof look>} */
const authorOf = (result, { model }) => look(result.models[model ?? 0]);

/** @type {(result: Result, roundIndex: number, selected: number, onpick: (i: number) => void) => Child} */
export function clusterList(result, roundIndex, selected, onpick) {
  const round = result.rounds[roundIndex];
  const samples = candidatesOf(result, roundIndex);
  // A served model supports only some of CAMD's terms.
  const used = TERMS.filter((name) => samples[0][name] !== null);
  /** @type {(keyof typeof HEADS)[]} */
  const columns = used.length > 1 ? [...used, "score"] : ["score"];
  /** @param {number} i */
  const row = (i) =>
    h(
      "button.candidate",
      { type: "button", "aria-pressed": String(i === selected), onclick: () => onpick(i) },
      [
        h("span.number", `#${i + 1}`),
        h(
          "span.said",
          h(
            "bdi",
            clip(answerOf(samples[i].text), 300) ||
              (samples[i].text ? "(only reasoning)" : "(empty)"),
          ),
          result.models.length > 1 && h("small", `by ${authorOf(result, samples[i]).letter}`),
          samples[i].guided && h("small", "guided"),
          i === round.chosen && h("small", "chosen"),
        ),
        h(
          "span.terms",
          columns.map((name) => h("span", { title: name }, fixed(samples[i][name], 2))),
        ),
      ],
    );
  const heads = columns.length > 1 ? columns.map((name) => HEADS[name]) : ["score"];
  const measure = hasPosterior(result) ? "posterior" : "share";
  const groups = clustersOf(result, roundIndex).map(({ name, members, posterior }) => {
    const facts = `${count(members.length, "sample")} · ${measure} ${fixed(posterior)}`;
    return h(".cluster", h("h4", h("bdi", clip(name, 40)), h("span", facts)), members.map(row));
  });
  const terms = h("span.terms", ...heads.map((name) => h("span", name)));
  return h(".clusters", h(".candidate.heads", h("span"), h("span"), terms), groups);
}

/** @type {(result: Result, roundIndex: number, selected: number) => Child} */
export function candidatePanel(result, roundIndex, selected) {
  const { prompt_alignment } = result.rounds[roundIndex];
  const candidate = candidatesOf(result, roundIndex)[selected];
  const notes = [
    prompt_alignment !== null &&
      `The question's own cosine with the image, ${fixed(prompt_alignment)}, is part of every alignment score, so it does not affect the ranking.`,
    result.models.length > 1 &&
      `${authorOf(result, candidate).name} wrote this sample. Every model scored it, and its score is their mean.`,
    candidate.guided &&
      "This sample was guided by earlier ones (eq. 16), so it is not independent evidence.",
  ].filter(Boolean);
  return [
    h("h3", `Sample ${selected + 1}`),
    h("p.quote", { dir: "auto" }, candidate.text),
    candidateLines(result, roundIndex, selected).map(equation),
    notes.length > 0 && h("p.hint", notes.join(" ")),
  ];
}
