"""Tests the decoding methods against a fake inference server with known probabilities."""

import math
import threading
from collections import Counter

import pytest

import decodelens
from decodelens.engine.request import make_request, plan
from decodelens.engine.support import check_refusal, refusal
from decodelens.errors import InputError
from decodelens.evidence import checker
from decodelens.records.events import Edit, Started, fold
from tests.support import inference_server as stand_in
from tests.support.inference_server import Fault, pictures_in, question_in

SERVERS = ["VLLM", "SGLANG", "LLAMA_CPP", "OLLAMA", "OPENAI", "NO_LOGPROBS"]


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("kind", SERVERS)
def test_greedy_and_voting_run_on_every_kind_of_server(serve, compare, kind, streams):
    server = serve(**getattr(stand_in, kind), streams=streams)
    settings = {"self_consistency": {"max_samples": 5}}
    run = compare("greedy", "self_consistency", "camd", models=server.address, settings=settings)
    greedy, vote, camd = run.results
    assert [result.error for result in run.results] == ["", "", ""]
    assert (greedy.text, greedy.finish, greedy.cost.tokens) == ("A cat.", "eos", 4)
    assert len(vote.rounds[0].candidates) == 5
    assert {c.text for c in vote.rounds[0].candidates} <= {"A cat.", "A dog."}
    assert len(camd.rounds[0].candidates) == 4
    assert run.seen[0].tokens == 10
    assert run.models[0].revision == "vlm"


def test_greedy_records_the_servers_probabilities(serve, answer):
    result = answer(serve())
    assert result.pieces == ["A", " cat", ".", ""]
    step = result.steps[1]
    assert [(c.label, c.p) for c in step.top] == [(" cat", 0.75), (" dog", 0.25)]
    assert step.entropy == pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25), abs=1e-5)


def test_sampling_sends_its_settings_and_is_reproducible_with_a_seed(serve, answer):
    server = serve({f"{n}": 1 for n in range(1000)})
    settings = {"sample": {"temperature": 0.5, "top_k": 7}}
    texts = [answer(server, "sample", settings=settings, seed=seed).text for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]
    assert server.requests[-1].items() >= {"temperature": 0.5, "top_k": 7, "min_p": 0}.items()


@pytest.mark.parametrize(
    ("kind", "first_run_ns", "second_run_ns"),
    [("VLLM", [4], [4]), ("OLLAMA", [4, 1, 1, 1], [1] * 4), ("LLAMA_CPP", [4] + [1] * 4, [1] * 4)],
)
def test_the_n_parameter_is_used_only_on_servers_that_support_it(
    serve, answer, kind, first_run_ns, second_run_ns
):
    server = serve(**getattr(stand_in, kind))
    for _ in range(2):
        result = answer(server, "best_of_n", settings={"best_of_n": {"max_samples": 4}})
        assert len(result.rounds[0].candidates) == 4
    assert [body.get("n", 1) for body in server.picture_requests] == first_run_ns + second_run_ns
    # The server is probed only once.
    assert len(server.requests) - len(server.picture_requests) == 2


def test_single_sample_requests_are_concurrent_and_have_distinct_seeds(serve, answer):
    server = serve(**stand_in.OLLAMA)
    answer(server, "self_consistency", settings={"self_consistency": {"max_samples": 2}})
    server.requests.clear()
    barrier = threading.Barrier(6, timeout=60)
    # The server replies only when all six requests have arrived.
    server.answers = lambda body: {str(barrier.wait()): 1}
    result = answer(server, "self_consistency", settings={"self_consistency": {"max_samples": 6}})
    assert not result.error
    assert len({body["seed"] for body in server.requests}) == 6


def test_camd_scores_by_log_probability_and_coherence(serve, answer):
    result = answer(serve(), "camd")
    assert (result.variant, result.title) == ("no image alignment", "CAMD (no image alignment)")
    assert "not CAMD as published" in result.remark
    assert [term.of for term in result.rules.equations[0].terms] == ["generation", "coherence"]
    for candidate in (c for round_ in result.rounds for c in round_.candidates):
        p = {"A cat.": 0.75, "A dog.": 0.25}[candidate.text]
        assert candidate.generation == pytest.approx(math.log(p) / 4)
        assert candidate.score == pytest.approx(math.log(p) / 4 + 0.3 * candidate.coherence)
        assert (candidate.alignment, candidate.guided) == (None, False)


def test_camd_without_log_probabilities_is_a_vote(serve, answer):
    result = answer(serve({"Yes": 1, "No": 1}, **stand_in.NO_LOGPROBS), "camd")
    counts = Counter(c.text for round_ in result.rounds for c in round_.candidates)
    assert result.variant == "vote only"
    assert result.rounds[-1].statistic == pytest.approx(max(counts.values()) / counts.total())
    assert result.cost.tokens == 2 * counts.total()


def test_camd_respects_the_token_budget(serve, answer):
    result = answer(serve(), "camd", settings={"camd": {"max_total_tokens": 9}})
    assert result.cost.tokens == 8


def test_a_sampling_setting_that_the_server_rejects_is_named_in_the_remark(serve, answer):
    assert "does not accept repetition_penalty" in answer(serve(**stand_in.OPENAI), "camd").remark


@pytest.mark.parametrize(
    ("kind", "method", "reason"),
    [
        ("VLLM", "beam", "logits over the whole vocabulary"),
        ("OLLAMA", "ated", "cannot continue an answer"),
        ("OPENAI", "vcd", "cannot continue an answer"),
        ("NO_LOGPROBS", "best_of_n", "gives no log-probabilities"),
    ],
)
def test_a_method_that_the_server_cannot_support_is_refused_before_decoding(
    serve, compare, kind, method, reason
):
    server = serve(**getattr(stand_in, kind))
    with pytest.raises(InputError, match=reason):
        compare("greedy", method, models=server.address)
    assert reason in refusal(plan(make_request(server.address, methods=[method]))[0])
    assert not server.picture_requests


def clean_and_noised_answers():
    """Returns a script that answers differently for the clean picture and for any other.

    The script takes the first picture that it receives as the clean one, since greedy runs first.
    """
    clean = []

    def answers(body):
        clean.extend(pictures_in(body)[: 1 - len(clean)])
        if pictures_in(body) == clean:
            return {"A cat.": 0.5, "A dog.": 0.3, "A fox.": 0.2}
        return {"A cat.": 0.7, "A dog.": 0.1, "A hen.": 0.2}

    return answers


@pytest.mark.parametrize("kind", ["VLLM", "LLAMA_CPP"])
@pytest.mark.parametrize("method", ["vcd", "ated"])
def test_contrastive_methods_use_the_servers_top_k_log_probabilities(serve, answer, kind, method):
    server = serve(clean_and_noised_answers(), **getattr(stand_in, kind))
    assert answer(server).text == "A cat."
    result = answer(server, method)
    assert (result.text, result.finish, result.variant) == ("A dog.", "eos", "top-k approximation")
    assert "up to 16 requests" in result.remark
    assert len(server.picture_requests) == 1 + 2 * 4
    # Each token scores clean² / noised, and an unlisted one gets its row's lowest probability.
    scores = {" dog": 0.09 / 0.1, " fox": 0.04 / 0.1, " cat": 0.25 / 0.7, " hen": 0.04 / 0.2}
    expected = {label: score / sum(scores.values()) for label, score in scores.items()}
    assert {c.label: c.p for c in result.steps[1].top} == pytest.approx(expected, abs=1e-5)


def test_ated_fuses_two_servers(serve, compare):
    first, second = serve({"A cat.": 0.6, "A dog.": 0.4}), serve({" A cat.": 0.1, " A dog.": 0.9})
    settings = {"ated": {"alpha": 0, "weighting": "uniform"}}
    (result,) = compare("ated", models=[first.address, second.address], settings=settings).results
    assert result.text == "A dog."
    assert second.requests[-1]["messages"][-1] == {"role": "assistant", "content": " A dog."}


def test_served_and_local_models_can_form_one_ensemble(serve, compare, tiny):
    server = serve()
    run = compare("greedy", "ated", models=[tiny(), server.address], max_new_tokens=3)
    local, served, fused = run.results
    assert (
        local.token_ids == compare("greedy", models=tiny(), max_new_tokens=3).results[0].token_ids
    )
    assert (served.text, served.finish) == ("A cat.", "length")
    assert (fused.error, len(fused.steps[0].weights)) == ("", 2)
    assert server.requests[-1]["messages"][-1]["content"] == "".join(fused.pieces[:-1])


def test_a_video_is_sent_as_frames_along_with_the_system_message(serve, answer, clip):
    server = serve()
    answer(server, media=clip, frames=3, system="Be brief.")
    assert len(pictures_in(server.requests[-1])) == 3
    assert server.requests[-1]["messages"][0] == {"role": "system", "content": "Be brief."}


@pytest.mark.real
def test_claim_support_is_computed_from_the_probability_of_yes(serve, photo, monkeypatch):
    def answers(body):
        return {"Yes": 0.9, "No": 0.1} if "cup" in question_in(body) else {"No": 0.8, "Hm": 0.2}

    monkeypatch.setattr(checker, "keep_visible", lambda phrases, _: phrases)
    server = serve(answers, **stand_in.OPENAI)
    cup, dog = decodelens.check(photo, "There is a cup next to a dog.", server.address)
    assert (cup.support, cup.regions) == (pytest.approx(0.9), [])
    assert (dog.support, dog.doubted) == (pytest.approx(0.2), True)
    models_without_logprobs = make_request(serve(**stand_in.NO_LOGPROBS).address).models
    assert "gives no log-probabilities" in check_refusal(models_without_logprobs)


@pytest.mark.parametrize("streams", [True, False])
def test_reasoning_is_kept_as_a_block_when_thinking_is_on(serve, compare, streams):
    server = serve(reasoning="It purrs.", streams=streams)
    assert compare("greedy", models=server.address).results[0].text == "A cat."
    run = compare("greedy", models=server.address, thinking=True, max_new_tokens=32768)
    assert (run.thinking, run.results[0].text) == (True, "<think>It purrs.</think>A cat.")
    assert run.results[0].cost.tokens == 7
    assert len(run.results[0].steps) == len(run.results[0].token_ids)
    with pytest.raises(InputError, match="with thinking on"):
        compare("vcd", models=server.address, thinking=True)


def test_a_long_answer_streams_as_append_only_edits_that_rebuild_its_text(serve, compare):
    text = "word \n\n" * 300 + "end"
    server = serve({text: 1})
    events = list(
        compare("greedy", call=decodelens.stream, models=server.address, max_new_tokens=32768)
    )
    (run,) = (event.run for event in events if isinstance(event, Started))
    for edit in (event for event in events if isinstance(event, Edit)):
        assert edit.keep == len(run.results[0].pieces)
        fold(run, edit)
        assert run.results[0].text == "".join(run.results[0].pieces).strip()
    assert run.results[0].text == text


def test_a_max_tokens_limit_that_the_server_rejects_is_dropped(serve, answer):
    refusal = Fault(400, "'max_tokens' is too large: the maximum context length is 4096 tokens")
    server = serve(fault=lambda body: refusal if body.get("max_tokens", 0) > 4096 else None)
    assert answer(server, max_new_tokens=32768).text == "A cat."


def test_top_logprobs_is_lowered_to_the_servers_limit(serve, answer):
    server = serve(top_logprobs=5)
    assert len(answer(server).steps[1].top) == 2
    assert server.requests[-1]["top_logprobs"] == 5
