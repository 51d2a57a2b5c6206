"""A summary as rows of text, for the terminal, the page and the docs."""

from decodelens.evaluation.reports.summary import Estimate, MethodSummary, Summary


def interval(estimate: Estimate, signed: bool = False) -> str:
    value, low, high = (f"{round(x, 1) + 0:{'+' if signed else ''}.1f}" for x in estimate)
    return f"{value} [{low}, {high}]"


def cells(summary: Summary, seconds: bool = True) -> list[list[str]]:
    """The header row, then one row for each method."""
    rows = [_row(line, summary.main, seconds) for line in summary.lines]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    return [names, *([row[name] for name in names] for row in rows)]


def _row(line: MethodSummary, main: str, seconds: bool) -> dict[str, str]:
    row = {"method": line.column.label, main: interval(line.metrics[main])}
    if main != "changed":  # With no labels, nothing is better or worse.
        paired = f"{interval(line.differences[main], signed=True)} {line.verdict}"
        row["against best greedy"] = "reference" if line.verdict == "reference" else paired
    for name, estimate in line.metrics.items():
        row.setdefault(name, f"{estimate.value:.0f}" if name == "unparsed" else interval(estimate))
    sure = line.confident_accuracy
    return row | {
        "tokens": f"{line.tokens:.1f}",
        "passes": f"{line.forward_passes:.1f}",
        "seconds": f"{line.seconds:.2f}" if seconds else "",
        "samples": f"{line.samples:.1f}" if line.samples else "",
        "right when confident": "" if sure is None else f"{sure:.1f} of {line.confident}",
    }


def markdown(rows: list[list[str]]) -> str:
    ruled = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in ruled)


def plain(rows: list[list[str]], width: int) -> str:
    """Aligned columns, continued in further blocks where they do not fit the width."""
    widths = [max(len(row[c]) for row in rows) + 2 for c in range(len(rows[0]))]
    blocks = [[0]]
    for c in range(1, len(widths)):
        if len(blocks[-1]) > 1 and sum(widths[i] for i in (*blocks[-1], c)) > width:
            blocks.append([0])
        blocks[-1].append(c)
    return "\n\n".join(
        "\n".join("".join(row[c].ljust(widths[c]) for c in block).rstrip() for row in rows)
        for block in blocks
    )
