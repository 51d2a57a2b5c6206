// A round's candidates by cluster, and the equations behind the selected one.
import { count, fixed, h } from "./dom.js";
import { candidateLines, equation } from "./equations.js";
import { hasPosterior } from "./rules.js";
import { candidatesOf, look } from "./runs.js";

/** @import { Candidate, Result } from "./records.js" */
/** @import { Child } from "./types.js" */

/** @type {(result: Result, candidate: Candidate) => ReturnType<typeof look>} */
const writer = (result, { model }) => look(result.models[model ?? 0]);

/** @type {(result: Result, at: number, selected: number, onpick: (i: number) => void) => Child} */
export function clusterList(result, at, selected, onpick) {
  const round = result.rounds[at];
  const all = candidatesOf(result, at);
  const scored = all[0].alignment !== null;
  /** @type {("generation" | "alignment" | "coherence" | "score")[]} */
  const columns = scored ? ["generation", "alignment", "coherence", "score"] : ["score"];
  /** @param {number} i */
  const row = (i) =>
    h(
      "button.candidate",
      { type: "button", "aria-pressed": String(i === selected), onclick: () => onpick(i) },
      [
        h("span.number", `#${i + 1}`),
        h(
          "span.said",
          h("bdi", all[i].text || "(empty)"),
          result.models.length > 1 && h("small", `by ${writer(result, all[i]).letter}`),
          all[i].guided && h("small", "guided"),
          i === round.chosen && h("small", "chosen"),
        ),
        h(
          "span.terms",
          columns.map((name) => h("span", { title: name }, fixed(all[i][name], 2))),
        ),
      ],
    );
  const groups = [...round.clusters.entries()].sort(([, a], [, b]) => b.posterior - a.posterior);
  const heads = scored ? ["gen", "align", "coh", "S"] : ["score"];
  return [
    h(
      ".candidate.heads",
      h("span"),
      h("span"),
      h(
        "span.terms",
        heads.map((name) => h("span", name)),
      ),
    ),
    groups.map(([k, cluster]) =>
      h(".cluster", [
        h(
          "h4",
          `Cluster ${k + 1}`,
          cluster.label && h("bdi.token", cluster.label),
          h(
            "span",
            `${count(cluster.members.length, "sample")} · ${hasPosterior(result) ? "posterior" : "share"} ${fixed(cluster.posterior)}`,
          ),
        ),
        cluster.members.map(row),
      ]),
    ),
  ];
}

/** @type {(result: Result, at: number, selected: number) => Child} */
export function candidatePanel(result, at, selected) {
  const { clusters, prompt_alignment } = result.rounds[at];
  const candidate = candidatesOf(result, at)[selected];
  const k = clusters.findIndex((cluster) => cluster.members.includes(selected));
  const notes = [
    prompt_alignment !== null &&
      `The question's own cosine with the image, ${fixed(prompt_alignment)}, is part of every alignment score and cancels.`,
    result.models.length > 1 &&
      `${writer(result, candidate).name} wrote this sample. Every model read it, and its score is their mean.`,
    candidate.guided &&
      "This sample was guided by earlier ones (eq. 16), so it is not independent evidence.",
  ].filter(Boolean);
  return [
    h("h3", `Sample ${selected + 1}${k < 0 ? "" : `, in cluster ${k + 1}`}`),
    h("p.quote", { dir: "auto" }, candidate.text),
    candidateLines(result, at, selected).map(equation),
    notes.length > 0 && h("p.hint", notes.join(" ")),
  ];
}
