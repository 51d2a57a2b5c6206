"""What the page's script needs to know: methods and their settings, examples and limits."""

import json
from typing import Any

import assets
from app.server import benchmarks, uploads
from app.server.context import ServerContext
from decodelens.limits import limit
from decodelens.methods.common.base import Method
from decodelens.methods.common.presets import PRESETS
from decodelens.methods.common.registry import METHODS, make_settings

NAMES_A_MODEL = ("embedder", "judge", "scorer")


def catalogue(context: ServerContext) -> dict[str, Any]:
    gallery = assets.ROOT / "gallery.json"
    return {
        "methods": {name: _method(method, context.hosted) for name, method in METHODS.items()},
        "lineups": {name: each.title for name, each in context.lineups.items()},
        "members": {name: context.names(each) for name, each in context.lineups.items()},
        "gallery": json.loads(gallery.read_text(encoding="utf-8")),
        "examples": list(uploads.examples()),
        "results": list(benchmarks.published()),
        "limits": {name: limit(name) for name in ("megabytes", "run_megabytes")},
        "hosted": context.hosted,
    }


def _method(method: Method, hosted: bool) -> dict[str, Any]:
    schema = method.settings.model_json_schema()
    fields = {}
    for name, field in schema.get("properties", {}).items():
        if not (hosted and name in NAMES_A_MODEL):
            own = next(iter(field.get("anyOf", [])), field)  # Of "a number, or none".
            fields[name] = (
                schema.get("$defs", {}).get(own.get("$ref", "").split("/")[-1], own) | field
            )
    return {
        "title": method.title,
        "summary": method.summary,
        "fields": fields,
        "presets": {p: make_settings(method.name, p, {}).model_dump(mode="json") for p in PRESETS},
    }
