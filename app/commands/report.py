"""Make an offline report (.html) or a figure (.svg, .png, .pdf) of a saved run."""

import argparse
from pathlib import Path

from decodelens.errors import InputError
from decodelens.files import write_atomically
from decodelens.trace import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, help="a saved run")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: the run's name, as .html"
    )


def main(args: argparse.Namespace) -> int:
    from components.documents import KINDS, render

    run = Run.load(args.run)
    out = args.out or args.run.with_suffix(".html")
    if (kind := out.suffix.lower()[1:]) not in KINDS:
        raise InputError(f"--out must end in {', '.join('.' + each for each in KINDS)}.")
    write_atomically(out, render(run, kind))
    print(f"Wrote {out}")
    return 0
