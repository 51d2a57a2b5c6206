"""The part of a growing answer that can no longer change."""

from collections.abc import Sequence


class FinalText:
    """Holds back trailing space, which the end strips, and what may begin a stop string."""

    def __init__(self, stops: Sequence[str], pieces: Sequence[str] = ()) -> None:
        self.stops = [stop for stop in stops if stop]
        self.stopped = False
        self.tokens = 0
        self._text = ""
        self.extend(pieces)

    def extend(self, pieces: Sequence[str]) -> None:
        for piece in pieces:
            if self.stopped:
                return
            self.tokens += 1
            self._text = (self._text + piece).lstrip()
            # The one that ends first, so that the cut does not depend on where tokens end.
            hits = [(at + len(s), at) for s in self.stops if (at := self._text.find(s)) >= 0]
            if hits:
                self._text, self.stopped = self._text[: min(hits)[1]], True

    def so_far(self) -> str:
        if self.stopped:
            return self._text
        begun = (n for s in self.stops for n in range(len(s)) if self._text.endswith(s[:n]))
        return self._text[: len(self._text) - max(begun, default=0)].rstrip()

    def whole(self) -> str:
        return self._text if self.stopped else self._text.rstrip()
