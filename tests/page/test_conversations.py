"""Runs with several turns, several pictures or no picture."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

import decodelens
from app.commands.cli import main
from assets import EXAMPLES
from tests.support.runs import HOSTILE, conversation, recorded

pytestmark = pytest.mark.browser

READ_MESSAGES = """rows => rows.map((row) => [...row.querySelectorAll('.dl-role, p, h2, img')]
  .map((part) => part.src ?? part.textContent))"""


def messages(visitor):
    return visitor.page.locator(".dl-message:not(.dl-pinned *)").evaluate_all(READ_MESSAGES)


@pytest.fixture
def show_report(visit, tmp_path):
    """Opens a run's report."""

    def open_report(run, **options):
        decodelens.report(run, tmp_path / "run.html")
        return visit((tmp_path / "run.html").as_uri(), offline=True, **options)

    return open_report


def test_every_turn_and_picture_is_shown_in_its_place_even_on_a_phone(show_report):
    turns = [("system", HOSTILE), ("user", 1, "One?"), ("assistant", "x" * 200)]
    run = conversation(*turns, ("user", "Is", 0, "in", 2, "?"), media=("easy", "caption", "video"))
    cat, cup, clip = ([frame.thumbnail for frame in media.frames] for media in run.all_media)
    report = show_report(run, width=390)
    assert messages(report) == [
        ["System", HOSTILE],
        ["User", *cup, "One?"],
        ["Assistant", "x" * 200],
        ["User", "Is", *cat, "in", *clip, "?"],
    ]
    assert report.page.evaluate("document.documentElement.scrollWidth") <= 390


def test_conversations_are_pinned_exported_and_kept(user):
    user.open(conversation())
    user.press("Pin")
    user.open(bare := conversation(("user", "Why?"), media=()))
    assert messages(user) == [["User", "Why?"]]
    expect(user.page.locator(".dl-summary")).to_contain_text(
        "(no file, no system prompt, no earlier turns, another question)"
    )
    assert user.run() == bare
    assert user.export("Figure as SVG").name == "decodelens-run.svg"
    expect(user.page.get_by_label("History")).to_contain_text("History (2)")
    user.reload()
    user.recall(1)
    expect(user.page.locator(".dl-message:not(.dl-pinned *)")).to_have_count(4)
    assert user.run() == conversation()


def test_no_what_if_is_offered_for_a_custom_template_or_a_picture_without_a_file(user):
    templated, unsaved = recorded("easy"), recorded("easy")
    templated.models[1].template, unsaved.media.name = "{media} {prompt}", "image"
    for run, reason in (
        (templated, "its own template"),
        (unsaved, "did not come from a file"),
    ):
        user.open(run)
        expect(user.page.get_by_role("region", name="Inspector")).to_contain_text(reason)
        expect(user.page.locator("button.dl-choice")).to_have_count(0)
        expect(user.page.get_by_text("Copy to the form")).to_have_count(0)
        user.page.get_by_text("Ask a follow-up").first.click()
        expect(user.problem).to_contain_text(reason)
    expect(user.page.locator(".dl-command")).to_be_hidden()


def test_no_command_is_offered_for_two_files_of_one_name(show_report):
    run = conversation()
    run.more_media[0].name = run.media.name
    expect(show_report(run).page.locator(".dl-command")).to_be_hidden()


def through_a_shell(command):
    """Returns the arguments and the standard input that a real shell passes to `decodelens`."""
    script = f"decodelens() {{ printf '%s\\0' \"$@\"; cat; }}\n{command}"
    printed = subprocess.check_output(["sh", "-c", script], stdin=subprocess.DEVNULL)
    *arguments, standard_input = printed.split(b"\0")
    return list(map(os.fsdecode, arguments)), io.TextIOWrapper(io.BytesIO(standard_input))


AWKWARD = "-it's $HOME `x`\nJSON\n\\ 猫"
INPUTS = {
    "arguments": {"media": ["a cat.png", "b.mp4"], "prompt": AWKWARD, "system": AWKWARD},
    "no picture": {"prompt": "Why?", "template": ["", "Q: {media}{prompt} A:"]},
    "messages": {
        "messages": [
            {"role": "user", "content": [{"type": "image", "path": "a cat.png"}]},
            {"role": "assistant", "content": AWKWARD},
            {"role": "user", "content": "And now?"},
        ]
    },
}


@pytest.mark.skipif(not shutil.which("sh"), reason="the command is for a POSIX shell")
@pytest.mark.parametrize("name", INPUTS)
def test_the_shown_command_reproduces_a_conversation(
    name, show_report, pair, clip, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "chelsea.png", "a cat.png")
    shutil.copy(clip, "b.mp4")
    options = {"models": pair, "methods": ["greedy"], "max_new_tokens": 4, "frames": 2}
    run = decodelens.compare(**INPUTS[name], **options)
    arguments, standard_input = through_a_shell(
        show_report(run).page.locator(".dl-command pre").text_content()
    )
    names = ",".join(Path(model).name for model in pair)  # Folders are named without their paths.
    arguments[arguments.index(f"--models={names}")] = f"--models={','.join(pair)}"
    monkeypatch.setattr("sys.stdin", standard_input)
    assert main([arguments[0], "--out=again.json", *arguments[1:]]) == 0
    again = decodelens.Run.load("again.json")
    for field in ("messages", "all_media", "models", "seen"):
        assert getattr(again, field) == getattr(run, field)
    assert [r.token_ids for r in again.results] == [r.token_ids for r in run.results]
