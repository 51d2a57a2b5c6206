"""The options that `run` and `eval` share."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import models
from assets import ROOT
from decodelens.errors import InputError
from decodelens.records.run import Precision


def add_plugin(parser: argparse.ArgumentParser) -> None:
    help_text = "a Python file that registers a decoder; may be repeated"
    parser.add_argument(
        "--plugin", action="append", type=Path, default=[], metavar="FILE", help=help_text
    )


def add_decoding(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--methods", help="comma-separated method names (default: greedy,ated,camd)")
    add(
        "--models",
        help=f"Hub ids, folders, http://HOST/v1#NAME or a line-up: {', '.join(models.LINEUPS)}",
    )
    add("--max-new-tokens", type=int, metavar="N", help="the token limit of each answer")
    add("--seed", type=int, metavar="N", help="the random seed (default: 0)")
    add("--preset", help="the methods' settings: paper (default) or tuned")
    add(
        "--set",
        action="append",
        default=[],
        metavar="METHOD.NAME=VALUE",
        help="override one or more settings, such as ated.alpha=0",
    )
    add("--frames", type=int, metavar="N", help="frames to sample from a video (default: 4)")
    add(
        "--detail",
        choices=["low", "high"],
        help="encode an image as one tile or as many (default: high on a GPU)",
    )
    add("--device", help="auto (default), cpu, mps, cuda or cuda:N")
    add(
        "--precision",
        choices=get_args(Precision),
        help="the weights' dtype (default: float32 on a CPU)",
    )
    add("--processor", help="a Hub id or folder whose processor replaces the model's")
    add(
        "--template",
        action="append",
        help="a prompt template with {media} and {prompt}; give one, or one per model",
    )
    add("--thinking", action="store_true", help="let a reasoning model reason before it answers")
    add("--system", metavar="TEXT", help="a system prompt")
    add_plugin(parser)


def decoding_options(args: argparse.Namespace) -> dict[str, Any]:
    from models.placement import check_fits

    model_ids = models.resolve(models.DEFAULT if args.models is None else args.models)
    if not vars(args).get("ray"):  # With Ray, the models load on the workers.
        check_fits(model_ids, args.device)
    load_plugins(args.plugin)
    names = "methods max_new_tokens seed preset frames detail device precision processor".split()
    options = {name: getattr(args, name) for name in (*names, "thinking")}
    # Unless there is one template per model, the last wins, as with any repeated option.
    template = args.template
    if template and (len(template) == 1 or len(template) != len(model_ids)):
        template = template[-1]
    return options | {
        "models": model_ids,
        "template": template,
        "settings": read_settings(args.set),
    }


def repeat_set(arguments: Sequence[str]) -> list[str]:
    """Rewrites `--set a.b=1 c.d=2` as `--set a.b=1 --set c.d=2`.

    With `nargs`, argparse would also consume MEDIA and PROMPT.
    """
    expanded: list[str] = []
    for word in arguments:
        is_next_setting = expanded[-2:-1] == ["--set"] and re.match(r"\w+\.\w+=", word)
        expanded += ["--set", word] if is_next_setting else [word]
    return expanded


def read_settings(pairs: Sequence[str]) -> dict[str, dict[str, Any]]:
    from decodelens.methods.common.registry import read_setting

    settings: dict[str, dict[str, Any]] = {}
    for pair in pairs:
        target, equals, value = pair.partition("=")
        method, dot, name = target.strip().partition(".")
        if not (equals and dot):
            raise InputError(
                f"Write a setting as method.name=value, such as ated.alpha=0, not {pair!r}."
            )
        settings.setdefault(method, {})[name] = read_setting(value)
    return settings


def load_plugins(paths: Sequence[Path]) -> None:
    """Imports the plug-in files. Call it after the command's own imports.

    If a plug-in's folder has a module named like one of our top-level packages, such as `app` or
    `models`, ours is unloaded so that the plug-in can import its own.
    """
    from decodelens.methods.common.plugins import load_plugin

    project_root = ROOT.parent.resolve()
    for path in paths:
        folder = path.resolve().parent
        for name in ("app", "assets", "components", "models"):
            if folder != project_root and (
                any(folder.glob(f"{name}/*.py")) or (folder / f"{name}.py").exists()
            ):
                # Our regular package would shadow the user's namespace package, whatever the order
                # of sys.path.
                sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != project_root]
                for loaded in [
                    module for module in sys.modules if module.partition(".")[0] == name
                ]:
                    del sys.modules[loaded]
        load_plugin(path)
