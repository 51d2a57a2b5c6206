"""Measure the check on greedy captions of COCO photographs. A stopped run goes on where it was.

Each photograph becomes one line of WORK/items.jsonl, which holds only our own text and numbers.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch

from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.pool import Lease
from decodelens.backend.protocol import View
from decodelens.backend.runtime.binding import bind
from decodelens.backend.runtime.bound_model import BoundModel, RunInput
from decodelens.backend.runtime.cost import CostMeter
from decodelens.backend.runtime.feature_cache import FeatureDiskCache
from decodelens.engine.checking import make_checker
from decodelens.engine.preparing import load
from decodelens.engine.request import make_request
from decodelens.evaluation.scorers.chair import Objects
from decodelens.inputs import read_input, snapshot
from decodelens.trace import Claim, Region
from tools import checking_table
from tools.checking_table import Item, read_lines

PROMPT = "Please describe this image in detail."
TOKENS, ROWS = 128, 16
Boxes = dict[str, list[list[float]]]  # By class. One that only a reference caption names has none.


def read_truth(instances: Path, captions: Path | None, objects: Objects) -> dict[str, Boxes]:
    data = json.loads(instances.read_bytes())
    images = {image["id"]: image for image in data["images"]}
    names = {each["id"]: objects.mentions(each["name"])[0] for each in data["categories"]}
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
    """Several photographs in one batch, which is several times faster on a CPU."""
    rows = model.prefill(*(View(pictures=snapshot(path).frames) for path in paths))
    taken: list[list[tuple[int, float]]] = [[] for _ in paths]
    live = list(range(len(paths)))
    for _ in range(most):
        logprobs, tokens = (each.tolist() for each in rows.logits.log_softmax(-1).max(-1))
        for row, token, logprob in zip(live, tokens, logprobs, strict=True):
            taken[row].append((token, round(logprob, 4)))
        going = [at for at, token in enumerate(tokens) if token not in model.vocabulary.ends]
        if not going:
            break
        rows.select(going)
        rows.step([tokens[at] for at in going])
        live = [live[at] for at in going]
    for path, own in zip(paths, taken, strict=True):
        ids, logprobs = map(list, zip(*own, strict=True))
        pieces = model.vocabulary.pieces(ids)
        yield {"file": path.name, "tokens": ids, "logprobs": logprobs, "pieces": pieces}


def write_captions(
    bound: Callable[[str], BoundModel], paths: list[Path], out: Path, most: int = TOKENS
) -> None:
    done = {each["file"] for each in read_lines(out)}
    waiting = [path for path in paths if path.name not in done]
    for batch in (waiting[at : at + ROWS] for at in range(0, len(waiting), ROWS)):
        append(out, list(greedy_captions(bound(batch[0].name), batch, most)))


def text_of(caption: Item) -> str:
    return "".join(caption["pieces"]).strip()


def token_at(caption: Item, character: int) -> int:
    whole = "".join(caption["pieces"])
    character += len(whole) - len(whole.lstrip())
    return next(
        n for n, end in enumerate(accumulate(map(len, caption["pieces"]))) if end > character
    )


def first_mentions(text: str, objects: Objects) -> Iterator[tuple[str, int, int]]:
    """Each class that CHAIR finds, with the span of the words that first name it."""
    words = [match.span() for match in re.finditer(r"[^\W\d_]+", text)]
    named = [objects.mentions(text[:end]) for _, end in words]
    for name in dict.fromkeys(objects.mentions(text)):
        # The next word may take a mention back: a baby elephant is no person.
        last = next(n for n in range(len(words)) if all(name in each for each in named[n : n + 2]))
        end = words[last][1]
        starts = (start for start, _ in reversed(words[: last + 1]))
        yield (
            name,
            next(start for start in starts if name in objects.mentions(text[start:end])),
            end,
        )


def grade(caption: Item, claims: list[Claim], truth: Boxes, objects: Objects) -> Item:
    text, mentions = text_of(caption), []
    for name, start, end in first_mentions(text, objects):
        claim = next((c for c in claims if c.start < end and start < c.end), None)
        mention: dict[str, Any] = {
            "text": text[start:end],
            "invented": name not in truth,
            "logprob": caption["logprobs"][token_at(caption, start)],
            "claim": claims.index(claim) if claim else None,
        }
        if claim and claim.regions and (boxes := truth.get(name)):
            mention["region_hits"] = points_at(claim.regions, boxes)
            mention["centre_hits"] = inside(0.5, 0.5, boxes)
        mentions.append(mention)
    kept = [claim.model_dump(exclude={"regions"}) for claim in claims]
    return {"file": caption["file"], "text": text, "claims": kept, "mentions": mentions}


def points_at(regions: list[Region], boxes: list[list[float]]) -> bool:
    centres = ((r.box[0] + r.box[2], r.box[1] + r.box[3]) for r in regions[:1])
    return any(inside(x / 2, y / 2, boxes) for x, y in centres)


def inside(x: float, y: float, boxes: list[list[float]]) -> bool:
    return any(left <= x <= right and top <= y <= bottom for left, top, right, bottom in boxes)


def append(path: Path, items: list[Item]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write("".join(json.dumps(item) + "\n" for item in items))


def measure(images: Path, truth: dict[str, Boxes], objects: Objects, work: Path) -> None:
    request, cache = make_request(), FeatureDiskCache(work / "features")
    captions, items = work / "captions.jsonl", work / "items.jsonl"

    def run_input(name: str) -> RunInput:
        return RunInput(read_input(images / name, PROMPT), 0, "low", cache)

    with Lease(pick_device()) as lease:
        loaded = load([], lease, request.models)

        def bound(name: str) -> BoundModel:
            return bind(loaded.checkpoints[request.models[0]], run_input(name), CostMeter())

        write_captions(bound, [images / name for name in sorted(truth)], captions)
        done = {each["file"] for each in read_lines(items)}
        for caption in (each for each in read_lines(captions) if each["file"] not in done):
            checker = make_checker(request, run_input(caption["file"]), loaded, CostMeter())
            ((claims, _),) = checker.check([text_of(caption)])
            item = grade(caption, claims, truth[caption["file"]], objects)
            append(items, [item | {"models": [model.name for model in request.models]}])


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("work", type=Path, help="a folder for the results and the image features")
    add("--images", type=Path, required=True)
    add("--instances", type=Path, required=True, help="COCO's instances file")
    add("--captions", type=Path, help="COCO's captions file; what they name is real too")
    add("--synonyms", type=Path, required=True, help="CHAIR's synonyms.txt")
    add("--publish", action="store_true", help="put the results and their table in the docs")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments(__doc__)
    objects = Objects(args.synonyms.read_text(encoding="utf-8"))
    args.work.mkdir(parents=True, exist_ok=True)
    measure(args.images, read_truth(args.instances, args.captions, objects), objects, args.work)
    items = read_lines(args.work / "items.jsonl")
    if args.publish:
        checking_table.publish(items)
    print(checking_table.table(items), checking_table.hint(items), sep="\n\n")


if __name__ == "__main__":
    main()
