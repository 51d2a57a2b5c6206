"""What a visitor asks for, checked on the server and then run in its turn."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from app.server import uploads
from app.server.context import Site
from decodelens.backend.loading.hub import display_name
from decodelens.backend.loading.pool import is_loaded
from decodelens.engine.eta import Clock
from decodelens.engine.request import Request, check_media, make_request
from decodelens.errors import InputError, Interrupted, first_problem
from decodelens.events import Event, Status

# It measures better than the papers' settings on train2017; see docs/results.md.
PAGE_PRESET = "tuned"
REQUEST_FIELDS = {"methods", "max_new_tokens", "preset", "seed", "settings", "frames", "detail"}


class Order(BaseModel):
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
    # For a what-if: the tokens to start from, and what the original run was made with.
    forced: Any = None
    sha256: str = ""
    file_name: str = ""
    processor: str | None = None
    template: str | None = None
    pictures: int = 1  # For an estimate: the frames in the drop zone.


def read_order(fields: Any) -> Order:
    try:
        return Order.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{first_problem(error)}.") from error


def to_request(site: Site, order: Order) -> Request:
    if site.hosted and (order.processor or order.template):
        raise InputError("This server uses each model's own processor and prompt template.")
    request = make_request(
        **order.model_dump(include=REQUEST_FIELDS | {"prompt", "forced", "processor", "template"}),
        models=site.models_for(order.models),
    )
    site.check(request)
    return request


def estimate(site: Site, order: Order) -> dict[str, Any]:
    request = to_request(site, order.model_copy(update={"prompt": "?"}))
    return {
        "seconds": Clock(request, max(order.pictures, 1)).total(),
        "to_load": [display_name(model) for model in request.models if not is_loaded(model)],
        "waiting": len(site.line),
    }


def serve_order(site: Site, order: Order, session: str | None) -> Iterator[Event]:
    """Ends without `Done` only if it was stopped while it waited."""
    original = f"To branch this run, add its original file, {order.file_name}, to the drop zone."
    if order.sha256 in uploads.examples():
        order.file = order.sha256
    elif order.sha256 and not order.file:
        raise InputError(original)
    path, request = uploads.find(order.file), to_request(site, order)
    with site.line.join(order.id, session) as ticket, uploads.holding(path):
        yield Status(message="Reading the file")
        media = uploads.decode(path, request.frames)
        if order.sha256 and order.sha256 != media.sha256:
            raise InputError(
                f"{media.name} is not the file that this run was made from. {original}"
            )
        check_media(request, media)
        waited = False
        try:
            for status in site.line.wait(ticket):
                # A bad file was refused at once, but a full queue of frames would fill the memory.
                media.frames.clear()
                waited = True
                yield status
        except Interrupted:
            return
        media = uploads.decode(path, request.frames) if waited else media
        yield from site.execute(request, media, ticket)
