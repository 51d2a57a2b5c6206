"""Writes one or more results files as a table or a plot."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from decodelens.errors import InputError
from decodelens.evaluation.reports.formatting import as_markdown, markdown
from decodelens.evaluation.reports.latex import latex
from decodelens.evaluation.reports.metric_choice import choose_metrics, default_metrics
from decodelens.evaluation.reports.paper_table import paper_table
from decodelens.evaluation.reports.sections import Section, sections, side_by_side
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.reports.table import SummaryTable, summary_csv
from decodelens.evaluation.results import Results, is_results_file, read_results
from decodelens.files import check_writable, write_atomically

TABLES, PLOTS = ("tex", "md", "csv"), ("svg", "png", "pdf")


def results_among(sources: object) -> dict[str, Results]:
    """Reads the results in `sources`, and gives each a unique name. Empty if there are none."""
    is_list = isinstance(sources, list | tuple) and not isinstance(sources, SummaryTable)
    files: dict[str, Results] = {}
    entries = list(sources) if is_list else [sources]  # type: ignore[call-overload]
    for entry in entries:
        if isinstance(entry, SummaryTable):
            name, results = entry.results.header.title or "Results", entry.results
        elif isinstance(entry, str | os.PathLike) and is_results_file(path := Path(entry)):
            name, results = Path(path.name.removesuffix(".gz")).stem, read_results(path)
            others = (Path(e) for e in entries if isinstance(e, str | os.PathLike) and e != entry)
            if any(other.name == path.name for other in others):
                name = f"{path.resolve().parent.name}/{name}"
        else:
            continue
        files[f"{name} ({len(files) + 1})" if name in files else name] = results
    if files and len(files) < len(entries):
        raise InputError("A report is made of runs or results, not both.")
    return files


def write_report(
    files: Mapping[str, Results],
    path: Path,
    against: str | None,
    metrics: Sequence[str] | None = None,
) -> None:
    """Writes a table or a plot, as the suffix of `path` says.

    Args:
        files: The results, by the names that the report gives them.
        path: The file to write.
        against: The horizontal axis of a plot.
        metrics: The columns of a table. By default LaTeX has the main metric and one cost, and
            Markdown and CSV have everything.
    """
    if (kind := path.suffix.lower()[1:]) not in (*TABLES, *PLOTS):
        suffixes = ", ".join(f".{suffix}" for suffix in (*TABLES, *PLOTS))
        raise InputError(f"The name of a report of results must end in one of {suffixes}.")
    if against and kind in TABLES:
        raise InputError("Only a plot is drawn against a cost; name a .svg, .png or .pdf file.")
    if metrics is not None and kind in PLOTS:
        raise InputError("Only a table takes metrics; name a .tex, .md or .csv file.")
    check_writable(path)
    if kind in PLOTS:
        from decodelens.evaluation.reports.plots import draw  # Matplotlib is slow to import.

        content = draw(files, kind, against or "passes")
    elif kind == "csv":
        content = summary_csv(files, metrics).encode()
    elif kind == "tex":
        content = latex_table(files, path.stem, metrics).encode()
    else:
        content = as_document(_sections(files, metrics)).encode()
    write_atomically(path, content)


def latex_table(
    files: Mapping[str, Results], name: str, metrics: Sequence[str] | None = None
) -> str:
    """Returns the table for a paper, with a label that is made from `name`."""
    summaries = {file: summarise(results) for file, results in files.items()}
    if metrics is None:
        chosen = {file: default_metrics(summary) for file, summary in summaries.items()}
    else:
        chosen = choose_metrics(summaries, metrics)
    headers = {file: results.header for file, results in files.items()}
    return latex(paper_table(headers, summaries, chosen), name)


def _sections(files: Mapping[str, Results], metrics: Sequence[str] | None) -> list[Section]:
    summaries = {file: summarise(results) for file, results in files.items()}
    chosen = {} if metrics is None else choose_metrics(summaries, metrics)
    tables = [side_by_side(summaries, chosen)] if len(files) > 1 else []
    for file, results in files.items():
        for section in sections(results, summaries[file], chosen.get(file)):
            section.title = f"{file}: {section.title}" if len(files) > 1 else section.title
            tables.append(section)
    return tables


def as_document(tables: Iterable[Section]) -> str:
    blocks = []
    for section in tables:
        blocks += [f"## {as_markdown(section.title)}", as_markdown(section.note)]
        blocks += [markdown(section.rows)] if section.rows else []
    return "\n\n".join(blocks) + "\n"
