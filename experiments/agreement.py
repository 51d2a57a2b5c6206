"""Grade the same answers here and with lmms-eval, and write the agreement into docs/scoring.md."""

import argparse
import json
import math
import random
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import assets
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.results import Column, Graded, Header, Outcome, Results, read_results
from decodelens.evaluation.scorers import grade_answer, mme, pope, vqa
from decodelens.evaluation.scorers.question import read_question
from decodelens.records.run import Cost
from experiments.blocks import DOCS, write_block

OPTIONS = {"A": "cat", "B": "dog", "C": "horse", "D": "cow"}
QUESTION = "Which animal is it?\n" + "\n".join(f"{k}. {text}" for k, text in OPTIONS.items())
# X is the letter that is meant, Y another one, and the lower-case names are their options.
FORMS = {
    "a letter alone or with its option": "{X}|{X}.|({X})|{X}. {x}|({X}) {x}|Answer: {X}|"
    "The answer is {X}.|The answer is ({X}).|Option {X}",
    "a letter with reasons, or only the option's text": "The answer is {X} because a {y} is "
    "not.|{X}\nA {y} would look different.|Not ({Y}); it is ({X}).|{X}, not {Y}|It is a {x}.|"
    "({X}) fits better than ({Y}).|{Y} is wrong. {X} is correct.|**{X}**|A {x}.",
}
PIECES = [
    *"a an The two Ten none 3 1,000 2.5 .5 dog Dogs it's don't dont isnt we'll well I'm im".split(),
    *"o'clock oclock theyre they're youd've you'dve y'all yall T-shirt a/b U.S. (x) é".split(),
    *".,;:!?-/'\"[]{}=+\\_<>@`$%\n\t",
]
STARTS = ["Yes", "no", "NO", "y", "N", "Not", "Snow", "eyes", "I know", "Maybe", "", "**", "Nope"]


def published(name: str) -> list[Outcome]:
    return read_results(assets.RESULTS / f"{name}.jsonl.gz").scored


def cases() -> dict[str, Any]:
    draw = random.Random(0)
    short = [[answer.text for answer in outcome.answers] for outcome in published("vqa")]
    votes = [
        (answer, draw.choices(item_answers, k=10))
        for item_answers in short
        for answer in item_answers
    ]
    for _ in range(2000):
        parts = draw.choices(PIECES, k=3)
        spellings = [
            "".join(
                draw.choice([p, p, p.replace("'", ""), ""]) + draw.choice(["", " "]) for p in parts
            )
            for _ in range(11)
        ]
        votes.append((spellings[0], spellings[1:]))
    # lmms-eval takes only the bare word, so that "Yes." would always be wrong.
    yes_no = [
        (a.text.removesuffix("."), o.truth[0]) for o in published("yes-no") for a in o.answers
    ]
    odd = [f"{a}{gap}{b}" for a in STARTS for gap in ("", " ", ". ", ", ") for b in STARTS]
    run = [
        {"question_id": f"{subtask}/{image}", "category": subtask, "answer": label}
        | {"text": draw.choice([label, label, *STARTS[:6]])}
        for subtask in " ".join(mme.TOTALS.values()).replace("ocr", "OCR").split()
        for image in range(draw.randint(20, 60))
        for label in ("Yes", "No")
    ]
    pairs = [(X, Y) for X in OPTIONS for Y in OPTIONS if X != Y]
    meant = {
        name: {
            form.format(X=X, Y=Y, x=OPTIONS[X], y=OPTIONS[Y]): X
            for form in forms.split("|")
            for X, Y in pairs
        }
        for name, forms in FORMS.items()
    }
    texts = [a.text for o in published("yes-no") for a in o.answers] + odd
    by_scorer = {"votes": votes, "pope": yes_no, "mme": texts, "mme_run": run}
    return by_scorer | {"options": OPTIONS, "letters": meant}


def mme_totals(run: list[dict[str, str]]) -> list[float]:
    outcomes = []
    for n, row in enumerate(run):
        verdict, counts = mme.grade(row["text"], row["answer"].lower())
        answer = Graded(text=row["text"], verdict=verdict, counts=counts, cost=Cost())
        about = {"media": row["question_id"], "subtask": row["category"], "question": ""}
        outcomes.append(Outcome.model_validate({"id": str(n), "answers": [answer], **about}))
    header = Header(kind="mme", columns=[Column(label="", method="greedy", models=[])])
    metrics = summarise(Results(header, outcomes)).lines[0].metrics
    return [metrics[total].value for total in mme.TOTALS]


def agreeing(ours: Iterable[Any], theirs: Iterable[Any]) -> str:
    same = [
        a == b or (isinstance(a, float) and math.isclose(a, b, abs_tol=1e-9))
        for a, b in zip(ours, theirs, strict=True)
    ]
    return f"{sum(same):,} of {len(same):,}"


def table(inputs: dict[str, Any], theirs: dict[str, Any]) -> str:
    votes = [
        grade_answer("vqa", "", answer, references, votes=True).counts["correct"]
        for answer, references in inputs["votes"]
    ]
    fair = [pope.grade(*pair).counts["fair_correct"] for pair in inputs["pope"]]
    parsed = [mme.official(answer) or "other" for answer in inputs["mme"]]
    rows = [
        ("VQA accuracy", "TextVQA's", agreeing(votes, theirs["textvqa"])),
        ("VQA accuracy", "VizWiz's", agreeing(votes, theirs["vizwiz"])),
        ("MME's parser", "MME's", agreeing(parsed, theirs["mme"])),
        ("MME's two totals", "MME's", agreeing(mme_totals(inputs["mme_run"]), theirs["totals"])),
        ("POPE's fair reading", "POPE's", agreeing(fair, theirs["pope"])),
    ]
    for name, meant in inputs["letters"].items():
        ours = [vqa.verdict(read_question(QUESTION), answer) for answer in meant]
        rule = f"Multiple choice: {name} (ours reads {agreeing(ours, meant.values())} as meant)"
        rows.append((rule, "MMMU's", agreeing(ours, theirs["mmmu"][name])))
        rows.append(("The same", "`extract_mcq_answer`", agreeing(ours, theirs["extract"][name])))
    head = [("our rule", f"lmms-eval {theirs['version']}", "same result"), ("---",) * 3]
    return "\n".join(f"| {' | '.join(row)} |" for row in (*head, *rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of an environment that has lmms-eval")
    command = [parser.parse_args().python, "-P", str(Path(__file__).with_name("lmms_grades.py"))]
    inputs = cases()
    done = subprocess.run(command, input=json.dumps(inputs), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    print(fresh := table(inputs, json.loads(done.stdout)))
    write_block(DOCS / "scoring.md", "agreement", fresh)


if __name__ == "__main__":
    main()
