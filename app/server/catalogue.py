"""What the page's script needs to know: methods and their settings, examples and limits."""

import json
from typing import Any

import assets
from app.server import benchmarks, uploads
from app.server.context import ServerContext
from app.server.preset_notes import differences
from decodelens.engine.request import DEFAULT_METHODS
from decodelens.limits import limit
from decodelens.methods.common.base import Method
from decodelens.methods.common.presets import PRESETS
from decodelens.methods.common.registry import METHODS, make_settings

NAMES_A_MODEL = ("embedder", "judge", "scorer")
CHOSEN = (*DEFAULT_METHODS, "checked")
# The page folds these away, under their headings. The chosen ones and a user's own stay in view.
KINDS = {
    "Plain decoding": ("sample", "beam"),
    "Contrast with a weakened prediction": ("vcd", "icd", "sid", "m3id", "dola"),
    "Guided by attention or the picture": ("opera", "farsight", "pai", "ed", "cgd"),
    "A fixed number of samples": ("self_consistency", "best_of_n"),
    "Samples until a rule stops them": (
        "adaptive_consistency",
        "threshold",
        "beta_bernoulli",
        "expected_improvement",
    ),
}


def catalogue(context: ServerContext) -> dict[str, Any]:
    gallery = assets.ROOT / "gallery.json"
    return {
        "methods": {name: _method(method, context.hosted) for name, method in METHODS.items()},
        "chosen": CHOSEN,
        "kinds": KINDS,
        "lineups": {name: each.title for name, each in context.lineups.items()},
        "members": {name: context.names(each) for name, each in context.lineups.items()},
        "gallery": json.loads(gallery.read_text(encoding="utf-8")),
        "examples": list(uploads.examples()),
        "results": list(benchmarks.published()),
        "limits": {name: limit(name) for name in ("megabytes", "run_megabytes", "frames")},
        "deadline": context.deadline,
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
        "tuned": differences(method.name, "tuned"),
        "presets": {p: make_settings(method.name, p, {}).model_dump(mode="json") for p in PRESETS},
    }
