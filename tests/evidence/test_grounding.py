"""Compares token log-probabilities, with and without the pictures, with stock transformers."""

import threading

import pytest
import torch

import decodelens
from decodelens import load_media
from decodelens.backend.aux_models import AuxModelSpec, Embedder
from decodelens.backend.local import teacher_forcing
from decodelens.backend.local.segmented_model import SegmentedModel
from decodelens.backend.protocol import View
from decodelens.engine.request import make_request
from decodelens.engine.run import run_job
from decodelens.evidence import concreteness
from decodelens.evidence.grounding import Grounder
from decodelens.inputs import read_input
from tests.support.families import NAMES
from tests.support.reference import Reference, reader

SYSTEM, QUESTION, ANSWER = "Be brief.", "What is it?", "A red cup"


@pytest.fixture(autouse=True)
def _tiny_embedder(monkeypatch, embedder):
    monkeypatch.setattr(concreteness, "MODEL", AuxModelSpec(Embedder, embedder))


def stock_logprobs(reference, system, parts, tokens):
    inputs = reference.conversation([*(("system", [text]) for text in system), ("user", parts)])
    return reference.logits(inputs, tokens[:-1]).log_softmax(-1)[range(len(tokens)), tokens]


@pytest.mark.parametrize("family", NAMES)
def test_chunked_teacher_forcing_matches_the_log_probabilities_of_transformers(
    family, tiny, photo, monkeypatch
):
    monkeypatch.setattr(teacher_forcing, "TOKENS_PER_PASS", 4)
    user_message = {
        "role": "user",
        "content": [{"type": "image", "image": photo}, {"type": "text", "text": QUESTION}],
    }
    # With a system message, LLaVA's text-only prompt equals the stock prompt, newlines included.
    system = [] if family == "instructblip" else [SYSTEM]
    messages = [*({"role": "system", "content": text} for text in system), user_message]
    model = reader(tiny(family), None, messages=messages)
    reference = Reference(tiny(family))
    tokens = model.vocabulary.encode(ANSWER)
    assert len(tokens) > 4
    grounded = Grounder().ground([model], tokens)
    expected = stock_logprobs(reference, system, [load_media(photo), QUESTION], tokens)
    assert [token.logprob for token in grounded] == pytest.approx(expected.tolist(), abs=2e-3)
    assert any(token.regions for token in grounded) == (family not in ("instructblip", "generic"))
    if family != "instructblip":  # Stock InstructBLIP cannot run with no picture.
        text_only = stock_logprobs(reference, system, [QUESTION], tokens).tolist()
        assert [token.logprob_without for token in grounded] == pytest.approx(text_only, abs=2e-3)


def test_teacher_forced_attention_matches_transformers_at_each_token(tiny, photo, monkeypatch):
    monkeypatch.setattr(teacher_forcing, "TOKENS_PER_PASS", 4)
    reference = Reference(tiny(), attn_implementation="eager")
    model, inputs = reader(tiny(), photo, QUESTION), reference.inputs(load_media(photo), QUESTION)
    tokens = model.vocabulary.encode(ANSWER)
    layers = torch.cat(reference.forward(inputs, tokens, output_attentions=True).attentions)
    image = (inputs["input_ids"][0] == reference.model.config.image_token_id).nonzero()[:, 0]
    expected = layers.mean(1)[:, -len(tokens) :, image].transpose(0, 1)
    forced = model.force(View(), tokens, range(model.depth))
    torch.testing.assert_close(forced.attention, expected)


def test_an_ensemble_averages_its_members_and_the_end_token_has_no_regions(pair, photo):
    models = [reader(source, photo, QUESTION) for source in pair]
    tokens = [*models[0].vocabulary.encode("A cup"), min(models[0].vocabulary.ends)]
    alone = [Grounder().ground([model], tokens) for model in models]
    together = Grounder().ground(models, tokens)
    for first, second, both in zip(*alone, together, strict=True):
        assert both.logprob == pytest.approx((first.logprob + second.logprob) / 2, abs=1e-3)
    reference = Reference(pair[0])
    last = reference.logits(reference.inputs(load_media(photo), QUESTION), tokens[:-1])[-1]
    ending = last.softmax(0)[sorted(models[0].vocabulary.ends)].sum().log()
    assert alone[0][-1].logprob == pytest.approx(float(ending), abs=1e-3)
    assert together[-1].regions == []


def test_a_checked_run_grounds_every_token_in_frames_of_its_input(pair, photo, clip):
    options = {"methods": ["greedy", "ated", "camd"], "max_new_tokens": 5, "frames": 2}
    run = decodelens.compare([photo, clip], QUESTION, models=pair, check=True, **options)
    assert all(len(result.grounding) == len(result.pieces) > 0 for result in run.results)
    regions = [r for result in run.results for token in result.grounding for r in token.regions]
    assert regions and {(r.picture, r.frame) for r in regions} <= {(0, 0), (1, 0), (1, 1)}
    greedy = run.results[0]
    chosen_probs = [step.top[0].p for step in greedy.steps]
    assert [token.logprob for token in greedy.grounding] == pytest.approx(
        torch.tensor(chosen_probs).log().tolist(), abs=5e-3
    )


def test_no_picture_gives_no_grounding(pair):
    run = decodelens.compare(None, QUESTION, models=pair, methods=["greedy"], check=True)
    assert [result.grounding for result in run.results] == [[], []]


def test_token_ids_outside_the_vocabulary_give_no_grounding(tiny, photo):
    assert Grounder().ground([reader(tiny(), photo, QUESTION)], [10**9]) == []


@pytest.mark.parametrize("fault", ["stop", "failure"])
def test_interrupted_grounding_keeps_the_answers_and_the_claim_check(
    fault, pair, photo, monkeypatch
):
    stop, force = threading.Event(), SegmentedModel.force

    def interrupt(*args):
        if fault == "failure":
            raise MemoryError
        stop.set()
        return force(*args)

    monkeypatch.setattr(SegmentedModel, "force", interrupt)
    request = make_request(pair, methods=["greedy"], max_new_tokens=4, check=True)
    *_, done = run_job(read_input(photo, QUESTION), request, stop=stop)
    assert done.run.check
    assert all(
        r.token_ids and r.finish != "cancelled" and not r.grounding for r in done.run.results
    )
