"""Matches the methods of several results files, so that each method gets one row of a table."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from decodelens.evaluation.reports.summary import MethodSummary, Summary
from decodelens.evaluation.results import Column
from decodelens.evaluation.versions import rule_versions


class MethodRow(NamedTuple):
    column: Column
    lines: dict[str, MethodSummary]  # By the name of each file that has the method.


def method_rows(summaries: Mapping[str, Summary]) -> list[MethodRow]:
    """Methods of different files share a row only if they ran under the same conditions."""
    rows: list[MethodRow] = []
    for file, summary in summaries.items():
        open_rows = list(rows)
        for line in summary.lines:
            matches = (r for r in open_rows if _same_conditions(r.column, line.column))
            row = next((row for row in matches if file not in row.lines), None)
            if row is None:
                rows.append(row := MethodRow(line.column, {}))
            row.lines[file] = line
    return rows


def _same_conditions(first: Column, second: Column) -> bool:
    fields = ("label", "models", "settings", "versions", "variant")
    if any(getattr(first, field) != getattr(second, field) for field in fields):
        return False
    return not differing_commits(first, [second])


def differing_settings(column: Column, others: Sequence[Column]) -> list[str]:
    """The names of the column's settings that have another value in one of the others."""
    return [
        name
        for name, value in column.settings.items()
        if any(other.settings.get(name) != value for other in others)
    ]


def differing_commits(column: Column, others: Sequence[Column]) -> list[str]:
    """The column's Hub commits, abbreviated, for which one of the others records another."""
    return [
        commit[:7]
        for source, commit in (column.revisions or {}).items()
        if any((other.revisions or {}).get(source, commit) != commit for other in others)
    ]


def has_earlier_rules(column: Column, others: Sequence[Column]) -> bool:
    """Whether the column's rules are out of date and differ from those of one of the others."""
    outdated = column.versions != rule_versions(column.method, column.settings)
    return outdated and any(other.versions != column.versions for other in others)
