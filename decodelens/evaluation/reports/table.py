"""The summary as plain numbers, for a program or a spreadsheet."""

import csv
import io
import json
import shutil
from collections.abc import Mapping
from typing import Any

from decodelens.evaluation.reports.bootstrap import Estimate
from decodelens.evaluation.reports.exports import as_text
from decodelens.evaluation.reports.formatting import plain
from decodelens.evaluation.reports.sections import sections
from decodelens.evaluation.reports.summary import MethodSummary, Summary, by_category, summarise
from decodelens.evaluation.results import Results

Row = dict[str, Any]


class SummaryTable(list[Row]):
    """A dict for each method, in which a figure that is lacking is None. It prints as tables."""

    def __init__(self, results: Results) -> None:
        self.results, self._summary = results, summarise(results)
        super().__init__(_row(line, self._summary) for line in self._summary.lines)

    @property
    def categories(self) -> dict[str, list[Row]]:
        """The same rows for each category of the data."""
        return {
            name: [_row(line, summary) for line in summary.lines]
            for name, summary in by_category(self.results).items()
        }

    def __str__(self) -> str:
        width = shutil.get_terminal_size((140, 24)).columns
        return "\n\n".join(
            f"{each.title}: {each.note}" + (f"\n\n{plain(each.rows, width)}" if each.rows else "")
            for each in sections(self.results, self._summary)
        )


def _row(line: MethodSummary, summary: Summary) -> Row:
    column, own = line.column, line.own_greedy
    row: Row = {"method": column.label, "models": column.models, "settings": column.settings}
    row |= {"items": summary.items, "images": summary.images, "seeds": len(line.places)}
    row["scorer_version"] = summary.scorer_version
    for name, estimate in line.metrics.items():
        row |= _with_interval(name, estimate) | {f"{name}_sd": line.spread.get(name)}
    if summary.main != "changed":  # With no labels, nothing is better or worse.
        row |= _with_interval("against_best", line.differences[summary.main])
        row["against_best_verdict"] = line.verdict
        row |= _with_interval("against_own", own.difference if own else None)
        row["against_own_verdict"] = own.verdict if own else None
    row |= {"tokens": line.tokens, "passes": line.forward_passes, "samples": line.samples or None}
    row["seconds"] = line.seconds or None
    names = "median_seconds p95_seconds peak_bytes peak_gpu_bytes confident_accuracy steps_led"
    return row | {name: getattr(line, name) for name in names.split()}


def _with_interval(name: str, estimate: Estimate | None) -> Row:
    low, high = estimate[1:] if estimate and estimate.has_interval else (None, None)
    return {name: estimate.value if estimate else None, f"{name}_low": low, f"{name}_high": high}


def summary_csv(files: Mapping[str, Results]) -> str:
    """A row for each file and method, and then for each category."""
    rows = []
    for name, results in files.items():
        table = SummaryTable(results)
        for category, own in [("", table), *table.categories.items()]:
            start = {"results": name, "kind": results.header.kind, "category": category}
            rows += [start | row for row in own]
    names, buffer = list(dict.fromkeys(name for row in rows for name in row)), io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(as_text, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return "\ufeff" + buffer.getvalue()  # Without the mark, Excel guesses a legacy encoding.


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        return round(value, 4) + 0
    return as_text(value) if isinstance(value, str) else value
