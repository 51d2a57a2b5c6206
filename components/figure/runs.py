"""Builds a sheet from runs, with one row for each."""

from collections import Counter
from collections.abc import Hashable, Sequence

from decodelens.records.run import Result, Run

from .cells import add_remarks, make_cell
from .columns import choose_columns, name_columns
from .disputes import disputed_words
from .sheet import Column, Options, Row, Sheet


def sheet_of_runs(runs: Sequence[Run], options: Options) -> Sheet:
    """Answers share a column only if their method, models and settings are the same."""
    columns: dict[Hashable, Column] = {}
    answers: list[dict[Column, Result]] = []
    for run in runs:
        repeats: Counter[Hashable] = Counter()
        answers.append({})
        for position, result in enumerate(run.results, 1):
            key = (result.method, *result.models, repr(result.settings), _caveat(result))
            repeats[key] += 1
            column = columns.setdefault((key, repeats[key]), _column(run, result, len(runs) == 1))
            column.positions.add(position)
            answers[-1][column] = result
    shown_columns = choose_columns(list(columns.values()), options.columns)
    rows = [
        _row(run, [results.get(column) for column in shown_columns])
        for run, results in zip(runs, answers, strict=True)
    ]
    sheet = Sheet(shown_columns, rows, name_columns(shown_columns, options))
    if any(column.models for column in shown_columns):  # A pasted text was not decoded.
        sheet.conditions = [
            _per_row("Seed", [run.seed for run in runs]),
            _per_row("Token limit", [run.max_new_tokens for run in runs]),
        ]
    add_remarks(sheet)
    return sheet


def plain_title(result: Result) -> str:
    """The method's title without the name of its reduced form on a served model."""
    return (result.title or result.method).removesuffix(f" ({result.variant})")


def _column(run: Run, result: Result, is_only_run: bool) -> Column:
    branch = result.branch
    return Column(
        method=result.method,
        title=plain_title(result),
        models=result.models,
        settings=result.settings,
        labels=[],
        positions=set(),
        changes=[f"{name}={result.settings.get(name)}" for name in result.changed],
        preset=run.preset if result.models else "",
        caveat=_caveat(result),
        is_what_if=branch is not None,
        # A what-if is shown by default only in a figure of one run, and only if it has diverged.
        is_default=not branch or (is_only_run and len(result.token_ids) > branch.step),
    )


def _row(run: Run, results: Sequence[Result | None]) -> Row:
    topic, spans = disputed_words(run, [result for result in results if result])
    cells = [make_cell(r, run, spans.get(id(r), ())) if r else None for r in results]
    return Row(run, cells, topic=topic, runs=[run])


def _caveat(result: Result) -> str:
    return ", ".join(filter(None, [result.variant, _what_if(result)]))


def _what_if(result: Result) -> str:
    if not result.branch:
        return ""
    position = result.branch.step
    token = "".join(
        [step.label for step in result.steps[position : position + 1]]
        or result.pieces[position : position + 1]
    )
    quoted = f" “{token.strip() or token}”" if token else ""
    return f"what if{quoted} at step {position + 1}"


def _per_row(name: str, values: Sequence[int]) -> str:
    if len(set(values)) == 1:
        return f"{name} {values[0]}."
    return f"{name}s, by row: {', '.join(map(str, values))}."
