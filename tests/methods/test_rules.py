"""Checks that each method's declared rules match its behaviour and those inferred for old runs."""

import json
import subprocess

import pytest

from components import VIEWS
from decodelens.methods.common.registry import find_method, make_settings
from decodelens.records.run import Result
from tests.support.scripted import Scripted, decode, one_word

INFER = """
import { readFileSync } from "node:fs";
const { inferredRules } = await import(process.argv[1]);
console.log(JSON.stringify(JSON.parse(readFileSync(0)).map(inferredRules)));
"""
STEPWISE = [
    ("greedy", {}),
    ("vcd", {"alpha": 0.5}),
    ("vcd", {"alpha": 0}),
    ("icd", {}),
    ("sid", {"alpha": 2}),
    ("ated", {}),
    ("ated", {"alpha": 0, "weighting": "inverse_entropy"}),
    ("ated", {"mix": "probabilities", "weighting": "confidence", "step": 0.1}),
]
SAMPLING = "camd self_consistency best_of_n adaptive_consistency threshold beta_bernoulli"


def decoded(name, settings):
    def model(shift):
        return Scripted(lambda view, _: [2, 1.5 + shift, 0 if view == type(view)() else 3, -9])

    models = [model(0), model(1)] if name == "ated" else [model(0)]
    stepwise = find_method(name).stepwise
    outcome = decode(name, *(models if stepwise else [one_word(Yes=0.5, No=0.5)]), **settings)
    method_settings = make_settings(name, "paper", settings)
    return Result(
        method=name,
        models=[member.name for member in models],
        settings=method_settings.model_dump(),
        steps=outcome.steps,
        rounds=outcome.rounds,
        rules=find_method(name).rules(method_settings),
    )


@pytest.mark.parametrize(("name", "settings"), [STEPWISE[i] for i in (1, 3, 4, 5, 6)])
def test_the_declared_equation_reproduces_the_chosen_tokens_logit(name, settings):
    result = decoded(name, settings)
    step, terms = result.steps[0], result.rules.equations[-1].terms
    logit = {(table.title, table.model): table.logit for table in step.tables}
    members = dict(enumerate(step.weights)) or {None: 1}
    total = sum(w * term.factor * logit[term.of, m] for m, w in members.items() for term in terms)
    assert total == pytest.approx(step.top[0].logit, abs=1e-4)


def test_camds_declared_equation_reproduces_its_score_and_rounds_count_remaining_samples():
    result = decoded("camd", {"lambda_g": 2, "max_samples": 6})
    candidate, terms = result.rounds[0].candidates[0], result.rules.equations[0].terms
    total = sum(term.factor * getattr(candidate, term.of) for term in terms)
    assert total == pytest.approx(candidate.score)
    assert result.rounds[0].samples_left == 2


def test_rules_inferred_for_a_run_saved_without_them_equal_the_declared_rules():
    cases = [*STEPWISE, *((name, {}) for name in SAMPLING.split()), ("camd", {"stop": "leader"})]
    results = [decoded(*case) for case in cases]
    ed = make_settings("ed", "paper", {"alpha": 0.25})
    results += [
        Result(method="ed", models=[], settings=ed.model_dump(), rules=find_method("ed").rules(ed))
    ]
    printed = subprocess.check_output(
        ["node", "--input-type=module", "-e", INFER, (VIEWS / "rules.js").as_uri()],
        input=json.dumps([result.model_dump(exclude={"rules"}) for result in results]).encode(),
    )
    assert json.loads(printed) == [result.rules.model_dump() for result in results]
