"""A plug-in cannot block a model, or take memory that the other methods of its run hold."""

import threading
import weakref
from concurrent.futures import Future

import pytest

import decodelens
from decodelens.backend.local import bound_model, kv_cache
from decodelens.backend.local.loading import pool
from decodelens.plugin import Scores, View, decode_tokens
from tests.support.reference import essence, reader

PATIENCE = 60  # Seconds, after which a thread counts as deadlocked.


def in_thread(call):
    """Uses a daemon thread, so that a deadlock fails the test and does not hang it."""
    future = Future()

    def work():
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


class Calling:
    """An attention policy that makes a call in the second layer, and changes no weights."""

    def __init__(self, call, in_prefill=False):
        self.call, self.in_prefill = call, in_prefill

    def weigh(self, scores, layer, image, memory):
        if layer == 1 and (scores.shape[1] > 1) == self.in_prefill:
            self.call()
        return scores.softmax(-1)


@pytest.mark.parametrize("family", ["idefics3", "qwen2_vl"])
def test_a_policy_that_calls_its_model_fails_alone(family, compare, tiny):
    def register(name, call, in_prefill):
        def decode(task, settings):
            pending = task.model.prefill()
            pending.step([5])
            policy = Calling(lambda: call(task.model, pending), in_prefill)
            rows = task.model.prefill(View(policy=policy))
            return decode_tokens(task, [rows], lambda: Scores(rows.logits[0]))

        decodelens.register_method(name, decode)
        return name

    calls = {
        "reads": lambda model, pending: pending.logits,
        "prefills": lambda model, pending: model.prefill(View(prefix="Look. ")),
    }
    names = [
        register(f"{name}_{int(in_prefill)}", call, in_prefill)
        for name, call in calls.items()
        for in_prefill in (False, True)
    ]

    def results(*methods):
        running = in_thread(lambda: compare(*methods, models=tiny(family), max_new_tokens=3))
        return running.result(PATIENCE).results

    expected = essence(results("vcd")[0])
    *failed, fine = results(*names, "vcd")
    for result in failed:
        assert "An attention policy or a hook called the model" in result.error
        assert "test_plugin_isolation.py at line" in result.error
    assert essence(fine) == essence(results("vcd")[0]) == expected


def test_a_policy_that_ignores_the_refusal_leaves_its_rows_intact(tiny, photo):
    def read_pending_rows():
        with pytest.raises(RuntimeError, match="called the model"):
            _ = rows.logits

    model = reader(tiny("qwen2_vl"), photo, "What?")
    rows = model.prefill(View(policy=Calling(read_pending_rows)))
    expected = model.prefill(View(policy=Calling(lambda: None)))
    for token in (5, 6):
        in_thread(lambda token=token: rows.step([token])).result(PATIENCE)
        expected.step([token])
    assert rows.logits.equal(expected.logits)


def test_a_policy_may_read_the_prompt_while_another_run_prefills(tiny, photo):
    model, other = (reader(tiny(), photo, question) for question in ("What?", "Who else waits?"))
    cache, prefills = model.runner.prefill_cache, []

    def read_prompt():
        # If the other run can take the prefix cache now, it then waits for this forward pass.
        started = threading.Event()
        compute = lambda: started.set() or other.prefill()  # noqa: E731
        prefills.append(in_thread(lambda: cache.get(object(), other.meter, compute)))
        started.wait(0.1)
        model.prompt_ids()

    rows = model.prefill(View(policy=Calling(read_prompt)))
    in_thread(lambda: rows.step([5])).result(PATIENCE)
    assert prefills[0].result(PATIENCE).size == 1


@pytest.fixture
def kv_bytes(monkeypatch):
    """Lists the bytes in all live KV caches, after each allocation."""
    layers, totals, hold = weakref.WeakSet(), [], kv_cache.KVLayer.hold

    def holding(self, store, rows=None):
        hold(self, store, rows)
        layers.add(self)
        totals.append(sum(layer.store.nbytes for layer in layers))

    monkeypatch.setattr(kv_cache.KVLayer, "hold", holding)
    return totals


def widens(task, settings):
    """Copies its row 40 times before the third token, when the other methods have started."""
    rows = task.model.prefill()

    def score():
        if len(rows.tokens[0]) == 2:
            rows.select([0] * 40)
        return Scores(rows.logits[0])

    return decode_tokens(task, [rows], score, temperature=1)


@pytest.mark.parametrize("methods", [("wide", "wider", "widest"), ("beam", "wide", "vcd", "icd")])
def test_the_memory_limit_holds_for_the_whole_run(methods, compare, kv_bytes, monkeypatch):
    for name in ("wide", "wider", "widest"):
        decodelens.register_method(name, widens)
    compare("wide", max_new_tokens=4)
    budget = 1.05 * max(kv_bytes)
    kv_bytes.clear()
    expected = compare(*methods, max_new_tokens=4).results
    assert max(kv_bytes) > budget

    monkeypatch.setattr(bound_model, "FRAME_BYTES", 1000)
    monkeypatch.setattr(pool, "working_memory", lambda checkpoint: budget)
    kv_bytes.clear()
    results = compare(*methods, max_new_tokens=4).results
    assert max(kv_bytes) <= budget
    for result, unlimited in zip(results, expected, strict=True):
        assert essence(result) == essence(unlimited)
    assert not any(result.error for result in results)
