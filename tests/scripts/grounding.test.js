import assert from "node:assert/strict";
import test from "node:test";
import {
  claimDependence,
  effect,
  mostDependent,
  probability,
} from "../../components/views/grounding.js";
import { segments } from "../../components/views/marks.js";
import { result } from "./runs.js";

// The empty pieces are the first bytes of 猫, and the end token.
const pieces = [" 😀", " red", " ", "", "猫", ".", ""];
const grounding = pieces.map((_, i) => ({ logprob: -(2 ** i), logprob_without: -(3 ** i) }));
const answer = result("camd", { pieces, text: "😀 red 猫.", grounding });

test("a claim's probability is that of all its tokens, and of no other", () => {
  const of = (start, end) => claimDependence(answer, { start, end });
  assert.deepEqual(of(2, 5), { logprob: -2, logprob_without: -3 });
  assert.deepEqual(of(6, 7), { logprob: -8 - 16, logprob_without: -27 - 81 });
  assert.equal(of(2, 7).logprob, -2 - 4 - 8 - 16);
  assert.equal(claimDependence({ ...answer, grounding: undefined }, { start: 2, end: 5 }), null);
});

test("an answer with no steps is still cut into its tokens", () => {
  const cut = segments(answer, [], []).map(({ text, step }) => `${step}${text}`);
  assert.deepEqual(cut, ["0😀", "1 red", "2 ", "4猫", "5."]);
  assert.equal(mostDependent(answer), 5); // The end token is skipped, since it is invisible.
});

test("probabilities and their ratio are put in words", () => {
  const shown = [1, 0.824, 0.00314, 1e-9].map((p) => probability(Math.log(p)));
  assert.deepEqual(shown, ["over 99%", "82%", "0.31%", "under 0.001%"]);
  const describe = (p, q) => effect({ logprob: Math.log(p), logprob_without: Math.log(q) });
  assert.equal(describe(0.81, 0.03), "27 times as likely with the picture.");
  assert.equal(describe(0.2, 0.5), "2.5 times as likely with no picture.");
  assert.equal(describe(0.9, 0.8), "About as likely with no picture.");
  assert.equal(describe(0.9, 1e-300), "Over 1,000 times as likely with the picture.");
});
