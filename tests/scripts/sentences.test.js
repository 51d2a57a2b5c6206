import assert from "node:assert/strict";
import test from "node:test";
import { againstPinned } from "../../components/views/pinned.js";
import { summary } from "../../components/views/summary.js";
import { result, run } from "./runs.js";

const since = (now, before) =>
  againstPinned(run(now), run(before)).replace("Since the pinned run ", "");

test("a pinned run says what was compared, and nothing of the rest", () => {
  const [greedy, vcd] = [result("greedy"), result("vcd")];
  const nothing = "nothing can be compared: no method finished in both.";
  assert.equal(since([greedy], [greedy]), "(same settings), no answer changed.");
  assert.equal(since([vcd], [greedy]), `(other methods), ${nothing}`);
  assert.equal(
    since([greedy, vcd], [greedy]),
    "(other methods), greedy answered the same. 1 answer was not compared.",
  );
  const stopped = result("greedy", { text: "Y", finish: "cancelled" });
  assert.equal(since([stopped], [greedy]), `(same settings), ${nothing}`);
  assert.equal(since([result("pasted", { models: [] })], [greedy]), "");
});

test("a changed line-up names the models that came and went", () => {
  const [a, b, c] = [
    "SmolVLM-500M-Instruct",
    "SmolVLM2-500M-Video-Instruct",
    "SmolVLM-256M-Instruct",
  ];
  const ated = (...models) => [result("ated", { models })];
  assert.match(since(ated(a, b, c), ated(a, b)), /^\(with SmolVLM-256M-Instruct\)/);
  assert.match(since(ated(b, a), ated(a, b)), /^\(the models in another order\)/);
  assert.match(since(ated("me/net"), ated("you/net")), /^\(with me\/net, without you\/net\)/);
  const greedy = (model, text) => result("greedy", { models: [model], text });
  assert.match(
    since([greedy(b, "No"), greedy(a, "Yes")], [greedy(a, "Yes")]),
    /greedy A answered the same\. 1 answer was not compared\.$/,
  );
});

test("a long setting is not cut to the same text on both sides", () => {
  const icd = (end, alpha) => [
    result("icd", { settings: { prefix: "x".repeat(50) + end, alpha }, text: end }),
  ];
  assert.equal(
    since(icd("a", 1), icd("b", null)),
    "(another icd.prefix, icd.alpha none → 1), icd answered differently.",
  );
});

test("a cost is not given as the time that the user waited", () => {
  const results = [
    result("greedy", { cost: { seconds: 46.4 } }),
    result("camd", { finish: "cancelled" }),
  ];
  assert.equal(
    summary(run(results)),
    "greedy answered. Alone and with nothing cached, that takes 46.4 s. camd did not finish.",
  );
});

test("many answers are counted against the baseline, wherever it stands", () => {
  const others = [..."abcd"].map((name) => result(name, { text: name === "a" ? "No" : "Yes" }));
  const said = (seconds) => summary(run([...others, result("greedy", { cost: { seconds } })]));
  assert.equal(said(1), "Against greedy, 1 of 4 answers differed, at 2.0 times its time.");
  assert.equal(said(0), "Against greedy, 1 of 4 answers differed.");
});
