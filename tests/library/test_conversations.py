"""Compares system prompts, earlier turns and any number of pictures with stock transformers."""

import base64
import io
import json
from functools import cache

import pytest
import torch
from PIL import Image
from transformers import AutoProcessor

import decodelens
from app.commands.cli import main
from assets import EXAMPLES
from decodelens import InputError, Run, lineups, load_media
from decodelens.backend.local.loading import pool
from decodelens.backend.local.runner import ModelRunner
from decodelens.backend.protocol import View
from decodelens.engine.request import make_request
from decodelens.engine.run import run_job
from decodelens.inputs import read_input
from decodelens.methods.common.registry import BUILT_IN
from tests.support.families import NAMES, save_scorer
from tests.support.reference import Reference, essence, reader, sheet, stepped

reference = cache(Reference)
CAT = load_media(Image.open(EXAMPLES / "chelsea.png").resize((90, 110)))
CUP = load_media(Image.open(EXAMPLES / "coffee.png").resize((120, 80)))
CONVERSATION = [
    ("system", ["Be brief."]),
    ("user", [CUP, "What is this?"]),
    ("assistant", ["A cup."]),
    ("user", [CAT, "And this?"]),
]
ANSWER = [70, 71, 72]


def as_messages(turns):
    def part(content):
        kind = "text" if isinstance(content, str) else content.kind
        return {"type": kind, kind: content}

    return [{"role": role, "content": list(map(part, parts))} for role, parts in turns]


def assert_same_logits(source, turns, detail="low"):
    stock = reference(source)
    model = reader(source, None, messages=as_messages(turns), detail=detail)
    inputs = stock.conversation(turns, tiles=detail == "high")
    assert model.prompt_ids() == inputs["input_ids"][0].tolist()
    actual = stepped(model.prefill(), ANSWER)[0]
    torch.testing.assert_close(actual, stock.logits(inputs, ANSWER), atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "instructblip"])
def test_a_system_prompt_two_turns_and_two_pictures_match_transformers_generate(name, tiny):
    stock = reference(tiny(name))
    options = {"models": [tiny(name)], "max_new_tokens": 10}
    result = decodelens.generate(messages=as_messages(CONVERSATION), method="greedy", **options)
    assert result.token_ids == stock.generate(stock.conversation(CONVERSATION), 10)
    assert_same_logits(tiny(name), CONVERSATION)


@pytest.mark.real
def test_a_conversation_matches_transformers_generate_on_a_real_checkpoint():
    stock, messages = Reference(lineups.SMOL_256M), as_messages(CONVERSATION)
    result = decodelens.generate(
        messages=messages, method="greedy", models="small", max_new_tokens=16
    )
    for part in (part for message in messages for part in message["content"] if "image" in part):
        part["image"] = part["image"].frames[0]
    inputs = stock.processor.apply_chat_template(
        messages,
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs={"do_image_splitting": False},
    )
    assert result.token_ids == stock.generate(inputs, 16)
    # The second picture shows a cat.
    assert any(word in result.text.lower() for word in ("cat", "purr"))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "instructblip"])
def test_a_text_only_conversation_matches_transformers(name, tiny):
    assert_same_logits(tiny(name), [("user", ["Hi."]), ("assistant", ["Yes?"]), ("user", ["Why?"])])


def test_tiled_pictures_interleaved_with_text_match_transformers(tiny):
    assert_same_logits(tiny(), [("user", ["Is", CUP, "like", CAT, "at all?"])], "high")


@pytest.mark.parametrize("name", ["idefics3", "llava", "qwen2_vl", "qwen2_5_vl"])
def test_a_video_and_a_picture_in_one_message_match_transformers(name, tiny, clip):
    assert_same_logits(tiny(name), [("user", [load_media(clip), CAT, "Alike?"])])


def test_a_single_image_model_gets_several_pictures_as_a_contact_sheet(tiny):
    twin = load_media(CAT.frames[0].resize((120, 80)))
    two, one = (
        reader(tiny("instructblip"), media, "What?").prefill().logits
        for media in ([CUP, twin], sheet([*CUP.frames, *twin.frames]))
    )
    assert torch.equal(two, one)


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    return save_scorer(tmp_path_factory.mktemp("helpers") / "scorer")


@pytest.mark.parametrize("name", ["smolvlm", "llava_next", "instructblip", "qwen2_vl"])
@pytest.mark.parametrize("turns", [CONVERSATION, [("user", ["Why?"])]], ids=["talk", "no picture"])
def test_every_method_takes_any_conversation(name, turns, tiny, compare, scorer):
    text_only = len(turns) == 1
    methods = [m for m in BUILT_IN if text_only or (name, m.name) != ("instructblip", "ed")]
    settings = {m.name: {"max_samples": 2} for m in methods if hasattr(m.settings(), "max_samples")}
    options = {"models": [tiny(name)], "settings": settings | {"cgd": {"scorer": scorer}}}
    inputs = {"media": None, "prompt": None, "messages": as_messages(turns), "max_new_tokens": 2}
    run = compare(*(method.name for method in methods), **inputs, **options)
    assert [(r.method, r.error) for r in run.results if r.error or not r.token_ids] == []
    assert ("no picture" in next(r.remark for r in run.results if r.method == "vcd")) == text_only


def test_the_run_holds_the_whole_conversation(compare, tmp_path):
    original = compare("greedy", media=None, prompt=None, messages=as_messages(CONVERSATION))
    original.save(tmp_path / "r.json")
    run = Run.load(tmp_path / "r.json")
    assert (run.format, run.prompt) == (2, "And this?")
    assert [m.content for m in run.messages] == [
        ["Be brief."],
        [0, "What is this?"],
        ["A cup."],
        [1, "And this?"],
    ]
    assert [media.width for media in run.all_media] == [120, 90]


def test_every_way_to_pass_a_picture_gives_the_same_answer(photo, compare):
    data = photo.read_bytes()
    address = "data:image/png;base64," + base64.b64encode(data).decode()
    question = {"type": "text", "text": "What is this?"}
    runs = [
        compare("sample", media=m) for m in (photo, data, Image.open(photo), [load_media(data)])
    ]
    for part, media in (
        ({"type": "image_url", "image_url": {"url": address}}, None),
        ({"type": "image", "url": str(photo)}, None),
        ({"type": "image", "image": photo.as_uri()}, None),
        ({"type": "image", "base64": address.partition(",")[2]}, None),
        ({"type": "image"}, photo),
    ):
        messages = [{"role": "user", "content": [part, question]}]
        runs.append(compare("sample", media=media, prompt=None, messages=messages))
    assert len({(run.format, *run.results[0].token_ids) for run in runs}) == 1


def test_caches_are_keyed_by_pixels_and_not_by_the_source_file(photo, compare):
    media = load_media(photo)
    upright = compare("greedy", media=media)
    media.frames[0] = media.frames[0].rotate(180)
    turned = compare("greedy", media=media)
    media.frames[0].paste("red", (0, 0, 60, 80))
    painted = compare("greedy", media=media)
    assert len({run.results[0].steps[0].entropy for run in (upright, turned, painted)}) == 3
    assert turned.media.sha256 != upright.media.sha256
    pool.forget_inputs()
    assert essence(compare("greedy", media=media.frames[0]).results[0]) == essence(
        painted.results[0]
    )


@pytest.fixture
def prefill_lengths(monkeypatch):
    """Records the length of each prefill chunk that the decoder runs."""
    lengths, original = [], ModelRunner.run_alone

    def recording_run(self, chunk, *args):
        lengths.append(chunk.embeds.shape[1])
        return original(self, chunk, *args)

    monkeypatch.setattr(ModelRunner, "run_alone", recording_run)
    return lengths


@pytest.mark.parametrize("name", ["idefics3", "llava", "qwen2_vl"])
def test_a_follow_up_prefills_only_its_new_tokens_and_gives_the_same_logits(
    name, tiny, prefill_lengths
):
    turns = [*CONVERSATION, ("assistant", ["A <image> cat."]), ("user", ["Sure?"])]
    pool.forget_inputs()
    cached_length = 0
    for end in (2, 4, 6):
        model = reader(tiny(name), None, messages=as_messages(turns[:end]))
        prefill_lengths.clear()
        warm = model.prefill().logits
        assert sum(prefill_lengths) == len(model.prompt_ids()) - cached_length
        cached_length = len(model.prompt_ids())
    pool.forget_inputs()
    assert torch.equal(model.prefill().logits, warm)


def test_large_pixel_tensors_do_not_evict_the_cached_prefix(tiny, prefill_lengths, monkeypatch):
    turns = [*CONVERSATION, ("assistant", ["A cat."]), ("user", ["Sure?"])]
    first, second = (
        reader(tiny(), None, messages=as_messages(t), detail="high") for t in (CONVERSATION, turns)
    )
    expected = second.prefill().logits
    pool.forget_inputs()
    # This budget holds half of one picture's pixel values.
    monkeypatch.setattr(first.runner.prefill_cache, "budget", 2 * 10**6)
    first.prefill()
    prefill_lengths.clear()
    assert torch.equal(second.prefill().logits, expected)
    assert prefill_lengths == [len(second.prompt_ids()) - len(first.prompt_ids())]


def test_changing_an_earlier_picture_or_answer_invalidates_the_cached_prefix(tiny):
    def logits(turns):
        return reader(tiny(), None, messages=as_messages(turns)).prefill(View()).logits

    swapped = [CONVERSATION[0], ("user", [CAT, "What is this?"]), *CONVERSATION[2:]]
    for other in (swapped, [*CONVERSATION[:2], ("assistant", ["A mug."]), CONVERSATION[3]]):
        assert not torch.allclose(logits(CONVERSATION), logits(other), atol=1e-4)


def with_chat_template(source, folder, change):
    processor = AutoProcessor.from_pretrained(source)
    processor.chat_template = change(processor.chat_template)
    processor.save_pretrained(folder)
    return str(folder)


def test_the_system_prompt_moves_to_the_first_turn_if_the_template_has_no_system_role(
    tiny, tmp_path, compare
):
    refuse = "{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}"
    processor = with_chat_template(tiny(), tmp_path, lambda text: refuse + text)
    run = compare("greedy", system="Be brief.", processor=processor)
    assert "<image>Be brief.\n\nWhat is this?" in run.seen[0].prompt


def test_a_template_that_drops_turns_is_refused(tiny, tmp_path, compare):
    last_only = with_chat_template(tiny(), tmp_path, "{% set messages = messages[-1:] %}".__add__)
    with pytest.raises(InputError, match="drops earlier turns"):
        compare(
            "greedy",
            media=None,
            prompt=None,
            messages=as_messages(CONVERSATION),
            processor=last_only,
        )


def test_each_member_of_a_line_up_has_its_own_template_and_system_prompt(
    pair, compare, monkeypatch
):
    monkeypatch.setitem(lineups.LINEUPS, "mine", tuple(pair))
    monkeypatch.setitem(lineups.MEMBERS, pair[0], lineups.Member(0, "Q{media}{prompt}A", "Own."))

    def prompts(**options):
        run = compare("greedy", models="mine", prompt="?", **options)
        return [seen.prompt[:20] for seen in run.seen]

    assert prompts() == ["Own. Q<image>?A", "User:<image>?<end_of"]
    assert (prompts(system="Mine.")[0], prompts(system="")[0]) == ("Mine. Q<image>?A", "Q<image>?A")
    assert prompts(template=["{media}{prompt}", "B{media}{prompt}"]) == ["<image>?", "B<image>?"]


def test_a_folder_shadows_a_line_up_name_only_if_it_is_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "qwen").mkdir()
    assert make_request(models="qwen").models[0].source == lineups.QWEN
    (tmp_path / "qwen" / "config.json").touch()
    assert make_request(models="qwen").models[0].source == "qwen"


def test_the_llava_models_default_to_the_system_message_used_in_their_training():
    llava, blip, llava_next = make_request(models="ated-trio").models
    assert llava.system == llava_next.system
    assert (llava.system[:29], blip.system) == ("A chat between a curious user", "")


def test_recording_only_text_gives_the_same_tokens_and_no_steps(photo, pair, embedder, scorer):
    settings = {
        "camd": {"embedder": embedder},
        "cgd": {"scorer": scorer},
        "opera": {"threshold": 1},
    }
    options = {"methods": "ated,sample,beam,opera,cgd,camd,dola", "max_new_tokens": 14}
    runs = []
    for level in ("trace", "text"):
        request = make_request(models=pair, settings=settings, recording=level, **options)
        *_, done = run_job(read_input(photo, "What?"), request)
        runs.append(done.run.results)
    for traced, plain in zip(*runs, strict=True):
        assert essence(plain) == essence(traced) | {"steps": []}


USER = {"role": "user", "content": "Hi"}


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([], "at least one message"),
        ("Hi", "must be a list"),
        (["Hi"], "Message 1 must be an object"),
        ([{"role": "tool", "content": "x"}], "needs a role"),
        ([{"role": "user"}], "needs a content"),
        ([USER, {"role": "assistant", "content": "x"}], "last message must be the user's"),
        ([USER, {"role": "system", "content": "x"}, USER], "only come first"),
        ([{"role": "user", "content": " "}], "prompt is empty"),
        ([USER | {"images": ["a.png"]}], "has images"),
        ([USER | {"content": [{"type": "audio"}]}], "not text, an image or a video"),
        ([USER | {"content": [{"type": "image"}]}], "holds no picture"),
        ([USER | {"content": [{"type": "image", "url": "http://a.invalid/b"}]}], "an address"),
        ([USER | {"content": [{"type": "image", "url": "data:image/png;base64,%"}]}], "base64"),
        ([USER | {"content": [{"type": "image", "image": CUP}] * 65}], "more than 64 pictures"),
    ],
)
def test_bad_messages_get_a_clear_error(messages, expected):
    with pytest.raises(InputError, match=expected):
        decodelens.compare(messages=messages, models=["no such model"])


@pytest.mark.parametrize("form", ["list", "request", "lines", "utf-16", "stdin", "and more"])
def test_the_command_line_takes_a_conversation(form, tiny, compare, tmp_path, monkeypatch):
    messages = as_messages(CONVERSATION)
    (folder := tmp_path / "chat").mkdir()
    for name, message in (("cup.png", messages[1]), ("cat.png", messages[3])):
        message["content"][0]["image"].frames[0].save(folder / name)
        message["content"][0] = {"type": "image", "path": name}
    text = {
        "request": json.dumps({"model": "x", "messages": messages}),
        "lines": "".join(json.dumps(message) + "\r\n" for message in messages),
        "and more": json.dumps(messages[1:3]),
    }.get(form, json.dumps(messages))
    (folder / "chat.json").write_text(text, "utf-16" if form == "utf-16" else "utf-8")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    monkeypatch.chdir(folder if form == "stdin" else tmp_path)
    words = ["--messages", "-" if form == "stdin" else "chat/chat.json"]
    words += ["chat/cat.png", "--system", "Be brief.", "And this?"] if form == "and more" else []
    options = ["--models", tiny(), "--methods", "sample", "--max-new-tokens", "8"]
    assert main(["run", *words, *options, "--out", "run.json"]) == 0
    from_python, run = (
        compare("sample", media=None, prompt=None, messages=as_messages(CONVERSATION)),
        Run.load("run.json"),
    )
    assert run.messages == from_python.messages
    assert run.results[0].token_ids == from_python.results[0].token_ids


def test_the_command_line_takes_several_pictures_or_none(photo, clip, tiny, tmp_path):
    options = ["--models", tiny(), "--methods", "greedy", "--max-new-tokens", "1", "--out"]
    for files, kinds in (([photo, clip], ["image", "video"]), ([], [])):
        assert main(["run", *map(str, files), "Why?", *options, str(tmp_path / "run.json")]) == 0
        assert [media.kind for media in Run.load(tmp_path / "run.json").all_media] == kinds
