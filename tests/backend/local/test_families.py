"""Checks that every model family meets one contract, on tiny random models of the real classes."""

from functools import cache

import pytest
import torch
from PIL import Image

from decodelens import InputError, load_media
from decodelens.backend.protocol import View
from decodelens.methods.common.registry import BUILT_IN, find_method
from tests.support.families import NAMES, save_scorer
from tests.support.reference import Reference, reader, stepped

QUESTION = "What is this?"
ANSWER = [70, 71, 72, 73]
reference = cache(Reference)


@pytest.fixture(params=NAMES)
def source(request, tiny):
    return tiny(request.param)


@pytest.fixture(params=["photo", "clip"])
def media(request):
    return load_media(request.getfixturevalue(request.param))


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)


def test_greedy_matches_transformers_generate(source, media, compare):
    stock = reference(source)
    (result,) = compare("greedy", media=media, models=[source], max_new_tokens=12).results
    assert result.token_ids == stock.generate(stock.inputs(media, QUESTION), 12), result.error


def test_cached_logits_match_uncached_logits_for_clean_and_noised_inputs(source, media):
    stock = reference(source)
    clean, noised = stepped(
        reader(source, media, QUESTION).prefill(View(), View(noise=500)), ANSWER
    )
    assert_close(clean, stock.logits(stock.inputs(media, QUESTION), ANSWER))
    assert_close(noised, stock.logits(stock.inputs(media, QUESTION, noise=500), ANSWER))
    assert not torch.allclose(clean, noised, atol=1e-4)


def test_interleaving_two_generations_does_not_change_their_logits(source, photo, clip):
    def start():
        inputs = ((photo, QUESTION), (clip, "And a much longer question?"))
        return [reader(source, load_media(path), text).prefill() for path, text in inputs]

    separate = [stepped(rows, ANSWER)[:, -1] for rows in start()]
    together = start()
    for token in ANSWER:
        for rows in together:
            rows.step([token])
    assert all(
        torch.equal(rows.logits, logits) for rows, logits in zip(together, separate, strict=True)
    )


def test_batched_rows_of_unequal_length_match_unbatched_rows(source, photo):
    model, views = reader(source, load_media(photo), QUESTION), [View(), View(prefix="Be odd.")]
    batch = stepped(model.prefill(*views), ANSWER)
    for row, view in zip(batch, views, strict=True):
        assert_close(row, stepped(model.prefill(view), ANSWER)[0])
    assert not torch.allclose(batch[0], batch[1], atol=1e-4)


def test_an_image_placeholder_typed_in_the_prompt_is_tokenised_as_text(source, photo):
    media, typed = load_media(photo), "Is <image> or <end_of_utterance> or <|image_pad|> a tag?"
    plain, with_tags = (reader(source, media, text) for text in (QUESTION, typed))
    assert with_tags.prompt(with_tags.chat()).image.sum() == plain.prompt(plain.chat()).image.sum()
    assert typed in with_tags.vocabulary.decode(with_tags.prompt_ids())


METHODS = [method.name for method in BUILT_IN if method.video]


def fields(name):
    return find_method(name).settings.model_fields


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    return save_scorer(tmp_path_factory.mktemp("helpers") / "scorer")


@pytest.mark.slow
def test_every_method_runs_on_images_and_videos(source, media, compare, scorer):
    settings = {name: {"max_samples": 4} for name in METHODS if "max_samples" in fields(name)}
    settings["cgd"] = {"scorer": scorer}
    options = {"media": media, "models": [source], "max_new_tokens": 3}
    refused = ["farsight", "pai", "sid"] if "qwen3_5" in source else []
    for name in refused:
        with pytest.raises(InputError, match="recurrent"):
            compare(name, **options)
    run = compare(*(name for name in METHODS if name not in refused), settings=settings, **options)
    assert [(r.method, r.error) for r in run.results if r.error or not r.token_ids] == []
    assert all(bool(seen.thumbnail) == (seen.view != "with no picture") for seen in run.seen)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("detail", ["low", "high"])
def test_ed_runs_only_when_image_tokens_map_to_picture_regions(name, detail, tiny, compare):
    options = {"models": [tiny(name)], "max_new_tokens": 2, "detail": detail}
    if name in ("instructblip", "generic"):
        with pytest.raises(InputError, match="no place in the picture"):
            compare("ed", **options)
    else:
        (result,) = compare("ed", **options).results
        assert sum(result.steps[0].values.values()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000)])
def test_images_with_extreme_sizes_and_aspect_ratios_are_answered(source, size, tmp_path, compare):
    Image.new("RGB", size, "red").save(tmp_path / "odd.png")
    run = compare("greedy", media=tmp_path / "odd.png", models=[source], max_new_tokens=1)
    assert run.results[0].token_ids, run.results[0].error


@pytest.mark.parametrize(
    ("name", "path"),
    [("idefics3", "frames"), ("smolvlm", "native"), ("llava", "sheet"), ("qwen2_vl", "native")],
)
def test_the_run_records_the_video_input_mode(name, path, tiny, clip, compare):
    run = compare("greedy", media=clip, models=[tiny(name)], max_new_tokens=1)
    assert run.models[0].video == path
