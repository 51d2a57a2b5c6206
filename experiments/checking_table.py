"""Writes the tables in docs/checking.md from the results of measure_checking.py."""

import json
import math
import random
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from decodelens.evaluation.reports.formatting import markdown
from decodelens.evidence.run_signals import agreement_of
from decodelens.evidence.support import THRESHOLD, log_odds_of, mean_signal
from experiments.blocks import DOCS, write_block

PAGE = DOCS / "checking.md"
ITEMS = DOCS / "checking" / "items.jsonl"
TUNING = ITEMS.with_name("tuning.jsonl")
TRAIN = ITEMS.with_name("train.jsonl")
FILES = {"val": ITEMS, "train": TRAIN, "tuning": TUNING}
LABELS = ITEMS.with_name("doubts.jsonl")
DRAWS, SAMPLE = 2000, 100
MAX_FALSE_DOUBTS = 0.02  # Of the real objects in the tuning photographs.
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
    """The first mentions in a photograph's captions. A mention with no claim has full support."""
    cases = []
    for writer, caption in enumerate(item["captions"]):
        for mention in caption["mentions"]:
            claim = {"support": 1, "vote_support": 1, "doubted": False}
            if mention["claim"] is not None:
                claim = caption["claims"][mention["claim"]]
            found = {"found": mention["claim"] is not None, "writer": writer}
            cases.append(
                claim | mention | found | {"vote_doubted": claim["vote_support"] < THRESHOLD}
            )
    return cases


def distinct_claims(items: list[Item]) -> dict[tuple[str, str], Item]:
    """The first model's claims by file and question. Only those were all asked about."""
    return {
        (item["file"], claim["question"]): claim
        for item in items
        for claim in reversed(item["captions"][0]["claims"])
    }


def sampled_doubts(items: list[Item]) -> list[tuple[str, str]]:
    doubts = sorted(key for key, claim in distinct_claims(items).items() if claim["doubted"])
    return sorted(random.Random(0).sample(doubts, min(SAMPLE, len(doubts))))


def tuned_constants(items: list[Item]) -> dict[str, Any]:
    """The scales of evidence/support.py, and the cutoffs for the scales that it has now.

    The scales use no labels. A cutoff is the highest that doubts few enough real objects.
    """
    cases = [case for item in items for case in mentions_of(item) if case["found"]]
    votes = [log_odds_of(case["vote_support"]) for case in cases]

    def scale(values: list[float | None]) -> tuple[float, ...]:
        known = [value for value in values if value is not None]
        slope = np.std(votes) / np.std(known)
        return tuple(round(float(x), 1) for x in (np.mean(votes) - slope * np.mean(known), slope))

    agreements = [agreement_of(case["named_by"], is_ensemble=False) for case in cases]
    means = defaultdict(list)
    for case, agreement in zip(cases, agreements, strict=True):
        if not case["invented"]:
            # A run may lack either signal, so each case also counts without the other one.
            signals = product({agreement, None}, {case["dependence"], None})
            for names, mean in (mean_signal(case["vote_support"], *pair) for pair in signals):
                means[names].append(mean)
    return {
        "AGREEMENT_SCALE": scale(agreements),
        "DEPENDENCE_SCALE": scale([case["dependence"] for case in cases]),
        "CUTOFFS": {
            names: math.floor(10 * sorted(real)[int(MAX_FALSE_DOUBTS * len(real))]) / 10
            for names, real in sorted(means.items())
            if names
        },
    }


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


def estimate(measure: Measure, photographs: list[list[Item]], digits: int) -> tuple[str, str]:
    """The value and its 95% interval. Every measure sees the same draws of photographs."""
    count, cases = len(photographs), [case for photograph in photographs for case in photograph]
    draws = np.random.default_rng(0).integers(count, size=(DRAWS, count))
    values = [measure([case for n in draw for case in photographs[n]]) for draw in draws]
    value, low, high = (
        f"{x:.{digits}f}" for x in (measure(cases), *np.nanpercentile(values, [2.5, 97.5]))
    )
    return value, f"{low} to {high}"


def row(title: str, measure: Measure, photographs: list[list[Item]]) -> str:
    value, interval = estimate(measure, photographs, digits=0)
    return f"| {title} | {value} | {interval} | {sum(map(len, photographs))} |"


def auroc_table(val: list[Item], train: list[Item]) -> str:
    support, votes = auroc("support"), auroc("vote_support")
    measures = [  # The title, the measure, and whether it counts only the claims.
        ("Support in a run", support, True),
        ("The votes alone, as for a pasted text", votes, True),
        ("Support in a run minus the votes alone", difference(support, votes), True),
        ("The token's probability", auroc("logprob"), True),
        ("Support in a run, on all of CHAIR's mentions", support, False),
    ]
    sets = {"val2017": val, "train2017": train, "both": val + train}
    columns = [["AUROC", "Claims, and how many are invented", *(title for title, *_ in measures)]]
    for name, items in sets.items():
        mentions = [mentions_of(item) for item in items]
        claims = [[case for case in cases if case["found"]] for cases in mentions]
        invented = [case["invented"] for cases in claims for case in cases]
        column = [f"{name}, {len(items)} photographs", f"{len(invented)}, {sum(invented)}"]
        for _, measure, only_claims in measures:
            value, interval = estimate(measure, claims if only_claims else mentions, digits=2)
            column.append(f"{value} ({interval})")
        columns.append(column)
    return markdown([list(cells) for cells in zip(*columns, strict=True)])


def table(items: list[Item]) -> str:
    everything = [mentions_of(item) for item in items]

    def where(keep: Callable[[Item], bool]) -> list[list[Item]]:
        return [list(filter(keep, cases)) for cases in everything]

    region, centre = share("region_hits"), share("centre_hits")
    boxed = where(lambda case: "region_hits" in case and case["writer"] == 0)
    invented, real = where(lambda case: case["invented"]), where(lambda case: not case["invented"])
    claims = distinct_claims(items)
    all_words = [[c for (file, _), c in claims.items() if file == item["file"]] for item in items]
    rows = [
        "| measure | value | 95% interval | cases |\n| --- | --- | --- | --- |",
        row("Mentions found as claims, %", share("found"), everything),
        row("Doubts that were right, %", share("invented"), where(lambda case: case["doubted"])),
        row("Invented objects doubted, %", share("doubted"), invented),
        row("Real objects doubted, %", share("doubted"), real),
        row(
            "Votes alone: doubts that were right, %",
            share("invented"),
            where(lambda case: case["vote_doubted"]),
        ),
        row("Votes alone: invented objects doubted, %", share("vote_doubted"), invented),
        row("Heaviest region's centre is in the object's box, %", region, boxed),
        row("The picture's centre is in the object's box, %", centre, boxed),
        row("Region minus centre, points", difference(region, centre), boxed),
        row("Claims of any word that are doubted, %", share("doubted"), all_words),
    ]
    if labels := labels_of(items):
        grouped = [[doubt for doubt in labels if doubt["file"] == item["file"]] for item in items]
        for label, title in VERDICTS.items():
            cases = [[{"is": doubt["label"] == label} for doubt in doubts] for doubts in grouped]
            rows.append(row(f"Doubts of any word, model-labelled: {title}, %", share("is"), cases))
    return "\n".join(rows)


def labels_of(items: list[Item]) -> list[Item]:
    """Returns the stored labels, or none if they were made for other doubts."""
    labels = read_lines(LABELS)
    asked = [(doubt["file"], doubt["question"]) for doubt in labels]
    return labels if asked == sampled_doubts(items) else []


def hint(items: list[Item]) -> str:
    cases = [case for item in items for case in mentions_of(item)]
    invented = sum(case["invented"] for case in cases)

    def counts(field: str) -> str:
        doubts = [case["invented"] for case in cases if case[field]]
        return (
            f"{sum(doubts)} of {len(doubts)} doubts were right, and {invented - sum(doubts)} of "
            f"{invented} inventions were missed."
        )

    models = " and ".join(name.split("/")[-1] for name in items[0]["models"])
    sentences = [
        f"A doubt is a hint. It was measured on captions of {len(items)} photographs by {models}.",
        f"Among COCO's objects, {counts('doubted')}",
        f"With the votes alone, as for a pasted text, {counts('vote_doubted')}",
    ]
    if labels := [doubt["label"] for doubt in labels_of(items)]:
        sentences.append(
            f"Of {len(labels)} doubts about any word, {labels.count('right')} were right, "
            f"{labels.count('unclear')} could not be judged, and the rest were wrong "
            "(model-labelled)."
        )
    return " ".join(sentences)


def tables() -> dict[str, str]:
    """The page's generated tables by name, computed from the committed results."""
    val, train = read_lines(ITEMS), read_lines(TRAIN)
    return {"auroc": auroc_table(val, train), "measured": table(val)}


def publish(items: list[Item], name: str) -> None:
    lines = "".join(json.dumps(item) + "\n" for item in items)
    FILES[name].write_text(lines, encoding="utf-8")
    for block, content in tables().items():
        write_block(PAGE, block, content)
