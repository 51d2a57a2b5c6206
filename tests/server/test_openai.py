"""The OpenAI-compatible routes, through the real `openai` client."""

import base64
import json
import math
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import openai
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from app.server.openai.final_text import FinalText
from tests.support.serving import (
    ODD_METHODS,
    TOKEN,
    chat_client,
    counting_requests,
    in_queue,
    question,
    serving,
    until,
)

VLLM = {"top_k": 1, "repetition_penalty": 1.2}
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("openai")


@pytest.fixture(scope="module")
def address(folder, pair):
    options = ["serve", "--models", ",".join(pair), "--plugin", ODD_METHODS, "--preset", "tuned"]
    # The unattended limit is long, so the model is freed only if the route detects a disconnect.
    limits = {"queue": 2, "chat_megabytes": 8, "unattended_seconds": 600}
    with serving(folder, *options, limits=limits) as server_address:
        yield server_address


@pytest.fixture(scope="module")
def client(address):
    return chat_client(address, TOKEN)


@pytest.fixture(scope="module")
def chat(client, photo, embedder):
    def chat(model="greedy", options=None, **fields):
        options = options or {}
        if model in ("camd", "self_consistency"):
            options["settings"] = {"embedder": embedder} | options.get("settings", {})
        fields = {"messages": question(photo), "max_tokens": 8} | fields
        fields["extra_body"] = fields.get("extra_body", {}) | {"decodelens": options}
        return client.chat.completions.create(model=model, **fields)

    return chat


def text(reply):
    return reply.choices[0].message.content


def deltas(stream):
    return [c.choices[0].delta.content for c in stream if c.choices and c.choices[0].delta.content]


def post(address, **options):
    return httpx.post(f"{address}v1/chat/completions", trust_env=False, timeout=60, **options)


def test_the_models_route_lists_the_decoding_methods(client):
    assert {"greedy", "ated", "camd", "endless"} <= {model.id for model in client.models.list()}
    assert client.models.retrieve("camd").id == "camd"
    with pytest.raises(openai.NotFoundError, match="did you mean camd"):
        client.models.retrieve("CAMD")
    with pytest.raises(openai.NotFoundError, match="There is only"):
        client.embeddings.create(model="greedy", input="What?")


def test_greedy_text_usage_and_logprobs_match_transformers(chat, pair, photo):
    earlier = [("system", "Be brief."), ("user", "Hello"), ("assistant", "Hi")]
    sent = [{"role": r, "content": c} for r, c in earlier] + question(photo)
    reply = chat(messages=sent, logprobs=True, top_logprobs=20)
    messages = [{"role": r, "content": [{"type": "text", "text": c}]} for r, c in earlier]
    last = [{"type": "image"}, {"type": "text", "text": "What is this?"}]
    processor = AutoProcessor.from_pretrained(pair[0])
    prompt = processor.apply_chat_template(
        [*messages, {"role": "user", "content": last}], add_generation_prompt=True
    )
    image = Image.open(photo).convert("RGB")
    inputs = processor(text=prompt, images=[image], do_image_splitting=False, return_tensors="pt")
    model = AutoModelForImageTextToText.from_pretrained(pair[0], dtype="float32")
    length = inputs.input_ids.shape[1]
    options = {"output_logits": True, "return_dict_in_generate": True}
    output = model.generate(**inputs, max_new_tokens=8, do_sample=False, **options)
    new = output.sequences[0, length:]
    assert text(reply) == processor.decode(new, skip_special_tokens=True).rstrip("\ufffd").strip()
    usage = reply.usage
    assert (usage.prompt_tokens, usage.completion_tokens) == (length, len(new))
    assert usage.total_tokens == length + len(new)
    entries, added = reply.choices[0].logprobs.content, processor.tokenizer.get_added_vocab()
    placeholders = [token for name, token in added.items() if re.search("image|img|row_", name)]
    for entry, logits in zip(entries, output.logits, strict=True):
        logits[0, placeholders] = -torch.inf  # These are never generated.
        expected = logits[0].log_softmax(-1).topk(20).values.tolist()
        assert [other.logprob for other in entry.top_logprobs] == pytest.approx(expected, abs=2e-3)
        assert (entry.token, entry.logprob) == (
            entry.top_logprobs[0].token,
            entry.top_logprobs[0].logprob,
        )
    spelled = bytes(byte for entry in entries for byte in entry.bytes).decode(errors="replace")
    assert spelled.rstrip("\ufffd").strip() == text(reply)


def test_a_sampled_tokens_logprob_does_not_depend_on_top_logprobs(chat):
    fields = {"logprobs": True, "extra_body": {"top_k": 20}}
    with_top = chat("sample", top_logprobs=20, **fields).choices[0].logprobs.content
    without_top = chat("sample", **fields).choices[0].logprobs.content
    assert any(entry.token != entry.top_logprobs[0].token for entry in with_top)
    for entry, plain_entry in zip(with_top, without_top, strict=True):
        assert sum(math.exp(other.logprob) for other in entry.top_logprobs) == pytest.approx(
            1, 1e-3
        )
        assert (plain_entry.token, plain_entry.logprob, plain_entry.top_logprobs) == (
            entry.token,
            entry.logprob,
            [],
        )


@pytest.mark.parametrize(("stop", "spelled"), [(None, "one 猫 STOP two"), ("ST", "one 猫 ")])
def test_logprobs_cover_the_answer_without_its_end_token_or_stop_string(chat, stop, spelled):
    options = {"settings": {"path": "one 猫 STOP two"}}
    fields = {"stop": stop, "max_tokens": 99, "logprobs": True, "top_logprobs": 2}
    entries = chat("spells", options, **fields).choices[0].logprobs.content
    assert bytes(byte for entry in entries for byte in entry.bytes).decode() == spelled
    chunks = [chunk.choices[0].logprobs for chunk in chat("spells", options, stream=True, **fields)]
    assert [entry for chunk in chunks if chunk for entry in chunk.content] == entries


def test_a_voting_method_lists_logprobs_as_ignored(chat):
    reply = chat("self_consistency", logprobs=True, top_logprobs=3, max_tokens=2)
    assert reply.choices[0].logprobs is None
    assert reply.decodelens["ignored"] == ["logprobs", "top_logprobs"]


def test_n_choices_equal_single_requests_with_consecutive_seeds(chat):
    singles = [chat("sample", seed=seed) for seed in (5, 6, 7)]
    expected = list(map(text, singles))
    assert len(set(expected)) == 3
    reply = chat("sample", seed=5, n=3)
    assert [(c.index, c.message.content) for c in reply.choices] == list(enumerate(expected))
    assert reply.usage.prompt_tokens == singles[0].usage.prompt_tokens
    assert reply.usage.completion_tokens == sum(s.usage.completion_tokens for s in singles)
    assert [outcome["seed"] for outcome in reply.decodelens["choices"]] == [5, 6, 7]
    streamed = [chunk.choices[0] for chunk in chat("sample", seed=5, n=3, stream=True)]
    for choice in reply.choices:
        first, *middle, last = (c for c in streamed if c.index == choice.index)
        assert "".join(c.delta.content for c in middle) == choice.message.content
        assert (first.delta.role, last.finish_reason) == ("assistant", choice.finish_reason)


def test_a_stop_string_ends_only_its_own_choice(chat):
    reply = chat("spells", {"settings": {"path": "ab.c"}}, stop=".", n=2)
    assert [choice.message.content for choice in reply.choices] == ["ab", "ab"]


@pytest.mark.parametrize("longest", [32_768, -1, 10**12])
def test_a_length_that_does_not_fit_is_clamped_to_the_context(chat, longest):
    reply = chat("spells", {"settings": {"path": "Yes"}}, max_tokens=longest)
    assert text(reply) == "Yes"
    assert reply.decodelens["max_tokens"] == 8192 - reply.usage.prompt_tokens


@pytest.mark.parametrize("seed", [2**53, 2**64 - 1, -(2**63)])
def test_a_large_seed_repeats_its_answer(chat, seed):
    reply = chat("sample", seed=seed)
    assert text(reply) == text(chat("sample", seed=reply.decodelens["seed"]))
    assert text(reply) != text(chat("sample", seed=seed + 1))


def test_scattered_system_messages_null_content_and_url_safe_base64_are_normalised(chat, photo):
    def usage_and_logprobs(*messages):
        reply = chat(messages=messages, logprobs=True)
        return reply.usage, reply.choices[0].logprobs

    (standard,), (url_safe,) = question(photo), question(photo)
    header, data = url_safe["content"][0]["image_url"]["url"].split(",")
    data = base64.urlsafe_b64encode(base64.b64decode(data)).decode().rstrip("=")
    assert {"-", "_"} <= set(data)
    url_safe["content"][0]["image_url"]["url"] = f"{header},{data}"
    hello = {"role": "user", "content": "Hello"}
    assert usage_and_logprobs(
        {"role": "system", "content": "Be brief."},
        hello,
        {"role": "assistant", "content": None},
        {"role": "developer", "content": "Be kind."},
        url_safe,
        {"role": "system", "content": "Count."},
    ) == usage_and_logprobs(
        {"role": "system", "content": "Be brief.\nBe kind.\nCount."},
        hello,
        {"role": "assistant", "content": ""},
        standard,
    )


@pytest.mark.parametrize(
    ("options", "preset", "delta"), [({}, "tuned", 0.2), ({"preset": "paper"}, "paper", 0.05)]
)
def test_the_servers_preset_applies_unless_the_request_names_one(chat, options, preset, delta):
    details = chat("camd", dict(options), max_tokens=1).decodelens
    assert (details["preset"], details["settings"]["delta"]) == (preset, delta)


@pytest.mark.parametrize("method", ["ated", "sample", "beam", "camd"])
def test_streamed_and_plain_answers_match_the_python_api(chat, compare, method):
    (result,) = compare(method, seed=3, preset="tuned").results
    reply = chat(method, seed=3)
    chunks = list(chat(method, seed=3, stream=True, stream_options={"include_usage": True}))
    assert text(reply) == "".join(deltas(chunks)) == result.text
    assert result.stepwise or len(deltas(chunks)) == 1
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == reply.choices[0].finish_reason
    assert (chunks[-1].choices, chunks[-1].usage) == ([], reply.usage)
    assert reply.decodelens["models"] == result.models
    assert reply.decodelens["cost"]["tokens"] == result.cost.tokens


@pytest.mark.parametrize("method", ["camd", "self_consistency"])
def test_a_voting_method_reports_its_vote_and_ignores_temperature_zero(chat, compare, method):
    rounds = compare(method).results[0].rounds
    details = chat(method, {"preset": "paper"}, temperature=0, top_p=1).decodelens
    samples = sum(len(round_.candidates) for round_ in rounds)
    (winner,) = (cluster for cluster in rounds[-1].clusters if rounds[-1].chosen in cluster.members)
    assert (details["decision"], details["samples"]) == (rounds[-1].decision, samples)
    assert details["agreement"] == (0 if winner.abstains else len(winner.members) / samples)
    assert (details["ignored"], details["settings"]["temperature"]) == (
        ["temperature", "top_p"],
        0.7,
    )


@pytest.mark.parametrize(
    ("method", "sent", "settings", "used", "ignored"),
    [
        ("greedy", {"temperature": 1.0}, {}, {}, ["temperature"]),
        ("ated", {"temperature": 1e-7}, {}, {"temperature": 0}, []),
        ("ated", {"temperature": 0.5, "top_p": 0.5}, {}, {"temperature": 0.5}, ["top_p"]),
        ("sample", {"temperature": 2, "top_p": 0.5}, {}, {"temperature": 2, "top_p": 0.5}, []),
        ("sample", {"top_p": 0}, {}, {"top_p": 0.01}, []),
        ("sample", {"temperature": 2}, {"temperature": 1}, {"temperature": 1}, ["temperature"]),
        ("sample", {}, {"sample": {"top_k": 3}}, {"top_k": 3}, []),
        ("sample", {"extra_body": VLLM}, {}, VLLM, []),
        (
            "camd",
            {"extra_body": {"top_k": -1, "repetition_penalty": 1}},
            {},
            {"repetition_penalty": 1},
            [],
        ),
        (
            "camd",
            {"temperature": 0, "extra_body": VLLM},
            {},
            VLLM | {"top_k": 0},
            ["temperature", "top_k"],
        ),
        ("greedy", {"extra_body": {"top_k": 40, "repetition_penalty": 1}}, {}, {}, ["top_k"]),
    ],
)
def test_sampling_parameters_reach_the_methods_settings_or_are_listed_as_ignored(
    chat, method, sent, settings, used, ignored
):
    details = chat(method, {"settings": settings}, max_tokens=1, **sent).decodelens
    assert used.items() <= details["settings"].items()
    assert details["ignored"] == ignored


@pytest.mark.parametrize(
    ("fields", "ignored"),
    [
        ({"n": 1, "seed": 4, "stop": None, "user": None}, []),
        ({"reasoning_effort": "low", "user": "me"}, ["reasoning_effort", "user"]),
        ({"extra_body": {"chat_template_kwargs": {"x": False}}}, ["chat_template_kwargs.x"]),
        ({"extra_body": {"not_invented_yet": 0}}, ["not_invented_yet"]),
        ({"tools": TOOLS, "tool_choice": "auto"}, ["tools"]),
        ({"tools": [], "top_logprobs": 2}, ["top_logprobs"]),
        ({"max_completion_tokens": 1}, ["max_tokens"]),
        ({"stream_options": {"include_usage": True}}, ["stream_options.include_usage"]),
        ({"options": {"settings": {"ated": {"alpha": 0}}}}, ["decodelens.settings.ated"]),
        ({"messages": [{"role": "user", "content": "Hi", "name": "Ada"}]}, ["messages.name"]),
    ],
)
def test_a_parameter_without_effect_is_listed_as_ignored(chat, fields, ignored):
    assert sorted(chat(max_tokens=1, **fields).decodelens["ignored"]) == ignored


def test_a_stream_lists_what_it_ignored_inside_other_parameters(chat, photo):
    messages = question(photo)
    messages[0]["content"][0]["image_url"]["detail"] = "high"
    options = {"include_usage": True, "include_obfuscation": True}
    *_, last = chat(messages=messages, max_tokens=1, stream=True, stream_options=options)
    assert last.decodelens["ignored"] == [
        "stream_options.include_obfuscation",
        "messages.content.image_url.detail",
    ]


def test_the_extra_field_chooses_models_and_frames(chat, compare, pair, clip):
    options = {"models": [pair[1]], "frames": 2, "detail": "low", "preset": "tuned"}
    reply = chat("greedy", options, messages=question(clip, "video_url"))
    run = compare("greedy", media=clip, **options)
    assert (text(reply), reply.usage.prompt_tokens) == (run.results[0].text, run.seen[0].tokens)


def test_max_tokens_and_max_completion_tokens_limit_the_length_and_no_op_parameters_pass(chat):
    harmless = {"n": 1, "user": "me", "frequency_penalty": 0, "tools": [], "stop": None}
    reply = chat("endless", max_completion_tokens=3, **harmless)
    assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (3, "length")
    assert chat("endless", max_tokens=2).usage.completion_tokens == 2


@pytest.mark.parametrize(
    ("stop", "expected"), [("ST", "one Sun "), (["zz", "n S"], "one Su"), ("two!", None)]
)
def test_a_stop_string_is_cut_off_across_tokens(chat, stop, expected):
    whole = "one Sun STOP two"
    fields = {"options": {"settings": {"path": whole}}, "stop": stop, "max_tokens": 99}
    reply, pieces = chat("spells", **fields), deltas(chat("spells", stream=True, **fields))
    assert text(reply) == "".join(pieces) == (expected or whole)
    assert len(pieces) > 1
    assert reply.choices[0].finish_reason == "stop"


def test_a_stop_string_ends_the_decoding(chat):
    reply = chat("spells", {"settings": {"path": "a.b" * 999}}, stop=".", max_tokens=4000)
    assert (text(reply), reply.decodelens["cost"]["tokens"] < 5) == ("a", True)


def test_a_stop_string_cuts_an_answer_that_is_not_streamed(chat):
    whole = text(chat("beam"))
    assert text(chat("beam", stop=whole[-1])) == whole.partition(whole[-1])[0]


@given(st.lists(st.text("ab \n", max_size=3)), st.lists(st.text("ab \n", min_size=1), max_size=2))
def test_final_text_only_grows_and_does_not_depend_on_the_tokens(pieces, stops):
    whole = "".join(pieces).lstrip()
    ends = [n for n in range(len(whole) + 1) if whole[:n].endswith(tuple(stops))]
    cuts = [whole[: ends[0]].removesuffix(stop) for stop in stops] if ends else [whole.rstrip()]
    assert FinalText(stops, pieces).whole() == (expected := min(cuts, key=len))
    assert all(
        expected.startswith(FinalText(stops, pieces[:n]).so_far()) for n in range(len(pieces))
    )


@pytest.mark.parametrize(
    ("fields", "status", "expected"),
    [
        ({"model": "gpt-4o"}, 404, "no method 'gpt-4o'"),
        ({"n": 129}, 400, "128"),
        ({"extra_body": {"num_beams": 4}}, 400, "num_beams is not supported"),
        ({"extra_body": {"preset": "tuned"}}, 400, "preset belongs inside the decodelens field"),
        ({"logprobs": True, "top_logprobs": 21}, 400, "top_logprobs"),
        ({"tools": TOOLS, "tool_choice": "required"}, 400, "tool_choice is not supported"),
        ({"extra_body": VLLM}, 400, "repetition_penalty is not supported by greedy"),
        ({"response_format": {"type": "json_object"}}, 400, "response_format is not"),
        ({"max_tokens": 0}, 400, "must be from 1 to"),
        ({"max_tokens": True}, 400, "max_tokens"),
        ({"stop": [1]}, 400, "stop"),
        ({"messages": []}, 400, "at least one message"),
        ({"messages": [{"role": "tool", "content": "1"}]}, 400, "needs a role"),
        ({"messages": [{"role": "user", "content": "x" * 9000}]}, 400, "holds 8192"),
        ({"options": {"device": "cuda"}}, 400, "decodelens.device"),
        ({"options": {"settings": {"alpha": 1}}}, 400, "greedy has no setting 'alpha'"),
        ({"model": "beam", "options": {"preset": "best"}}, 400, "no preset"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_request_gets_its_status_and_a_clear_error(chat, fields, status, expected, stream):
    with pytest.raises(openai.APIStatusError) as refused:
        chat(**fields, stream=stream)
    assert (refused.value.status_code, refused.value.type) == (status, "invalid_request_error")
    assert expected in refused.value.body["message"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"[]", 400),
        (b"\xff", 400),
        (b'{"model": "\\ud800"}', 404),
        (b"[" + b"[]," * 10**5 + b"0]", 413),
        (bytes(9 * 10**6), 413),
    ],
    ids=["cut off", "list", "not text", "half a character", "many values", "many bytes"],
)
def test_a_bad_body_gets_openais_error(address, body, status):
    answer = post(address, content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == status
    assert answer.json()["error"].keys() == {"message", "type", "param", "code"}


def test_a_failure_is_an_error_even_in_the_middle_of_a_stream(chat):
    with pytest.raises(openai.InternalServerError, match="ZeroDivisionError"):
        chat("raises")
    assert text(chat("retracts")) == "second"
    stream = chat("retracts", stream=True)
    with pytest.raises(openai.APIError, match="stepwise=False"):
        list(stream)


def test_a_photograph_of_several_megabytes_is_read(chat, tmp_path):
    Image.frombytes("RGB", (1200, 1200), os.urandom(3 * 1200**2)).save(tmp_path / "noise.png")
    assert chat("endless", messages=question(tmp_path / "noise.png")).usage.completion_tokens == 8


def test_media_must_be_a_data_url_and_no_address_or_path_is_read(chat, photo):
    with counting_requests() as (url, requests):
        for location in (url, str(photo), photo.as_uri()):
            parts = [{"type": kind, kind: {"url": location}} for kind in ("image_url", "video_url")]
            parts += [{"type": "image", "path": location, "meta": {"_type": "gradio.FileData"}}]
            for part in parts:
                with pytest.raises(openai.BadRequestError, match="none is fetched"):
                    chat(messages=[{"role": "user", "content": [part]}])
    assert requests == []


def test_another_web_page_cannot_drive_a_local_server(address):
    body = {"model": "greedy", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    form = post(address, content=json.dumps(body), headers={"Content-Type": "text/plain"})
    assert form.status_code == 415
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://rebound.example", "Host": "rebound.example"},
    ):
        assert post(address, json=body, headers=headers).status_code == 403
    assert post(address, json=body, headers={"Origin": address.rstrip("/")}).status_code == 200


def test_requests_wait_in_the_pages_queue_and_free_it_when_they_leave(address, chat, photo, folder):
    expected = text(chat())
    body = {"model": "greedy", "messages": question(photo), "stream": True}
    with ThreadPoolExecutor() as pool, ExitStack() as connections:
        connections.enter_context(chat("endless", max_tokens=4000, stream=True))
        waiting = connections.enter_context(
            httpx.stream("POST", f"{address}v1/chat/completions", json=body, trust_env=False)
        )
        lines = waiting.iter_lines()
        assert next(line for line in lines if line[:1] == ":").endswith("number 1 in the queue")
        last = pool.submit(chat)
        until(lambda: in_queue(address) == 3)
        with pytest.raises(openai.RateLimitError, match="queue is full") as full:
            chat()
        assert int(full.value.response.headers["Retry-After"]) > 0
        waiting.close()
        until(lambda: in_queue(address) == 2)
        connections.close()
        assert text(last.result(30)) == expected
    with pytest.raises(openai.APITimeoutError):
        chat("endless", max_tokens=4000, timeout=1)
    until(lambda: in_queue(address) == 0)
    until(lambda: not list(folder.glob("uploads/*/incoming-*")))
