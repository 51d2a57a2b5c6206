// tests/components/test_scripts.py folds the same events in Python.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { fold } from "../../components/views/runs.js";

const { run: start, cases } = JSON.parse(readFileSync(new URL("events.json", import.meta.url)));

for (const { name, events, ...changes } of cases) {
  test(name, () => {
    const run = structuredClone(start);
    for (const event of events) fold(run, event);
    const results = start.results.map((result, i) => ({ ...result, ...changes.results[i] }));
    assert.deepEqual(run, { ...start, ...changes.run, results });
  });
}

test("appended tokens give the same text as the whole answer at once", () => {
  const pieces = [" ", "", " a ", " ", "", "\n", "b", " c\u001f", "", "d", "\n"];
  const edit = (keep, added) => {
    return { type: "edit", index: 0, keep, pieces: added, token_ids: [], steps: [] };
  };
  const [growing, whole] = [structuredClone(start), structuredClone(start)];
  for (const [index, piece] of pieces.entries()) {
    fold(growing, edit(index, [piece]));
    fold(whole, edit(0, pieces.slice(0, index + 1)));
    assert.equal(growing.results[0].text, whole.results[0].text);
  }
  assert.equal(growing.results[0].text, "a  \nb c\u001fd");
});
