"""A batch in a server's data folder, as if the page had run it."""

import json
import shutil
from contextlib import contextmanager

from decodelens.evaluation.results import write_results
from tests.support.results import results
from tests.support.runs import recorded

NAME = "20260101-000000-pets"


@contextmanager
def cats_and_dogs(server_folder, differing, identical):
    """Yields the batch's folder. Greedy always says "cat", and VCD says "dog" where they differ."""
    items, run = differing + identical, recorded("easy")
    evaluation = results({"greedy": [1] * items, "vcd": [0] * differing + [1] * identical})
    for outcome in evaluation.outcomes:
        outcome.run = run
    folder = server_folder / "home" / "evaluations" / NAME
    folder.mkdir(parents=True)
    write_results(folder / "results.jsonl", evaluation)
    request = {"title": "Pets"}
    manifest = {"created": "2026-01-01T00:00:00+00:00", "items": items, "files": []}
    (folder / "evaluation.json").write_text(json.dumps(manifest | {"request": request}))
    try:
        yield folder
    finally:
        shutil.rmtree(folder)
