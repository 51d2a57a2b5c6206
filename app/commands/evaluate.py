"""Score methods on a benchmark or on your own files."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.commands import options
from app.commands.terminal import StatusLine, printable
from decodelens.records.events import Status

if TYPE_CHECKING:
    from decodelens.evaluation.results import Results

DATA = {
    "pope": "POPE's JSON Lines, or a table or its Hub id",
    "chair": "COCO's instances file",
    "mme": "the benchmark's folder, one subtask's file, or a table or its Hub id",
    "vqa": "a table of media, question and answers, or its Hub id; or a folder, with --question",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    for kind, description in DATA.items():
        command = kinds.add_parser(kind, help=description, allow_abbrev=False)
        add = command.add_argument
        add("data", type=Path, help=description)
        add("--media", type=Path, metavar="FOLDER", help="default: the data's own folder")
        if kind != "chair":
            add("--split", help="the split to read, such as validation")
            add("--config", metavar="NAME", help="the data set's configuration")
            add(
                "--column",
                dest="columns",
                action="append",
                metavar="ROLE=HEADER",
                help="which column holds the media, question, answers, options, hint, category or "
                "id; may be repeated",
            )
        if kind == "chair":
            add("--captions", type=Path, required=True, metavar="FILE", help="COCO's captions")
            add("--synonyms", type=Path, required=True, metavar="FILE", help="one class a line")
        if kind in ("chair", "vqa"):
            add("--question", help="one question for every picture")
        if kind == "vqa":
            add(
                "--judge", metavar="URL", help="an OpenAI-compatible address, to score open answers"
            )
            add(
                "--judge-model",
                metavar="NAME",
                help="the judge's model; DECODELENS_JUDGE_KEY holds any key",
            )
            add(
                "--judge-unclear",
                action="store_true",
                help="send the judge only the answers that the rules could not read",
            )
        add("--out", type=Path, metavar="FILE", help=f"default: {kind}-results.jsonl; resumes")
        add("--limit", type=int, metavar="N", help="only the first N items")
        add("--subset", type=int, metavar="N", help="only N items, drawn at random")
        add(
            "--subset-seed",
            type=int,
            default=0,
            metavar="N",
            help="the seed of --subset (default: 0)",
        )
        add("--suffix", help="appended to every question, in place of the benchmark's own")
        add(
            "--variant", action="append", default=[], help="such as 'ated alpha=0'; may be repeated"
        )
        add(
            "--grid",
            action="append",
            default=[],
            help="such as ated.alpha=0,0.5,1; may be repeated",
        )
        add(
            "--seeds",
            type=seeds,
            default=[],
            metavar="N,N",
            help="report the mean and s.d. over seeds",
        )
        add("--keep-traces", action="store_true", help="keep the run of every item")
        add("--check", action="store_true", help="ask the models about each thing that is named")
        add("--export", type=Path, metavar="FOLDER", help="write CSV and official scorers' files")
        add("--batch-size", type=int, metavar="N", help="items at once (default: by free memory)")
        add("--cache", type=Path, metavar="FOLDER", help="keep image features for later runs")
        add("--ray", metavar="ADDRESS", help="run on this Ray cluster")
        add("--workers", type=int, metavar="N", help="Ray replicas (default: one a GPU or node)")
        options.add_decoding(command)


def seeds(text: str) -> list[int]:
    return [int(seed) for seed in text.split(",")]


def main(args: argparse.Namespace) -> int:
    from decodelens.evaluation.api import DATA_OPTIONS, evaluate
    from decodelens.evaluation.runner import Notice

    out, line = args.out or Path(f"{args.kind}-results.jsonl"), StatusLine()

    def show(status: Status) -> None:
        if isinstance(status, Notice):
            line.clear()
            print(printable(status.message), file=sys.stderr)
        else:
            line.show(status)

    names = "limit subset subset_seed grid seeds keep_traces suffix export cache batch_size ray"
    names += " workers system check"
    names += " judge judge_model judge_unclear"
    chosen: dict[str, Any] = {
        name: vars(args).get(name) for name in (*names.split(), *DATA_OPTIONS)
    }
    chosen |= options.decoding_options(args)
    chosen |= {"variants": args.variant, "ray_plugins": args.plugin}
    try:
        table = evaluate(args.kind, args.data, out=out, progress=show, **chosen)
    except KeyboardInterrupt:
        print(f"\nStopped. Run the same command again to resume {out}.")
        raise
    finally:
        line.clear()
    extra_lines = _doubt_counts(table.results) if args.check else []
    extra_lines += _items_to_look_at(table.results)
    print(printable("\n".join([str(table), *extra_lines])))
    print(f"\nPer-item results are in {out}; the page's Batch tab opens them.")
    return 0


def _doubt_counts(results: "Results") -> list[str]:
    lines = ["\nDoubted claims:"]
    for index, column in enumerate(results.header.columns):
        doubts = [outcome.answers[index].doubts for outcome in results.scored]
        checked = [spans for spans in doubts if spans is not None]
        share = f"{len(checked)} of {len(doubts)} answers were checked"
        lines.append(f"  {column.name}: {sum(map(len, checked))} ({share})")
    return lines


def _items_to_look_at(results: "Results") -> list[str]:
    lines = [f"Failed: {o.id}: {o.error}" for o in results.outcomes if o.error][:10]
    if results.header.kind == "unlabelled":
        disputed = [outcome for outcome in results.scored if outcome.disputed]
        lines.append(f"\nThe methods disagree on {len(disputed)} items.")
        for outcome in disputed:
            lines.append(f"\n{outcome.media}: {outcome.question}")
            pairs = results.named_answers(outcome)
            lines += [
                f"  {column.name}: {' '.join(answer.text.split())}" for column, answer in pairs
            ]
    return lines
