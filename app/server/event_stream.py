"""Events to the browser: one growing text of JSON lines, which Gradio sends as appended parts."""

import json
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import copy_context
from typing import Any

from decodelens.errors import InputError, explain
from decodelens.events import Done
from decodelens.trace import Record

EVERY = 0.2
log = logging.getLogger("decodelens")


def feed(
    name: str, events: Callable[[], Iterator[Record]], stop: Callable[[], None]
) -> Iterator[str]:
    """The work runs on a thread of its own, so that a slow browser never slows decoding."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    abandoned = threading.Event()

    def work() -> None:
        started = False
        try:
            for event in events():
                if abandoned.is_set():
                    stop()
                if isinstance(event, Done) and started:  # The browser has folded all the rest.
                    lines.put(_line(type="done", seconds=event.run.seconds))
                else:
                    lines.put(event.model_dump_json() + "\n")
                started = started or getattr(event, "type", "") == "started"
        except Exception as error:
            if not isinstance(error, InputError):
                log.exception("A run failed")
            lines.put(_line(type="refused", message=explain(error)))

    worker = threading.Thread(target=copy_context().run, args=[work], daemon=True)
    worker.start()
    text, sent = _line(type="opened", id=name), 0.0
    try:
        while worker.is_alive() or not lines.empty():
            worker.join(EVERY)
            fresh = "".join(lines.get() for _ in range(lines.qsize()))
            text += fresh
            # Now and then even with nothing new: only between yields can Gradio drop a dead client.
            if fresh or time.monotonic() - sent > 2:
                sent = time.monotonic()
                yield text
        yield text + _line(type="closed")
    finally:
        if worker.is_alive():
            abandoned.set()
            stop()


def _line(**fields: Any) -> str:
    return json.dumps(fields) + "\n"
