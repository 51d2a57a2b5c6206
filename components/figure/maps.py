"""Draws small pictures of where the models looked for some words of an answer.

A map under an answer comes from that answer's own tokens. The check has one map for each thing
that it asks about, whichever answer named it, so its maps are drawn once, apart from the answers.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate

from decodelens.errors import InputError
from decodelens.media.pictures import open_thumbnail
from decodelens.records.run import Region, Result, Run
from decodelens.spans import find_words

from .sheet import Cell, Maps, Row, Sheet
from .typesetting import INK, MUTED, Box, Canvas, least_width

WordMaps = dict[str, list[Region]]
RegionFinder = Callable[[Result, int, int], list[Region]]  # For a span of the answer's characters.
CHECK_HEADING = "Where the check looked for these words (the same for every method)"
YELLOW = "#ffd400"
MOST_AUTOMATIC, SIDE, SPACE = 4, 50, 3
PIXELS_PER_POINT = 300 / 72


def check_maps(sheet: Sheet, maps: Maps) -> None:
    results = [cell.result for cell in sheet.answers]
    if maps and not any(r.grounding or _word_maps(r, True, _claim_regions) for r in results):
        raise InputError("These answers have no maps. Run them again with the check on.")
    for words in _words(maps):
        finders = (_token_regions, _claim_regions)
        if not any(_word_maps(result, [words], find) for result in results for find in finders):
            raise InputError(f"No answer in the figure has a map for {words!r}.")


def draw_answer_maps(canvas: Canvas, row: Row, cell: Cell, box: Box, maps: Maps) -> float:
    return _draw_grid(canvas, row.input, _word_maps(cell.result, maps, _token_regions), box)


def draw_check_maps(canvas: Canvas, row: Row, box: Box, maps: Maps) -> float:
    """Draws the check's maps for answers that have none of their own, such as a pasted text."""
    word_maps: WordMaps = {}
    for cell in row.answers:
        if not _word_maps(cell.result, maps, _token_regions):
            word_maps |= _word_maps(cell.result, maps, _claim_regions)
    if not word_maps:
        return box.y
    top = canvas.text(CHECK_HEADING, box.at(box.y + 4), MUTED)
    return _draw_grid(canvas, row.input, word_maps, box.at(top))


def _draw_grid(canvas: Canvas, run: Run, word_maps: WordMaps, box: Box) -> float:
    top = bottom = box.y
    per_row = max(round((box.width + SPACE) / (SIDE + SPACE)), 1)
    longest = max(map(least_width, word_maps), default=0)
    per_row = max(min(per_row, int((box.width + SPACE) / (longest + SPACE))), 1)
    side = (box.width + SPACE) / per_row - SPACE
    for index, (words, regions) in enumerate(word_maps.items()):
        top = top if index % per_row else bottom + SPACE
        place = Box(box.x + index % per_row * (side + SPACE), top, side)
        bottom = max(bottom, _draw_map(canvas, run, words, regions, place))
    return bottom


def _draw_map(canvas: Canvas, run: Run, words: str, regions: list[Region], box: Box) -> float:
    """Draws only the frame that has the heaviest region."""
    best = max(regions, key=lambda region: region.weight)
    frames = [f for m in run.all_media[best.picture :][:1] for f in m.frames[best.frame :][:1]]
    if not frames or not frames[0].thumbnail:  # An item's picture may not have been found.
        return box.y
    picture = open_thumbnail(frames[0].thumbnail)
    # Each map keeps its own copy of the picture until the figure is rendered.
    picture.thumbnail((max(box.width * PIXELS_PER_POINT, 1),) * 2)
    width, height = (box.width * length / max(picture.size) for length in picture.size)
    canvas.picture(picture, box._replace(width=width), height)
    for region in (r for r in regions if (r.picture, r.frame) == (best.picture, best.frame)):
        left, top, right, bottom = region.box
        place = Box(box.x + left * width, box.y + top * height, (right - left) * width)
        fill = (YELLOW, 0.15 + 0.45 * region.weight / (best.weight or 1))
        outline = {"edgecolor": INK, "linewidth": 0.6, "zorder": 3} if region is best else {}
        canvas.rectangle(place, (bottom - top) * height, fill, **outline)
    if run.all_media[best.picture].kind == "video":
        words += f", {frames[0].time:.1f}\N{NO-BREAK SPACE}s"
    return canvas.text(words, box.at(box.y + height), MUTED)


def _words(maps: Maps) -> list[str]:
    return [] if isinstance(maps, bool) else [maps] if isinstance(maps, str) else list(maps)


def _word_maps(result: Result, maps: Maps, find: RegionFinder) -> WordMaps:
    """The maps of the requested words, or else of marked words, doubted claims and other claims."""
    spans = []
    if maps is True:
        claims = sorted(result.claims, key=lambda claim: not claim.doubted)
        spans = [(m.start, m.end) for m in result.marks] + [(c.start, c.end) for c in claims]
    for words in _words(maps):
        with suppress(InputError):  # Not every answer contains the words.
            spans += find_words(result.text, words, 1)
    word_maps: WordMaps = {}
    for start, end in spans:
        if maps is True and len(word_maps) == MOST_AUTOMATIC:
            break
        if regions := find(result, start, end):
            word_maps.setdefault(result.text[start:end][:40], regions)
    return word_maps


def _claim_regions(result: Result, start: int, end: int) -> list[Region]:
    return next((c.regions for c in result.claims if (c.start, c.end) == (start, end)), [])


def _token_regions(result: Result, start: int, end: int) -> list[Region]:
    """The mean map of the tokens between these characters."""
    text = "".join(result.pieces)
    edges = list(accumulate(map(len, result.pieces), initial=len(text.lstrip()) - len(text)))
    tokens = [
        t
        for index, t in enumerate(result.grounding)
        if edges[index] < end and start < edges[index + 1]
    ]
    weights: Counter[tuple[int, int, tuple[float, float, float, float]]] = Counter()
    for region in (region for token in tokens for region in token.regions):
        weights.update({(region.picture, region.frame, region.box): region.weight / len(tokens)})
    return [
        Region(picture=picture, frame=frame, box=box, weight=min(weight, 1))
        for (picture, frame, box), weight in weights.most_common(8)
    ]
