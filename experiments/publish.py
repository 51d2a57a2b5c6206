"""Pack the results of experiments/measure.py into assets/results, and write the tables of the docs.

The packed files hold our answers and their grades. The data's pictures, questions and reference
answers are not ours to pass on, and the seconds were not taken on an idle machine.
"""

import argparse
import json
import re
from pathlib import Path

import assets
from decodelens.evaluation.columns import same
from decodelens.evaluation.reports.formatting import caption, cells, markdown
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.results import Column, Outcome, Results, read_results, write_results
from decodelens.methods.common.registry import find_method, make_settings
from experiments.bench_tables import bench_tables
from experiments.blocks import DOCS, write_block

BENCH = DOCS / "bench.json"
TITLES = {
    "yes-no": "POPE-style yes/no questions on COCO val2017",
    "captions": "CHAIR on COCO val2017",
    "vqa": "Short-answer items of MM-Vet",
    "baselines": "The other baselines, on the first 60 yes/no questions",
    "train-captions": "CHAIR on COCO train2017, used for tuning",
}
NOTE = "Not an official score. The data's pictures and wording are left out."
WHOLE_CAPTIONS = 4  # Later ones keep weights and entropies, but not each model's top tokens.
# The docs omit these columns to save width. The Benchmarks tab has them all.
LEFT_OUT = ("precision", "official F1", "strict accuracy", "unparsed")


def strip(outcome: Outcome, kind: str, whole: bool) -> None:
    if kind == "pope":
        thing = re.sub(r"^Is there an? | in the image\?$", "", outcome.question)
        outcome.question = f"Object asked about: {thing}"
    elif kind == "vqa":
        outcome.question, outcome.truth = f"MM-Vet item {outcome.id}", []
    for answer in (*outcome.answers, *outcome.held.values()):
        answer.cost.seconds = 0
    # `withheld` tells the viewer that this run cannot be made again from what it holds.
    changes = {"prompt": outcome.question, "seconds": 0, "withheld": True}
    runs = [run.model_copy(update=changes) for run in outcome.runs]
    outcome.run, outcome.more_runs = next(iter(runs), None), runs[1:]
    outcome.thumbnail = ""
    for run in runs:
        for frame in (frame for media in run.all_media for frame in media.frames):
            frame.thumbnail = ""
        for result in run.results:
            result.cost.seconds = 0
            for step in () if whole else result.steps:
                step.tables, step.search, step.top = [], [], step.top[:3]


def true_label(column: Column) -> str:
    """Once a preset has other values than the column ran with, the label gives those instead."""
    words = dict(word.split("=", 1) for word in column.label.split() if "=" in word)
    if not (preset := words.pop("preset", None)):
        return column.label
    today = make_settings(column.method, preset, words).model_dump(mode="json")
    if same(column, column.model_copy(update={"settings": today})):
        return column.label
    usual = find_method(column.method).settings().model_dump(mode="json")
    changed = (f"{k}={v}" for k, v in column.settings.items() if v != usual.get(k))
    return " ".join([column.method, *changed])


def relabel(results: Results) -> None:
    labels = {column.label: true_label(column) for column in results.header.columns}
    for column in results.header.columns:
        column.label = labels[column.label]
    for result in (r for outcome in results.outcomes for run in outcome.runs for r in run.results):
        result.title = labels.get(result.title, result.title)


def packed(name: str) -> Path:
    return assets.RESULTS / f"{name}.jsonl.gz"


def pack(name: str, results: Results) -> None:
    kind = results.header.kind
    traced = [outcome.id for outcome in results.outcomes if outcome.run][:WHOLE_CAPTIONS]
    for outcome in results.outcomes:
        strip(outcome, kind, whole=kind != "chair" or outcome.id in traced)
    relabel(results)
    header = results.header.model_copy(update={"title": TITLES[name], "note": NOTE})
    write_results(packed(name), Results(header, results.outcomes))


def table(name: str) -> str:
    results = read_results(packed(name))
    summary = summarise(results)
    rows = cells(summary, narrow=results.header.kind == "pope")
    dropped = "recall" if results.header.kind == "pope" else ""
    kept = [c for c, name in enumerate(rows[0]) if name not in (*LEFT_OUT, dropped)]
    return f"{caption(summary, brief=True)}\n\n{markdown([[row[c] for c in kept] for row in rows])}"


def tables() -> dict[Path, dict[str, str]]:
    """Each page's generated tables, by name."""
    return {
        DOCS / "results.md": {name: table(name) for name in TITLES},
        DOCS / "performance.md": bench_tables(json.loads(BENCH.read_bytes())),
    }


def publish(work: Path | None) -> None:
    for name in TITLES:
        if work and (measured := work / f"{name}.jsonl").exists():
            pack(name, read_results(measured))
        elif packed(name).exists():
            results = read_results(packed(name))
            if any(column.label != true_label(column) for column in results.header.columns):
                relabel(results)
                write_results(packed(name), results)
    for page, blocks in tables().items():
        for name, content in blocks.items():
            write_block(page, name, content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    about = "the folder that measure.py wrote to; without it, only the tables are written"
    parser.add_argument("work", type=Path, nargs="?", help=about)
    publish(parser.parse_args().work)


if __name__ == "__main__":
    main()
