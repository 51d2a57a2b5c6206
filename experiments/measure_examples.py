"""Evaluate the questions on the example media, and pack the results for the Benchmarks tab.

The seconds are left out, so that the machine need not be idle.
"""

import argparse
from pathlib import Path

import assets
import decodelens
from decodelens.evaluation.results import Results, write_results

QUESTIONS = assets.EXAMPLES / "questions.csv"
PACKED = assets.RESULTS / "examples.jsonl.gz"
TITLE = "Questions on the example pictures"
NOTE = (
    "The questions are model-written and model-labelled, as an example of a report. "
    "Pictures: NASA, SpaceX, Brooklyn Museum, Stefan van der Walt and Rachel Michetti. "
    "Clips: Intel, CC BY 4.0."
)


def pack(results: Results) -> None:
    for outcome in results.outcomes:
        for run in outcome.runs:
            run.seconds = 0
        traces = [result for run in outcome.runs for result in run.results]
        for answer in (*outcome.answers, *traces):
            answer.cost.seconds = 0
    header = results.header.model_copy(update={"title": TITLE, "note": NOTE})
    write_results(PACKED, Results(header, results.outcomes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a .jsonl file to work in; the same one resumes")
    table = decodelens.evaluate(
        "vqa",
        QUESTIONS,
        out=parser.parse_args().out,
        methods=["ated", "camd"],
        preset="paper",
        detail="low",
        keep_traces=True,
        progress=lambda status: print(status.message, flush=True),
    )
    pack(table.results)
    print(table)


if __name__ == "__main__":
    main()
