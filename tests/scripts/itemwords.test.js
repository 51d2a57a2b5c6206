import assert from "node:assert/strict";
import test from "node:test";
import {
  inventedObjects,
  judgement,
  references,
  wordings,
} from "../../components/page/itemwords.js";

test("a mark is put in words, and not in colour alone", () => {
  const labels = [1, 0.3, 0, null].map((credit) => judgement(credit)[0]);
  assert.deepEqual(labels, ["✓ right", "30% right", "✗ wrong", ""]);
});

test("ten references are counted", () => {
  assert.equal(references(["no", ...Array(9).fill("yes")]), "yes (9×) · no");
});

test("each wording of a verdict stands once", () => {
  const answers = ["No.", " No.", "", "NO", "no"].map((text) => ({ text }));
  assert.equal(wordings(answers), "“No.”, no answer, “NO”, …");
});

test("invented objects are found as whole words", () => {
  assert.deepEqual(inventedObjects("Cars on a carpet by a hot dog.", "invents car, hot dog"), [
    "",
    "Cars",
    " on a carpet by a ",
    "hot dog",
    ".",
  ]);
  assert.deepEqual(inventedObjects("Nothing here.", "invents nothing"), ["Nothing here."]);
  assert.deepEqual(inventedObjects("A cup.", "invents (["), ["A cup."]);
});
