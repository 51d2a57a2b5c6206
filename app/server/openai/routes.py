"""The routes under /v1."""

import time
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from app.server.context import ServerContext
from app.server.openai.chat import ChatCompletions
from app.server.openai.errors import ApiError
from app.server.openai.to_request import method_named
from decodelens.methods.common.registry import METHODS

STARTED = int(time.time())


def openai_routes(context: ServerContext) -> list[Route]:
    return [
        Route("/v1/chat/completions", ChatCompletions(context), methods=["POST"]),
        Route("/v1/models", _models),
        Route("/v1/models/{name:path}", _model),
        Route("/v1/{rest:path}", _unknown, methods=["GET", "POST", "PUT", "PATCH", "DELETE"]),
    ]


def _describe(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": STARTED, "owned_by": "decodelens"}


def _models(request: Request) -> Response:
    return JSONResponse({"object": "list", "data": [_describe(name) for name in METHODS]})


def _model(request: Request) -> Response:
    try:
        return JSONResponse(_describe(method_named(request.path_params["name"]).name))
    except ApiError as error:
        return error.response()


def _unknown(request: Request) -> Response:
    return ApiError("There is only GET /v1/models and POST /v1/chat/completions.", 404).response()
