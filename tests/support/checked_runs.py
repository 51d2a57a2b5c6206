"""Recorded runs with made-up claims and differences, for tests that load no model."""

from decodelens.records.run import CheckInfo, Claim, Cost, Difference, Disagreement
from tests.support.runs import recorded

HINT = "It was often right with SmolVLM-500M-Instruct and SmolVLM2-500M-Video-Instruct."


def claim(result, words, *votes, **fields):
    start, support = result.text.index(words), sum(votes) / len(votes)
    fields = {"question": f"Is there a {words} in the image?"} | fields
    place = {"start": start, "end": start + len(words), "text": words}
    return Claim(**place, votes=votes, support=support, doubted=support < 0.5, **fields)


def unchecked(name="caption"):
    run = recorded(name)
    run.check = None
    for result in run.results:
        result.claims, result.claims_note, result.grounding = [], "", []
    return run


def checked(name="caption"):
    """Returns a run that was checked but has no claims yet."""
    run, cost = unchecked(name), Cost(seconds=1.5, forward_passes=12)
    hint = f"A doubt is a hint. {HINT}"
    run.check = CheckInfo(models=[model.id for model in run.models], cost=cost, hint=hint)
    return run


def checked_caption():
    run = checked()
    for result in run.results:
        result.claims = [claim(result, "cup", 0.9, 0.8), claim(result, "saucer", 0.7, 0.9)]
    ated, camd = run.results[2:]
    ated.claims.insert(1, claim(ated, "wooden table", 0.2, 0.4))
    camd.claims.append(claim(camd, "tea", 0.1, 0.3))
    return run


def difference(run, kind, subject, *values):
    """Builds a difference in which each value is the disputed words of one answer, or None."""
    spans = [
        [(result.text.index(words), result.text.index(words) + len(words))] if words else []
        for result, words in zip(run.results, values, strict=True)
    ]
    return Difference(kind=kind, subject=subject, values=list(values), spans=spans)


def disputed_count():
    run = recorded("hard")
    differences = [difference(run, "count", "row", "5", "10", "10", "3")]
    headline = "The answers disagree on the count: Greedy A says 5, Greedy B and ATED say 10."
    run.disagreement = Disagreement(headline=headline, differences=differences)
    return run
