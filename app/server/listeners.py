"""Tells the queue which results a client is waiting for. Gradio runs a call with or without one."""

import asyncio
import re
import uuid

from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.server.run_queue import RunQueue

CONNECTION = "decodelens.connection"  # The key of a direct call's name in its scope.


class Listeners:
    def __init__(self, app: ASGIApp, queue: RunQueue) -> None:
        self.app, self.queue = app, queue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (name := _listens_for(scope)):
            return await self.app(scope, receive, send)
        messages: asyncio.Queue[Message] = asyncio.Queue()

        async def watch() -> None:
            with self.queue.listening(name):
                while (message := await receive())["type"] != "http.disconnect":
                    messages.put_nowait(message)
            messages.put_nowait(message)

        async def replay() -> Message:
            message = await messages.get()
            if message["type"] == "http.disconnect":
                messages.put_nowait(message)  # Every later reader must hear it too.
            return message

        watcher = asyncio.create_task(watch())
        try:
            await self.app({**scope, CONNECTION: name}, replay, send)
        finally:
            watcher.cancel()


def _listens_for(scope: Scope) -> str | None:
    method, route = scope.get("method"), scope.get("path", "").partition("/gradio_api/")[2]
    if method == "GET" and route == "queue/data":
        return QueryParams(scope["query_string"]).get("session_hash")
    if method == "GET" and (call := re.fullmatch(r"call/.+/(\w+)", route)):
        return call[1]
    if method == "POST" and route.startswith(("run/", "api/")):  # Answered on this connection.
        return uuid.uuid4().hex
    return None
