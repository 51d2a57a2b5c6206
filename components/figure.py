"""The side-by-side figure for a paper: two columns wide, with text that stays text."""

import base64
import io
import math
import threading
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from PIL import Image

from components.typesetting import MARKS, Canvas
from decodelens.errors import InputError
from decodelens.trace import Mark, Result, Run

WIDTH, MARGIN, GAP, PICTURE = 504, 8, 12, 132  # Points.
MUTED = "#526075"
MOST_CHARACTERS, MOST_ANSWERS = 100_000, 200
_drawing = threading.Lock()  # Matplotlib's settings and fonts are global.


def draw(run: Run, kind: str) -> bytes:
    if len(run.results) > MOST_ANSWERS or _characters(run) > MOST_CHARACTERS:
        raise InputError("This run holds too much text for one figure; use the HTML report.")
    style: Any = {
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
        "text.usetex": False,
        "text.hinting": "no_hinting",
    }
    with _drawing, matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas = Canvas()
        height = _answers(canvas, run, _head(canvas, run) + GAP) + MARGIN
        figure = Figure((WIDTH / 72, height / 72), facecolor="white")
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        for stroke in canvas.strokes:
            stroke(axes)
        axes.set(xlim=(0, WIDTH), ylim=(height, 0))
        buffer = io.BytesIO()
        figure.savefig(buffer, format=kind, dpi=min(300, 72 * 20_000 / height))
    return buffer.getvalue()


def _characters(run: Run) -> int:
    texts = [run.prompt, *(r.text + r.title + r.method + _provenance(run, r) for r in run.results)]
    return sum(len(text) + 40 * text.count("\n") for text in texts) + 40 * len(
        run.all_media[0].frames
    )


def _head(canvas: Canvas, run: Run) -> float:
    """The frames on the left, and the prompt beside them."""
    frames = [
        (frame.time, _open(frame.thumbnail)) for frame in run.all_media[0].frames if frame.thumbnail
    ]
    columns = math.ceil(math.sqrt(len(frames)))
    whole = 0 if not frames else PICTURE if len(frames) == 1 else 1.6 * PICTURE
    top = bottom = float(MARGIN)
    for at, (time, picture) in enumerate(frames):
        side = whole / columns - 2
        width, height = (side * length / max(picture.size) for length in picture.size)
        x, top = MARGIN + at % columns * (side + 2), top if at % columns else bottom
        extent = (x, x + width, top + height, top)
        canvas.strokes.append(
            lambda axes, p=picture, e=extent: axes.imshow(p, extent=e, aspect="auto")  # type: ignore[misc]
        )
        end = top + height
        if run.all_media[0].kind == "video":
            end = canvas.text(f"{time:.1f} s", (x, end, side), 5.5, MUTED)
        bottom = max(bottom, end)
    left = MARGIN + whole + (GAP if frames else 0)
    width = WIDTH - MARGIN - left
    y = canvas.text("Prompt", (left, MARGIN, width), 7, MUTED, bold=True)
    y = canvas.text(run.prompt, (left, y, width), 9.5)
    used = [label for label in MARKS if any(m.label == label for r in run.results for m in r.marks)]
    legend = "Marked by the author as " + " or ".join(used)
    starts = [(label, legend.index(label)) for label in used]
    marks = [Mark.model_validate({"start": at, "end": at + len(k), "label": k}) for k, at in starts]
    return max(
        bottom, canvas.text(legend, (left, y + 6, width), 7, MUTED, marks=marks) if used else y
    )


def _answers(canvas: Canvas, run: Run, top: float) -> float:
    count = len(run.results)
    columns = max(count, 1) if count <= 4 else 3
    width = (WIDTH - 2 * MARGIN - (columns - 1) * GAP) / columns
    for start in range(0, count, columns):
        row = [(MARGIN + i * (width + GAP), r) for i, r in enumerate(run.results[start:][:columns])]
        ends = []
        for x, result in row:
            canvas.rule(x, top, width, MUTED)
            title = (result.title or result.method) + (" (what-if)" if result.branch else "")
            y = canvas.text(title, (x, top + 3, width), 8.5, bold=True)
            text = result.text + ("…" if result.finish != "eos" else "")
            ends.append(canvas.text(text, (x, y + 2, width), 7.5, marks=result.marks))
        notes = [
            canvas.text(_provenance(run, r), (x, max(ends) + 5, width), 5.5, MUTED) for x, r in row
        ]
        top = max(notes) + GAP
    return top - GAP


def _provenance(run: Run, result: Result) -> str:
    changes = [f"{name}={result.settings.get(name)}" for name in result.changed]
    lines = [" + ".join(model.split("/")[-1] for model in result.models)]
    lines.append(
        ", ".join([*([f"{run.preset} preset"] if run.preset else []), *changes, f"seed {run.seed}"])
    )
    if result.branch:
        lines.append(f"token {result.branch.step + 1} was chosen by hand")
    lines.append(f"{result.cost.tokens} tokens, {result.cost.seconds:.1f} s")
    if result.finish not in ("eos", "length"):
        lines.append(f"unfinished: {result.finish or 'still running'}")
    return "\n".join(lines)


def _open(thumbnail: str) -> Image.Image:
    try:
        image = Image.open(
            io.BytesIO(base64.b64decode(thumbnail.partition(",")[2])), formats=["JPEG"]
        )
        if max(image.size) > 2048:
            raise ValueError("no thumbnail is so large")
        return image.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError("The picture in this run is damaged.") from error
