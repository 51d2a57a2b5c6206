"""Draws what was asked: the pictures, and the question or the conversation."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from PIL import Image

from decodelens.media.pictures import open_thumbnail
from decodelens.records.run import MediaInfo, Run

from .sheet import Row, shown_frames
from .typesetting import LINE, MUTED, Box, Canvas, measure, shortened

SPACE = 2  # Points between pictures.
ATTACHMENT = 56  # The height of a picture in a conversation.


class Tile(NamedTuple):
    image: Image.Image
    label: str


def draw_pictures(
    canvas: Canvas, media: Sequence[MediaInfo], box: Box, max_height: float, per_row: int = 0
) -> float:
    """Draws pictures and frames in a grid, which is near square unless `per_row` is given."""
    tiles = _tiles(media)
    per_row = min(per_row, len(tiles)) or math.ceil(math.sqrt(len(tiles)))
    top = bottom = box.y
    for index, (image, label) in enumerate(tiles):
        side = max((box.width + SPACE) / per_row - SPACE, 1)
        scale = min(side / image.width, max_height / image.height)
        width, height = scale * image.width, scale * image.height
        top = top if index % per_row else bottom + SPACE * (index > 0)
        x = box.x + index % per_row * (side + SPACE)
        canvas.picture(image, Box(x, top, width), height)
        bottom = max(bottom, _label(canvas, label, Box(x, top + height, side)))
    for missing in (picture for picture in media if not shown_frames(picture)):
        name = shortened(f"[{missing.name or missing.kind}]", 3 * box.width)
        bottom = canvas.text(name, box.at(bottom), MUTED)
    return bottom


def count_tiles(row: Row) -> int:
    """Counts the pictures beside the question. A conversation draws its own in its messages."""
    media = row.input.all_media if row.question is not None else []
    return sum(len(shown_frames(picture)) or 1 for picture in media)


def draw_question(canvas: Canvas, row: Row, box: Box, is_shared: bool) -> float:
    """`is_shared` leaves out the question itself, because the figure has printed it already."""
    y = box.y
    if row.question is None:
        y = _conversation(canvas, row.input, box)
    elif not is_shared:
        y = canvas.text(row.question.strip(), box, bold=len(row.question) <= 120)
    y = canvas.text(row.reference and f"Reference: {row.reference}", box.at(y), MUTED)
    return canvas.text(row.remark, box.at(y), MUTED)


def drawn_thumbnails(row: Row) -> Iterator[str]:
    """Yields each thumbnail as often as it is drawn. A conversation may repeat a picture."""
    media = row.input.all_media
    if row.question is None:
        parts = (part for message in row.input.messages for part in message.content)
        media = [media[part] for part in parts if isinstance(part, int)]
    return (frame.thumbnail for picture in media for frame in shown_frames(picture))


def _tiles(media: Sequence[MediaInfo]) -> list[Tile]:
    return [
        Tile(open_thumbnail(frame.thumbnail), f"{frame.time:.1f} s" * (picture.kind == "video"))
        for picture in media
        for frame in shown_frames(picture)
    ]


def _label(canvas: Canvas, label: str, box: Box) -> float:
    """Draws a frame's time if there is room for it."""
    return canvas.text(label, box, MUTED) if measure(label) <= box.width else box.y


def _conversation(canvas: Canvas, run: Run, box: Box) -> float:
    """Draws each message beside its role."""
    y, content = box.y, box.indented(measure("Assistant") + 6)
    for message in run.messages:
        top = y
        canvas.label(message.role.title(), box.x, y, MUTED)
        for _, group in groupby(message.content, type):
            parts = list(group)
            attached = [run.all_media[part] for part in parts if isinstance(part, int)]
            y = _attachments(canvas, attached, content.at(y))
            for text in (part for part in parts if isinstance(part, str)):
                y = canvas.text(text, content.at(y))
        y = max(y, top + LINE) + SPACE
    return y


def _attachments(canvas: Canvas, attached: Sequence[MediaInfo], box: Box) -> float:
    """Draws pictures and frames in a row that wraps."""
    x, top, bottom = box.x, box.y, box.y
    for media in attached:
        if not shown_frames(media):
            top = bottom = canvas.text(f"[{media.name or media.kind}]", box.at(bottom), MUTED)
            x = box.x
        for image, label in _tiles([media]):
            scale = min(ATTACHMENT / image.height, min(1.65 * ATTACHMENT, box.width) / image.width)
            width, height = scale * image.width, scale * image.height
            if x + width > box.x + box.width:
                x, top = box.x, bottom
            canvas.picture(image, Box(x, top, width), height)
            end = _label(canvas, label, Box(x, top + height, width))
            x, bottom = x + width + SPACE, max(bottom, end + SPACE)
    return bottom
