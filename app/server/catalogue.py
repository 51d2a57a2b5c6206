"""The catalogue that the page fetches at start: methods, settings, examples and limits."""

import json
from typing import Any

import assets
from app.server import batch_plan, benchmarks, uploads
from app.server.context import ServerContext
from app.server.preset_notes import differences
from decodelens.backend.local.loading.device import device_problem
from decodelens.engine.request import DEFAULT_METHODS
from decodelens.limits import limit
from decodelens.methods.common.base import Method
from decodelens.methods.common.presets import PRESETS
from decodelens.methods.common.registry import METHODS, make_settings

# The page lists these under "More methods". The default methods and plug-ins stay visible.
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
    "Rewrites the claims that the models doubt": ("checked",),
}


def catalogue(context: ServerContext) -> dict[str, Any]:
    gallery = assets.ROOT / "gallery.json"
    return {
        "methods": {name: _method(method, context.owner) for name, method in METHODS.items()},
        "chosen": DEFAULT_METHODS,
        "kinds": KINDS,
        "lineups": {name: lineup.title for name, lineup in context.lineups.items()},
        "members": {name: context.names(lineup) for name, lineup in context.lineups.items()},
        "gallery": json.loads(gallery.read_text(encoding="utf-8")),
        "examples": list(uploads.examples()),
        "results": list(benchmarks.published()),
        "batch": batch_plan.offer(),
        "limits": {name: limit(name) for name in ("megabytes", "run_megabytes", "frames")},
        "deadline": context.deadline,
        "owner": context.owner,
        "has_owner": context.token is not None,
        # Only the owner gets the hint, because it contains the interpreter's path.
        "device_hint": str(device_problem() or "") if context.owner else "",
    }


def _method(method: Method, owner: bool) -> dict[str, Any]:
    schema = method.settings.model_json_schema()
    fields = {}
    for name, field in schema.get("properties", {}).items():
        if owner or name not in method.settings._model_settings:
            # For `float | None`, the schema of the float.
            first_type = next(iter(field.get("anyOf", [])), field)
            reference = first_type.get("$ref", "").split("/")[-1]
            fields[name] = schema.get("$defs", {}).get(reference, first_type) | field
    return {
        "title": method.title,
        "summary": method.summary,
        "fields": fields,
        "tuned": differences(method.name, "tuned"),
        "presets": {p: make_settings(method.name, p, {}).model_dump(mode="json") for p in PRESETS},
    }
