"""A plugin of methods that are slow or fail."""

import time

import torch

import decodelens
from decodelens.plugin import Answer, Scores, Settings, decode_tokens


class Pace(Settings):
    pause: float = 0.05


def endless(task, settings):
    rows = task.model.prefill()

    def score():
        time.sleep(settings.pause)
        return Scores(rows.logits[0].index_fill(0, torch.tensor(sorted(task.ends)), -1e4))

    return decode_tokens(task, [rows], score)


def failing(trouble):
    def decode(task, settings):
        rows, steps = task.model.prefill(), iter(range(task.max_new_tokens))
        return decode_tokens(
            task,
            [rows],
            lambda: Scores(trouble(rows.logits[0]) if next(steps) == 2 else rows.logits[0]),
        )

    return decode


decodelens.register_method("endless", endless, settings=Pace, title="Endless")
decodelens.register_method("nan", failing(lambda logits: logits * torch.nan), title="NaN")
decodelens.register_method("raises", failing(lambda logits: 1 / 0), title="Raises")
decodelens.register_method(
    "hungry", failing(lambda logits: logits.new_empty(2**55)), title="Hungry"
)


class Place(Settings):
    path: str = ""


def spells(task, settings):
    """Answers with its `path` setting, a token at a time."""
    rows, vocabulary = task.model.prefill(), task.model.vocabulary
    tokens = iter([*vocabulary.encode(settings.path), min(task.ends)])

    def score():
        return Scores(torch.zeros_like(rows.logits[0]).index_fill(0, torch.tensor(next(tokens)), 1))

    return decode_tokens(task, [rows], score)


decodelens.register_method("spells", spells, settings=Place, title="Spells")


def retracts(task, settings):
    """Takes tokens back, although it is registered as stepwise."""
    for text in ("first", "second"):
        yield Answer(task.model.vocabulary.encode(text))


decodelens.register_method("retracts", retracts, title="Retracts")
