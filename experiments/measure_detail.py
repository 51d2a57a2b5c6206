"""Compare `--detail high` with `low`, by greedy decoding on a random half of the VQA items.

The answers at low detail are the published ones. A stopped run resumes.
"""

import json
from collections import defaultdict
from pathlib import Path

import decodelens
from decodelens.evaluation.reports.bootstrap import estimate, resampled_sums
from decodelens.evaluation.reports.formatting import interval, markdown
from decodelens.evaluation.results import Graded, read_results
from decodelens.lineups import SMOL_500M
from experiments.arguments import data_parser
from experiments.blocks import DOCS, write_block
from experiments.checking_table import Item
from experiments.publish import packed

ANSWERS = DOCS / "detail.jsonl"
SUBSET = 44
DETAILS = ("low", "high")


def measure(data: Path, work: Path) -> list[Item]:
    high = decodelens.evaluate(
        "vqa",
        data / "vqa/mmvet_short.jsonl",
        out=work / "high-detail.jsonl",
        subset=SUBSET,
        methods=["greedy"],
        models=[SMOL_500M],
        detail="high",
    ).results
    low = {item.id: item.answers[0] for item in read_results(packed("vqa")).scored}

    def record(answer: Graded) -> Item:
        return {"text": answer.text, "credit": answer.credit, "unclear": answer.unclear}

    return [
        {"id": item.id, "image": item.sha256[:12]}
        | {"low": record(low[item.id]), "high": record(item.answers[0])}
        for item in high.scored
    ]


def table(items: list[Item]) -> str:
    by_image = defaultdict(list)
    for item in items:
        by_image[item["image"]].append(item)
    counts = [
        [
            {"items": len(group), "credit": sum(item[detail]["credit"] for item in group)}
            for group in by_image.values()
        ]
        for detail in DETAILS
    ]
    sums = resampled_sums(counts, len(by_image))
    low, high = (100 * total["credit"] / total["items"] for total in sums)
    unclear = [str(sum(item[detail]["unclear"] for item in items)) for detail in DETAILS]
    rows = [
        ["detail", "accuracy", "against low", "unclear"],
        ["low", interval(estimate(low)), "reference", unclear[0]],
        ["high", interval(estimate(high)), interval(estimate(high - low), signed=True), unclear[1]],
    ]
    gained = sum(item["high"]["credit"] > item["low"]["credit"] for item in items)
    lost = sum(item["high"]["credit"] < item["low"]["credit"] for item in items)
    return (
        f"{len(items)} items on {len(by_image)} images. High detail gained {gained} and lost "
        f"{lost}.\n\n{markdown(rows)}"
    )


def main() -> None:
    args = data_parser(__doc__).parse_args()
    items = measure(args.data, args.work)
    ANSWERS.write_text("".join(json.dumps(item) + "\n" for item in items), encoding="utf-8")
    write_block(DOCS / "results.md", "detail", table(items))


if __name__ == "__main__":
    main()
