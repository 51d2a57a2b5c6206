"""Tests the claims in a saved run, and the `Checked` event that adds them."""

import json

import pytest

from decodelens import InputError, Run
from decodelens.records.events import Checked, fold
from decodelens.records.run import CheckInfo, Claim, Region, parse_run
from tests.support.paths import FIXTURES

FIXTURE = FIXTURES / "run-format-1.json"


@pytest.fixture
def checked():
    run = Run.load(FIXTURE)
    claim = Claim(
        start=0,
        end=3,
        text=run.results[0].text[:3],
        question="Is there a cat?",
        votes=[0.2, 0.4],
        support=0.3,
        doubted=True,
        regions=[Region(picture=0, box=(0, 0.25, 0.5, 1), weight=1)],
    )
    fold(run, Checked(index=0, claims=[claim], note="Stopped.", check=CheckInfo(models=["a", "b"])))
    return run


def test_an_old_run_has_no_claims():
    run = Run.load(FIXTURE)
    assert run.check is None
    assert not any(result.claims or result.claims_note for result in run.results)


def test_claims_added_by_an_event_survive_saving(checked):
    again = parse_run(checked.model_dump_json())
    assert again == checked
    assert (again.check.models, again.results[0].claims_note) == (["a", "b"], "Stopped.")
    assert again.results[0].claims[0].regions[0].box == (0, 0.25, 0.5, 1)


REGION = {"picture": 0, "box": [0, 0, 1, 1], "weight": 1}


@pytest.mark.parametrize(
    "damage",
    [
        {"end": 10**6},
        {"start": 3, "text": ""},
        {"text": "other words"},
        {"votes": [0.5]},
        {"votes": [0.5, 1.5]},
        {"support": -0.1},
        {"regions": [REGION | {"picture": 1}]},
        {"regions": [REGION | {"frame": 99}]},
        {"regions": [REGION | {"box": [0.5, 0, 0.5, 1]}]},
        {"regions": [REGION | {"box": [0, 0, 1, 2]}]},
    ],
)
def test_a_damaged_claim_is_refused(checked, damage):
    fields = checked.model_dump(mode="json")
    fields["results"][0]["claims"][0].update(damage)
    with pytest.raises(InputError, match="not a valid run"):
        parse_run(json.dumps(fields))
