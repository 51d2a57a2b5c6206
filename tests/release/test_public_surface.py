"""Every name, argument and flag of version 0.1.0. tests/test_server.py calls its routes."""

import dataclasses
import inspect

import pytest

import decodelens
from app.commands.cli import main
from decodelens import plugin

DECODING = "methods models max-new-tokens seed preset set frames detail device processor template"
EVALUATING = f"{DECODING} plugin media out limit suffix variant export cache ray workers"
FLAGS = {
    "": "version",
    "serve": "host port models hosted open plugin",
    "run": f"{DECODING} plugin out",
    "report": "out",
    "bench": "out only repeats tokens device models random",
    "eval pope": EVALUATING,
    "eval mme": EVALUATING,
    "eval vqa": f"{EVALUATING} question",
    "eval chair": f"{EVALUATING} question captions synonyms",
}
POSITIONAL = {
    decodelens.compare: "media prompt",
    decodelens.stream: "media prompt",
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
def test_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    offered = capsys.readouterr().out.replace("]", " ").split()
    assert [flag for flag in FLAGS[command].split() if f"--{flag}" not in offered] == []


@pytest.mark.parametrize("function", POSITIONAL, ids=lambda function: function.__name__)
def test_arguments_keep_their_names_and_places(function):
    names = POSITIONAL[function].split()
    assert list(inspect.signature(function).parameters)[: len(names)] == names


def test_names():
    assert issubclass(decodelens.InputError, ValueError)
    assert {"AttentionPolicy", "Model", "Rows", "Settings"} <= set(plugin.__all__)
    assert dataclasses.replace(plugin.View(noise=1), noise=None) == plugin.View()


def test_every_option_and_event(compare, tiny, photo):
    options = {"preset": "tuned", "seed": 1, "frames": 2, "detail": "low", "device": "cpu"}
    options |= {"processor": tiny(), "template": "{media}{prompt}", "call": decodelens.stream}
    events = {event.type: event for event in compare("greedy", "camd", **options)}
    for kind, fields in EVENTS.items():
        assert set(fields.split()) <= events[kind].model_dump().keys()
    run = events["done"].run
    assert (run.format, run.template, run.media.name) == (1, "{media}{prompt}", photo.name)


@pytest.mark.parametrize(
    "words",
    ["PHOTO -what OPTIONS", "PHOTO OPTIONS -what", "OPTIONS PHOTO -what", "OPTIONS -- PHOTO -what"],
)
def test_run_takes_its_options_anywhere(words, photo, tiny, tmp_path):
    prompt = "-what" if " -- " in words else "What?"
    options = ["--models", tiny(), "--methods", "greedy", "--max-new-tokens", "1", "--out"]
    parts = {"PHOTO": [photo], "-what": [prompt], "OPTIONS": [*options, tmp_path / "run.json"]}
    assert main(["run", *(str(each) for w in words.split() for each in parts.get(w, [w]))]) == 0
    assert decodelens.Run.load(tmp_path / "run.json").prompt == prompt
