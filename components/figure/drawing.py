"""Draws a sheet as PDF, SVG or PNG, with text that stays text."""

import io
import logging
import threading
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from decodelens.errors import InputError
from decodelens.media.pictures import check_thumbnails

from . import svg
from .inputs import drawn_thumbnails
from .layouts import Layout
from .maps import check_maps
from .sheet import Options, Sheet, has_posteriors, has_weights
from .typesetting import Canvas

MOST_CHARACTERS, MOST_ANSWERS = 100_000, 200
PAGE_INCHES = 9  # The approximate height of the text on a letter or A4 page.
MOST_PIXELS, MOST_PIXEL_ROWS = 42_000_000, 20_000
STYLE: Any = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType. Many publishers refuse Type 3 fonts.
    "image.composite_image": False,  # So that an editor can move each picture.
    "text.usetex": False,
    "text.hinting": "no_hinting",
}
_drawing = threading.Lock()  # Matplotlib's settings and fonts are global.
# Most fallback fonts have no bold face, and Matplotlib would say so for every figure.
logging.getLogger("matplotlib.font_manager").addFilter(
    lambda record: "Failed to find font weight" not in record.getMessage()
)


def draw(sheet: Sheet, kind: str, options: Options) -> tuple[bytes, list[str]]:
    """Returns the file's content, and warnings for the user."""
    if len(sheet.answers) > MOST_ANSWERS or _characters(sheet) > MOST_CHARACTERS:
        raise InputError("This is too much text for one figure; use the HTML report.")
    check_thumbnails(url for row in sheet.rows for url in drawn_thumbnails(row))
    check_maps(sheet, options.maps)
    width, problems = 72 * options.inches, []
    # The default style is the base, so that a user's matplotlibrc cannot crop or restyle a figure.
    style: Any = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"} | STYLE
    with _drawing, matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas = Canvas()
        height = Layout(canvas, sheet, options).draw(width)
        content = _render(canvas, width, height, kind)
        missing = [] if kind == "svg" else canvas.missing_characters()
    if missing:
        problems.append(
            f"No installed font has {len(missing)} of the figure's characters, such as "
            f"{missing[0]!r}, so they show as boxes. Export SVG, or install the Noto fonts."
        )
    if height > 72 * PAGE_INCHES:
        problems.append(
            f"The figure is {height / 72:.1f} inches tall, which is more than a page holds. "
            "Choose fewer rows or columns."
        )
    results = [cell.result for cell in sheet.answers]
    if options.charts and not any(has_weights(r) or has_posteriors(r) for r in results):
        problems.append(
            "The figure has no charts. They need an ensemble's weights or CAMD's posteriors, "
            "which an evaluation keeps for every item only with --keep-traces."
        )
    return svg.place_words(content, canvas.placed) if kind == "svg" else content, problems


def _render(canvas: Canvas, width: float, height: float, kind: str) -> bytes:
    figure = Figure((width / 72, height / 72), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    for stroke in canvas.strokes:
        stroke(axes)
    axes.set(xlim=(0, width), ylim=(height, 0))
    dpi = min(300, 72 * MOST_PIXEL_ROWS / height, 72 * (MOST_PIXELS / width / height) ** 0.5)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi)
    return buffer.getvalue()


def _characters(sheet: Sheet) -> int:
    """Estimates the drawing work in characters. A line or a frame counts as 40 characters."""
    texts = [*sheet.footnotes, *(text for c in sheet.columns for text in (c.name, *c.models))]
    lines = 0
    for row in sheet.rows:
        parts = [part for message in row.input.messages for part in message.content]
        texts += [row.reference, *(part for part in parts if isinstance(part, str))]
        texts += [text for cell in row.answers for text in (cell.text, *cell.remarks)]
        lines += len(row.input.messages) + len(parts) + sum(len(c.spans) for c in row.answers) // 10
        media = row.input.all_media
        lines += len(media) + sum(len(media[p].frames) for p in parts if isinstance(p, int))
    return sum(map(len, texts)) + 40 * (lines + sum(text.count("\n") for text in texts))
