"""Tests evaluations that use a model behind an inference server."""

import threading

import pytest

import decodelens
from decodelens.backend.remote import discovery
from decodelens.errors import InputError
from decodelens.evaluation.results import read_results
from tests.support.inference_server import NO_LOGPROBS, Fault, pictures_in, question_in


@pytest.fixture
def evaluate(tmp_path, photo, embedder):
    data = tmp_path / "questions.csv"
    rows = "".join(f"{photo},Is item {n} a cat?,yes\n" for n in range(6))
    data.write_text(f"image,question,answer\n{rows}")

    def run(models, methods=("greedy",), **options):
        out, settings = tmp_path / "results.jsonl", {"camd": {"embedder": embedder}}
        decodelens.evaluate(
            "pope", data, out=out, models=models, methods=methods, settings=settings, **options
        )
        return read_results(out)

    return run


def test_items_are_requested_concurrently(serve, evaluate):
    barrier = threading.Barrier(6, timeout=60)

    def answers(body):
        if pictures_in(body):
            barrier.wait()
        return {"Yes": 1}

    assert [o.answers[0].credit for o in evaluate(serve(answers).address).outcomes] == [1] * 6


def test_the_results_file_records_the_variant_and_the_model_but_no_password(
    serve, evaluate, tmp_path
):
    server = serve({"Yes": 1}, **NO_LOGPROBS)
    results = evaluate(server.url.replace("//", "//me:hunter2@"), ["camd"], keep_traces=True)
    camd = results.header.columns[1]
    assert (camd.name, camd.served) == ("camd (vote only)", {server.url: "vlm"})
    assert "hunter2" not in (tmp_path / "results.jsonl").read_text()


def test_an_outage_stops_the_evaluation_and_a_rerun_resumes_it(serve, evaluate):
    def fails_later(body):
        is_late = pictures_in(body) and int(question_in(body).split()[2]) >= 2
        return Fault(401, "Expired") if is_late else None

    server = serve({"Yes": 1}, fault=fails_later)
    with pytest.raises(InputError, match="Expired"):
        evaluate(server.address, batch_size=2)
    assert len(server.picture_requests) == 4
    server.fault = lambda body: None
    assert len(evaluate(server.address).scored) == 6
    assert len(server.picture_requests) == 4 + 4


def test_resuming_is_refused_if_the_served_model_or_the_thinking_setting_changed(
    serve, evaluate, monkeypatch
):
    monkeypatch.setattr(discovery, "LISTING_LIFETIME", 0)
    server = serve({"Yes": 1})
    evaluate(server.url, limit=2)
    with pytest.raises(InputError, match="other thinking"):
        evaluate(server.url, thinking=True, max_new_tokens=8)
    server.models = ("larger",)
    with pytest.raises(InputError, match="the served model vlm"):
        evaluate(server.url)


def test_the_request_count_is_estimated_first_and_an_unsupported_method_is_refused(serve, evaluate):
    with pytest.raises(InputError, match="Beam search needs"):
        evaluate(serve().address, ["beam"])
    server, notices = serve({"Yes": 1}), {}
    evaluate(
        server.address,
        ["vcd"],
        progress=lambda s: notices.update({s.message: len(server.picture_requests)}),
    )
    assert notices["The token-by-token methods will make up to 96 requests."] == 0
