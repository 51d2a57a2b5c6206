"""Small pictures under an answer, of where the models looked for some of its words."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

from decodelens.errors import InputError
from decodelens.spans import find_words
from decodelens.trace import Region, Result, Run

from .columns import Shown
from .inputs import open_thumbnail
from .typesetting import MUTED, Box, Canvas

Maps = bool | Sequence[str]  # True leaves the choice of words to `_unasked`.
LEGEND = (
    "Yellow is where the models looked for the word, most in the box. They look somewhere even "
    "if the thing is absent."
)
MOST_UNASKED, SIDE, SPACE = 4, 54, 3


def check_maps(shown: Shown, maps: Maps) -> None:
    results = [result for each in shown for result in each]
    if maps and not any(_unasked(result) or result.grounding for result in results):
        raise InputError("These answers have no maps. Run them again with the check on.")
    for words in _words(maps):
        if not any(_chosen(result, [words]) for result in results):
            raise InputError(f"No answer in the figure has a map for {words!r}.")


def draw_maps(canvas: Canvas, run: Run, result: Result, box: Box, maps: Maps) -> float:
    (left, top, width), bottom = box, box[1]
    across = max(round((width + SPACE) / (SIDE + SPACE)), 1)
    side = (width + SPACE) / across - SPACE
    found = _unasked(result) if maps is True else _chosen(result, _words(maps))
    for at, (words, regions) in enumerate(found.items()):
        x, top = left + at % across * (side + SPACE), top if at % across else bottom + SPACE
        bottom = max(bottom, _draw_map(canvas, run, words, regions, (x, top, side)))
    return bottom


def _draw_map(canvas: Canvas, run: Run, words: str, regions: list[Region], box: Box) -> float:
    """Only the frame that has the heaviest region."""
    (x, y, side), best = box, max(regions, key=lambda region: region.weight)
    media = run.all_media[best.picture]
    if not (frame := media.frames[best.frame]).thumbnail:
        return y
    picture = open_thumbnail(frame.thumbnail)
    width, height = (side * length / max(picture.size) for length in picture.size)
    canvas.picture(picture, x, y, width, height)
    for region in (r for r in regions if (r.picture, r.frame) == (best.picture, best.frame)):
        left, top, right, bottom = region.box
        place = (
            x + left * width,
            y + top * height,
            (right - left) * width,
            (bottom - top) * height,
        )
        canvas.highlight(place, region.weight / (best.weight or 1), outlined=region is best)
    caption = f"{words}, {frame.time:.1f}\N{NO-BREAK SPACE}s" if media.kind == "video" else words
    return canvas.text(caption, (x, y + height, side), 5.5, MUTED)


def _words(maps: Maps) -> list[str]:
    return [] if isinstance(maps, bool) else [maps] if isinstance(maps, str) else list(maps)


def _unasked(result: Result) -> dict[str, list[Region]]:
    """Marked words, then doubted claims, then the others."""
    claims = sorted(result.claims, key=lambda claim: not claim.doubted)
    found: dict[str, list[Region]] = {}
    for start, end in [(m.start, m.end) for m in result.marks] + [(c.start, c.end) for c in claims]:
        if len(found) < MOST_UNASKED and (regions := _regions(result, start, end)):
            found.setdefault(result.text[start:end][:40], regions)
    return found


def _chosen(result: Result, chosen: Sequence[str]) -> dict[str, list[Region]]:
    found = {}
    for words in chosen:
        with suppress(InputError):  # Not every answer has them.
            found[words] = _regions(result, *find_words(result.text, words, 1)[0])
    return {words: regions for words, regions in found.items() if regions}


def _regions(result: Result, start: int, end: int) -> list[Region]:
    """A claim's own, or else the mean of the tokens' between these characters."""
    for claim in result.claims:
        if (claim.start, claim.end) == (start, end) and claim.regions:
            return claim.regions
    whole = "".join(result.pieces)
    edges = list(accumulate(map(len, result.pieces), initial=len(whole.lstrip()) - len(whole)))
    tokens = [
        t for at, t in enumerate(result.grounding) if edges[at] < end and start < edges[at + 1]
    ]
    weights: Counter[tuple[int, int, tuple[float, float, float, float]]] = Counter()
    for region in (region for token in tokens for region in token.regions):
        weights.update({(region.picture, region.frame, region.box): region.weight / len(tokens)})
    return [
        Region(picture=picture, frame=frame, box=box, weight=min(weight, 1))
        for (picture, frame, box), weight in weights.most_common(8)
    ]
