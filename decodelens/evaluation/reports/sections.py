"""The full report of a results file, as titled tables of text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from decodelens.evaluation.reports.formatting import (
    answer_count,
    caption,
    cells,
    grading_note,
    interval,
    method_cells,
    tabulate,
    with_unclear,
)
from decodelens.evaluation.reports.method_rows import (
    differing_commits,
    differing_settings,
    has_earlier_rules,
    method_rows,
)
from decodelens.evaluation.reports.selective import MEASURES, selective_curves
from decodelens.evaluation.reports.summary import (
    FEWEST_IMAGES,
    Summary,
    by_category,
    of_earlier,
)
from decodelens.evaluation.results import Column, Results

COVERAGES = (25, 50, 75, 100)
NOT_RECORDED = "not recorded"


@dataclass
class Section:
    title: str
    note: str
    rows: list[list[str]] = field(default_factory=list)  # The header first. Empty without data.


def sections(
    results: Results, summary: Summary, metrics: Sequence[str] | None = None
) -> Iterator[Section]:
    """Yields the main table, with these `metrics` or with all, and then the further tables."""
    note = f"{caption(summary)} {getattr(results.header, 'note', '')}".strip()
    yield Section(results.header.title or "Results", note, cells(summary, metrics=metrics))
    yield from superseded_rows(results)
    breakdowns = [*categories(results, summary), time_and_memory(summary)]
    for section in (*breakdowns, *confidence(results, summary), *steps_led(summary)):
        # Every table says that it is unfinished, because a table is often copied by itself.
        yield replace(section, note=f"{summary.unfinished} {section.note}".strip())


def superseded_rows(results: Results) -> Iterator[Section]:
    rows = [
        {
            "method": line.column.name,
            "items": f"{summary.items} of {summary.planned}",
            summary.main: interval(line.metrics[summary.main]),
            "unclear": answer_count(line.unclear),
            "marked by hand": answer_count(line.marked or None),
            "tokens": f"{line.tokens:.1f}",
            "passes": f"{line.forward_passes:.1f}",
        }
        for summary in of_earlier(results)
        for line in summary.lines
    ]
    if rows:
        note = (
            "These methods were started under other rules or with other weights, and were not "
            "continued. They cover fewer items, so they cannot be compared with the main table."
        )
        yield Section("Superseded rows", f"{results.unfinished} {note}".strip(), tabulate(rows))


def categories(results: Results, overall: Summary) -> Iterator[Section]:
    if not (summaries := by_category(results, overall)):
        if (count := len({outcome.subtask for outcome in results.scored})) > 1:
            yield Section("By category", f"The {count} categories are too many to list.")
        return
    first = next(iter(summaries.values()))
    rows = [["category", "items", *(line.column.name for line in first.lines)]]
    for name, summary in summaries.items():
        figures = (
            with_unclear(interval(line.metrics[summary.main]), line) for line in summary.lines
        )
        rows.append([name, str(summary.items), *figures])
    if len(rows) < len(rows[0]):  # Transpose, so that the table is taller than it is wide.
        rows = [list(column) for column in zip(*rows, strict=True)]
    note = f"Each figure is the {first.main}. {grading_note(overall)}".strip()
    if any(summary.too_few for summary in summaries.values()):
        note += f" A category with under {FEWEST_IMAGES} images has no interval."
    yield Section("By category", note, rows)


def time_and_memory(summary: Summary) -> Section:
    title, timed = "Time and memory", any(line.median_seconds for line in summary.lines)
    if not timed and not summary.peak_bytes:
        return Section(title, "These results hold no times and no peak memory.")
    sentences = ["Seconds are for one item, as the method would take alone."] if timed else []
    if summary.peak_bytes:
        gpu = summary.peak_gpu_bytes
        on_gpu = f", and {gpu / 1e9:.2f} GB on its GPUs" if gpu else ""
        sentences.append(
            f"Peak memory was {summary.peak_bytes / 1e9:.2f} GB for the whole process{on_gpu}."
        )
    if summary.batch_size > 1:
        sentences.append(
            f"Up to {summary.batch_size} items were decoded together. Where kernels are not "
            "batch-invariant, as on a GPU, that can change an answer by rounding; --batch-size 1 "
            "gives the exact answers."
        )
    rows = [
        {
            "method": line.column.name,
            "median seconds": f"{line.median_seconds:.2f}" if line.median_seconds else NOT_RECORDED,
            "95th percentile": f"{line.p95_seconds:.2f}" if line.p95_seconds else NOT_RECORDED,
        }
        for line in summary.lines
    ]
    return Section(title, " ".join(sentences), tabulate(rows) if timed else [])


def confidence(results: Results, summary: Summary) -> Iterator[Section]:
    title, first = "Accuracy against coverage", results.scored[0].answers[0]
    if "correct" not in first.counts or all(s.column.method != "camd" for s in summary.lines):
        return
    if not (curves := selective_curves(results)):
        yield Section(title, "These results do not hold a confidence for every answer.")
    elif summary.too_few:
        yield Section(title, f"This table needs at least {FEWEST_IMAGES} images.")
    else:
        rows = [
            {"method": curve.label, "confidence": curve.measure}
            | {f"surest {share}%": f"{curve.accuracy_at(share):.1f}" for share in COVERAGES}
            for curve in curves
        ]
        note = "The accuracy of each method on the share of items where it is most confident."
        note = f"{note} {grading_note(summary)}".strip()
        expected = [line.column.name for line in summary.lines if line.column.method in MEASURES]
        if missing := [label for label in expected if all(c.label != label for c in curves)]:
            note += f" No confidence was recorded for {', '.join(missing)}."
        yield Section(title, note, tabulate(rows))


def steps_led(summary: Summary) -> Iterator[Section]:
    title = "Steps led by each member"
    rows = [
        {"method": line.column.name, "member": model.split("/")[-1], "steps": f"{share:.1f}%"}
        for line in summary.lines
        for model, share in zip(line.column.models, line.steps_led or (), strict=False)
    ]
    if rows:
        note = "A member leads a step when it has the most weight. A tie is shared."
        yield Section(title, note, tabulate(rows))
    elif any(line.column.method == "ated" and line.column.models[1:] for line in summary.lines):
        yield Section(title, "These results do not record which member led each step.")


def side_by_side(summaries: Mapping[str, Summary], metrics: Mapping[str, Sequence[str]]) -> Section:
    """Returns one table with a row for each method and columns for each file.

    A file that has no entry in `metrics` shows its main metric, unclear answers and passes.
    """
    methods = method_rows(summaries)
    columns = [method.column for method in methods]
    rows = [{"method": _distinct_label(column, columns)} for column in columns]
    for file, summary in summaries.items():
        names = metrics.get(file, [summary.main, "unclear", "passes"])
        for method, row in zip(methods, rows, strict=True):
            line = method.lines.get(file)
            figures = method_cells(line, summary) if line else {}
            row |= {f"{file}: {name}": figures.get(name, "") for name in names}
            has_verdict = summary.labelled and summary.main in names
            if line and has_verdict and line.verdict in ("better", "worse"):
                row[f"{file}: {summary.main}"] += f" {line.verdict}"
    notes = [f"{file}: {caption(summary, brief=True)}" for file, summary in summaries.items()]
    notes.append("Brackets are 95% bootstrap intervals over images. Costs are for one item.")
    if any(summary.labelled for summary in summaries.values()):
        notes.append("Better and worse are against the best greedy on the same images.")
    return Section("Results", " ".join(notes), tabulate(rows))


def _distinct_label(column: Column, columns: list[Column]) -> str:
    """Adds to the column's label whatever sets it apart from other columns with that label."""
    namesakes = [other for other in columns if other.label == column.label]
    words = [column.label, *([f"({column.variant})"] if column.variant else [])]
    if any(other.models != column.models for other in namesakes):
        words.append(f"on {', '.join(model.split('/')[-1] for model in column.models)}")
    if has_earlier_rules(column, namesakes):
        words.append("(earlier rules)")
    namesakes = [other for other in namesakes if other.versions == column.versions]
    words += [f"{name}={column.settings[name]}" for name in differing_settings(column, namesakes)]
    words += [f"@{commit}" for commit in differing_commits(column, namesakes)]
    return " ".join(words)
