"""Wrapped text with highlighted spans on a Matplotlib figure, measured in points from the top."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path
from PIL import Image

from decodelens.spans import UNSPACED

from .sheet import Span, SpanKind

# All type has one size. It is still 7 pt when a page shrinks the figure from 7 to 6.5 inches.
SIZE = 7.6
LINE = 1.32 * SIZE
INK, MUTED, RULE = "#1a1f29", "#556070", "#aab2bf"
RIGHT, WRONG, DOUBT_COLOUR = "#00735a", "#b3300a", "#a3157a"
FILLS = {
    "disputed": "#fdf0b0",
    "hallucinated": "#fbd5c0",
    "wrong": "#fbd5c0",
    "correct": "#c8eadf",
}
# The two marks also differ by their underlines, for print and for colour-blind readers.
UNDERLINES: dict[str, tuple[str, Any]] = {
    "hallucinated": (WRONG, (0, (2, 1))),
    "correct": (RIGHT, "solid"),
}
# DejaVu comes with Matplotlib. The others, where installed, add the scripts that it lacks.
FALLBACKS = (
    "Verdana,WenQuanYi Zen Hei,WenQuanYi Micro Hei,Microsoft YaHei,Noto Sans CJK SC,"
    "Noto Sans CJK JP,PingFang SC,Noto Sans Devanagari,Noto Sans Thai,Nirmala UI,"
    "Arial Unicode MS,Segoe UI Emoji,Noto Emoji"
)
LONGEST_WORD = 30  # Characters. A layout makes room for a word of this length.
# A long word may break after one of these, as a model's name or an address does.
WORD_PARTS = re.compile(r"[^-/_,+]*[-/_,+]+|[^-/_,+]+")
NEVER_STARTS_A_LINE = "、。，．！？：；）」』】》”’.,!?:;)"


class Box(NamedTuple):
    x: float
    y: float
    width: float

    def at(self, y: float) -> "Box":
        return self._replace(y=y)

    def indented(self, by: float) -> "Box":
        return Box(self.x + by, self.y, self.width - by)


class Word(NamedTuple):
    text: str
    x: float
    width: float
    marked: bool


@cache
def _families() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in FALLBACKS.split(",") if name in installed)]


@cache
def _font(bold: bool) -> FontProperties:
    weight = "bold" if bold else "normal"
    return FontProperties(family=[*_families(), "sans-serif"], size=SIZE, weight=weight)


def printable(text: str) -> str:
    """Replaces the characters that XML cannot hold, one for one, so that offsets stay valid."""
    return re.sub("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)


@lru_cache(maxsize=20_000)
def _word_width(word: str, bold: bool) -> float:
    # Matplotlib measures only ink, so the "|" on each side makes it count spaces and side bearings.
    def ink(text: str) -> float:
        return float(text_to_path.get_text_width_height_descent(text, _font(bold), False)[0])

    return ink(f"|{word}|") - (_word_width("", bold) if word else 0)


def measure(text: str, bold: bool = False) -> float:
    """The width of one line. Each word is measured whole, with its kerning and ligatures."""
    return sum(_word_width(word, bold) for word in re.findall(r"\s|\S{1,60}", printable(text)))


def natural_width(text: str, bold: bool = False) -> float:
    """The width at which the text needs no wrapping."""
    return max(measure(line, bold) for line in text.split("\n"))


def least_width(text: str, bold: bool = False) -> float:
    """The width at which no word of ordinary length is split between two letters."""
    words = (text[start:end] for start, end in _words_in(text))
    parts = {part for word in words for part in WORD_PARTS.findall(word)}
    return max((measure(part, bold) for part in parts if len(part) <= LONGEST_WORD), default=0)


def _words_in(text: str) -> Iterator[tuple[int, int]]:
    """Yields each word's start and end. A Chinese or Japanese character counts as a word."""
    for word in re.finditer(r"[^ \n]+", text):
        cuts = [word.start()]
        if not word[0].isascii():
            cuts += [
                offset
                for offset in range(word.start() + 1, word.end())
                if _breaks_before(text, offset)
            ]
        yield from pairwise([*cuts, word.end()])


def _breaks_before(text: str, offset: int) -> bool:
    if text[offset] in NEVER_STARTS_A_LINE or unicodedata.category(text[offset])[0] == "M":
        return False
    names = (unicodedata.name(character, "") for character in text[offset - 1 : offset + 1])
    return any(name.startswith(UNSPACED) and not name.startswith("HANGUL") for name in names)


def _pieces(text: str, width: float, bold: bool) -> Iterator[tuple[int, int]]:
    """Yields the words, and splits any wider than a line at punctuation or between letters."""
    for start, end in _words_in(text):
        if measure(text[start:end], bold) <= width:
            yield start, end
            continue
        for part in WORD_PARTS.finditer(text, start, end):
            if measure(part[0], bold) <= width:
                yield part.span()
            else:
                yield from pairwise(range(part.start(), part.end() + 1))


def wrap(text: str, width: float, bold: bool = False) -> Iterator[tuple[int, int]]:
    """The start and the end of each line."""
    width += 0.01  # A column may be exactly as wide as its longest word.
    offset = 0
    for paragraph in text.split("\n"):
        line_start, line_end, used = 0, 0, 0.0
        for start, end in _pieces(paragraph, width, bold):
            used += measure(paragraph[line_end:end], bold)
            if used > width:
                if line_end > line_start:
                    yield offset + line_start, offset + line_end
                line_start, used = start, measure(paragraph[start:end], bold)
            line_end = end
        yield offset + line_start, offset + line_end
        offset += len(paragraph) + 1


def shortened(text: str, width: float) -> str:
    """Fits the text on one line, truncating it after a whole word with an ellipsis if needed."""
    text = " ".join(text[:200].split())
    if measure(text) <= width:
        return text
    _, end = next(wrap(text, width - measure("…")))
    return text[:end] + "…"


def _directions(text: str) -> list[str]:
    """Returns each letter's bidirectional class, where "L" means left to right."""
    return [kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL")]


def _placed_words(line: str, x: float, bold: bool, spans: Sequence[Span]) -> list[Word]:
    cuts = {0, len(line), *(offset for span in spans for offset in span[:2])}
    cuts |= {offset for space in re.finditer(" +", line) for offset in space.span()}
    return [
        Word(
            line[start:end],
            x + measure(line[:start], bold),
            measure(line[start:end], bold),
            any(span.start <= start < span.end for span in spans) and line[start] != " ",
        )
        for start, end in pairwise(sorted(cuts))
    ]


@dataclass
class Canvas:
    """Collects what is to be drawn, since the figure's height is known only at the end."""

    strokes: list[Callable[[Axes], Any]] = field(default_factory=list)
    placed: dict[str, list[Word]] = field(default_factory=dict)  # Lines with spans, by SVG id.
    characters: set[str] = field(default_factory=set)

    def text(
        self,
        text: str,
        box: Box,
        colour: str = INK,
        bold: bool = False,
        spans: Sequence[Span] = (),
    ) -> float:
        """Draws wrapped text, and returns where it ends. Empty text takes no room."""
        text, y = printable(text), box.y
        for start, end in wrap(text, box.width, bold) if text else ():
            clipped = (Span(max(a, start) - start, min(b, end) - start, k) for a, b, k in spans)
            line_spans = [span for span in clipped if span.start < span.end]
            self._line(text[start:end], box.at(y), colour, bold, line_spans)
            y += LINE
        return y

    def label(
        self,
        text: str,
        x: float,
        y: float,
        colour: str = INK,
        bold: bool = False,
        name: str | None = None,
    ) -> None:
        """Draws one line whose top left corner is at `x` and `y`. `name` is its id in an SVG."""
        text = printable(text)
        self.characters.update(text)
        options: Any = {"fontproperties": _font(bold), "color": colour, "gid": name, "zorder": 5}
        self.strokes.append(lambda axes: axes.text(x, y + SIZE, text, parse_math=False, **options))

    def picture(self, image: Image.Image, box: Box, height: float) -> None:
        extent = (box.x, box.x + box.width, box.y + height, box.y)
        self.strokes.append(lambda axes: axes.imshow(image, extent=extent, aspect="auto"))

    def line(self, xs: Sequence[float], ys: Sequence[float], colour: str, **style: Any) -> None:
        options: Any = {"color": colour, "linewidth": 0.6, "solid_capstyle": "butt"} | style
        self.strokes.append(lambda axes: axes.plot(xs, ys, **options))

    def rule(self, box: Box, colour: str = RULE, **style: Any) -> None:
        self.line([box.x, box.x + box.width], [box.y, box.y], colour, **style)

    def rectangle(self, box: Box, height: float, fill: Any, **style: Any) -> None:
        style = {"facecolor": fill, "edgecolor": "none", "linewidth": 0} | style
        patch = Rectangle((box.x, box.y), box.width, height, **style)
        # `add_patch` would also recompute the axes' limits, which takes far longer.
        self.strokes.append(lambda axes: axes.add_artist(patch))

    def missing_characters(self) -> list[str]:
        paths = (font_manager.findfont(FontProperties(family=[name])) for name in _families())
        fonts = [font_manager.get_font(path) for path in paths]
        drawn = (c for c in self.characters if unicodedata.category(c)[0] not in "CZ")
        return sorted(c for c in drawn if not any(font.get_char_index(ord(c)) for font in fonts))

    def _line(self, line: str, box: Box, colour: str, bold: bool, spans: Sequence[Span]) -> None:
        directions = _directions(line)
        right_to_left = directions[:1] not in ([], ["L"])
        line_width = measure(line, bold)
        for span in spans:
            start_x = measure(line[: span.start], bold)
            width = measure(line[: span.end], bold) - start_x
            x = box.x + (line_width - start_x - width if right_to_left else start_x)
            self._span(span.kind, Box(x, box.y, width))
        name = None
        if spans and set(directions) <= {"L"}:  # Right-to-left words would change places.
            name = f"placed-{len(self.placed)}"
            self.placed[name] = _placed_words(line, box.x, bold, spans)
        self.label(line, box.x, box.y, colour, bold, name)

    def _span(self, kind: SpanKind, box: Box) -> None:
        if kind in FILLS:
            padded = Box(box.x - 0.5, box.y + 0.12 * SIZE, box.width + 1)
            self.rectangle(padded, 1.12 * SIZE, FILLS[kind])
        if kind in UNDERLINES:
            colour, dashes = UNDERLINES[kind]
            self.rule(box.at(box.y + 1.2 * SIZE), colour, linestyle=dashes)
        if kind == "doubted":  # Below a mark's underline, so that both can show at once.
            dots = {"linewidth": 1.1, "dashes": (0.01, 1.8), "dash_capstyle": "round"}
            self.rule(box.at(box.y + 1.33 * SIZE).indented(0.6), DOUBT_COLOUR, **dots)
