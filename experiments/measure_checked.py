"""Measure the `checked` method against the published greedy captions of the val2017 photographs.

Each caption is appended to docs/checking/checked.jsonl, so a stopped run resumes. Delete that
file to measure again.
"""

import random
from collections import Counter
from pathlib import Path
from statistics import fmean

import decodelens
from decodelens.evaluation.reports.bootstrap import estimate, resampled_sums
from decodelens.evaluation.reports.formatting import interval, markdown
from decodelens.evaluation.scorers import chair
from experiments.arguments import data_parser
from experiments.blocks import write_block
from experiments.checking_scores import PROMPT
from experiments.checking_table import ITEMS, PAGE, Item, read_lines
from experiments.measure_checking import TOKENS, append, read_truth

CHECKED = ITEMS.with_name("checked.jsonl")
CHANGES = ITEMS.with_name("changes.jsonl")
SAMPLE = 30
SIDES = ("greedy", "checked")


def write_caption(image: Path) -> Item:
    (result,) = decodelens.compare(
        image, PROMPT, methods=["checked"], max_new_tokens=TOKENS, detail="low"
    ).results
    if result.error:
        raise SystemExit(result.error)
    reasons = [step.reason for step in result.steps if step.reason]
    return {"text": result.text, "tokens": result.cost.tokens, "reasons": reasons}


def measure(data: Path) -> None:
    objects = chair.Objects((data / "chair/synonyms.txt").read_text(encoding="utf-8"))
    labels = (data / f"coco/{kind}_val2017.json" for kind in ("instances", "captions"))
    truth = read_truth(*labels, objects)
    done = {item["file"] for item in read_lines(CHECKED)}
    for item in read_lines(ITEMS):
        if (name := item["file"]) not in done:
            greedy = {"text": item["captions"][0]["text"]}
            checked = write_caption(data / "coco/images" / name)
            for side in (greedy, checked):
                side["counts"] = chair.grade(side["text"], truth[name], objects).counts
            append(CHECKED, [{"file": name, "greedy": greedy, "checked": checked}])


def sampled_changes(items: list[Item]) -> list[str]:
    changed = sorted(i["file"] for i in items if i["greedy"]["text"] != i["checked"]["text"])
    return sorted(random.Random(0).sample(changed, min(SAMPLE, len(changed))))


def table(items: list[Item]) -> str:
    items = sorted(items, key=lambda item: item["file"])
    counts = [[item[side]["counts"] | {"items": 1} for item in items] for side in SIDES]
    before, after = resampled_sums(counts, len(items))
    rows = [["measure", *SIDES, "difference", "as % of greedy's"]]
    for name, metric in chair.SCORER.metrics.items():
        a, b = metric(before), metric(after)
        change = interval(estimate(b - a), signed=True)
        values = (interval(estimate(side)) for side in (a, b))
        rows.append([name, *values, change, interval(estimate(100 * b / a))])
    tokens = fmean(item["checked"]["tokens"] for item in items)
    changed = sum(item["greedy"]["text"] != item["checked"]["text"] for item in items)
    text = (
        f"{markdown(rows)}\n\nThe method changed {changed} of the {len(items)} captions. It "
        f"generated {tokens:.0f} tokens for each, counting those that it took back."
    )
    labels = read_lines(CHANGES)
    if [change["file"] for change in labels] == sampled_changes(items):
        n = Counter(change["label"] for change in labels)
        text += (
            f"\nIn {len(labels)} changed captions, the first change was model-labelled against the "
            f"picture: {n['better']} were better, {n['same']} the same and {n['worse']} worse."
        )
    return text


def main() -> None:
    measure(data_parser(__doc__, work=False).parse_args().data)
    write_block(PAGE, "checked", table(read_lines(CHECKED)))


if __name__ == "__main__":
    main()
