"""Finds the claims in texts, and has the models vote on them."""

from collections.abc import Sequence
from typing import NamedTuple

from decodelens.answers.reasoning import strip_reasoning
from decodelens.backend.aux_models import Embedder
from decodelens.backend.protocol import Model
from decodelens.evidence.concreteness import keep_visible
from decodelens.evidence.phrases import Phrase, asserted_phrases
from decodelens.evidence.regions import frames_of, heaviest_regions
from decodelens.evidence.support import THRESHOLD, Vote, cast_votes, probability, support_of
from decodelens.evidence.tagging import is_english
from decodelens.evidence.wording import place_of, question_about
from decodelens.records.run import Claim, Region

NO_PICTURE = "There is no picture to check this text against."
NOT_ENGLISH = "This text does not look like English, and only English can be checked."
NOTHING = "This text names no visible thing, so there is nothing to check."


class Findings(NamedTuple):
    claims: list[Claim]
    note: str = ""


class Checker:
    """Checks texts. Votes are cached, so each model is asked each question only once."""

    def __init__(self, models: Sequence[Model], embedder: Embedder) -> None:
        """The models must be bound to one message that begins with the pictures."""
        self.models, self.embedder = models, embedder
        self._media = models[0].conversation.media
        self._frames = frames_of(self._media)
        self._votes: dict[str, Sequence[Vote]] = {}

    def check(self, texts: Sequence[str], growing: bool = False) -> list[Findings]:
        """Checks each text. The last word of a `growing` text may be partial, and is skipped."""
        if not self._media:
            return [Findings([], NO_PICTURE) for _ in texts]
        self.models[0].limits.check_stop()
        phrases_and_notes, place = (
            [self._phrases(text, growing) for text in texts],
            place_of(self._media),
        )
        questions = {
            p: question_about(p, place) for phrases, _ in phrases_and_notes for p in phrases
        }
        if new := sorted(set(questions.values()) - self._votes.keys()):
            members = [cast_votes(model, new, place, self._frames) for model in self.models]
            self._votes.update(zip(new, zip(*members, strict=True), strict=True))
        return [
            Findings([self._claim(text, phrase, questions[phrase]) for phrase in phrases], note)
            for text, (phrases, note) in zip(texts, phrases_and_notes, strict=True)
        ]

    def _phrases(self, text: str, growing: bool) -> tuple[list[Phrase], str]:
        if not is_english(strip_reasoning(text)):
            return [], NOT_ENGLISH
        complete_phrases = [
            p for p in asserted_phrases(text) if not (growing and p.end == len(text))
        ]
        phrases = keep_visible(complete_phrases, self.embedder)
        return phrases, "" if phrases else NOTHING

    def _claim(self, text: str, phrase: Phrase, question: str) -> Claim:
        votes = self._votes[question]
        regions = heaviest_regions([v.map for v in votes if v.map is not None], self._frames)
        return claim_from_votes(text, phrase, question, votes, regions)


def claim_from_votes(
    text: str, phrase: Phrase, question: str, votes: Sequence[Vote], regions: Sequence[Region] = ()
) -> Claim:
    support = support_of(votes)
    return Claim(
        start=phrase.start,
        end=phrase.end,
        text=text[phrase.start : phrase.end],
        question=question,
        votes=[probability(vote.log_odds) for vote in votes],
        support=support,
        doubted=support < THRESHOLD,
        regions=list(regions),
    )
