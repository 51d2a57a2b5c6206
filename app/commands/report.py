"""Make an offline report (.html) or a figure (.svg, .png, .pdf) of saved runs; or of
results files, a table (.tex, .md, .csv) or a plot (.svg, .png, .pdf)."""

import argparse
import sys
import warnings
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", help="saved runs, or results files")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: the first name, as .html, .pdf or .md"
    )
    parser.add_argument(
        "--columns", metavar="A,B", help="in a figure: methods, or answers' places from 1"
    )
    parser.add_argument("--width", type=float, metavar="INCHES", help="of a figure; default: 7")
    parser.add_argument(
        "--maps", nargs="*", metavar="WORD", help="in a figure: where the models looked"
    )
    parser.add_argument(
        "--against", help="in a plot: passes (default), tokens, seconds or coverage"
    )


def main(args: argparse.Namespace) -> int:
    from decodelens.evaluation.results import is_results_file
    from decodelens.reporting import report

    first = args.files[0]
    figure = len(args.files) > 1 or args.columns or args.width or args.maps is not None
    stem = Path(first.name.removesuffix(".gz")).stem
    suffix = "md" if is_results_file(first) else "pdf" if figure else "html"
    # Not `with_suffix`, which raises for a path with no name, such as ".".
    out = args.out or first.parent / f"{stem}.{suffix}"
    names = [name.strip() for name in (args.columns or "").split(",") if name.strip()]
    columns = [int(name) if name.isdecimal() else name for name in names] or None
    maps = args.maps is not None and (args.maps or True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        report(args.files, out, columns=columns, width=args.width, maps=maps, against=args.against)
    for warning in caught:
        print(warning.message, file=sys.stderr)
    print(f"Wrote {out}")
    return 0
