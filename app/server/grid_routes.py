"""The handlers behind the results grid, which the Batch and Benchmarks tabs share."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from PIL import Image
from pydantic import BaseModel, Field

from app.server import evaluations, uploads
from app.server.benchmarks import load_grid, load_results, locate, reading
from app.server.context import ServerContext
from components.grid import Grid
from components.scoreboard import heading
from decodelens.answers.differences.texts import looks_cut_off
from decodelens.errors import InputError
from decodelens.evaluation.marking import can_be_marked, mark_answers
from decodelens.evaluation.reports.exports import as_csv
from decodelens.evaluation.reports.table import summary_csv
from decodelens.limits import limit
from decodelens.media.pictures import check_thumbnails, contact_sheet, open_thumbnail, thumbnail
from decodelens.records.run import Disagreement, Result, Run

PICTURE_SIDE = 1024


class RowIds(BaseModel):
    ids: list[str] = Field([], max_length=100)


class Marking(BaseModel):
    id: str
    texts: list[str]  # The item's answers that get the mark.
    mark: Literal[0, 1] | None  # None removes a mark.


def overview(context: ServerContext, source: str) -> dict[str, Any]:
    """`stars` is None unless the server stores them, which it does only for a batch."""
    grid, batch = load_grid(context, source), evaluations.folders(context).get(source)
    return {
        **heading(grid.results),
        **grid.layout,
        "data": str(grid.results.header.settings.get("data", "")),
        "markable": bool(batch) and can_be_marked(grid.results),
        "stars": evaluations.stars(batch) if batch else None,
    }


def rows(context: ServerContext, source: str, row_ids: RowIds) -> list[dict[str, Any]]:
    return list(map(load_grid(context, source).row, dict.fromkeys(row_ids.ids)))


def table(context: ServerContext, source: str, what: str) -> str:
    """A CSV file with a row for each method if `what` is "scores", or else for each answer."""
    results = load_results(context, source)
    if what == "scores":
        return summary_csv({results.header.title: results})
    return as_csv(results, None if context.owner else limit("run_megabytes"))


def kept_run(context: ServerContext, source: str, item_id: str, index: str) -> str:
    """One of the item's runs, as JSON. An item has several if it ran under several seeds."""
    grid = load_grid(context, source)
    runs = grid.with_traces(grid.outcome(item_id)).runs
    if (run := {str(position): run for position, run in enumerate(runs)}.get(index)) is None:
        raise InputError("The results hold no run for that item.")
    return run.model_dump_json()


def picture(context: ServerContext, source: str, item_id: str) -> bytes:
    """The item's picture as a JPEG file. Several pictures or frames become one contact sheet."""
    if not (uri := picture_uri(context, source, item_id)):
        raise InputError("The results hold no picture for that item.")
    return base64.b64decode(uri.partition(",")[2])


def picture_uri(context: ServerContext, source: str, item_id: str) -> str:
    """The same picture as a data URI, which is empty if the results hold none."""
    if not (frames := _item_frames(context, source, item_id)):
        return ""
    return thumbnail(frames[0] if len(frames) == 1 else contact_sheet(frames), PICTURE_SIDE)


def _item_frames(context: ServerContext, source: str, item_id: str) -> list[Image.Image]:
    """The item's pictures and frames: the originals if a batch kept them, or else thumbnails."""
    grid = load_grid(context, source)
    outcome = grid.outcome(item_id)
    if batch := evaluations.folders(context).get(source):
        with suppress(InputError), uploads.decoding:
            return [frame for m in evaluations.load_item(batch, item_id) for frame in m.frames]
    pictures = grid.results.pictured_by(outcome).thumbnails
    frames = (frame for media in pictures for frame in media.frames)
    stored = [frame.thumbnail for frame in frames if frame.thumbnail][: limit("frames")]
    check_thumbnails(stored)
    return list(map(open_thumbnail, stored))


def compared_row(
    context: ServerContext, source: str, item_id: str, find: Callable[[bytes], str]
) -> dict[str, Any]:
    """The row with its differences. `find` compares the answers of a run that is given as JSON."""
    grid = load_grid(context, source)
    if grid.row(item_id)["differences"] is None:
        outcome = grid.outcome(item_id)
        texts = list(dict.fromkeys(a.text for a in (*outcome.answers, *outcome.held.values())))
        results = [
            Result(method="", models=[], text=t, finish="length" if looks_cut_off(t) else "eos")
            for t in texts
        ]
        run = Run(prompt=outcome.question, seed=0, media=None, results=results)
        found = Disagreement.model_validate_json(find(run.model_dump_json().encode()))
        grid.compared[item_id] = texts, found.differences
    return grid.row(item_id)


def mark(context: ServerContext, source: str, marking: Marking) -> dict[str, Any]:
    """Saves a hand mark in a stored batch, and returns the item's row."""
    if source not in evaluations.folders(context):
        raise InputError("Only a batch that was run on this page can be marked.")
    with reading:
        results = mark_answers(locate(context, source), marking.id, marking.texts, marking.mark)
    return Grid(results).row(marking.id)
