"""Runs the page scripts' unit tests, and checks that the scripts agree with the Python code."""

import json
import re
import subprocess
from typing import get_args

import pytest
from pydantic import TypeAdapter

from decodelens import Run
from decodelens.records.events import Event, fold
from tests.support.paths import TOP
from tools import script_types

SCRIPTS = TOP / "tests" / "scripts"
FOLDING = json.loads((SCRIPTS / "events.json").read_bytes())


def test_the_javascript_unit_tests_pass():
    command = ["node", "--test", "--test-reporter=tap"]
    process = subprocess.run(
        command, cwd=SCRIPTS, capture_output=True, encoding="utf-8", timeout=300
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert re.search(r"^# pass [1-9]", process.stdout, re.MULTILINE)


def test_the_committed_types_are_current():
    committed = script_types.TARGET.read_text(encoding="utf-8")
    assert committed == script_types.declarations(), "Run `python -m tools.script_types`."


def test_the_lock_file_names_no_registry():
    packages = json.loads((TOP / "package-lock.json").read_bytes())["packages"]
    assert packages and not any("resolved" in package for package in packages.values())


@pytest.mark.parametrize("case", FOLDING["cases"], ids=lambda case: case["name"])
def test_folding_events_into_a_run_gives_the_expected_run(case):
    start = FOLDING["run"]
    run = Run.model_validate(start)
    for event in TypeAdapter(list[Event]).validate_python(case["events"]):
        fold(run, event)
    results = [old | new for old, new in zip(start["results"], case["results"], strict=True)]
    expected = Run.model_validate(start | case["run"] | {"results": results})
    assert run.model_dump() == expected.model_dump()


def test_every_kind_of_event_is_folded_in_both_languages():
    tried = {event["type"] for case in FOLDING["cases"] for event in case["events"]}
    kinds = {kind.model_fields["type"].default for kind in get_args(Event)}
    # These two events carry a whole run, so they are not folded.
    assert tried == kinds - {"started", "done"}
