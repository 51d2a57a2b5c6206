"""The table in docs/checking.md, from the results of tools/measure_checking.py."""

import json
import random
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

DOCS = Path(__file__).parent.parent / "docs" / "checking.md"
ITEMS = DOCS.parent / "checking" / "items.jsonl"
LABELS = ITEMS.with_name("doubts.jsonl")
DRAWS, SAMPLE = 2000, 100
VERDICTS = {
    "right": "the thing is not there",
    "wrong": "it is there",
    "unclear": "cannot tell",
    "not visible": "the word names nothing visible",
}
Item = dict[str, Any]
Measure = Callable[[list[Item]], float]


def read_lines(path: Path) -> list[Item]:
    return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []


def mentions_of(item: Item) -> list[Item]:
    """One that is not a claim counts as fully supported."""
    cases = []
    for mention in item["mentions"]:
        case = {"found": False, "support": 1, "log_odds": 1e9, "doubted": False}
        if mention["claim"] is not None:
            claim = item["claims"][mention["claim"]]
            log_odds = np.mean([np.log(vote / (1 - vote)) for vote in claim["votes"]])
            case = claim | {"found": True, "log_odds": log_odds}
        cases.append(case | mention)
    return cases


def sampled_doubts(items: list[Item]) -> list[tuple[str, str]]:
    doubts = sorted(
        {(i["file"], c["question"]) for i in items for c in i["claims"] if c["doubted"]}
    )
    return sorted(random.Random(0).sample(doubts, min(SAMPLE, len(doubts))))


def auroc(signal: str) -> Measure:
    def measure(cases: list[Item]) -> float:
        real, invented = (
            np.array([case[signal] for case in cases if case["invented"] == kind])
            for kind in (False, True)
        )
        signs = np.sign(real[:, None] - invented)
        return float(signs.mean() + 1) / 2 if signs.size else np.nan

    return measure


def share(field: str) -> Measure:
    return lambda cases: 100 * sum(case[field] for case in cases) / len(cases) if cases else np.nan


def difference(first: Measure, second: Measure) -> Measure:
    return lambda cases: first(cases) - second(cases)


def row(title: str, measure: Measure, photographs: list[list[Item]], digits: int = 0) -> str:
    """Every row has the same draws of photographs, and a difference is taken within each draw."""
    count, cases = len(photographs), [case for each in photographs for case in each]
    draws = np.random.default_rng(0).integers(count, size=(DRAWS, count))
    values = [measure([case for n in draw for case in photographs[n]]) for draw in draws]
    value, low, high = (
        f"{x:.{digits}f}" for x in (measure(cases), *np.nanpercentile(values, [2.5, 97.5]))
    )
    return f"| {title} | {value} | {low} to {high} | {len(cases)} |"


def table(items: list[Item]) -> str:
    everything = [mentions_of(item) for item in items]

    def where(keep: Callable[[Item], bool]) -> list[list[Item]]:
        return [list(filter(keep, cases)) for cases in everything]

    support, token = auroc("support"), auroc("logprob")
    region, centre = share("region_hits"), share("centre_hits")
    boxed = where(lambda case: "region_hits" in case)
    rows = [
        "| measure | value | 95% interval | cases |\n| --- | --- | --- | --- |",
        row("AUROC of support", support, everything, 2),
        row("AUROC of the votes alone, without attention", auroc("log_odds"), everything, 2),
        row("AUROC of the token's probability", token, everything, 2),
        row("Support less the token's probability", difference(support, token), everything, 2),
        row("Mentions found as claims, %", share("found"), everything),
        row("Doubts that were right, %", share("invented"), where(lambda case: case["doubted"])),
        row("Invented objects doubted, %", share("doubted"), where(lambda case: case["invented"])),
        row("Heaviest region's centre is in the object's box, %", region, boxed),
        row("The picture's centre is in the object's box, %", centre, boxed),
        row("Region less centre, points", difference(region, centre), boxed),
    ]
    if labels := labels_of(items):
        grouped = [[each for each in labels if each["file"] == item["file"]] for item in items]
        for label, title in VERDICTS.items():
            cases = [[{"is": each["label"] == label} for each in own] for own in grouped]
            rows.append(row(f"Doubts of any word, model-labelled: {title}, %", share("is"), cases))
    return "\n".join(rows)


def labels_of(items: list[Item]) -> list[Item]:
    """Empty unless they were made for these very doubts."""
    labels = read_lines(LABELS)
    asked = [(each["file"], each["question"]) for each in labels]
    return labels if asked == sampled_doubts(items) else []


def hint(items: list[Item]) -> str:
    cases = [case for item in items for case in mentions_of(item)]
    doubts, invented = (sum(case[field] for case in cases) for field in ("doubted", "invented"))
    right = sum(case["doubted"] and case["invented"] for case in cases)
    models = " and ".join(name.split("/")[-1] for name in items[0]["models"])
    labels = [each["label"] for each in labels_of(items)]
    sentences = [
        f"A doubt is a hint. It was measured on {len(items)} photographs with {models}.",
        f"Of {len(labels)} doubts, {labels.count('right')} were right, {labels.count('unclear')} "
        "could not be judged, and the rest were wrong (model-labelled)."
        if labels
        else "",
        f"Among COCO's objects, {right} of {doubts} doubts were right, and {invented - right} of "
        f"{invented} inventions were missed.",
    ]
    return " ".join(filter(None, sentences))


def with_table(text: str, items: list[Item]) -> str:
    fresh = f"<!-- measured -->\n{table(items)}\n<!-- end -->"
    return re.sub(r"<!-- measured -->.*?<!-- end -->", fresh, text, flags=re.DOTALL)


def publish(items: list[Item]) -> None:
    ITEMS.parent.mkdir(exist_ok=True)
    ITEMS.write_text("".join(json.dumps(item) + "\n" for item in items), encoding="utf-8")
    DOCS.write_text(with_table(DOCS.read_text(encoding="utf-8"), items), encoding="utf-8")
