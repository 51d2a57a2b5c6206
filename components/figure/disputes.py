"""Looks up the words that a row's answers disagree on, in its run's stored `disagreement`."""

from collections.abc import Sequence

from decodelens.records.run import Result, Run

from .sheet import Span

TOPICS = {
    "answer": "the answer",
    "count": "the number of {}",
    "colour": "the colour of the {}",
    "mention": "whether they mention “{}”",
}


def disputed_words(run: Run, shown_results: Sequence[Result]) -> tuple[str, dict[int, list[Span]]]:
    """The most important difference among the answers that are shown.

    Returns:
        The difference's topic, and its spans in each answer, keyed by `id(result)`. Both are
        empty if the answers that are shown do not differ.
    """
    compared = {id(result) for result in shown_results if not result.branch}
    result_ids = {index: id(r) for index, r in enumerate(run.results) if id(r) in compared}
    for difference in run.disagreement.differences if run.disagreement else ():
        indices = [index for index in result_ids if index < len(difference.values)]
        values = {difference.values[index] for index in indices}
        if len(values if difference.kind == "mention" else values - {None}) > 1:
            spans = {
                result_ids[index]: [
                    Span(start, end, "disputed") for start, end in difference.spans[index]
                ]
                for index in indices
            }
            return TOPICS[difference.kind].format(difference.subject[:60]), spans
    return "", {}
