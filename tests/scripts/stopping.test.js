import assert from "node:assert/strict";
import test from "node:test";
import { agreement } from "../../components/views/runs.js";
import {
  deltaAdvice,
  deltaRange,
  outcomeOf,
  replay,
  underDelta,
  verdict,
} from "../../components/views/stopping.js";
import { result } from "./runs.js";

/** Builds a result as version 0.1.0 saved it. A round is [statistic, decision, votes so far]. */
function sampled(settings, ...rounds) {
  let drawn = 0;
  const built = rounds.map(([statistic, decision, votes, reason = "It says why."]) => {
    let next = 0;
    const clusters = votes.map((n) => ({ members: Array.from({ length: n }, () => next++) }));
    const candidates = Array(next - drawn).fill({ text: "Cat" });
    drawn = next;
    return { statistic, decision, reason, measure: "share", chosen: 0, clusters, candidates };
  });
  return result("camd", { settings: { delta: 0.05, max_samples: 16, ...settings }, rounds: built });
}

test("a lead that cannot be overturned is not reported as out of budget", () => {
  const reason = "The 1 samples left cannot overturn a lead of 9 to 6, so sampling stopped.";
  const safe = sampled({ stop: "leader", delta: 0.2 }, [0.773, "budget", [9, 6], reason]);
  assert.equal(outcomeOf(safe, 0), "settled");
  assert.match(
    underDelta(safe, 0.01),
    /stopped after round 1, on 15 samples, as the lead was safe/,
  );
  assert.equal(outcomeOf(sampled({ stop: "leader" }, [0.7, "budget", [9, 7]]), 0), "budget");
});

test("a smaller δ continues sampling only if the budget and the lead allow it", () => {
  const unanimous = (max_samples) =>
    sampled({ stop: "leader", max_samples }, [0.9375, "confident", [3]]);
  assert.equal(
    underDelta(unanimous(3), 0.01),
    "It would have run out of budget after round 1, on 3 samples.",
  );
  assert.deepEqual(replay(unanimous(5), 0.01), ["settled"]);
  assert.match(underDelta(unanimous(6), 0.01), /gone on past round 1/);
  const outOfTokens = unanimous(16);
  Object.assign(outOfTokens.rounds[0], { samples_left: 0, settled: false });
  assert.deepEqual(replay(outOfTokens, 0.01), ["budget"]);
});

test("the slider covers every δ that changes the stopping round", () => {
  const hard = sampled(
    {},
    [0.27, "continue", [4]],
    [0.26, "continue", [8]],
    [0.3341, "continue", [12]],
    [0.31, "budget", [16]],
  );
  assert.deepEqual(deltaRange(hard), { min: 0.001, max: 0.8 });
  assert.equal(
    deltaAdvice(hard),
    "It is sure enough to stop from δ = 0.666 (round 3), 0.730 (round 1).",
  );
  assert.deepEqual(
    [0.665, 0.666, 0.729, 0.73].map((delta) => replay(hard, delta).length),
    [4, 3, 3, 1],
  );
  assert.match(deltaAdvice(sampled({}, [1, "confident", [4]])), /^No δ changes this run/);
  assert.equal(deltaAdvice(sampled({}, [0, "budget", [16]])), "No δ makes it sure enough to stop.");
});

test("each δ that the advice names does stop there, whatever the rounding", () => {
  for (let n = 2; n < 999; n++) {
    const one = sampled({}, [n / 1000, "budget", [16]]);
    const named = Number(deltaAdvice(one).match(/= (\S+) /)[1]);
    assert.deepEqual(
      [replay(one, named), replay(one, named - 0.002)],
      [["confident"], ["budget"]],
      `${n}`,
    );
    assert.ok(named <= deltaRange(one).max);
  }
});

test("a threshold rule that stops at a low share is not called confident", () => {
  const stale = { ...sampled({}, [0.4, "confident", [1]]), method: "threshold" };
  assert.equal(outcomeOf(stale, 0), "met");
  stale.rounds[0].clusters[0].abstains = true;
  assert.equal(agreement(stale), "The one sample gave no answer");
});

test("a share just under the threshold is not rounded up to it", () => {
  const close = sampled({}, [0.9496, "continue", [4]], [0.97, "confident", [8]]);
  for (const round of close.rounds) round.threshold = 0.95;
  assert.equal(
    verdict(close, 0),
    "The top cluster was at 94.9%, short of 95%, so sampling went on.",
  );
  assert.equal(
    verdict(close, 1),
    "It stopped after round 2 because the top cluster reached 97%, past the 95% threshold.",
  );
});

test("samples that give no answer are named as the reason for going on", () => {
  const cut = sampled({}, [0, "continue", [1, 1]]);
  cut.rounds[0].threshold = 0.95;
  for (const cluster of cut.rounds[0].clusters) cluster.abstains = true;
  assert.equal(verdict(cut, 0), "No sample gave a clear, complete answer, so sampling went on.");
});
