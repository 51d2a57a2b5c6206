"""The side-by-side figure for a paper: two columns wide, with text that stays text."""

import base64
import io
import math
import threading
import warnings
from itertools import groupby
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from PIL import Image

from decodelens.errors import InputError
from decodelens.trace import CheckInfo, MediaInfo, MessageInfo, Result, Run

from .typesetting import DOUBTED, MARKS, Canvas, Span

WIDTH, MARGIN, GAP, PICTURE = 504, 8, 12, 132  # Points.
ROLE, ATTACHMENT = 44, 64  # In a conversation: the width of a role, and the height of a picture.
MUTED = "#526075"
DOTTED, HINT = "Dotted words", "A doubt is a hint, not proof."
MOST_CHARACTERS, MOST_ANSWERS = 100_000, 200
_drawing = threading.Lock()  # Matplotlib's settings and fonts are global.


def draw(run: Run, kind: str) -> bytes:
    if len(run.results) > MOST_ANSWERS or _characters(run) > MOST_CHARACTERS:
        raise InputError("This run holds too much text for one figure; use the HTML report.")
    style: Any = {
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
        "image.composite_image": False,  # So that an editor can move each picture.
        "text.usetex": False,
        "text.hinting": "no_hinting",
    }
    with _drawing, matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas = Canvas()
        head = _conversation if run.messages or len(run.all_media) != 1 else _head
        height = _answers(canvas, run, head(canvas, run) + GAP) + MARGIN
        figure = Figure((WIDTH / 72, height / 72), facecolor="white")
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        for stroke in canvas.strokes:
            stroke(axes)
        axes.set(xlim=(0, WIDTH), ylim=(height, 0))
        buffer = io.BytesIO()
        figure.savefig(buffer, format=kind, dpi=min(300, 72 * 20_000 / height))
    return buffer.getvalue()


def _messages(run: Run) -> list[MessageInfo]:
    places = range(len(run.all_media))
    return run.messages or [MessageInfo(role="user", content=[*places, run.prompt])]


def _characters(run: Run) -> int:
    """A line or a frame counts as 40."""
    parts = [part for message in _messages(run) for part in message.content]
    texts = [part for part in parts if isinstance(part, str)]
    texts += [r.text + r.title + r.method + _provenance(run, r) for r in run.results]
    texts += [claim.text for r in run.results for claim in r.claims]
    texts += [_check_cost(run.check), run.check.hint] if run.check else []
    frames = sum(len(run.all_media[part].frames) for part in parts if isinstance(part, int))
    lines = len(run.messages) + len(parts) + sum(text.count("\n") for text in texts)
    return sum(map(len, texts)) + 40 * (lines + frames)


def _head(canvas: Canvas, run: Run) -> float:
    """The frames on the left, and the prompt beside them."""
    (media,) = run.all_media
    frames = [(frame.time, _open(frame.thumbnail)) for frame in media.frames if frame.thumbnail]
    columns = math.ceil(math.sqrt(len(frames)))
    whole = 0 if not frames else PICTURE if len(frames) == 1 else 1.6 * PICTURE
    top = bottom = float(MARGIN)
    for at, (time, picture) in enumerate(frames):
        side = whole / columns - 2
        width, height = (side * length / max(picture.size) for length in picture.size)
        x, top = MARGIN + at % columns * (side + 2), top if at % columns else bottom
        canvas.picture(picture, x, top, width, height)
        end = top + height
        if media.kind == "video":
            end = canvas.text(f"{time:.1f} s", (x, end, side), 5.5, MUTED)
        bottom = max(bottom, end)
    left = MARGIN + whole + (GAP if frames else 0)
    width = WIDTH - MARGIN - left
    y = canvas.text("Prompt", (left, MARGIN, width), 7, MUTED, bold=True)
    y = canvas.text(run.prompt, (left, y, width), 9.5)
    return max(bottom, _legend(canvas, run, left, y))


def _conversation(canvas: Canvas, run: Run) -> float:
    """Each message beside its role, with the last question largest."""
    messages, left, y = _messages(run), MARGIN + ROLE, float(MARGIN)
    last = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
    for at, message in enumerate(messages):
        size = 9.5 if at == last else 7.5
        end = canvas.text(message.role.title(), (MARGIN, y + size - 7, ROLE), 7, MUTED, bold=True)
        for _, group in groupby(message.content, type):
            parts = list(group)
            y = _pictures(canvas, [run.all_media[p] for p in parts if isinstance(p, int)], left, y)
            for text in (part for part in parts if isinstance(part, str) and part):
                y = canvas.text(text, (left, y, WIDTH - MARGIN - left), size) + 2
        y = max(y, end) + 3
    return _legend(canvas, run, left, y - 5)


def _pictures(canvas: Canvas, attached: list[MediaInfo], left: float, top: float) -> float:
    """Pictures and frames in a row that wraps. Returns where it ends."""
    x, bottom, room = left, top, WIDTH - MARGIN - left
    for media in attached:
        frames = [(frame.time, _open(frame.thumbnail)) for frame in media.frames if frame.thumbnail]
        if not frames:
            top = bottom = canvas.text(f"[{media.name or media.kind}]", (left, bottom, room), 7.5)
            x = left
        for time, picture in frames:
            scale = min(ATTACHMENT / picture.height, 1.65 * ATTACHMENT / picture.width)
            width, height = scale * picture.width, scale * picture.height
            if x + width > left + room:
                x, top = left, bottom
            canvas.picture(picture, x, top, width, height)
            end = top + height
            if media.kind == "video":
                end = canvas.text(f"{time:.1f} s", (x, end, room), 5.5, MUTED)
            x, bottom = x + width + 3, max(bottom, end + 3)
    return bottom


def _legend(canvas: Canvas, run: Run, left: float, y: float) -> float:
    used = [label for label in MARKS if any(m.label == label for r in run.results for m in r.marks)]
    legend = "Marked by the author as " + " or ".join(used)
    width = WIDTH - MARGIN - left
    if used:
        spans = [Span(at := legend.index(label), at + len(label), label) for label in used]
        y = canvas.text(legend, (left, y + 6, width), 7, MUTED, spans=spans)
    if run.check and any(claim.doubted for r in run.results for claim in r.claims):
        meaning = "are doubted: asked if the thing is there, the models gave it little support."
        accuracy = run.check.hint.removeprefix("A doubt is a hint.").strip()
        legend = f"{DOTTED} {meaning} {HINT} {accuracy}".strip()
        sample = [Span(0, len(DOTTED), DOUBTED)]
        y = canvas.text(legend, (left, y + 6, width), 7, MUTED, spans=sample) + 1
    if run.check:
        y = canvas.text(_check_cost(run.check), (left, y + 2, width), 5.5, MUTED)
    return y


def _check_cost(check: CheckInfo) -> str:
    models = " + ".join(model.split("/")[-1] for model in check.models)
    return f"The check's own cost: {check.cost.seconds:.1f} s, on {models}."


def _spans(result: Result) -> list[Span]:
    marks = [Span(mark.start, mark.end, mark.label) for mark in result.marks]
    return marks + [Span(c.start, c.end, DOUBTED) for c in result.claims if c.doubted]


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
            ends.append(canvas.text(text, (x, y + 2, width), 7.5, spans=_spans(result)))
        notes = [
            canvas.text(_provenance(run, r), (x, max(ends) + 5, width), 5.5, MUTED) for x, r in row
        ]
        top = max(notes) + GAP
    return top - GAP


def _provenance(run: Run, result: Result) -> str:
    pasted = result.method == "pasted" and not result.models
    lines = [result.remark] if pasted else _decoding(run, result)
    if claims := result.claims:
        doubted, noun = sum(c.doubted for c in claims), "claims" if len(claims) > 1 else "claim"
        lines.append(f"{doubted} of {len(claims)} {noun} doubted")
    if result.claims_note:
        lines.append(result.claims_note)
    return "\n".join(lines)


def _decoding(run: Run, result: Result) -> list[str]:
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
    return lines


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
