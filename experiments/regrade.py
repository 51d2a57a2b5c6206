"""Grade the published results under today's rules, and publish them again. No model is needed.

They are left in WORK with the data's wording put back, so that measure.py can add to them.
A file that is there already is regraded in place of the published one.
"""

import argparse
from pathlib import Path

from app.commands import evaluate
from decodelens.evaluation.api import DATA_OPTIONS
from decodelens.evaluation.grading import by_rule, describe_regrading, regrade
from decodelens.evaluation.journal import locked
from decodelens.evaluation.readers.dataset import Dataset, read_dataset
from decodelens.evaluation.results import read_results, write_results
from decodelens.evaluation.study import data_hash
from experiments import measure, publish
from experiments.arguments import data_parser


def dataset_of(command: list[str]) -> Dataset:
    parser = argparse.ArgumentParser()
    evaluate.add_arguments(parser)
    args = vars(parser.parse_args(command))
    return read_dataset(args["kind"], args["data"], **{k: args.get(k) for k in DATA_OPTIONS})


def regrade_into(path: Path, name: str, dataset: Dataset) -> None:
    with locked(path):
        before = read_results(path if path.exists() else publish.packed(name))
        if before.header.settings["data"] != data_hash(dataset.items, dataset.objects):
            raise SystemExit(f"{dataset.title} is not the data that {name} was measured on.")
        items = {item.id: item for item in dataset.items}
        for outcome in before.outcomes:
            item = items[outcome.id]
            outcome.question, outcome.truth = item.question, list(item.truth)
        publish.relabel(before)
        after = regrade(before, by_rule("chair", dataset.objects) if dataset.objects else None)
        write_results(path, after)
    print(f"{name}: {describe_regrading(before, after)}")


def main() -> None:
    args = data_parser(__doc__).parse_args()
    for name, command in measure.commands(args.data).items():
        if name in publish.TITLES and publish.packed(name).exists():
            regrade_into(args.work / f"{name}.jsonl", name, dataset_of(command))
    publish.publish(args.work)


if __name__ == "__main__":
    main()
