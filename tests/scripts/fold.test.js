// tests/test_scripts.py folds the same events in Python.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { fold } from "../../components/views/runs.js";

const { run: start, cases } = JSON.parse(readFileSync(new URL("events.json", import.meta.url)));

for (const { name, events, ...changes } of cases) {
  test(name, () => {
    const run = structuredClone(start);
    for (const event of events) fold(run, event);
    const results = start.results.map((result, at) => ({ ...result, ...changes.results[at] }));
    assert.deepEqual(run, { ...start, ...changes.run, results });
  });
}
