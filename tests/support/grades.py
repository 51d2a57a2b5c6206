"""Results made from answer texts, with no model."""

from decodelens.evaluation.grading import regrade
from decodelens.evaluation.results import Column, Graded, Header, Outcome, Results
from decodelens.records.run import Cost


def ungraded_item(number, text, truth, question="What is it?", **fields):
    answer = Graded(text=text, verdict="", counts={"correct": 0}, cost=Cost())
    item_fields = {"id": str(number), "media": f"{number}.png", "question": question} | fields
    return Outcome(truth=truth, answers=[answer], **item_fields)


def ungraded_results(outcomes):
    columns = [Column(label="greedy", method="greedy", models=[])]
    return Results(Header(kind="vqa", columns=columns), list(outcomes))


def graded_results(texts, truth):
    """Returns graded results with one item per text, all with the same references."""
    return regrade(ungraded_results(ungraded_item(n, text, truth) for n, text in enumerate(texts)))
