import assert from "node:assert/strict";
import test from "node:test";
import {
  fileName,
  inventedSpans,
  judgement,
  layered,
  references,
} from "../../components/page/itemwords.js";

test("a mark is put in words, and not in colour alone", () => {
  const labels = [1, 0.3, 0, null].map((credit) => judgement(credit)[0]);
  assert.deepEqual(labels, ["✓ right", "30% right", "✗ wrong", ""]);
});

test("repeated references are shown with their count", () => {
  assert.equal(references(["no", ...Array(9).fill("yes")]), "yes (9×) · no");
});

test("invented objects are found as whole words, by code points", () => {
  assert.deepEqual(inventedSpans("Cars 🚗 on a carpet, hot dog.", "invents car, hot dog"), [
    [0, 4],
    [20, 27],
  ]);
  assert.deepEqual(inventedSpans("Nothing here.", "invents nothing"), []);
  assert.deepEqual(inventedSpans("A cup.", "invents (["), []);
});

test("overlapping spans cut a text into pieces, and text before the start is left out", () => {
  const layers = {
    conflict: [[2, 5]],
    doubted: [
      [2, 9],
      [0, 1],
      [50, 60],
    ],
  };
  assert.deepEqual(layered("🙂 red cup.", layers, 1), [
    [" ", []],
    ["red", ["conflict", "doubted"]],
    [" cup", ["doubted"]],
    [".", []],
  ]);
});

test("any name of a batch gives a safe file name", () => {
  const names = ["../a b/c:d?", "猫の写真", "...", "NUL", "x".repeat(300)].map(fileName);
  assert.deepEqual(names, ["a-b-c-d", "猫の写真", "results", "NUL-results", "x".repeat(50)]);
});
