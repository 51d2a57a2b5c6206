"""Make an offline report (.html) or a figure (.svg, .png, .pdf) of a saved run; or of
results files, a table (.tex, .md, .csv) or a plot (.svg, .png, .pdf)."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", help="a saved run, or results files")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: the first name, as .html or .md"
    )
    parser.add_argument(
        "--against", help="in a plot: passes (default), tokens, seconds or coverage"
    )


def main(args: argparse.Namespace) -> int:
    from decodelens.evaluation.results import is_results_file
    from decodelens.reporting import report

    first = args.files[0]
    stem, suffix = (
        Path(first.name.removesuffix(".gz")).stem,
        "md" if is_results_file(first) else "html",
    )
    # Not `with_suffix`, which raises for a path with no name, such as ".".
    out = args.out or first.parent / f"{stem}.{suffix}"
    report(args.files, out, against=args.against)
    print(f"Wrote {out}")
    return 0
