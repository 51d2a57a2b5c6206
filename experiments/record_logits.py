"""Record the default line-up's first-token logits on yes/no questions, for experiments/tune.py."""

import json
from itertools import groupby

import torch
from safetensors.torch import save

from decodelens import load_media
from decodelens.backend.local.binding import bind
from decodelens.backend.local.loading.device import pick_device
from decodelens.backend.local.loading.pool import Lease
from decodelens.backend.protocol import CostMeter, RunInput, View
from decodelens.conversation import Conversation
from decodelens.evaluation.study import SUFFIXES
from decodelens.files import write_atomically
from decodelens.lineups import DEFAULT, LINEUPS
from decodelens.seeds import media_seed
from experiments.arguments import data_parser


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--images", type=int, default=64)
    args = parser.parse_args()
    lines = (args.data / "pope/adversarial_style_train.jsonl").read_text().splitlines()
    groups = [(k, list(g)) for k, g in groupby(map(json.loads, lines), lambda row: row["image"])]
    (args.work / "logits").mkdir(parents=True, exist_ok=True)
    with Lease(pick_device()) as lease:
        members = [lease.checkpoint(model) for model in LINEUPS[DEFAULT]]
        for name, rows in groups[: args.images]:
            target = args.work / "logits" / f"{name}.safetensors"
            if target.exists():
                continue
            media, logits = load_media(args.data / "coco/images" / name), []
            for row in rows:
                run_input = RunInput(
                    Conversation.about([media], f"{row['text']} {SUFFIXES['pope']}"),
                    media_seed(0, media.sha256),
                )
                run_input.feature_folder = args.work / "features"
                streams = [
                    bind(m, run_input, CostMeter()).prefill(View(), View(noise=500))
                    for m in members
                ]
                logits.append(torch.stack([stream.logits.cpu() for stream in streams]))
            # [questions, models, clean and noised, vocabulary]
            truth = torch.tensor([row["label"] == "yes" for row in rows])
            write_atomically(target, save({"logits": torch.stack(logits), "truth": truth}))
            print(name, flush=True)


if __name__ == "__main__":
    main()
