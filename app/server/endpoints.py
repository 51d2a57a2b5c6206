"""What Gradio calls: the page's stream of events, and the public /compare."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from app.server import uploads
from app.server.benchmarks import run_small_set
from app.server.callers import Caller
from app.server.context import ServerContext
from app.server.event_stream import feed
from app.server.listeners import CONNECTION
from app.server.page_request import read_page_request, run_page_request
from decodelens.errors import explain
from decodelens.events import Done
from decodelens.trace import Record

RELEASED_ARGUMENTS = 10  # How many /compare took in version 0.1.


class Blocks(gr.Blocks):
    """Gradio refuses a positional call that leaves out an argument, even an optional one."""

    async def preprocess_data(
        self, block_fn: Any, inputs: list[Any], *rest: Any, **options: Any
    ) -> Any:
        if block_fn.api_name == "compare" and len(inputs) == RELEASED_ARGUMENTS:
            inputs = [*inputs, False]
        return await super().preprocess_data(block_fn, inputs, *rest, **options)


def page_stream(context: ServerContext) -> Callable[..., Iterator[str]]:
    def stream(sent: gr.EventData) -> Iterator[str]:
        given = json.loads(sent._data or "{}")  # The guard has made it text.
        fields = given if isinstance(given, dict) else {}
        name, caller = str(fields.get("id", "")), _caller(context)

        def events() -> Iterator[Record]:
            page_request = read_page_request(fields)
            if isinstance(files := fields.get("files"), list):
                return run_small_set(context, page_request, list(map(str, files)), caller)
            return run_page_request(context, page_request, caller)

        yield from feed(name, events, partial(context.queue.stop, name))

    return stream


def compare_endpoint(context: ServerContext) -> Callable[..., dict[str, Any]]:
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
    ) -> dict[str, Any]:
        """Answer a question about an image or a video with each method, and return the run."""
        given: Any = file
        fields = {
            "file": given.get("path") if isinstance(given, dict) else given and "not an upload",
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
        }
        try:
            events = run_page_request(context, read_page_request(fields), _caller(context))
            runs = [event.run for event in events if isinstance(event, Done)]
        except Exception as error:
            raise gr.Error(explain(error), print_exception=False) from error
        finally:
            uploads.expire_soon(str(fields["file"]))
        if not runs:
            raise gr.Error("The run was stopped before it began.", print_exception=False)
        return runs[0].model_dump()

    return compare


def _caller(context: ServerContext) -> Caller:
    sent: Any = LocalContext.request.get()
    calls = LocalContext.event_id.get(None), sent.request.scope.get(CONNECTION)
    return context.caller(sent.request, sent.session_hash, *calls)
