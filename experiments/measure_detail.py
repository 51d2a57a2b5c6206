"""Compare `--detail high` with `low`, by greedy decoding on a random half of the VQA items.

The answers at low detail are the published ones. A stopped run resumes.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import decodelens
from decodelens.evaluation.reports.bootstrap import estimate, resampled_sums
from decodelens.evaluation.reports.formatting import interval, markdown
from decodelens.evaluation.results import Graded, read_results
from decodelens.lineups import SMOL2_500M, SMOL_500M
from experiments.arguments import data_parser
from experiments.blocks import DOCS, write_block
from experiments.checking_table import Item
from experiments.publish import packed

ANSWERS = DOCS / "detail.jsonl"
SUBSET = 44
MODELS = (SMOL_500M, SMOL2_500M)


def measure(data: Path, work: Path) -> Iterator[Item]:
    published = read_results(packed("vqa"))
    low = {item.id: item.answers for item in published.scored}

    def record(answer: Graded) -> Item:
        return {"text": answer.text, "credit": answer.credit}

    for position, model in enumerate(MODELS):  # The published file starts with these greedy rows.
        assert published.header.columns[position].models == [model]
        high = decodelens.evaluate(
            "vqa",
            data / "vqa/mmvet_short.jsonl",
            out=work / f"high-detail-{position}.jsonl",
            subset=SUBSET,
            methods=["greedy"],
            models=[model],
            detail="high",
        )
        for item in high.results.scored:
            answers = {"low": record(low[item.id][position]), "high": record(item.answers[0])}
            yield {"model": model.split("/")[1], "id": item.id, "image": item.sha256[:12]} | answers


def row(name: str, items: list[Item]) -> list[str]:
    by_image = defaultdict(list)
    for item in items:
        by_image[item["image"]].append(item)
    counts = [
        [
            {"items": len(group), "credit": sum(item[detail]["credit"] for item in group)}
            for group in by_image.values()
        ]
        for detail in ("low", "high")
    ]
    sums = resampled_sums(counts, len(by_image))
    low, high = (100 * total["credit"] / total["items"] for total in sums)
    gained = sum(item["high"]["credit"] > item["low"]["credit"] for item in items)
    lost = sum(item["high"]["credit"] < item["low"]["credit"] for item in items)
    accuracies = (interval(estimate(accuracy)) for accuracy in (low, high))
    change = interval(estimate(high - low), signed=True)
    return [name, str(len(items)), *accuracies, change, str(gained), str(lost)]


def table(items: list[Item]) -> str:
    names = dict.fromkeys(item["model"] for item in items)
    rows = [row(name, [item for item in items if item["model"] == name]) for name in names]
    heading = ["model", "answers", "accuracy at low", "at high", "difference", "gained", "lost"]
    return markdown([heading, *rows, row("both", items)])


def main() -> None:
    args = data_parser(__doc__).parse_args()
    items = list(measure(args.data, args.work))
    ANSWERS.write_text("".join(json.dumps(item) + "\n" for item in items), encoding="utf-8")
    write_block(DOCS / "results.md", "detail", table(items))


if __name__ == "__main__":
    main()
