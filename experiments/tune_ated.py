"""Search ATED's settings on short questions about COCO photographs. A stopped run resumes.

WORK keeps each photograph's logits for every answer prefix that some setting reaches. Settings that
agree therefore share their forward passes, and a second search needs few new ones.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice, product
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from decodelens import load_media
from decodelens.backend.ensemble import end_tokens, joint_vocabulary
from decodelens.backend.local.binding import bind
from decodelens.backend.local.bound_model import BoundModel
from decodelens.backend.local.checkpoint import Checkpoint
from decodelens.backend.local.loading.device import pick_device
from decodelens.backend.local.loading.pool import Lease
from decodelens.backend.protocol import CostMeter, Rows, RunInput, View
from decodelens.conversation import Conversation
from decodelens.evaluation.reports.formatting import markdown
from decodelens.evaluation.scorers.chair import Objects
from decodelens.lineups import DEFAULT, LINEUPS
from decodelens.methods.ated import AtedSettings, fuse_step
from decodelens.seeds import media_seed
from experiments.arguments import data_parser
from experiments.blocks import DOCS, write_block
from experiments.tuning_questions import Question, read_questions

KEPT = 300  # Only each stream's likeliest tokens are kept. The others have negligible mass.
TOKENS = 4
NUMBERS = ("zero", "one", "two", "three", "four", "five", "six")
# The docs show the paper's settings, three partial remedies, `tuned`, and no contrast.
SHOWN = [(1, 0, "ugo"), (1, 0.5, "ugo"), (1, 0, "uniform"), (0.5, 0, "inverse_entropy")]
SHOWN += [(0.25, 0.5, "uniform"), (0, 0, "uniform")]
Prefix = tuple[int, ...]
Kept = tuple[Tensor, Tensor]  # Token ids, and [models, clean and noised, those tokens] logits.


def grid() -> Iterator[dict[str, Any]]:
    weightings = ("ugo", "inverse_entropy", "uniform")
    for alpha, beta, weighting in product((0, 0.25, 0.5, 1), (0, 0.1, 0.5), weightings):
        if alpha or not beta:
            yield {"alpha": alpha, "beta": beta, "weighting": weighting}
            if weighting != "ugo":
                yield {"alpha": alpha, "beta": beta, "weighting": weighting, "mix": "probabilities"}


def name_of(settings: dict[str, Any]) -> str:
    return " ".join(["ated", *(f"{key}={value}" for key, value in settings.items())])


def answer(models: list[BoundModel], known: dict[Prefix, Kept]) -> dict[str, str]:
    """Each member's greedy answer, and each setting's."""
    ends = end_tokens(models)

    @cache
    def streams() -> list[Rows]:
        return [model.prefill(View(), View(noise=500)) for model in models]

    def after(prefix: Prefix) -> Kept:
        if prefix not in known:
            for rows in streams():
                fed = rows.tokens[0]
                same = next(n for n in range(len(fed), -1, -1) if tuple(fed[:n]) == prefix[:n])
                rows.truncate(same)
                for token in prefix[same:]:
                    rows.step([token, token])
            logits = joint_vocabulary(models).align([rows.logits for rows in streams()]).cpu()
            ids = logits.topk(KEPT).indices.unique()
            known[prefix] = (ids, logits[..., ids])
        return known[prefix]

    def write(choice: int | AtedSettings) -> str:
        prefix: Prefix = ()
        # A full stop ends these answers, and waiting for the end token would double the passes.
        while len(prefix) < TOKENS and "." not in models[0].vocabulary.decode(prefix):
            ids, logits = after(prefix)
            scores = (
                logits[choice, 0] if isinstance(choice, int) else fuse_step(logits, choice).logits
            )
            if (token := int(ids[scores.argmax()])) in ends:
                break
            prefix = (*prefix, token)
        return models[0].vocabulary.decode(prefix).strip()

    greedy = {f"greedy {model.name.split('/')[-1]}": write(n) for n, model in enumerate(models)}
    return greedy | {name_of(values): write(AtedSettings(**values)) for values in grid()}


def photograph(
    path: Path, questions: list[Question], members: list[Checkpoint], work: Path
) -> Iterator[dict[str, Any]]:
    saved, media = work / "logits" / f"{path.name}.pt", load_media(path)
    known: dict[str, dict[Prefix, Kept]] = torch.load(saved) if saved.exists() else {}
    for question in questions:
        conversation, seed = Conversation.about([media], question.text), media_seed(0, media.sha256)
        run_input = RunInput(conversation, seed, "low", work / "features")
        models = [bind(member, run_input, CostMeter()) for member in members]
        texts = answer(models, known.setdefault(question.text, {}))
        yield {"file": path.name, **vars(question), "texts": texts}
    torch.save(known, saved)


def is_right(row: dict[str, Any], text: str, objects: Objects) -> bool:
    if row["kind"] == "name":
        return not set(row["answers"]).isdisjoint(objects.mentions(text))
    word = text.lower().strip(" .")
    return (str(NUMBERS.index(word)) if word in NUMBERS else word) in row["answers"]


def table(rows: list[dict[str, Any]], objects: Objects, settings: list[dict[str, Any]]) -> str:
    """Accuracy, and how a setting does where both members are right, or only one of them."""
    graded = [{n: is_right(row, t, objects) for n, t in row["texts"].items()} for row in rows]
    members = [tuple(grades.values())[:2] for grades in graded]
    cases = {"both right": (True, True), "first only": (True, False), "second only": (False, True)}
    lines = [["method", "accuracy", *(f"{t}, of {members.count(c)}" for t, c in cases.items())]]
    for name in [*list(graded[0])[:2], *map(name_of, settings)]:
        outcomes = [(grades[name], case) for grades, case in zip(graded, members, strict=True)]
        accuracy = f"{100 * fmean(right for right, _ in outcomes):.1f}"
        lines.append([name, accuracy, *(str(outcomes.count((True, c))) for c in cases.values())])
    photographs = len({row["file"] for row in rows})
    return f"{len(rows)} questions on {photographs} photographs.\n\n{markdown(lines)}"


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--limit", type=int, help="take the first so many photographs")
    parser.add_argument("--publish", action="store_true", help="write the table into the docs")
    args = parser.parse_args()
    (args.work / "logits").mkdir(parents=True, exist_ok=True)
    listed = read_questions(args.data / "coco/instances_val2017_tuning.json")
    rows = []
    with Lease(pick_device()) as lease:
        members = [lease.checkpoint(model) for model in LINEUPS[DEFAULT]]
        for name, questions in islice(listed, args.limit):
            rows += photograph(args.data / "coco/images" / name, questions, members, args.work)
    objects = Objects((args.data / "chair/synonyms.txt").read_text(encoding="utf-8"))
    print(table(rows, objects, list(grid())))
    if args.publish:
        shown = [{"alpha": a, "beta": b, "weighting": w} for a, b, w in SHOWN]
        write_block(DOCS / "results.md", "search: ated", table(rows, objects, shown))


if __name__ == "__main__":
    main()
