"""All that is reported of results, as titled tables of text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from decodelens.evaluation.reports.formatting import caption, cells, interval, tabulate
from decodelens.evaluation.reports.selective import MEASURES, selective_curves
from decodelens.evaluation.reports.summary import (
    FEWEST_IMAGES,
    TOO_FEW,
    MethodSummary,
    Summary,
    by_category,
    summarise,
)
from decodelens.evaluation.results import Column, Results

COVERAGES = (25, 50, 75, 100)
LACKING = "not recorded"


@dataclass
class Section:
    title: str
    note: str
    rows: list[list[str]] = field(default_factory=list)  # The header first; none if it lacks data.


def sections(results: Results, summary: Summary, narrow: bool = False) -> Iterator[Section]:
    note = f"{caption(summary)} {getattr(results.header, 'note', '')}".strip()
    yield Section(results.header.title or "Results", note, cells(summary, narrow=narrow))
    yield from categories(results)
    yield time_and_memory(summary)
    yield from confidence(results, summary)
    yield from steps_led(summary)


def categories(results: Results) -> Iterator[Section]:
    if not (summaries := by_category(results)):
        if (count := len({outcome.subtask for outcome in results.scored})) > 1:
            yield Section("By category", f"The {count} categories are too many to list.")
        return
    first = next(iter(summaries.values()))
    rows = [["category", "items", *(line.column.label for line in first.lines)]]
    for name, summary in summaries.items():
        figures = (interval(line.metrics[summary.main]) for line in summary.lines)
        rows.append([name, str(summary.items), *figures])
    if len(rows) < len(rows[0]):  # The longer side goes down the page.
        rows = [list(column) for column in zip(*rows, strict=True)]
    note = f"Each figure is the {first.main}."
    if any(summary.too_few for summary in summaries.values()):
        note += f" Under {FEWEST_IMAGES} images are {TOO_FEW}, and have no interval."
    yield Section("By category", note, rows)


def time_and_memory(summary: Summary) -> Section:
    def row(line: MethodSummary) -> dict[str, str]:
        figures = {
            "median seconds": line.median_seconds,
            "95th percentile": line.p95_seconds,
            "peak GB": line.peak_bytes and line.peak_bytes / 1e9,
        }
        return {
            "method": line.column.label,
            **{name: f"{value:.2f}" if value else LACKING for name, value in figures.items()},
            "peak GPU GB": f"{line.peak_gpu_bytes / 1e9:.2f}" if line.peak_gpu_bytes else "",
        }

    if not any(line.median_seconds or line.peak_bytes for line in summary.lines):
        return Section("Time and memory", "These results hold no times and no peak memory.")
    note = (
        "Seconds are for one item, as the method would take alone. Memory is the whole process's, "
        "so methods that ran together share one peak."
    )
    return Section("Time and memory", note, tabulate([row(line) for line in summary.lines]))


def confidence(results: Results, summary: Summary) -> Iterator[Section]:
    title, first = "Accuracy against coverage", results.scored[0].answers[0]
    if "correct" not in first.counts or all(s.column.method != "camd" for s in summary.lines):
        return
    if not (curves := selective_curves(results)):
        yield Section(title, "These results do not hold a confidence for every answer.")
    elif summary.too_few:
        yield Section(title, f"Under {FEWEST_IMAGES} images are {TOO_FEW}.")
    else:
        rows = [
            {"method": curve.label, "confidence": curve.measure}
            | {f"surest {share}%": f"{curve.accuracy_at(share):.1f}" for share in COVERAGES}
            for curve in curves
        ]
        note = "The accuracy of each method on the share of items that it is surest of."
        lacking = [line.column.label for line in summary.lines if line.column.method in MEASURES]
        if lacking := [label for label in lacking if all(c.label != label for c in curves)]:
            note += f" No confidence was recorded for {', '.join(lacking)}."
        yield Section(title, note, tabulate(rows))


def steps_led(summary: Summary) -> Iterator[Section]:
    title = "Steps led by each member"
    rows = [
        {"method": line.column.label, "member": model.split("/")[-1], "steps": f"{share:.1f}%"}
        for line in summary.lines
        for model, share in zip(line.column.models, line.steps_led or (), strict=False)
    ]
    if rows:
        note = "A member leads a step when it has the most weight. A tie is shared."
        yield Section(title, note, tabulate(rows))
    elif any(line.column.method == "ated" and line.column.models[1:] for line in summary.lines):
        yield Section(title, "These results do not hold which member led each step.")


def side_by_side(files: Mapping[str, Results]) -> Section:
    """A row for each method, and for each file its main metric. No figure spans two files."""
    methods: list[tuple[Column, dict[str, str]]] = []
    notes = []
    for name, results in files.items():
        summary = summarise(results)
        notes.append(f"{name}: {caption(summary, brief=True)}")
        for line in summary.lines:
            row = next((row for column, row in methods if _alike(column, line.column)), None)
            if row is None:
                methods.append((line.column, row := {}))
            told = line.verdict in ("better", "worse") and summary.main != "changed"
            score = interval(line.metrics[summary.main])
            row[f"{name}: {summary.main}"] = f"{score} {line.verdict}" if told else score
            row[f"{name}: passes"] = f"{line.forward_passes:.1f}"
    columns = [column for column, _ in methods]
    rows = [{"method": _distinct(column, columns)} | row for column, row in methods]
    notes.append("Brackets are 95% bootstrap intervals over images; passes are for one item.")
    notes.append("Better and worse are against the best greedy on the same images.")
    return Section("Results", " ".join(notes), tabulate(rows))


def _alike(one: Column, other: Column) -> bool:
    return (one.key, one.settings) == (other.key, other.settings)


def _distinct(column: Column, columns: list[Column]) -> str:
    """Its label, and whatever sets it apart from others of that label."""
    others = [each for each in columns if each.label == column.label]
    words = [column.label]
    if any(each.models != column.models for each in others):
        words.append(f"on {', '.join(model.split('/')[-1] for model in column.models)}")
    for name, value in column.settings.items():
        if any(each.settings.get(name) != value for each in others):
            words.append(f"{name}={value}")
    return " ".join(words)
