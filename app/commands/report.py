"""Make an offline report (.html) or a figure (.svg, .png, .pdf) of a saved run."""

import argparse
from pathlib import Path

from decodelens.reporting import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, help="a saved run")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: the run's name, as .html"
    )


def main(args: argparse.Namespace) -> int:
    # Not `with_suffix`, which raises for a path with no name, such as ".".
    out = args.out or args.run.parent / f"{args.run.stem}.html"
    report(args.run, out)
    print(f"Wrote {out}")
    return 0
