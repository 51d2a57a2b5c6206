// A round's candidates by cluster, and the equations behind the selected one.
import { count, fixed, h, signed } from "./dom.js";
import { candidatesOf } from "./runs.js";
import { equation } from "./step.js";

export function clusterList(result, at, selected, onpick) {
  const round = result.rounds[at];
  const all = candidatesOf(result, at);
  const scored = all[0].alignment !== null;
  const columns = scored ? ["generation", "alignment", "coherence", "score"] : ["score"];
  const row = (i) =>
    h(
      "button.candidate",
      { type: "button", "aria-pressed": String(i === selected), onclick: () => onpick(i) },
      [
        h("span.number", `#${i + 1}`),
        h(
          "span.said",
          h("bdi", all[i].text || "(empty)"),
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
            `${count(cluster.members.length, "sample")} · ${result.method === "camd" ? "posterior" : "share"} ${fixed(cluster.posterior)}`,
          ),
        ),
        cluster.members.map(row),
      ]),
    ),
  ];
}

export function candidatePanel(result, at, selected) {
  const round = result.rounds[at];
  const all = candidatesOf(result, at);
  const candidate = all[selected];
  const k = round.clusters.findIndex((cluster) => cluster.members.includes(selected));
  const cluster = round.clusters[k];
  const lines = [
    h("h3", `Sample ${selected + 1}, in cluster ${k + 1}`),
    h("p.quote", { dir: "auto" }, candidate.text),
  ];
  if (!cluster) return lines;
  if (candidate.generation === null) {
    return [
      ...lines,
      equation("Score", fixed(candidate.score)),
      equation("Posterior", fixed(cluster.posterior)),
    ];
  }
  if (candidate.alignment === null) {
    return [
      ...lines,
      equation("Mean log-probability", fixed(candidate.score)),
      equation(
        "Share of samples",
        `${cluster.members.length} / ${all.length} = ${fixed(cluster.posterior)}`,
      ),
    ];
  }
  const mass = (indices) => indices.reduce((sum, i) => sum + Math.exp(all[i].score), 0);
  const { lambda_g: g, lambda_c: c } = result.settings;
  const n = all.length;
  return [
    ...lines,
    equation(
      "Score, eq. 12",
      `S = ${fixed(candidate.generation)} + ${g} × ${signed(candidate.alignment, 3)} + ${c} × ${signed(candidate.coherence, 3)} = ${fixed(candidate.score)}`,
    ),
    equation(
      "Posterior, eq. 14",
      `Σ exp S = ${fixed(mass(cluster.members))} of ${fixed(mass([...all.keys()]))} = ${fixed(cluster.posterior)}`,
    ),
    equation(
      "Dirichlet, eq. 15",
      `π = (1 + ${n} × ${fixed(cluster.posterior)}) / (${round.clusters.length} + ${n}) = ${fixed(cluster.weight)}`,
    ),
    h(
      "p.hint",
      `The question's own cosine with the image, ${fixed(round.prompt_alignment)}, is part of every alignment score and cancels.`,
      candidate.guided &&
        " This sample was guided by earlier ones (eq. 16), so it is not independent evidence.",
    ),
  ];
}
