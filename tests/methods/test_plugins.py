"""Tests the plugin API, and the DoLa, M3ID and PAI decoders that use only that API."""

import math
import shutil

import pytest
import torch
import transformers as hf
from PIL import ImageOps

import decodelens
from decodelens import InputError, load_media
from decodelens.methods import dola, pai
from decodelens.methods.common.plugins import load_plugin
from decodelens.plugin import Scores, View, decode_tokens
from tests.support.reference import Reference, reader
from tests.support.scripted import Scripted, decode, logs
from tests.support.serving import ODD_METHODS

QUESTION = "What is this?"


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", ["idefics3", "qwen2_vl"])
def test_logits_of_any_layer_equal_transformers_hidden_states(name, tiny, photo):
    stock, media = Reference(tiny(name)), load_media(photo)
    states = stock.forward(stock.inputs(media, QUESTION), [70, 71], output_hidden_states=True)
    early = torch.stack([states.hidden_states[n][0, -1] for n in (2, 0)])
    rows = reader(tiny(name), media, QUESTION).prefill(View(noise=9), View(layers=[2, 0, 4]))
    rows.step([70, 70])
    rows.select([1])
    rows.step([71])
    head, norm = stock.model.get_output_embeddings(), stock.model.get_decoder().norm
    with torch.inference_mode():
        assert_close(rows.layer_logits(normalize=False)[0, :2], head(early))
        assert_close(rows.layer_logits()[0], torch.cat([head(norm(early)), rows.logits]))
    assert rows.tokens == [[70, 71]]


def test_a_view_can_replace_or_remove_the_pictures(tiny, photo, clip):
    for media in map(load_media, (photo, clip)):
        model = reader(tiny("smolvlm"), media, QUESTION)
        inverted = [ImageOps.invert(frame) for frame in media.frames]
        replaced, text_only = model.prefill(View(pictures=inverted), View(pictures=[])).logits
        media.frames[:] = inverted
        assert torch.equal(replaced, reader(tiny("smolvlm"), media, QUESTION).prefill().logits[0])
        assert torch.equal(text_only, reader(tiny("smolvlm"), None, QUESTION).prefill().logits[0])


def test_queued_steps_give_the_same_logits_as_immediate_steps(tiny, photo):
    model = reader(tiny(), photo, QUESTION)
    queued, immediate = model.prefill(), model.prefill()
    for token in (70, 71, 72):
        queued.step([token])
    queued.truncate(2)
    for token in (70, 71):
        immediate.step([token])
        expected = immediate.logits
    assert torch.equal(queued.logits, expected)


class Counting(hf.LogitsProcessor):
    steps = 0

    def __call__(self, input_ids, scores):
        self.steps += 1
        scores[:, 60 + self.steps] += 1000 * (self.steps % 3 == 0)
        return scores


def test_a_logits_processor_can_be_registered_and_matches_transformers_generate(
    tiny, photo, compare
):
    def processors():
        return hf.LogitsProcessorList([hf.NoRepeatNGramLogitsProcessor(1), Counting()])

    decodelens.register_method("processed", processors(), models="each")
    stock = Reference(tiny())
    expected = stock.generate(
        stock.inputs(load_media(photo), QUESTION), 8, logits_processor=processors()
    )
    for _ in range(2):  # The processor's state is reset for each run.
        greedy, processed = compare("greedy", "processed", models=[tiny()]).results
        assert processed.token_ids == expected != greedy.token_ids


def test_an_error_names_the_plugins_file_and_line(compare):
    load_plugin(ODD_METHODS)
    lines = ODD_METHODS.read_text().splitlines()
    for method, code in (("raises", "1 / 0"), ("hungry", "new_empty")):
        number = next(n for n, line in enumerate(lines, 1) if code in line)
        error = compare(method).results[0].error
        assert f" in odd_methods.py at line {number}" in error
        assert str(ODD_METHODS.parent) not in error


def average(task, settings):
    streams = [model.prefill() for model in task.models]
    return decode_tokens(
        task, streams, lambda: Scores(task.align([rows.logits[0] for rows in streams]).mean(0))
    )


def test_a_plugin_ensemble_refuses_models_with_different_vocabularies(tiny, compare, tmp_path):
    decodelens.register_method("average", average, models="all")
    tokenizer = shutil.copytree(tiny(), tmp_path / "other") / "tokenizer.json"
    tokenizer.write_bytes(tokenizer.read_bytes().replace(b'w7"', b'v7"'))
    with pytest.raises(InputError, match="idefics3-0 and other have different vocabularies"):
        compare("average", models=[tiny(), tmp_path / "other"])
    assert compare("average", models=[tiny(), tiny("llava")]).results[0].token_ids


@pytest.mark.parametrize("name", ["dola", "m3id", "pai", "checked"])
def test_a_plugin_cannot_take_a_built_in_name(name):
    with pytest.raises(decodelens.InputError, match="built-in"):
        decodelens.register_method(name, average)


def test_jensen_shannon_divergence_matches_worked_values():
    p, q = torch.tensor(logs(1, 0)), torch.tensor([logs(0, 1), logs(0.5, 0.5), logs(1, 0)])
    assert dola.jensen_shannon(p, q).tolist() == pytest.approx([math.log(2), 0.215762, 0], abs=1e-5)


def test_reverse_kl_puts_the_mixture_first():
    # M = (0.7, 0.3). KL(M, p) = 0.7 ln(7 / 9) + 0.3 ln 3, and KL(M, q) = 0.7 ln 1.4 + 0.3 ln 0.6.
    p, q = torch.tensor(logs(0.9, 0.1)), torch.tensor(logs(0.5, 0.5))
    assert float(dola.reverse_kl(p, q)) == pytest.approx((0.153664 + 0.082283) / 2, abs=1e-5)


@pytest.mark.parametrize(
    ("half", "depth", "tied", "layers"),
    [
        ("low", 8, False, [0, 2]),
        ("low", 12, True, [2, 4]),
        ("low", 4, True, [2]),
        ("low", 2, True, [1]),
        ("high", 8, True, [4, 6]),
        ("low", 60, False, [0, 2, 4, 6, 8, 10, 12, 14, 16, 18]),
        ("high", 60, False, [40, 42, 44, 46, 48, 50, 52, 54, 56, 58]),
    ],
)
def test_dola_uses_the_same_candidate_layers_as_transformers(half, depth, tied, layers):
    assert list(dola.candidate_layers(half, depth, tied)) == layers


def test_dola_equals_its_equations_on_transformers_hidden_states(tiny, photo, compare):
    stock, settings = Reference(tiny()), {"dola": {"layers": "high", "repetition_penalty": 1}}
    (result,) = compare("dola", models=[tiny()], settings=settings).results
    inputs = stock.inputs(load_media(photo), QUESTION)
    output = stock.forward(inputs, result.token_ids[:-1], output_hidden_states=True)
    with torch.inference_mode():
        early = stock.model.lm_head(output.hidden_states[2][0, -8:]).log_softmax(-1)
    last = output.logits[0, -8:].log_softmax(-1)
    plausible = last.exp() >= 0.1 * last.exp().amax(-1, keepdim=True)
    assert result.token_ids == (last - early).where(plausible, -torch.inf).argmax(-1).tolist()
    assert result.token_ids != last.argmax(-1).tolist()


def test_dola_picks_the_most_divergent_layer_and_penalises_repeats():
    model = Scripted(lambda *_: logs(0.5, 0.4, 0.1, 0))
    model.depth, model.layers = 8, [logs(0.5, 0.4, 0.1, 0), logs(0.125, 0.11, 0.765, 0)]
    first, second = decode("dola", model, tokens=2).steps
    assert (first.values["premature layer"], first.token_id, second.token_id) == (2, 0, 1)
    assert first.top[0].logit == pytest.approx(math.log(4), abs=1e-5)


def test_m3id_contrasts_more_as_the_answer_grows_and_only_where_unsure():
    with_image, without_image = logs(0.4, 0.35, 0.25, 0), logs(0.8, 0.1, 0.1, 0)
    model = Scripted(lambda view, _: with_image if view.pictures is None else without_image)
    # The second token overtakes the first once (e^(0.02 t) - 1) x ln 7 > ln(8 / 7), at t = 4.
    outcome = decode("m3id", model, tokens=5, confidence=0.5)
    assert outcome.tokens == [0, 0, 0, 1, 1]
    assert outcome.steps[0].values["weight of the contrast"] == pytest.approx(0.0202013, abs=1e-6)
    assert decode("m3id", model, tokens=5).tokens == [0] * 5


def test_pai_amplifies_the_last_positions_attention_scores_on_the_image():
    scores, image = torch.tensor([[[1.0, -2, -torch.inf], [1, -2, 2]]]), torch.tensor([1, 1, 0]) > 0
    early, later, last = (pai.Amplify(0.5, 2, 3).weigh(scores, n, image, {}) for n in (1, 2, 3))
    assert torch.equal(early, scores.softmax(-1)) and torch.equal(last, early)
    assert_close(later, torch.tensor([[[1.0, -2, -torch.inf], [1.5, -1, 2]]]).softmax(-1))


def test_pai_subtracts_the_text_only_logits_within_its_plausibility_cutoff():
    with_image, without_image = logs(0.5, 0.46, 0.04, 0), logs(0.9, 0.1, 1e-30, 0)
    model = Scripted(lambda view, _: with_image if view.policy else without_image)
    (step,) = decode("pai", model, tokens=1).steps
    assert [choice.token_id for choice in step.top] == [1, 0]
    assert step.top[0].logit == pytest.approx(1.1 * math.log(0.46) - 0.1 * math.log(0.1), abs=1e-5)


def test_a_step_uses_the_policys_state_at_call_time_and_rows_can_be_emptied(tiny, photo):
    class Changing:
        scale = 1

        def weigh(self, scores, layer, image, memory):
            return (self.scale * scores).softmax(-1)

    model, policy = reader(tiny(), photo, QUESTION), Changing()
    rows, plain = model.prefill(View(policy=policy)), model.prefill()
    for stream in (rows, plain):
        stream.step([70])
    policy.scale = 9
    assert_close(rows.logits, plain.logits)
    rows.select([])
    assert len(rows.logits) == 0


def test_a_text_view_is_inserted_verbatim_into_a_plain_template(tiny, photo):
    model = reader(tiny("llava"), photo, QUESTION)
    assert model.prompt(model.chat(View(text="Hi"))).rendered == "USER: \nHi ASSISTANT:"
