import assert from "node:assert/strict";
import test from "node:test";
import { command, shell, whereToRun } from "../../components/views/command.js";

const picture = (name) => ({ kind: "image", name, sha256: `hash of ${name}`, frames: [] });
const settings = { alpha: 0.25, judge: null };
const run = {
  ...{ prompt: "Why?", preset: "tuned", seed: 1, max_new_tokens: 8, detail: "low" },
  media: picture("cup.png"),
  more_media: [picture("my cat.png")],
  models: [{ id: "mine" }],
  results: [{ method: "ated", settings, changed: [] }],
};

test("the command gives the recorded settings, even if the preset has changed since", () => {
  assert.match(command(run), /^decodelens run .* --set ated.alpha=0.25 ated.judge=none$/);
  assert.match(whereToRun(run), /^Run it in the folder that holds cup.png and my cat.png. If /);
});

test("the command gives the run's precision, where that was recorded", () => {
  assert.match(command({ ...run, precision: "bfloat16" }), / --precision=bfloat16 /);
  for (const precision of ["auto", undefined])
    assert.doesNotMatch(command({ ...run, precision }), /--precision/);
});

test("a hosted page's command is for a clone, which holds the example files", () => {
  Object.assign(shell, {
    program: ["python3", "tools/start.py"],
    place: "a clone",
    files: { "hash of cup.png": "assets/examples/cup.png" },
  });
  assert.match(
    command(run),
    /^python3 tools\/start.py run assets\/examples\/cup.png 'my cat.png' /,
  );
  assert.equal(whereToRun(run), "Run it in a clone, with my cat.png copied there.");
});
