"""Recorded runs, for tests that display a run without loading a model.

They are separate from the page's examples, so that recording the examples again changes no test.
"""

from pathlib import Path

from decodelens import Run

RUNS = Path(__file__).parents[1] / "fixtures" / "runs"
HOSTILE = "</script><script>alert(1)</script> ${1+1} {{x}} **b** <b>$x$</b> &amp;"
TURNS = (
    ("system", "Be brief."),
    ("user", 0, "What is this?"),
    ("assistant", "A cat."),
    ("user", "Here is", 1, "Is the cat in it?"),
)


def recorded(name):
    return Run.load(RUNS / f"{name}.json")


def conversation(*turns, media=("easy", "caption")):
    """Builds a run from (role, *parts) turns. `media` names the runs to take pictures from."""
    messages = [{"role": role, "content": content} for role, *content in turns or TURNS]
    first, *more = [recorded(name).media for name in media] or [None]
    prompt = [part for part in messages[-1]["content"] if isinstance(part, str)][-1]
    changes = {"media": first, "more_media": more, "messages": messages, "prompt": prompt}
    run = recorded("easy")
    for result in run.results if first is None else ():  # A run without a picture has no regions.
        result.claims, result.grounding = [], []
    return Run.model_validate(dict(run) | changes)


def contains(whole, part):
    """Returns whether every value of `part` is at the same place in `whole`."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part
