"""Clusters answers that say the same thing."""

from collections.abc import Sequence
from typing import Any

# Raise this when a change to the rules can move a sample to another cluster. Results record it.
VERSION = 3
SIMILARITY = 0.85


def cluster_answers(question: str, answers: Sequence[str]) -> list[int]:
    """Clusters answers by meaning, as CAMD does.

    Two small models, for NLI and for embeddings, are downloaded when free text is first compared.

    Args:
        question: The question, with its options if it has any.
        answers: The answers to it.

    Returns:
        One cluster number for each answer, counting from 0 in order of first appearance.

    Raises:
        TypeError: If `answers` is a single string.

    Example:
        >>> cluster_answers("How many cups are there?", ["Two.", "3", "There are 2 cups."])
        [0, 1, 0]
    """
    from decodelens.answers.clustering.clusters import Clusters
    from decodelens.answers.clustering.meaning import MeaningJudge
    from decodelens.answers.clustering.reading import read_answer
    from decodelens.backend.aux_models import EMBEDDER, NLI
    from decodelens.backend.registry import ModelLease

    if isinstance(answers, str):
        raise TypeError("answers must be a list of strings, not one string")
    has_free_text = any(read_answer(question, a).kind in ("text", "long") for a in answers)
    with ModelLease() as lease:
        models: list[Any] = lease.load([], [NLI, EMBEDDER])[1] if has_free_text else [None, None]
        clusters = Clusters(question, MeaningJudge(question, *models))
        return [clusters.add(answer) for answer in answers]
