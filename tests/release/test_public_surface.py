"""Every name, argument and flag that a release documented still exists.

The server's tests cover its routes.
"""

import dataclasses
import inspect

import pytest

import decodelens
from app.commands.cli import main
from decodelens import plugin

DECODING = "methods models max-new-tokens seed preset set frames detail device processor template"
DECODING += " system plugin out"
EVALUATING = f"{DECODING} media limit suffix variant export cache ray workers subset subset-seed"
EVALUATING += " grid seeds keep-traces"
FLAGS = {
    "": "version",
    "serve": "host port models hosted open plugin",
    "run": f"{DECODING} messages check",
    "report": "out columns width maps against",
    "regrade": "out synonyms",
    "doctor": "device",
    "bench": "out only repeats tokens device models random",
    "eval pope": EVALUATING,
    "eval mme": EVALUATING,
    "eval vqa": f"{EVALUATING} question split config judge judge-model",
    "eval chair": f"{EVALUATING} question captions synonyms",
}
POSITIONAL = {
    decodelens.compare: "media prompt",
    decodelens.stream: "media prompt",
    decodelens.generate: "media prompt method",
    decodelens.check: "media text models",
    decodelens.evaluate: "kind data",
    decodelens.grade: "question answer references",
    decodelens.report: "runs_or_results path",
    decodelens.load_media: "path frames",
    decodelens.cluster_answers: "question answers",
    decodelens.register_method: "name decode",
    decodelens.Run.load: "path",
    decodelens.Run.save: "self path",
    plugin.decode_tokens: "task streams score temperature",
    plugin.View: "noise crop prefix policy watch text",
    plugin.Scores: "logits tables values",
    plugin.Answer: "token_ids steps generated note",
    plugin.Task: "models prompt max_new_tokens seed frames",
}
KEYWORDS = {
    decodelens.check: "frames detail device processor template",
    decodelens.report: "columns width maps against",
    decodelens.register_method: "settings title summary models stepwise",
    decodelens.evaluate: "out limit subset subset_seed variants grid seeds keep_traces suffix "
    "export cache judge judge_model ray workers ray_plugins progress",
    plugin.View: "layers pictures",
}
EVENTS = {
    "started": "run",
    "saw": "seen",
    "edit": "index keep token_ids pieces steps",
    "round": "index round",
    "progress": "index note cost seconds_left",
    "finished": "index finish error cost",
    "done": "run",
}


@pytest.mark.parametrize("command", FLAGS)
def test_every_released_flag_is_still_offered(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    offered = capsys.readouterr().out.replace("]", " ").split()
    assert [flag for flag in FLAGS[command].split() if f"--{flag}" not in offered] == []


@pytest.mark.parametrize("function", POSITIONAL, ids=lambda function: function.__name__)
def test_positional_arguments_keep_their_names_and_order(function):
    names = POSITIONAL[function].split()
    assert list(inspect.signature(function).parameters)[: len(names)] == names


@pytest.mark.parametrize("function", KEYWORDS, ids=lambda function: function.__name__)
def test_keyword_arguments_keep_their_names(function):
    assert set(KEYWORDS[function].split()) <= inspect.signature(function).parameters.keys()


def test_released_names_are_still_exported():
    assert callable(decodelens.unload)
    assert issubclass(decodelens.InputError, ValueError)
    assert {"AttentionPolicy", "Model", "Rows", "Settings"} <= set(plugin.__all__)
    assert dataclasses.replace(plugin.View(noise=1), noise=None) == plugin.View()


def test_stream_accepts_the_released_options_and_sends_the_released_event_fields(
    compare, tiny, photo
):
    options = {"preset": "tuned", "seed": 1, "frames": 2, "detail": "low", "device": "cpu"}
    options |= {"processor": tiny(), "template": "{media}{prompt}", "call": decodelens.stream}
    events = {event.type: event for event in compare("greedy", "camd", **options)}
    for kind, fields in EVENTS.items():
        assert set(fields.split()) <= events[kind].model_dump().keys()
    run = events["done"].run
    assert (run.format, run.template, run.media.name) == (2, "{media}{prompt}", photo.name)


@pytest.mark.parametrize(
    "words",
    ["PHOTO -what OPTIONS", "PHOTO OPTIONS -what", "OPTIONS PHOTO -what", "OPTIONS -- PHOTO -what"],
)
def test_run_takes_its_options_anywhere(words, photo, tiny, tmp_path):
    prompt = "-what" if " -- " in words else "What?"
    options = ["--models", tiny(), "--methods", "greedy", "--max-new-tokens", "1", "--out"]
    parts = {"PHOTO": [photo], "-what": [prompt], "OPTIONS": [*options, tmp_path / "run.json"]}
    assert (
        main(
            [
                "run",
                *(str(argument) for word in words.split() for argument in parts.get(word, [word])),
            ]
        )
        == 0
    )
    assert decodelens.Run.load(tmp_path / "run.json").prompt == prompt
