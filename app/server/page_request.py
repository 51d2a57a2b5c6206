"""What a visitor asks for, checked on the server and then run in its turn."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ValidationError

from app.server import uploads
from app.server.callers import Caller
from app.server.context import ServerContext
from app.server.jobs import PASTED_PROMPT, Job
from decodelens.backend.kernels.heap import return_freed_memory
from decodelens.backend.loading.pool import is_loaded
from decodelens.conversation import Conversation, check_prompt
from decodelens.engine.checking import check_length
from decodelens.engine.eta import TimeEstimator
from decodelens.engine.request import DEFAULT_METHODS, Request, check_media, make_request, plan
from decodelens.errors import InputError, Interrupted, first_problem
from decodelens.events import Event, Status

# It measures better than the papers' settings on train2017; see docs/results.md.
PAGE_PRESET = "tuned"
PAGE_METHODS = (*DEFAULT_METHODS, "checked")
REQUEST_FIELDS = {"methods", "max_new_tokens", "preset", "seed", "settings", "frames", "detail"}
REQUEST_FIELDS |= {"check", "processor", "template"}


class PageRequest(BaseModel):
    id: str = ""
    file: str | None = None
    prompt: str = ""
    models: str = ""
    methods: Any = None
    max_new_tokens: Any = None
    preset: Any = None
    seed: Any = None
    settings: Any = None
    frames: Any = None
    detail: Any = None
    check: Any = None
    text: str | None = None  # To be checked, in place of a question to be answered.
    # For a what-if: the tokens to start from, and what the original run was made with.
    forced: list[int] | None = None
    sha256: str = ""
    file_name: str = ""
    processor: str | None = None
    template: str | None = None
    checkers: str = ""  # The whole line-up, although the branch may use one member.
    pictures: int = 1  # For an estimate: the frames in the drop zone.


def read_page_request(fields: Any) -> PageRequest:
    try:
        return PageRequest.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{first_problem(error)}.") from error


def to_request(context: ServerContext, page_request: PageRequest) -> Request:
    if context.hosted and (page_request.processor or page_request.template):
        raise InputError("This server uses each model's own processor and prompt template.")
    request = make_request(
        **page_request.model_dump(include=REQUEST_FIELDS),
        models=context.models_for(page_request.models),
    )
    context.check(request)
    return request


def estimate(context: ServerContext, page_request: PageRequest) -> dict[str, Any]:
    request = to_request(context, page_request)
    return {
        "seconds": TimeEstimator(request, max(page_request.pictures, 1)).total(),
        "to_load": [model.name for model in request.models if not is_loaded(model.source)],
        "waiting": len(context.queue),
    }


def run_page_request(
    context: ServerContext, page_request: PageRequest, caller: Caller
) -> Iterator[Event]:
    """Ends without `Done` only if it was stopped while it waited."""
    original = (
        f"To branch this run, add its original file, {page_request.file_name}, to the drop zone."
    )
    if page_request.sha256 in uploads.examples():
        page_request.file = page_request.sha256
    elif page_request.sha256 and not page_request.file:
        raise InputError(original)
    path, request = uploads.find(page_request.file), to_request(context, page_request)
    prompt = page_request.prompt if page_request.text is None else PASTED_PROMPT
    check_prompt(prompt)
    job = _job(page_request, request)
    if page_request.checkers:
        request = to_request(
            context, page_request.model_copy(update={"models": page_request.checkers})
        )
    with context.queue.join(caller, page_request.id) as stop_flag, uploads.holding(path):
        yield Status(message="Reading the file")
        media = uploads.decode(path, request.frames)
        if page_request.sha256 and page_request.sha256 != media.sha256:
            raise InputError(
                f"{media.name} is not the file that this run was made from. {original}"
            )
        if not isinstance(job, str):
            check_media(job, Conversation.about([media], prompt))
        waited = False
        try:
            for status in context.queue.wait(stop_flag):
                # A bad file was refused at once, but a full queue of frames would fill the memory.
                media.frames.clear()
                return_freed_memory()
                waited = True
                yield status
        except Interrupted:
            return
        media = uploads.decode(path, request.frames) if waited else media
        conversation = Conversation.about([media], prompt)
        del media  # It may be far larger than what the conversation keeps.
        yield from context.execute(conversation, request, job, stop_flag)
        if stop_flag.unattended:  # Or a script that collects it later would take it for whole.
            raise InputError("The run was stopped, since nobody was waiting for its result.")


def _job(page_request: PageRequest, request: Request) -> Job:
    if (text := page_request.text) is None:
        return [replace(each, forced=tuple(page_request.forced or ())) for each in plan(request)]
    if not text.strip():
        raise InputError("Paste a text to check first.")
    check_length(text)
    return text.strip().encode(errors="replace").decode()  # Half a surrogate pair cannot be saved.
