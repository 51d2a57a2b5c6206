"""The two ways to run a comparison from Python."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from decodelens.engine.comparison import run_comparison
from decodelens.engine.request import make_request
from decodelens.events import Done, Event
from decodelens.files import StrPath
from decodelens.media import Media, load_media
from decodelens.trace import Detail, Run


class Options(TypedDict, total=False):
    """docs/usage.md describes each."""

    methods: Sequence[str] | None
    models: Sequence[StrPath] | None
    max_new_tokens: int
    preset: str
    seed: int
    settings: Mapping[str, Mapping[str, Any]] | None
    frames: int
    detail: Detail | None
    device: str | None
    processor: str | None
    template: str | None


def stream(media: StrPath | Media, prompt: str, **options: Unpack[Options]) -> Iterator[Event]:
    """Like `compare`, but yields events as they happen. The last one has the whole `run`."""
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    request = make_request(prompt=prompt, **options)
    if not isinstance(media, Media):
        media = load_media(media, request.frames)
    return run_comparison(request, media)


def compare(media: StrPath | Media, prompt: str, **options: Unpack[Options]) -> Run:
    """Answer `prompt` about an image or a video with each method. Models stay loaded."""
    (done,) = deque(stream(media, prompt, **options), maxlen=1)
    assert isinstance(done, Done)
    return done.run
