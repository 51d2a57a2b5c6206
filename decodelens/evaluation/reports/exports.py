"""Answers in the forms that the official scorers and spreadsheets read."""

import csv
import io
import json
import re
from collections import defaultdict
from pathlib import Path

from decodelens.errors import InputError
from decodelens.evaluation.results import Outcome, Results
from decodelens.evaluation.scorers.base import credit
from decodelens.files import write_atomically


def export(results: Results, folder: Path, order: list[str]) -> None:
    """In the `order` of the data's ids: POPE's script pairs answers with labels by line."""
    place = {name: at for at, name in enumerate(order)}
    outcomes = sorted(results.outcomes, key=lambda outcome: place.get(outcome.id, len(place)))
    files = {"answers.csv": as_csv(Results(results.header, outcomes))}
    for c, column in enumerate(results.header.columns):
        name = f"{c + 1}-{_file_name(column.label)}"
        pairs = [(o, "" if o.error else o.answers[c].text) for o in outcomes]
        files |= _official(results.header.kind, name, pairs)
    for name, content in files.items():
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"The folder {folder} cannot be made: {error.strerror}.") from error
        write_atomically(folder / name, content.encode())


def _official(kind: str, name: str, pairs: list[tuple[Outcome, str]]) -> dict[str, str]:
    if kind == "pope":
        rows = (
            {"question_id": _id(o), "question": o.question, "answer": text, "text": text}
            for o, text in pairs
        )
        return {f"{name}.jsonl": "".join(json.dumps(row) + "\n" for row in rows)}
    if kind == "mme":
        files: dict[str, str] = defaultdict(str)
        for o, text in pairs:
            cells = (o.media, o.question, o.truth[0].title(), " ".join(text.split()))
            files[f"{name}/{_file_name(o.subtask)}.txt"] += "\t".join(cells) + "\n"
        return files
    keys = ("image_id", "caption") if kind == "chair" else ("question_id", "answer")
    listed = [{keys[0]: _id(outcome), keys[1]: text} for outcome, text in pairs]
    return {f"{name}.json": json.dumps(listed, indent=1)}


def as_csv(results: Results) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    names = "id media question truth method answer verdict correct tokens seconds error"
    writer.writerow([*names.split(), "category", "passes", "confidence"])
    for o in results.outcomes:
        start = [as_text(cell) for cell in (o.id, o.media, o.question, " | ".join(o.truth))]
        if o.error:
            writer.writerow([*start, *[""] * 6, as_text(o.error), as_text(o.subtask), "", ""])
        for column, answer in zip(results.header.columns, o.answers, strict=False):
            texts = map(as_text, (column.label, answer.text, answer.verdict))
            cost = (answer.cost.tokens, answer.cost.seconds or None)
            more = (as_text(o.subtask), answer.cost.forward_passes, answer.confidence)
            writer.writerow([*start, *texts, credit(answer.counts), *cost, "", *more])
    return "\ufeff" + buffer.getvalue()  # Without the mark, Excel guesses a legacy encoding.


def as_text(cell: str) -> str:
    """A spreadsheet would run '=1+1', drop the zeros of '007' and make a date of '3/4'."""
    return f"'{cell}" if re.match(r"[\t\r]|\s*[=+\-@]|0\d+$|\d+[/:-][\d/:-]+$", cell) else cell


def _id(outcome: Outcome) -> int | str:
    return int(outcome.id) if re.fullmatch(r"0|[1-9][0-9]{0,17}", outcome.id) else outcome.id


def _file_name(label: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", label)[:100]
