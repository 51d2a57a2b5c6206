"""Clusters answers by meaning as they arrive (CAMD eq. 13)."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple, Protocol

from decodelens.answers.clustering.reading import Reading, read_answer

Comparison = Literal["value", "entailment", "judge", "embedding"]
_BY_CERTAINTY: tuple[Comparison, ...] = ("value", "entailment", "judge", "embedding")


class Match(NamedTuple):
    position: int  # An index into the representatives that were passed to the judge.
    more_specific: bool = False  # The new answer says all that the representative says, and more.


class Judge(Protocol):
    """Compares the answers that have no clear value, such as free text."""

    def resolve(self, answer: Reading) -> Reading:
        """Returns the answer as a value if its text implies one, and otherwise unchanged."""

    def match(self, answer: Reading, representatives: Sequence[Reading]) -> Match | None:
        """Returns the representative that means the same as the answer, if there is one."""

    def comparison(self, answer: Reading) -> Comparison:
        """Returns the kind of comparison that this judge uses for the answer."""


class Clusters:
    """Each answer is compared with one representative of each cluster, and never twice.

    The representative is the most specific member. "A car" can therefore join "a red car", but
    cannot then bring "a blue car" into that cluster.
    """

    def __init__(self, question: str, judge: Judge) -> None:
        self._question, self._judge = question, judge
        self._by_text: dict[tuple[str, bool], Reading] = {}
        self._by_key: dict[Hashable, int] = {}
        self.readings: list[Reading] = []
        self.members: list[list[int]] = []
        self.representatives: list[Reading] = []
        self.compared_by: Comparison = "value"  # The least reliable kind of comparison used so far.

    def add(self, text: str, complete: bool = True) -> int:
        """Adds an answer and returns its cluster. `complete` is False if it was cut off."""
        if (text, complete) not in self._by_text:
            self._by_text[text, complete] = self._read(text, complete)
        reading = self._by_text[text, complete]
        key = (reading.kind, reading.value, reading.unit) if reading.value else reading.tokens
        if reading.abstains:
            cluster = self._new_cluster(reading)
        elif key in self._by_key:
            cluster = self._by_key[key]
        else:
            cluster = self._by_key[key] = self._find_or_create_cluster(reading)
        self.members[cluster].append(len(self.readings))
        self.readings.append(reading)
        return cluster

    def _read(self, text: str, complete: bool) -> Reading:
        reading = read_answer(self._question, text, complete)
        if reading.kind not in ("text", "long"):
            return reading
        comparisons = self.compared_by, self._judge.comparison(reading)
        self.compared_by = max(comparisons, key=_BY_CERTAINTY.index)
        return self._judge.resolve(reading)

    def _find_or_create_cluster(self, answer: Reading) -> int:
        candidates = []
        for cluster, other in enumerate(self.representatives):
            kinds = {answer.kind, other.kind}
            if kinds == {"number"} and _differ_by_omitted_unit(answer, other):
                return self._join(cluster, answer, more_specific=bool(answer.unit))
            if kinds & {"text", "long"} and not kinds & {"json", "none"}:
                candidates.append(cluster)
        others = [self.representatives[cluster] for cluster in candidates]
        if others and (match := self._judge.match(answer, others)):
            return self._join(candidates[match.position], answer, match.more_specific)
        return self._new_cluster(answer)

    def _join(self, cluster: int, answer: Reading, more_specific: bool) -> int:
        if more_specific:
            self.representatives[cluster] = answer
        return cluster

    def _new_cluster(self, answer: Reading) -> int:
        self.members.append([])
        self.representatives.append(answer)
        return len(self.members) - 1


def _differ_by_omitted_unit(a: Reading, b: Reading) -> bool:
    """A bare 5 may mean 5 cm, but it does not mean 5%."""
    return a.value == b.value and "" in (a.unit, b.unit) and "%" not in (a.unit, b.unit)
