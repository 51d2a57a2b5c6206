"""The page's own routes, under /lens. They are internal, and none waits for a model."""

import json
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, NonNegativeInt
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

import assets
from app.server import benchmarks, evaluations, page_request, uploads
from app.server.catalogue import catalogue
from app.server.context import ServerContext
from app.server.guard import read_body
from app.server.shell import shell
from components import PAGE, VIEWS, documents
from decodelens.errors import InputError
from decodelens.limits import limit
from decodelens.media.pictures import describe
from decodelens.trace import parse_run

Handler = Callable[[bytes, dict[str, str]], Any]
_heavy = threading.Semaphore(2)  # A run of 100 MB takes many times that once parsed.


class Poll(BaseModel):
    id: str
    after: NonNegativeInt = 0  # The lines that have been read.
    stop: bool = False  # Repeated, since /lens/stop may come before the job or be lost.


@cache
def static_files() -> dict[str, Path]:
    folders = (VIEWS, PAGE, assets.RECORDINGS)
    files = {path.name: path for folder in folders for path in folder.glob("*.*")}
    return files | {"plotly.js": documents.PLOTLY}


def routes(context: ServerContext) -> list[Route]:
    def parse(body: bytes) -> page_request.PageRequest:
        try:
            return page_request.read_page_request(json.loads(body))
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError("The request is not valid JSON.") from error

    def preview(body: bytes, query: dict[str, str]) -> Any:
        asked = parse(body)
        usable = isinstance(asked.frames, int) and 1 <= asked.frames <= limit("frames")
        frames = asked.frames if usable else 4  # A run refuses it, if it matters.
        return describe(uploads.decode(uploads.find(asked.file), frames)).model_dump()

    def download(body: bytes, query: dict[str, str]) -> Response:
        if context.hosted:
            raise InputError("A hosted page keeps no results.")
        return FileResponse(benchmarks.locate(context, query.get("source", "")))

    async def events(request: Request) -> Response:
        try:
            poll = Poll.model_validate_json(await read_body(request, 1))
        except ValueError:
            return JSONResponse({"error": "Give a job's id, and the lines already read."}, 400)
        if poll.stop:
            context.queue.stop(poll.id)
        lines = await context.jobs.read(poll.id, poll.after)
        body = "null" if lines is None else f"[{','.join(lines)}]"
        return Response(body, media_type="application/json")

    small: dict[str, Handler] = {
        "catalogue": lambda body, query: catalogue(context),
        "shell": lambda body, query: shell(context),
        "preview": preview,
        "keep": lambda body, query: uploads.is_kept(parse(body).file),
        "download": download,
        "estimate": lambda body, query: page_request.estimate(context, parse(body)),
        "prefetch": lambda body, query: page_request.start_prefetch(context, parse(body)),
        "stop": lambda body, query: context.queue.stop(parse(body).id),
        "evaluations": lambda body, query: evaluations.listing(context),
        "delete-evaluation": lambda body, query: evaluations.delete(context, query.get("name", "")),
        "results": lambda body, query: benchmarks.overview(context, query.get("source", "")),
        "items": lambda body, query: benchmarks.items(
            context, query.get("source", ""), query.get("which", "all"), query.get("start", "0")
        ),
        "csv": lambda body, query: Response(
            benchmarks.table(context, query.get("source", ""), query.get("what", "")),
            media_type="text/csv",
        ),
        "item": lambda body, query: benchmarks.item(
            context, query.get("source", ""), query.get("id", "")
        ),
    }
    return [
        Route("/lens/static/{name}", _static),
        Route("/lens/events", events, methods=["POST"]),
        *(_route(name, handler, lambda: 1) for name, handler in small.items()),
        _route("open", _open, lambda: limit("run_megabytes")),
        _route("export", _export, lambda: limit("run_megabytes")),
    ]


def _route(name: str, handler: Handler, megabytes: Callable[[], int]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            body = await read_body(request, megabytes())
            answer = await run_in_threadpool(handler, body, dict(request.query_params))
        except InputError as error:
            return JSONResponse({"error": str(error).encode(errors="replace").decode()}, 400)
        return answer if isinstance(answer, Response) else JSONResponse(answer)

    return Route(f"/lens/{name}", endpoint, methods=["POST"])


def _static(request: Request) -> Response:
    path = static_files().get(request.path_params["name"])
    if path is None:
        return Response(status_code=404)
    # Named here because the Windows registry may call a script plain text.
    kind = "text/javascript" if path.suffix == ".js" else None
    age = "max-age=86400" if path == documents.PLOTLY else "no-cache"
    return FileResponse(path, media_type=kind, headers={"Cache-Control": age})


def _open(body: bytes, query: dict[str, str]) -> Response:
    with _heavy:
        run = parse_run(body, query.get("name", "This file"))
        return Response(run.model_dump_json(), media_type="application/json")


def _export(body: bytes, query: dict[str, str]) -> Response:
    if (kind := query.get("kind", "")) not in documents.KINDS:
        raise InputError(f"Choose one of {', '.join(documents.KINDS)}.")
    warnings: list[str] = []
    with _heavy:
        data = documents.render(parse_run(body), kind, maps="maps" in query, warn=warnings.append)
    headers = {"X-Warning": quote(" ".join(warnings))}
    return Response(data, headers=headers, media_type="application/octet-stream")
