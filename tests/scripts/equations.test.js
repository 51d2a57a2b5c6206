import assert from "node:assert/strict";
import test from "node:test";
import { candidateLines, stepLines } from "../../components/views/equations.js";
import { isTaken } from "../../components/views/step.js";
import { result, step } from "./runs.js";

const text = (lines) =>
  lines.map(
    ({ name, formula }) =>
      `${name}: ${formula.map((part) => (typeof part === "string" ? part : part.sub)).join("")}`,
  );
const table = (title, logit, model = null) => ({ title, logit, model });

test("equations that a method declares are shown, whatever their names", () => {
  const terms = [
    { of: "sharp", factor: 1.5, written: "(1 + 0.5)" },
    { of: "blurred", factor: -0.5, written: "0.5" },
  ];
  const equations = [
    { name: "Mine", kind: "logits", terms },
    { name: "Not recorded", kind: "logits", terms: [{ of: "absent", factor: 1 }] },
  ];
  const scored = step({ tables: [table("blurred", -2), table("sharp", 4)] });
  assert.deepEqual(text(stepLines(result("mine", { rules: { equations } }), scored)), [
    "Mine: z = (1 + 0.5) × 4.00 − 0.5 × (−2.00) = 7.00",
    "Outcome: H = 0.500 nats",
  ]);
});

test("an ensemble that version 0.1.0 saved shows each member's numbers", () => {
  const logits = { clean: [3, 1], noised: [1, 3], contrasted: [5, -1] };
  const tables = Object.entries(logits).flatMap(([title, z]) =>
    z.map((logit, m) => table(title, logit, m)),
  );
  const fused = step({ tables, weights: [0.75, 0.25], entropies: [1, 3] });
  const ated = result("ated", {
    models: ["SmolVLM-500M-Instruct", "SmolVLM2-500M-Video-Instruct"],
    settings: { alpha: 1, weighting: "inverse_entropy" },
    steps: [fused],
  });
  assert.deepEqual(text(stepLines(ated, fused)).slice(0, -1), [
    "Contrast, eq. 3: zA = (1 + 1) × 3.00 − 1 × 1.00 = 5.00\nzB = (1 + 1) × 1.00 − 1 × 3.00 = −1.00",
    "Entropy, eq. 4: HA = 1.000,  HB = 3.000",
    "Weights, w ∝ 1 / H: wA = 0.75,  wB = 0.25",
    "Fusion, eq. 5: z = 0.75 × 5.00 + 0.25 × (−1.00) = 3.50",
  ]);
  ated.settings.mix = "probabilities";
  assert.equal(text(stepLines(ated, fused))[3], "Fusion, eq. 5: p = 0.75 × pA + 0.25 × pB");
});

test("a candidate's score, posterior and weight are worked out", () => {
  const candidate = { score: 0, generation: -0.65, alignment: 0.5, coherence: 0.5 };
  const round = {
    candidates: Array(4).fill(candidate),
    clusters: [{ members: [0, 1, 2], posterior: 0.75, weight: 2 / 3 }, { members: [3] }],
  };
  const camd = result("camd", { settings: { lambda_g: 1, lambda_c: 0.3 }, rounds: [round] });
  assert.deepEqual(text(candidateLines(camd, 0, 1)), [
    "Score, eq. 12: S = −0.650 + 1 × 0.500 + 0.3 × 0.500 = 0.000",
    "Posterior, eq. 14: Σ exp S = 3.000 of 4.000 = 0.750",
    "Dirichlet, eq. 15: π = (1 + 4 × 0.750) / (2 + 4) = 0.667",
  ]);
});

test("a member's token counts as chosen if its text matches, whatever its id", () => {
  const taken = step({ token_id: 7, label: " cat" });
  assert.ok(isTaken(taken, { token_id: 9, label: " cat" }, 1));
  assert.ok(!isTaken(taken, { token_id: 7, label: " dog" }, 1));
  assert.ok(!isTaken(taken, { token_id: 9, label: " cat" }, null));
});
