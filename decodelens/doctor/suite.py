"""The doctor's checks in order, and the report on them."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from decodelens.backend.local.loading.device import device_problem, pick_device
from decodelens.doctor.checks import Checker, Outcome
from decodelens.doctor.samples import Samples
from decodelens.doctor.system import system_facts
from decodelens.doctor.tiny_models import NAMES
from decodelens.errors import explain
from decodelens.methods.common.registry import BUILT_IN, find_method

FAMILY_METHODS = ("greedy", "ated")


class Case(NamedTuple):
    title: str
    method: str
    family: str = "idefics3"
    members: int = 2
    video: bool = False


def all_cases() -> Iterator[Case]:
    for method in BUILT_IN:
        yield Case(method.name, method.name)
    for family in NAMES:
        for kind in ("image", "video"):
            for name in FAMILY_METHODS:
                yield Case(f"{family}, {kind}, {name}", name, family, 1, kind == "video")
    for name in FAMILY_METHODS:
        yield Case(f"plain, image, {name}", name, "plain", 1)


def run_doctor(
    device_name: str | None, say: Callable[[str], None], cases: Sequence[Case] | None = None
) -> bool:
    """Prints the report through `say`, with the verdict last. Returns True if all checks pass."""
    device, problem = pick_device(device_name), device_problem(device_name)
    for name, fact in system_facts(device).items():
        say(f"{name:<12}{fact}")
    if problem:
        say(f"FAILED: {problem.cause} To check the CPU alone, add --device cpu.")
        return False
    cases, failed, described = cases or list(all_cases()), 0, False
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        checker = Checker(Samples(Path(scratch)), str(device))
        for case in cases:
            outcome = run_case(checker, case)
            if outcome.run and not described:
                model, described = outcome.run.models[0], True
                say(f"{'dtype':<12}{model.dtype}")
                say(f"{'kernels':<12}{model.kernels}\n")
            failed += bool(outcome.failure)
            line = _line(case, outcome)
            say(line.replace(scratch, "...").replace(str(Path.home()), "~"))
    if failed:
        say(f"\nFAILED: {failed} of {len(cases)} checks on {device}.")
    else:
        say(f"\nPASSED: all {len(cases)} checks on {device}.")
    return not failed


def run_case(checker: Checker, case: Case) -> Outcome:
    samples = checker.samples
    try:
        models = [samples.checkpoint(case.family, seed) for seed in range(case.members)]
        media = samples.video if case.video else samples.image
        return checker.check(find_method(case.method), models, media)
    except Exception as error:  # One failure must not hide the others.
        return Outcome(explain(error))


def _line(case: Case, outcome: Outcome) -> str:
    if outcome.failure:
        return f"FAIL  {case.title:<30}{outcome.failure}"
    measured = f"logit error {max(outcome.errors):.1e} in {len(outcome.errors)} distributions"
    return f"ok    {case.title:<30}{measured}"
