"""Results whose figures can be worked out by hand."""

from decodelens.evaluation.results import Column, Graded, Header, Outcome, Results
from decodelens.evaluation.scorers import SCORERS, grade_answer
from decodelens.records.run import Cost

VERSION = SCORERS["vqa"].version


def results(marks, categories=None, **fields):
    """Builds VQA results from a grade for each item.

    `marks` maps 'method model seed' to a list of 0, 1 or "?" (unclear). Each of `fields` lists the
    values of one answer field, by item.
    """

    def column(name):
        method, model, seed = [*name.split(), None, None][:3]
        return Column(label=name, method=method, models=[model or "a"], seed=seed)

    def answer(n, mark):
        text = {1: "cat", 0: "dog", "?": "It may be a pet"}[mark]
        values = {"text": text, "cost": Cost(tokens=2, forward_passes=3)}
        values |= {name: by_item[n] for name, by_item in fields.items()}
        counts = {"correct": int(mark == 1), "unclear": int(mark == "?")}
        return Graded(verdict=values["text"], counts=counts, **values)

    outcomes = [
        Outcome(
            id=str(n),
            media=f"{n}.png",
            question="What is it?",
            truth=["cat"],
            subtask=categories[n] if categories else "",
            answers=[answer(n, mark) for mark in row],
            scorer_version=VERSION,
        )
        for n, row in enumerate(zip(*marks.values(), strict=True))
    ]
    header = Header(kind="vqa", columns=list(map(column, marks)), scorer_version=VERSION)
    return Results(header, outcomes)


def yes_no(*answers, **header):
    """Builds POPE results where the truth is no. An entry is two answers, or an error message."""
    version, outcomes = SCORERS["pope"].version, []
    for number, texts in enumerate(answers):
        outcome = Outcome(id=str(number), media=f"{number}.png", question="Is there a dog?")
        outcome.truth, outcome.scorer_version = ["no"], version
        outcome.error = texts if isinstance(texts, str) else ""
        for text in () if outcome.error else texts:
            verdict, counts = grade_answer("pope", outcome.question, text, ["no"])
            outcome.answers.append(Graded(text=text, verdict=verdict, counts=counts, cost=Cost()))
        outcomes.append(outcome)
    columns = [Column(label=name, method=name, models=["m"]) for name in ("greedy", "vcd")]
    return Results(Header(kind="pope", columns=columns, scorer_version=version, **header), outcomes)
