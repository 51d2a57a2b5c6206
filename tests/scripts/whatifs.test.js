import assert from "node:assert/strict";
import test from "node:test";
import { titleOf } from "../../components/views/runs.js";
import { remove, restore } from "../../components/views/whatifs.js";
import { result, run } from "./runs.js";

const whatIf = (parent, piece) =>
  result("ated", { pieces: ["A", piece], text: piece, branch: { parent, step: 1 } });
const family = ({ results }) =>
  results.map(({ text, branch }) => (branch ? `${results[branch.parent].text}>${text}` : text));

test("what-ifs at one step have different names", () => {
  const all = run([result("ated"), whatIf(0, " dog"), whatIf(0, " cat"), whatIf(2, " dog")]);
  assert.deepEqual(
    all.results.map((entry) => titleOf(all, entry)),
    ["ated", ...["␣dog", "␣cat", "␣dog (2)"].map((end) => `ated, what if at step 2: ${end}`)],
  );
});

test("removing a what-if removes its branches, and restoring works after other changes", () => {
  const all = run([result("ated"), whatIf(0, "a"), whatIf(0, "b"), whatIf(1, "c"), whatIf(2, "d")]);
  const first = remove(all, 1);
  assert.deepEqual(family(all), ["Yes", "Yes>b", "b>d"]);
  all.results.push(whatIf(2, "e"));
  const second = remove(all, 2);
  assert.deepEqual(family(all), ["Yes", "Yes>b"]);
  restore(all, second);
  restore(all, first);
  assert.deepEqual(family(all), ["Yes", "Yes>b", "b>d", "d>e", "Yes>a", "a>c"]);
});
