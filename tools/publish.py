"""Pack the results of tools/measure.py into assets/results, and write their tables into the docs.

The packed files hold our answers and their grades. The data's pictures, questions and reference
answers are not ours to pass on, and the seconds were not taken on an idle machine.
"""

import argparse
import gzip
import re
from pathlib import Path

import assets
from decodelens.evaluation.reports.formatting import cells, markdown
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.results import Outcome, read_results

DOCS = assets.ROOT.parent / "docs" / "results.md"
TITLES = {
    "yes-no": "POPE-style yes/no questions on COCO val2017",
    "captions": "CHAIR on COCO val2017",
    "vqa": "Short-answer items of MM-Vet",
    "baselines": "The other baselines, on the first 60 yes/no questions",
    "train-captions": "CHAIR on COCO train2017, used for tuning",
}
NOTE = "Not an official score. The data's pictures and wording are left out."
WHOLE_CAPTIONS = 4  # Later ones keep weights and entropies, but not each model's top tokens.
LEFT_OUT = ("precision", "unparsed")  # For width. The Benchmarks tab has every column.


def strip(outcome: Outcome, kind: str, whole: bool) -> None:
    if kind == "pope":
        thing = re.sub(r"^Is there an? | in the image\?$", "", outcome.question)
        outcome.question = f"Object asked about: {thing}"
    elif kind == "vqa":
        outcome.question, outcome.truth = f"MM-Vet item {outcome.id}", []
    for answer in outcome.answers:
        answer.cost.seconds = 0
    if not outcome.run:
        return
    # `withheld` tells the viewer that this run cannot be made again from what it holds.
    changes = {"prompt": outcome.question, "seconds": 0, "withheld": True}
    outcome.run = outcome.run.model_copy(update=changes)
    for frame in outcome.run.media.frames:
        frame.thumbnail = ""
    for result in outcome.run.results:
        result.cost.seconds = 0
        for step in () if whole else result.steps:
            step.tables, step.search, step.top = [], [], step.top[:3]


def table(path: Path) -> str:
    results = read_results(path)
    summary = summarise(results)
    rows = cells(summary, seconds=False)
    dropped = "recall" if results.header.kind == "pope" else ""
    kept = [c for c, name in enumerate(rows[0]) if name not in (*LEFT_OUT, dropped)]
    counts = f"{summary.items} items on {summary.images} images, {summary.failed} failed."
    return f"{counts}\n\n{markdown([[row[c] for c in kept] for row in rows])}"


def with_tables(text: str) -> str:
    def fresh(found: re.Match[str]) -> str:
        return (
            f"<!-- {found[1]} -->\n{table(assets.RESULTS / f'{found[1]}.jsonl.gz')}\n<!-- end -->"
        )

    return re.sub(r"<!-- ([\w-]+) -->\n.*?<!-- end -->", fresh, text, flags=re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder that tools/measure.py wrote to")
    work = parser.parse_args().work
    assets.RESULTS.mkdir(exist_ok=True)
    for name, title in TITLES.items():
        if not (work / f"{name}.jsonl").exists():
            continue
        results = read_results(work / f"{name}.jsonl")
        kind = results.header.kind
        for at, outcome in enumerate(outcome for outcome in results.outcomes if outcome.run):
            strip(outcome, kind, whole=kind != "chair" or at < WHOLE_CAPTIONS)
        for outcome in (outcome for outcome in results.outcomes if not outcome.run):
            strip(outcome, kind, whole=False)
        header = results.header.model_copy(update={"title": title, "note": NOTE})
        lines = "".join(record.model_dump_json() + "\n" for record in (header, *results.outcomes))
        (assets.RESULTS / f"{name}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    if DOCS.exists():
        DOCS.write_text(with_tables(DOCS.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
