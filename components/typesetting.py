"""Wrapped text with highlighted spans on a Matplotlib figure, measured in points from the top."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path
from PIL import Image

LEADING = 1.4
INK = "#1e293b"
# Fill, underline and its dashes: the two marks differ in print and to colour-blind readers too.
MARKS: dict[str, tuple[str, str, Any]] = {
    "hallucinated": ("#fbd5c0", "#b34700", (0, (2, 1))),
    "correct": ("#c8eadf", "#00735a", "solid"),
}
# A doubt is round dots with no fill, below a mark's line, so that both can show at once.
DOUBTED, DOUBT_COLOUR = "doubted", "#a3157a"
# DejaVu comes with Matplotlib. The others, where installed, add the scripts that it lacks.
FALLBACKS = (
    "Verdana,Noto Sans CJK SC,Noto Sans CJK JP,PingFang SC,Microsoft YaHei,Noto Sans Devanagari,"
    "Noto Sans Thai,Nirmala UI,Arial Unicode MS,Segoe UI Emoji,Noto Emoji"
)


class Span(NamedTuple):
    start: int
    end: int
    label: str  # One of MARKS, or DOUBTED.


@cache
def _font(size: float, bold: bool) -> FontProperties:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    families = ["DejaVu Sans", *(name for name in FALLBACKS.split(",") if name in installed)]
    return FontProperties(
        family=[*families, "sans-serif"], size=size, weight="bold" if bold else "normal"
    )


@lru_cache(maxsize=4096)
def _advance(character: str, font: FontProperties) -> float:
    def width(text: str) -> float:
        return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])

    return width(f"|{character}|") - width("||")  # Alone, a space measures nothing.


def _measure(text: str, font: FontProperties) -> float:
    return sum(_advance(character, font) for character in text)


def wrap(text: str, width: float, font: FontProperties) -> Iterator[tuple[int, int]]:
    """The start and end of each line. A word longer than a line is split."""
    start, space, used = 0, None, 0.0
    for at, character in enumerate(text):
        if character == "\n":
            yield start, at
            start, space, used = at + 1, None, 0
            continue
        used += _advance(character, font)
        if character == " ":
            space = at
        elif used > width and at > start:
            yield start, at if space is None else space
            start, space = at if space is None else space + 1, None
            used = _measure(text[start : at + 1], font)
    yield start, len(text)


@dataclass
class Canvas:
    """Collects what is to be drawn, since the page's height is known only at the end."""

    strokes: list[Callable[[Axes], Any]] = field(default_factory=list)

    def text(
        self,
        text: str,
        box: tuple[float, float, float],
        size: float,
        colour: str = INK,
        bold: bool = False,
        spans: Sequence[Span] = (),
    ) -> float:
        """`box` is left, top and width. Returns where the text ends."""
        (x, y, width), font = box, _font(size, bold)
        # XML cannot hold these; one for one, so that spans keep their places.
        text = re.sub("[\x00-\x09\x0b-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)
        for start, end in wrap(text, width, font):
            for span in spans:
                first, last = max(span.start, start), min(span.end, end)
                if first < last:
                    left = x + _measure(text[start:first], font)
                    self._span(span.label, left, y, _measure(text[first:last], font), size)
            self._line(text[start:end], x, y + size, font, colour)
            y += size * LEADING
        return y

    def picture(self, image: Image.Image, x: float, y: float, width: float, height: float) -> None:
        extent = (x, x + width, y + height, y)
        self.strokes.append(lambda axes: axes.imshow(image, extent=extent, aspect="auto"))

    def rule(self, x: float, y: float, width: float, colour: str, style: Any = "solid") -> None:
        options: dict[str, Any] = {"color": colour, "linewidth": 0.7, "linestyle": style}
        self.strokes.append(lambda axes: axes.plot([x, x + width], [y, y], **options))

    def _line(self, text: str, x: float, y: float, font: FontProperties, colour: str) -> None:
        options: dict[str, Any] = {"fontproperties": font, "color": colour, "parse_math": False}
        self.strokes.append(lambda axes: axes.text(x, y, text, **options))

    def _dots(self, x: float, y: float, width: float) -> None:
        options: dict[str, Any] = {"color": DOUBT_COLOUR, "linewidth": 1.3, "dashes": (0.01, 1.8)}
        options["dash_capstyle"] = "round"
        self.strokes.append(lambda axes: axes.plot([x + 0.6, x + width], [y, y], **options))

    def _span(self, label: str, x: float, y: float, width: float, size: float) -> None:
        if label == DOUBTED:
            return self._dots(x, y + 1.42 * size, width)
        fill, line, dashes = MARKS[label]
        patch = Rectangle((x - 0.5, y + 0.1 * size), width + 1, 1.2 * size, color=fill, linewidth=0)
        self.strokes.append(lambda axes: axes.add_patch(patch))
        self.rule(x, y + 1.28 * size, width, line, dashes)
