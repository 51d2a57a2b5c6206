"""A results file's figures as the plain data that the Batch and Benchmarks tabs draw."""

from dataclasses import asdict
from statistics import fmean
from typing import Any

from decodelens.evaluation.reports.coverage import Coverage, coverage
from decodelens.evaluation.reports.formatting import caption, cells, grading_note
from decodelens.evaluation.reports.sections import sections
from decodelens.evaluation.reports.summary import Summary, summarise
from decodelens.evaluation.results import Results

# Questions are binned by the share of their samples that are right.
BINS = ("never", "up to 25%", "25 to 50%", "50 to 75%", "over 75%", "always")
COSTS = ("tokens", "passes", "seconds", "samples", "right when confident")

# What each kind's main figure is, in words that a student knows.
LEADS = {
    "pope": "Accuracy is the percentage of yes/no questions answered correctly. Higher is better.",
    "chair": "CHAIR counts invented objects: those that a caption names and the picture does not "
    "hold. CHAIR_i is their percentage among the objects named, and CHAIR_s the percentage of "
    "captions with any. Lower is better, but saying less lowers it too, so read it beside recall.",
    "mme": "MME asks two yes/no questions about each picture. A subtask scores up to 200, and the "
    "score is their sum. Higher is better.",
    "vqa": "Accuracy is the percentage of answers that match a reference. Higher is better.",
    "unlabelled": "There are no references, so nothing is right or wrong. Changed is the "
    "percentage of answers that differ from the first model's greedy answer.",
}
OFFICIAL = (
    "Answers count by what they mean. POPE's own script takes “NO”, or no answer at all, "
    "for a yes; its figures are in the columns named official, for comparing with papers."
)
TERMS = {
    "against best greedy": "The difference from the best model's greedy, on the same items.",
    "against own greedy": "The difference from greedy decoding on the method's own model.",
    "s.d. over seeds": "The standard deviation of the main figure, and the number of seeds.",
    "unclear": "The number of answers that the rules could not read with certainty. Each counts "
    "as 0 until a judge or a person grades it.",
    "marked by hand": "The number of answers whose grade a person has replaced.",
    "circular accuracy": "The percentage of questions that are right under every rotation of "
    "their options.",
    "precision": "The percentage of yes answers that are right.",
    "recall": "Of the objects that are there, the percentage that were named or affirmed.",
    "F1": "The harmonic mean of precision and recall.",
    "said yes": "The percentage of answers that were yes.",
    "strict accuracy": "Accuracy if an answer must start with yes or no.",
    "unparsed": "The number of answers that start with neither yes nor no.",
    "accuracy+": "The percentage of pictures with both questions right.",
    "words": "The mean length of a caption.",
    "tokens": "Tokens generated for one item, including those of samples.",
    "passes": "Forward passes of a language model for one item.",
    "samples": "Whole answers drawn for one item.",
    "right when confident": "Accuracy on the items where sampling stopped as confident.",
}


def heading(results: Results) -> dict[str, Any]:
    header = results.header
    return {
        "kind": header.kind,
        "title": header.title or "Results",
        "note": getattr(header, "note", ""),
        "unfinished": results.unfinished,
        "done": len(results.outcomes),
        "planned": max(header.planned or 0, len(results.outcomes)),
    }


def scoreboard(results: Results) -> dict[str, Any]:
    board = heading(results)
    if not results.scored:
        return board | {"caption": "No item has been answered.", "points": []}
    return board | _figures(results, summarise(results))


def _figures(results: Results, summary: Summary) -> dict[str, Any]:
    table, curve = cells(summary), coverage(results)
    lead = LEADS[results.header.kind]
    return {
        "caption": caption(summary).removeprefix(summary.unfinished).strip(),
        "grading": grading_note(summary),
        "lead": f"{lead} {OFFICIAL}" if "official accuracy" in table[0] else lead,
        "main": summary.main,
        "lower_is_better": summary.lower_is_better,
        "reference": summary.reference,
        "scores": _columns(table, [name for name in table[0][1:] if name not in COSTS]),
        "costs": _columns(table, [name for name in table[0] if name in COSTS]),
        "terms": [[name, TERMS[name]] for name in table[0] if name in TERMS],
        "sections": [asdict(section) for section in list(sections(results, summary))[1:]],
        "points": [
            {
                "label": line.column.name,
                "estimate": line.metrics[summary.main],
                "tokens": line.tokens,
                "forward_passes": line.forward_passes,
                "seconds": line.seconds,
                "budget": line.column.settings.get("max_total_tokens"),
            }
            for line in summary.lines
        ],
        "coverage": curve and asdict(curve) | {"successes": None},
        "difficulty": curve and _difficulty(results, curve),
    }


def _columns(table: list[list[str]], names: list[str]) -> list[list[str]]:
    places = [0, *map(table[0].index, names)]
    return [[row[index] for index in places] for row in table]


def _difficulty(results: Results, curve: Coverage) -> dict[str, Any]:
    def place(share: float) -> int:
        return sum((share > 0, share > 0.25, share > 0.5, share > 0.75, share == 1))

    groups = [
        [o for o in results.scored if place(curve.successes[o.id]) == b] for b in range(len(BINS))
    ]
    samples = {
        column.name: [fmean(o.answers[c].samples for o in g) if g else None for g in groups]
        for c, column in enumerate(results.header.columns)
        if column.method == "camd" and not column.settings.get("max_total_tokens")
    }
    return {"bins": BINS, "items": [len(group) for group in groups], "samples": samples}
