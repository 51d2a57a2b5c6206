"""Score methods on a benchmark or on your own files."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from app.commands import options
from app.commands.terminal import StatusLine, printable
from decodelens.errors import InputError

if TYPE_CHECKING:
    from decodelens.evaluation.results import Results

DATA = {
    "pope": "POPE's JSON Lines",
    "chair": "COCO's instances file",
    "mme": "one subtask's file, or the benchmark's folder",
    "vqa": "a CSV or JSON Lines file of media, question and answers; or a folder, with --question",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    for kind, about in DATA.items():
        own = kinds.add_parser(kind, help=about, allow_abbrev=False)
        add = own.add_argument
        add("data", type=Path, help=about)
        add("--media", type=Path, metavar="FOLDER", help="default: the data's own folder")
        if kind != "chair":
            add("--split", help="of a Hub data set or its folder, such as validation")
            add("--config", metavar="NAME", help="its configuration, or subset")
        if kind == "chair":
            add("--captions", type=Path, required=True, metavar="FILE", help="COCO's captions")
            add("--synonyms", type=Path, required=True, metavar="FILE", help="one class a line")
        if kind in ("chair", "vqa"):
            add("--question", help="asked of every picture")
        add("--out", type=Path, metavar="FILE", help=f"default: {kind}-results.jsonl; resumes")
        add("--limit", type=int, metavar="N", help="only the first N items")
        add("--suffix", help="appended to every question, in place of the benchmark's own")
        add(
            "--variant", action="append", default=[], help="such as 'ated alpha=0'; may be repeated"
        )
        add("--export", type=Path, metavar="FOLDER", help="for the official scorers, and as CSV")
        add("--cache", type=Path, metavar="FOLDER", help="keep image features for later runs")
        add("--ray", metavar="ADDRESS", help="run on this Ray cluster")
        add("--workers", type=int, metavar="N", help="Ray replicas (default: one a GPU or node)")
        options.add_decoding(own)


def main(args: argparse.Namespace) -> int:
    from decodelens.evaluation.ray_executor import on_ray
    from decodelens.evaluation.readers.dataset import read_dataset
    from decodelens.evaluation.reports.exports import export
    from decodelens.evaluation.results import Results, begun_without_system, open_journal
    from decodelens.evaluation.runner import evaluate, locally
    from decodelens.evaluation.study import make_study

    if args.limit is not None and args.limit < 1:
        raise InputError("--limit must be at least 1.")
    about = ("media", "question", "captions", "synonyms", "split", "config")
    data = read_dataset(args.kind, args.data, **{name: vars(args).get(name) for name in about})
    items = data.locate(data.items[: args.limit])
    out, status = args.out or Path(f"{args.kind}-results.jsonl"), StatusLine()
    system = "" if args.system is None and begun_without_system(out) else args.system
    given = options.decoding_options(args) | {"cache": args.cache, "system": system}
    study = make_study(data.kind, given, args.variant, args.suffix, data.objects)
    print(printable(data.preview(study.prompt(items[0]), items[0])), file=sys.stderr)
    execute = on_ray(args.ray, args.workers, args.plugin) if args.ray else locally
    with open_journal(out, study.header(data.items, data.title)) as journal:
        try:
            for event in evaluate(study, items, journal, execute):
                status.show(event)
        except KeyboardInterrupt:
            print(f"\nStopped. Run the same command again to go on with {out}.")
            raise
        finally:
            status.clear()
    asked = {item.id for item in items}
    results = Results(
        journal.results.header, [o for o in journal.results.outcomes if o.id in asked]
    )
    print(printable(_report(results)))
    print(f"\nPer-item results are in {out}; the page's Benchmarks tab opens them.")
    if args.export:
        export(results, args.export, [item.id for item in items])
    return 0


def _report(results: "Results") -> str:
    from decodelens.evaluation.reports.formatting import cells, plain
    from decodelens.evaluation.reports.summary import summarise

    summary = summarise(results)
    lines = [
        f"{summary.items} items on {summary.images} images, {summary.failed} failed. "
        "Brackets are 95% bootstrap intervals over images; costs are for one item.\n",
        plain(cells(summary), shutil.get_terminal_size((140, 24)).columns),
    ]
    lines += [f"Failed: {o.id}: {o.error}" for o in results.outcomes if o.error][:10]
    if results.header.kind == "unlabelled":
        disputed = [outcome for outcome in results.scored if outcome.disputed]
        lines.append(f"\nThe methods disagree on {len(disputed)} items.")
        for outcome in disputed:
            lines.append(f"\n{outcome.media}: {outcome.question}")
            pairs = zip(results.header.columns, outcome.answers, strict=True)
            lines += [
                f"  {column.label}: {' '.join(answer.text.split())}" for column, answer in pairs
            ]
    return "\n".join(lines)
