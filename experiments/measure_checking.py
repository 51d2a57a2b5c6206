"""Measure the check on every member's greedy captions of COCO photographs.

The models' raw signals go to WORK/signals.jsonl, once for each photograph, so a stopped run resumes
and a change to the support needs no vision model. The files hold only our own text and numbers.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from decodelens.backend.local.bound_model import BoundModel
from decodelens.backend.local.segmented_model import SegmentedModel
from decodelens.backend.protocol import CostMeter, Limits, ModelSpec, RunInput, View
from decodelens.backend.registry import ModelLease
from decodelens.engine.checking import make_checker
from decodelens.engine.preparing import lease_for, load
from decodelens.engine.request import make_request
from decodelens.evaluation.scorers.chair import Objects
from decodelens.evidence.checker import Checker
from decodelens.evidence.concreteness import keep_visible
from decodelens.evidence.grounding import NO_PICTURE
from decodelens.evidence.phrases import asserted_phrases
from decodelens.evidence.regions import frames_of, heaviest_regions
from decodelens.evidence.support import cast_votes
from decodelens.evidence.text_models import TextModels
from decodelens.evidence.wording import question_about
from decodelens.inputs import read_input, snapshot
from experiments import checking_table
from experiments.arguments import created_folder
from experiments.checking_scores import PLACE, PROMPT, Boxes, first_mentions, score, text_of
from experiments.checking_table import Item, read_lines

TOKENS, ROWS = 128, 16


def read_truth(instances: Path, captions: Path | None, objects: Objects) -> dict[str, Boxes]:
    data = json.loads(instances.read_bytes())
    images = {image["id"]: image for image in data["images"]}
    names = {kind["id"]: objects.mentions(kind["name"])[0] for kind in data["categories"]}
    truth: dict[int, Boxes] = defaultdict(dict)
    for label in data["annotations"]:
        (x, y, w, h), image = label["bbox"], images[label["image_id"]]
        width, height = image["width"], image["height"]
        box = [x / width, y / height, (x + w) / width, (y + h) / height]
        truth[image["id"]].setdefault(names[label["category_id"]], []).append(box)
    for written in json.loads(captions.read_bytes())["annotations"] if captions else ():
        for name in objects.mentions(written["caption"]):
            truth[written["image_id"]].setdefault(name, [])
    return {images[number]["file_name"]: truth[number] for number in sorted(images)}


@torch.inference_mode()
def greedy_captions(model: BoundModel, paths: list[Path], most: int) -> Iterator[Item]:
    """Captions the photographs in one batch, which is several times faster on a CPU."""
    rows = model.prefill(*(View(pictures=snapshot(path).frames) for path in paths))
    taken: list[list[tuple[int, float]]] = [[] for _ in paths]
    live = list(range(len(paths)))
    for _ in range(most):
        logprobs, tokens = (values.tolist() for values in rows.logits.log_softmax(-1).max(-1))
        for row, token, logprob in zip(live, tokens, logprobs, strict=True):
            taken[row].append((token, round(logprob, 4)))
        going = [index for index, token in enumerate(tokens) if token not in model.vocabulary.ends]
        if not going:
            break
        rows.select(going)
        rows.step([tokens[index] for index in going])
        live = [live[index] for index in going]
    for path, steps in zip(paths, taken, strict=True):
        ids, logprobs = map(list, zip(*steps, strict=True))
        pieces = model.vocabulary.pieces(ids)
        yield {"file": path.name, "tokens": ids, "logprobs": logprobs, "pieces": pieces}


def write_captions(
    bound: Callable[[str], BoundModel], paths: list[Path], out: Path, most: int = TOKENS
) -> None:
    done = {caption["file"] for caption in read_lines(out)}
    waiting = [path for path in paths if path.name not in done]
    for batch in (waiting[index : index + ROWS] for index in range(0, len(waiting), ROWS)):
        append(out, list(greedy_captions(bound(batch[0].name), batch, most)))


def append(path: Path, items: list[Item]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write("".join(json.dumps(item) + "\n" for item in items))


@torch.inference_mode()
def record_signals(
    captions: list[Item], writers: list[SegmentedModel], checker: Checker, objects: Objects
) -> Item:
    """Each caption's log-probabilities with no picture, and the votes on its claims.

    The first model's claims are all asked about. Of the others', only COCO's objects are scored.
    """
    questions = set()
    for position, (caption, writer) in enumerate(zip(captions, writers, strict=True)):
        blind = writer.force(NO_PICTURE, caption["tokens"]).logprobs.tolist()
        caption["logprobs_without"] = [round(logprob, 4) for logprob in blind]
        text = text_of(caption)
        spans = [(start, end) for _, start, end in first_mentions(text, objects)]
        questions |= {
            question_about(phrase, PLACE)
            for phrase in keep_visible(asserted_phrases(text), checker.embedder)
            if position == 0
            or any(phrase.start < end and start < phrase.end for start, end in spans)
        }
    asked, frames = sorted(questions), frames_of(checker.models[0].conversation.media)
    members = [cast_votes(model, asked, PLACE, frames) for model in checker.models]
    recorded = {}
    for question, *votes in zip(asked, *members, strict=True):
        regions = heaviest_regions([vote.map for vote in votes if vote.map is not None], frames)
        recorded[question] = {
            "log_odds": [round(vote.log_odds, 4) for vote in votes],
            "attention_ratios": [round(vote.attention_ratio, 4) for vote in votes],
            "region": regions[0].box if regions else None,
        }
    return {"file": captions[0]["file"], "captions": captions, "votes": recorded}


def measure(images: Path, names: list[str], objects: Objects, work: Path) -> None:
    request, cache = make_request(), work / "features"
    done = {item["file"] for item in read_lines(work / "signals.jsonl")}
    if not (waiting := [name for name in names if name not in done]):
        return

    def run_input(name: str) -> RunInput:
        return RunInput(read_input(images / name, PROMPT), 0, "low", cache)

    with lease_for(request) as lease:
        loaded = load([], lease, request.models)

        def bound(model: ModelSpec, name: str) -> Any:
            return loaded.bind([model], run_input(name), CostMeter(), Limits())[0]

        written = []
        for position, model in enumerate(request.models):
            path = work / f"captions-{position}.jsonl"
            write_captions(partial(bound, model), [images / name for name in waiting], path)
            written.append({caption["file"]: caption for caption in read_lines(path)})
        for name in waiting:
            checker = make_checker(request, run_input(name), loaded, CostMeter(), Limits())
            writers = [bound(model, name) for model in request.models]
            signals = record_signals(
                [by_name[name] for by_name in written], writers, checker, objects
            )
            append(work / "signals.jsonl", [signals])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", type=created_folder, help="a folder for the results and the image features")
    add("--images", type=Path, required=True)
    add("--instances", type=Path, required=True, help="COCO's instances file")
    add("--captions", type=Path, help="COCO's captions file; what they name is real too")
    add("--synonyms", type=Path, required=True, help="CHAIR's synonyms.txt")
    add("--publish", choices=checking_table.FILES, help="put the results in the docs as this set")
    add("--tune", action="store_true", help="print the constants of evidence/support.py")
    add("--limit", type=int, help="take only this many photographs, in the order of their ids")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    objects = Objects(args.synonyms.read_text(encoding="utf-8"))
    truth = read_truth(args.instances, args.captions, objects)
    names = list(truth)[: args.limit]
    measure(args.images, names, objects, args.work)
    recorded = {signals["file"]: signals for signals in read_lines(args.work / "signals.jsonl")}
    with ModelLease("cpu") as lease:
        models = TextModels(lease)
        items = [score(recorded[name], truth[name], objects, models) for name in names]
    if args.publish:
        checking_table.publish(items, args.publish)
    if args.tune:
        print(json.dumps(checking_table.tuned_constants(items), indent=2))
    else:
        print(checking_table.table(items), checking_table.hint(items), sep="\n\n")


if __name__ == "__main__":
    main()
