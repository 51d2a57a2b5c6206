"""What a batch would run and how long it may take, for the page to show before it starts."""

from collections import Counter
from pathlib import PureWindowsPath
from typing import Any

from pydantic import NonNegativeInt

from app.server import evaluations, uploads
from app.server.context import ServerContext
from app.server.page_request import PageRequest
from decodelens.backend.local.loading.pool import is_loaded
from decodelens.engine.eta import TimeEstimator
from decodelens.evaluation.readers import formats
from decodelens.evaluation.readers.columns import read_column_map
from decodelens.evaluation.readers.items import Item
from decodelens.evaluation.readers.picture_files import MEDIA_SUFFIXES
from decodelens.evaluation.readers.questions import read_questions
from decodelens.model_names import is_address

CLIP_SUFFIXES = frozenset(".mp4 .m4v .mov .webm .mkv .avi".split())


class PlanRequest(PageRequest):
    """The pictures are not uploaded until the batch starts, so they are only counted."""

    table: str | None = None  # An uploaded table. Its rows replace `images` and `clips`.
    images: NonNegativeInt = 0
    clips: NonNegativeInt = 0


def offer() -> dict[str, Any]:
    """What the page needs in order to sort the files of a dropped folder."""
    return {
        "most_items": evaluations.MOST_ITEMS,
        "media": sorted(MEDIA_SUFFIXES),
        "clips": sorted(CLIP_SUFFIXES),
        "tables": sorted(formats.SUFFIXES),
    }


def plan(context: ServerContext, plan_request: PlanRequest) -> dict[str, Any]:
    """`seconds` is None for served models, whose speed is unknown."""
    table = None
    if plan_request.table:
        column_map = read_column_map(plan_request.columns)
        table = read_questions(uploads.find(plan_request.table), column_map=column_map)
    count = len(table.items) if table else plan_request.images + plan_request.clips
    evaluations.check_count(count)
    study = evaluations.study_for(
        context, plan_request, labelled=bool(table and table.items[0].truth)
    )
    study.check_supported()
    request, columns = study.request, study.columns()
    if table:
        frames = Counter(_frames(item, request.frames) for item in table.items)
    else:
        frames = Counter({1: plan_request.images}) + Counter({request.frames: plan_request.clips})
    local = [model for model in request.models if not is_address(model.source)]
    seconds = sum(TimeEstimator(request, n).total() * items for n, items in frames.items())
    return {
        "items": count,
        "labelled": study.kind != "unlabelled",
        "methods": list(dict.fromkeys(column.method for column in columns)),
        "models": [model.name for model in request.models],
        "max_new_tokens": request.max_new_tokens,
        "suffix": study.suffix,
        "note": evaluations.reading_note(table) if table else "",
        "seconds": seconds if len(local) == len(request.models) else None,
        "requests": study.most_requests() * count,
        "to_load": sum(not is_loaded(model.source) for model in local),
        "waiting": len(context.queue),
    }


def _frames(item: Item, per_clip: int) -> int:
    suffixes = (PureWindowsPath(picture.name).suffix.lower() for picture in item.pictures)
    return sum(per_clip if suffix in CLIP_SUFFIXES else 1 for suffix in suffixes)
