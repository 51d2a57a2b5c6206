import assert from "node:assert/strict";
import test from "node:test";
import { costLine } from "../../components/views/cards.js";
import { accuracyOf } from "../../components/views/claims.js";
import { headline } from "../../components/views/headline.js";
import { againstPinned } from "../../components/views/pinned.js";
import { stepSentence } from "../../components/views/stepsentence.js";
import { result, run, step } from "./runs.js";

const since = (now, before) =>
  againstPinned(run(now), run(before)).replace("Since the pinned run ", "");

test("the comparison with a pinned run covers only methods that finished in both", () => {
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

test("a change of thinking or precision is not called the same settings", () => {
  const changes = (now, before) =>
    againstPinned(run([result("greedy")], now), run([result("greedy")], before));
  assert.match(changes({ thinking: true }, {}), /\(thinking off → on\)/);
  assert.match(
    changes({ precision: "bfloat16" }, { precision: "float32" }),
    /\(precision float32 → bfloat16\)/,
  );
  assert.match(changes({ thinking: false, precision: "float32" }, {}), /\(same settings\)/);
});

test("a changed line-up names the models that were added and removed", () => {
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

test("the headline claims no agreement that was not found, and names what did not finish", () => {
  const [yes, no] = [result("greedy"), result("vcd", { text: "No" })];
  const stopped = result("camd", { finish: "cancelled" });
  assert.equal(headline(run([yes, no])), "");
  assert.equal(headline(run([yes, result("vcd")])), "The answers are identical.");
  const disagreement = { headline: "They disagree.", differences: [] };
  assert.equal(
    headline(run([yes, no, stopped], { disagreement })),
    "They disagree. camd did not finish.",
  );
  assert.match(headline(run([stopped])), /^No answer was finished/);
});

test("a cost is compared with the baseline, wherever it is among the results", () => {
  const [vcd, greedy] = [result("vcd"), result("greedy", { cost: { seconds: 0.8 } })];
  assert.equal(costLine(run([vcd, greedy]), vcd), "2.0 s, 2.5× as long as greedy");
  assert.equal(costLine(run([vcd, greedy]), greedy), "0.8 s");
  assert.equal(costLine(run([vcd, { ...greedy, finish: "error" }]), vcd), "2.0 s");
});

test("the sentence on a step gives only the reason that its numbers support", () => {
  const red = { token_id: 1, label: " red", p: 0.6 };
  const white = { token_id: 2, label: " white", p: 0.3 };
  const models = ["SmolVLM-500M-Instruct", "SmolVLM2-500M-Video-Instruct"];
  const tablesOf = (...tops) => tops.map((top, model) => ({ title: "clean", model, top: [top] }));
  const describe = (fields, method = "ated") => {
    const usual = { label: " red", top: [red, white], tables: tablesOf(white, red), search: [{}] };
    const steps = [step({ ...usual, entropies: [2, 1], weights: [0.2, 0.8], ...fields })];
    return stepSentence(result(method, { models, steps, pieces: [" red"] }), 0);
  };
  assert.equal(
    describe({}),
    "Model B was surer, so it got 80% of the weight, and “red” beat “white”.",
  );
  assert.match(describe({ entropies: [1, 2] }), /^Model A was surer alone, but .* model B 80%/);
  assert.match(describe({ weights: [0.5, 0.5] }), /^The models got equal weight, and/);
  assert.match(
    describe({ tables: tablesOf(red, red) }),
    /but both models preferred “red” anyway\.$/,
  );
  assert.equal(
    describe({
      top: [
        { ...white, p: 0.7 },
        { ...red, p: 0.1 },
      ],
    }),
    "It took “red” at 10%, although “white” was likelier at 70%.",
  );
  assert.equal(
    describe({ weights: [], tables: tablesOf(white) }, "vcd"),
    "On its own the model preferred “white”, but the method put “red” ahead, at 60%.",
  );
});

test("the check's accuracy is given only for the models that it was measured on", () => {
  const hint = "A doubt is a hint. Measured on one and two.";
  const accuracy = (...models) => accuracyOf({ check: { models, hint } });
  assert.equal(accuracy("x/one", "x/two"), "Measured on one and two.");
  assert.deepEqual([accuracy("x/one"), accuracy("x/one", "x/three")], ["", ""]);
});
