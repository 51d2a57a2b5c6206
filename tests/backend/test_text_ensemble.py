"""Tests ATED across different tokenizers, and sampling from all members of an ensemble."""

import json
import math
import random
import shutil
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import decodelens
from decodelens.backend.local.loading.hub import locate
from decodelens.backend.spelling import Speller
from decodelens.backend.text_ensemble import TextRows, candidates_of
from decodelens.backend.vocabulary import Vocabulary
from decodelens.engine.request import make_request, plan
from decodelens.engine.run import run_job
from decodelens.inputs import read_input
from decodelens.lineups import SMOL2_500M, SMOL_256M
from tests.support.scripted import Scripted, Words, decode, logs, one_word
from tests.support.tokenizers import TEXTS, byte_level, gemma, sentencepiece, with_other_words

LETTERS = [" ", *"acdegloqstu"]


def scripted_model(script):
    """Returns a scripted model whose vocabulary includes single letters as well as its words.

    `script` maps the text so far to the probability of each next token.
    """
    names = dict.fromkeys(
        [*(word for token_probs in script.values() for word in token_probs), *LETTERS]
    )
    words = Words(*(name for name in names if name != "<end>"), "<end>")

    def logits(view, fed):
        token_probs = script.get(words.decode(fed), {"<end>": 1})
        return logs(*(token_probs.get(name, 0) for name in words.names.values()))

    return Scripted(logits, words)


def first_step_probs(*models):
    """Returns each member's probability for each candidate string at the first step."""
    candidates = candidates_of(models)
    scored = TextRows(candidates, [model.prefill() for model in models]).logits[:, 0].softmax(-1)
    return [
        {candidates.label(index): round(p, 4) for index, p in enumerate(probs.tolist()) if p > 1e-6}
        for probs in scored
    ]


def test_a_tokens_probability_is_divided_among_the_candidates_that_it_prefixes():
    short = scripted_model({"": {" cat": 0.9, " dog": 0.1}})
    long = scripted_model({"": {" catalogue": 0.6, " cat": 0.1, " dogs": 0.2, " dog": 0.1}})
    # The 0.9 of " cat" covers the 0.6 of " catalogue". The 0.1 of " dog" is split 2 to 1.
    short_probs = {" cat": 0.3, " catalogue": 0.6, " dog": 0.0333, " dogs": 0.0667}
    long_probs = {" catalogue": 0.6, " cat": 0.1, " dogs": 0.2, " dog": 0.1}
    assert first_step_probs(short, long) == [short_probs, long_probs]


def test_a_token_keeps_its_probability_when_longer_candidates_are_unlikely():
    sure = scripted_model({"": {" cat": 1}})
    other = scripted_model({"": {" dog": 0.999, " catalogue": 0.001}})
    assert first_step_probs(sure, other)[0] == {" cat": 0.999, " catalogue": 0.001}


def test_entropies_use_shared_candidates_and_each_member_is_fed_its_own_tokens():
    short = scripted_model({"": {" cat": 1}, " cat": {"alogue": 1}, " catalogue": {"s": 1}})
    long = scripted_model({"": {" catalogue": 0.5, " cat": 0.5}, " catalogue": {"s": 1}})
    outcome = decode("ated", short, long, alpha=0, weighting="uniform", temperature=1, seed=1)
    assert outcome.steps[0].entropies == pytest.approx([math.log(2)] * 2, abs=1e-5)
    tilted = scripted_model({"": {" catalogue": 0.6, " cat": 0.4}, " catalogue": {"s": 1}})
    outcome = decode("ated", short, tilted, alpha=0)
    assert [step.label for step in outcome.steps] == [" catalogue", "s", "<end>"]


def test_a_leading_space_on_the_first_word_does_not_split_a_candidate():
    spaced = scripted_model({"": {" cat": 0.7, " dog": 0.3}, " cat": {"s": 1}})
    bare = scripted_model({"": {"cat": 0.6, "dog": 0.4}, "cat": {"s": 1}})
    assert first_step_probs(spaced, bare) == [{"cat": 0.7, "dog": 0.3}, {"cat": 0.6, "dog": 0.4}]
    assert decode("ated", spaced, bare, alpha=0, weighting="uniform").text == "cats"


def test_untokenisable_strings_are_not_candidates_and_end_tokens_are_merged():
    one = scripted_model({"": {"猫": 0.8, "cat": 0.1, "<end>": 0.1}})
    other = scripted_model({"": {"<end>": 1}})
    assert first_step_probs(one, other) == [{"cat": 0.5, "<end>": 0.5}, {"<end>": 1}]


@cache
def vocabularies():
    tokenizers = byte_level(), sentencepiece(), byte_level(270)
    return [Vocabulary(tokenizer, [tokenizer.eos_token_id], ()) for tokenizer in tokenizers]


def random_model(vocabulary, spaced):
    def logits(view, fed):
        values = torch.randn(
            vocabulary.size, generator=torch.manual_seed(zlib.crc32(bytes(str(fed), "ascii")))
        )
        values[Speller(vocabulary).spaced] += 0 if fed else 20 if spaced else -20
        return values.tolist()

    return Scripted(logits, vocabulary)


@settings(max_examples=40)
@given(TEXTS, st.integers(0, 2), st.lists(st.booleans(), min_size=3, max_size=3))
def test_every_member_is_fed_the_same_text(text, writer, spaced):
    models = list(map(random_model, vocabularies(), spaced))
    candidates, members = candidates_of(models), [model.prefill() for model in models]
    ensemble = TextRows(candidates, members)
    candidate_ids = {string: index for index, string in candidates.strings.items()}
    writer_vocabulary, chosen = vocabularies()[writer], []
    for token in candidates.spellers[writer].spell(text.encode()):
        chosen.append(candidate_ids[writer_vocabulary.strings[token]])
        ensemble.step(chosen[-1])
        for model, rows, space in zip(models, members, spaced, strict=True):
            consumed = b"".join(model.vocabulary.strings[token_id] for token_id in rows.tokens[0])
            leading_space = b" " * (space and not all(spaced))
            chosen_text = b"".join(candidates.strings[token_id] for token_id in chosen)
            assert consumed == leading_space + chosen_text
    assert "".join(candidates.pieces(chosen)) == text
    if text[-1:].strip():
        # The tokenizers confirm that the members hold a valid tokenisation of the text.
        leading_space = " " * (spaced[0] and not all(spaced))
        assert members[0].tokens[0] == vocabularies()[0].tokenizer.encode(leading_space + text)
        assert vocabularies()[1].tokenizer.decode(members[1].tokens[0]).strip() == text.strip()
    assert ensemble.logits.isfinite().all()


def test_gemmas_line_breaks_and_runs_of_spaces_keep_their_text_and_probability():
    tokenizer = gemma()
    vocabulary, token_probs = Vocabulary(tokenizer, [1], ()), {"\n": 0.5, "<0x0A>": 0.1, "▁▁▁": 0.4}
    logits = logs(
        *(token_probs.get(vocabulary.names[token_id], 0) for token_id in range(vocabulary.size))
    )
    member = Scripted(lambda *_: logits, vocabulary)
    assert first_step_probs(member, scripted_model({"": {"\n": 1}}))[0] == {"\n": 0.6, "   ": 0.4}
    assert Speller(vocabulary).spell(b"a   cat\n") == vocabulary.encode("a   cat\n")


def shuffled(source, folder):
    """Copies a model and permutes the ids of its ordinary tokens, which keeps its behaviour."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("vocab.json", "merges.txt"))
    content = json.loads((folder / "tokenizer.json").read_bytes())
    added_ids, vocab = {token["id"] for token in content["added_tokens"]}, content["model"]["vocab"]
    old_ids = sorted(set(vocab.values()) - added_ids)
    id_map = dict(zip(old_ids, random.Random(0).sample(old_ids, len(old_ids)), strict=True))
    content["model"]["vocab"] = {
        name: id_map.get(token_id, token_id) for name, token_id in vocab.items()
    }
    (folder / "tokenizer.json").write_text(json.dumps(content))
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if name.endswith(("embed_tokens.weight", "head.weight"))]:
        weights[name] = weights[name].index_copy(
            0, torch.tensor([*id_map.values()]), weights[name][old_ids]
        )
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def assert_shuffled_ids_change_nothing(first, second, media, question, folder):
    # The copy keeps the model's name, which seeds its noise.
    copy = shuffled(locate(second, lambda *_: None), folder / Path(second).name)
    original, permuted = (
        decodelens.generate(media, question, "ated", models=[first, model], max_new_tokens=10)
        for model in (second, copy)
    )
    assert (permuted.text, permuted.token_ids) == (original.text, original.token_ids)
    assert [step.weights for step in permuted.steps] == [step.weights for step in original.steps]
    assert "our extension" in permuted.remark and "our extension" not in original.remark
    return permuted


def test_shuffled_ids_give_the_same_ensemble_answer(pair, photo, tmp_path):
    assert_shuffled_ids_change_nothing(*pair, photo, "What is this?", tmp_path)


@pytest.mark.real
def test_shuffled_ids_give_the_same_ensemble_answer_on_real_weights(tmp_path):
    """The test uses no picture, because six real vision encoder passes would take half a minute."""
    question = "Describe a cup of coffee."
    result = assert_shuffled_ids_change_nothing(SMOL2_500M, SMOL_256M, None, question, tmp_path)
    assert any(max(step.weights) < 1 for step in result.steps)


def language_model(source, prompt):
    folder = locate(source, lambda *_: None)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    @cache
    @torch.inference_mode()
    def logits(view, fed):
        ids = torch.tensor([[*tokenizer.encode(prompt), *fed]])
        return model(ids, logits_to_keep=1).logits[0, -1].tolist()

    @torch.inference_mode()
    def loss_on(text):
        ids = torch.tensor([tokenizer.encode(prompt + text)])
        labels = ids.index_fill(1, torch.arange(len(tokenizer.encode(prompt))), -100)
        return model(ids, labels=labels).loss.item()

    return Scripted(logits, Vocabulary(tokenizer, [tokenizer.eos_token_id], ()), source), loss_on


@pytest.mark.real
def test_gpt2_and_smollm2_write_fluent_text_together():
    prompt = "In 1969, the first astronauts to walk on the Moon were"
    sources = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct")
    models, judges = zip(*(language_model(source, prompt) for source in sources), strict=True)
    outcome = decode("ated", *models, tokens=16, alpha=0)
    assert outcome.text.startswith(" Neil Armstrong") and len(set(outcome.text.split())) > 7
    assert all(judge(outcome.text) < 2.5 for judge in judges)  # The loss is in nats per token.
    assert all(any(step.weights[member] > 0.5 for step in outcome.steps) for member in (0, 1))


def test_a_what_if_branch_works_across_tokenizers_and_a_plugin_ensemble_is_refused(
    tiny, photo, compare, tmp_path
):
    folder = with_other_words(tiny("idefics3", 1), tmp_path / "other")
    run = compare("ated", models=[tiny(), folder], check=False)
    (result,) = run.results
    assert (result.error, len(result.steps)) == ("", 8)
    choice = result.steps[3].tables[-1].top[1]
    request = make_request([tiny(), folder], methods="ated", max_new_tokens=8)
    forced = replace(plan(request)[0], forced=(*result.token_ids[:3], choice.token_id))
    *_, done = run_job(read_input(photo, "What is this?"), request, [forced])
    labels = [step.label for step in done.run.results[0].steps]
    assert labels[:4] == [*(step.label for step in result.steps[:3]), choice.label]

    decodelens.register_method("mixes", lambda task, settings: iter(()), models="all")
    with pytest.raises(decodelens.InputError, match="idefics3-0 and other have different vocab"):
        compare("mixes", models=[tiny(), folder])


@pytest.mark.parametrize("method", ["camd", "self_consistency"])
def test_samples_alternate_between_members_and_are_scored_by_all(method):
    def member(words, **token_probs):
        first = logs(*(token_probs.get(word, 0) for word in words), 0)
        ending = logs(*[0] * len(words), 1)
        return Scripted(lambda _, fed: ending if fed else first, Words(*words, "<end>"))

    one, other = member(["yes", "no"], yes=0.8, no=0.2), member(["no", "yes"], no=0.6, yes=0.4)
    outcome = decode(method, one, other, members="all", max_samples=4, top_k=1)
    samples = [(candidate.model, candidate.text) for candidate in outcome.candidates]
    assert samples == [(0, "yes"), (1, "no")] * 2
    # The log-probability is averaged over the word and the end token, and then over both members.
    expected = [math.log(0.8 * 0.4) / 4, math.log(0.2 * 0.6) / 4]
    assert [candidate.generation for candidate in outcome.candidates[:2]] == pytest.approx(expected)
    assert outcome.rounds[-1].chosen == 0


def test_sampling_from_all_members_changes_nothing_with_one_model():
    model = one_word(yes=0.6, no=0.4)
    assert decode("camd", model, members="all").rounds == decode("camd", model).rounds


@pytest.mark.parametrize("method", ["camd", "best_of_n", "adaptive_consistency"])
def test_the_answer_is_decoded_with_the_tokenizer_of_the_member_that_sampled_it(
    method, tiny, compare, tmp_path
):
    models = [tiny(), shuffled(tiny("idefics3", 1), tmp_path / "shuffled")]
    source_members = set()
    for seed in range(4):
        overrides = {method: {"members": "all", "max_samples": 6}}
        (result,) = compare(method, models=models, settings=overrides, seed=seed).results
        candidates = [candidate for r in result.rounds for candidate in r.candidates]
        chosen = candidates[result.rounds[-1].chosen]
        assert (result.error, len(result.models)) == ("", 2)
        assert (
            result.text.replace("\ufffd", "").strip() == chosen.text.replace("\ufffd", "").strip()
        )
        source_members.add(chosen.model)
    assert source_members == {0, 1}
