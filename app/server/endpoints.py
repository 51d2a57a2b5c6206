"""The Gradio endpoints: the one that starts a page job, and the public /compare."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from app.server import evaluations, uploads
from app.server.callers import Caller
from app.server.context import ServerContext
from app.server.listeners import CONNECTION
from app.server.page_request import read_page_request, run_page_request
from decodelens.errors import InputError, explain
from decodelens.records.events import Done
from decodelens.records.run import Record


def start_endpoint(server: ServerContext) -> Callable[..., None]:
    """Makes the endpoint that starts a job. The page then polls /lens/events for its events.

    Jobs start through Gradio because ZeroGPU identifies the visitor from a Gradio call.
    """

    def start(sent: gr.EventData) -> None:
        # guard.py has serialised the event data to a string.
        order = json.loads(sent._data or "{}")
        fields = order if isinstance(order, dict) else {}
        job_id = str(fields.get("id", ""))
        context, caller = _identify(server)
        caller = replace(caller, names=(job_id,), reconnects=True)

        def events() -> Iterator[Record]:
            page_request = read_page_request(fields)
            if page_request.evaluation is not None:
                return evaluations.resume(context, page_request.evaluation, caller)
            if page_request.files is not None:
                return evaluations.begin(context, page_request, caller)
            return run_page_request(context, page_request, caller)

        try:
            context.jobs.start(job_id, events, private=context.owner)
        except InputError as error:
            raise gr.Error(str(error), print_exception=False) from error

    return start


def compare_endpoint(server: ServerContext) -> Callable[..., dict[str, Any]]:
    def compare(
        file: gr.FileData,
        prompt: str,
        methods: list[str] | None = None,
        models: str = "",
        max_new_tokens: int = 64,
        preset: str = "paper",
        seed: int = 0,
        settings: dict[str, dict[str, Any]] | None = None,
        frames: int = 4,
        detail: str | None = None,
        check: bool = False,
        thinking: bool = False,
    ) -> dict[str, Any]:
        """Answer a question about an image or a video with each method, and return the run."""
        context, caller = _identify(server)
        upload: Any = file
        fields = {
            "file": upload.get("path") if isinstance(upload, dict) else upload and "not an upload",
            "prompt": prompt or "",
            "methods": methods,
            "models": ",".join(map(str, models)) if isinstance(models, list) else models or "",
            "max_new_tokens": max_new_tokens,
            "preset": preset,
            "seed": seed,
            "settings": settings,
            "frames": frames,
            "detail": detail,
            "check": check,
            "thinking": thinking,
        }
        try:
            events = run_page_request(context, read_page_request(fields), caller)
            runs = [event.run for event in events if isinstance(event, Done)]
        except Exception as error:
            raise gr.Error(explain(error), print_exception=False) from error
        finally:
            uploads.expire_soon(str(fields["file"]))
        if not runs:
            raise gr.Error("The run was stopped before it began.", print_exception=False)
        return runs[0].model_dump()

    return compare


def _identify(server: ServerContext) -> tuple[ServerContext, Caller]:
    gradio_request: Any = LocalContext.request.get()
    call_ids = LocalContext.event_id.get(None), gradio_request.request.scope.get(CONNECTION)
    context = server.for_request(gradio_request.request)
    return context, context.caller(gradio_request.request, gradio_request.session_hash, *call_ids)
