"""Compares DecodeLens with transformers' `generate` on one tiny checkpoint."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

import decodelens
from decodelens.backend.local.binding import bind
from decodelens.backend.local.checkpoint import Checkpoint
from decodelens.backend.local.loading import sizes
from decodelens.backend.local.loading.pool import Lease
from decodelens.backend.protocol import CostMeter, Rows, RunInput, View
from decodelens.backend.vocabulary import MASKED_LOGIT
from decodelens.inputs import read_input
from tests.support.model_classes.maker import recipe_for, save_class
from tests.support.model_classes.recipe import Recipe
from tests.support.model_classes.stand_in import stand_ins

Messages = list[dict[str, Any]]

TOKENS = 2  # The first token comes from the prefill, and the second from a decode step.
TOLERANCE = 1e-3  # The tolerance is a fraction of the logits' range.
METHODS = ["greedy", "sample", "vcd", "ated", "camd"]


def _picture(width: int, height: int) -> Image.Image:
    blocks = np.random.default_rng(width).integers(0, 256, (4, 6, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize((width, height), Image.Resampling.BICUBIC)


def _turn(role: str, *parts: str | Image.Image) -> dict[str, Any]:
    kinds = ["text" if isinstance(part, str) else "image" for part in parts]
    content = [{"type": kind, kind: part} for kind, part in zip(kinds, parts, strict=True)]
    return {"role": role, "content": content}


SMALL, TALL = _picture(84, 56), _picture(70, 150)
QUESTION = [_turn("user", SMALL, "What is this?")]


def _conversations(recipe: Recipe) -> dict[str, Messages]:
    if not recipe.chat:
        return {"one picture": QUESTION, "a larger picture": [_turn("user", TALL, "Is it red?")]}
    other = TALL.resize(SMALL.size) if recipe.one_size else TALL
    return {
        "one picture": QUESTION,
        "two pictures": [_turn("user", other, "and", SMALL, "Which is red?")],
        "a follow-up": [*QUESTION, _turn("assistant", "A cup."), _turn("user", "Why?")],
    } | ({} if recipe.needs_picture else {"no picture": [_turn("user", "Hello")]})


class Stock:
    """Runs the model with transformers alone, on inputs from its processor."""

    def __init__(self, folder: str, recipe: Recipe, banned: frozenset[int]) -> None:
        self.model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
        self.processor = AutoProcessor.from_pretrained(folder)
        self.recipe, self.banned = recipe, sorted(banned)

    def generate(self, messages: Messages) -> tuple[list[int], Tensor]:
        output = self.model.generate(
            **self._inputs(messages).to(torch.float32),
            do_sample=False,
            use_cache=True,
            max_new_tokens=TOKENS,
            suppress_tokens=self.banned or None,
            output_logits=True,
            return_dict_in_generate=True,
        )
        return output.sequences[0, -len(output.logits) :].tolist(), torch.cat(output.logits)

    def _inputs(self, messages: Messages) -> Any:
        if self.recipe.prompt:
            picture, question = messages[0]["content"]
            text = self.recipe.prompt.format(question["text"])
            return self.processor(images=[picture["image"]], text=[text], return_tensors="pt")
        return self.processor.apply_chat_template(
            messages,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=dict(self.recipe.call),
        )


def check_class(model_type: str, scratch: Path, embedder: str) -> str:
    """Returns the code path that the class's tiny checkpoint takes, and raises on any mismatch."""
    with stand_ins(model_type), Lease(torch.device("cpu")) as lease:
        folder = save_class(model_type, scratch / model_type)
        run = decodelens.compare(
            messages=QUESTION,
            models=[folder],
            methods=METHODS,
            settings={"camd": {"embedder": embedder, "nli": "", "round_size": 2, "max_samples": 2}},
            max_new_tokens=TOKENS,
            detail="high",
            device="cpu",
        )
        for result in run.results:
            assert not result.error, f"{result.title}: {result.error}"
        checkpoint, recipe = lease.checkpoint(folder), recipe_for(model_type)
        stock = Stock(folder, recipe, checkpoint.vocabulary.placeholders)
        tokens = _compare_logits(checkpoint, stock, _conversations(recipe))
        assert run.results[0].token_ids == tokens, "greedy's tokens are not generate's"
        # This forces the estimate that a Hub id gets.
        with patch.object(sizes, "local_folder", return_value=None):
            counted = sizes.model_weights(folder, lambda *_: None).parameters
        assert counted == stock.model.num_parameters(), "its configuration gives another size"
    return "adapter" if checkpoint.family.has_adapter else run.models[0].family


def _compare_logits(
    checkpoint: Checkpoint, stock: Stock, conversations: dict[str, Messages]
) -> list[int]:
    """Asserts that the logits match, and returns the tokens that `generate` gives for QUESTION."""

    def prefill(messages: Messages, *views: View) -> Rows:
        run_input = RunInput(read_input(None, None, messages=messages), detail="high")
        return bind(checkpoint, run_input, CostMeter()).prefill(*views)

    expected = {name: stock.generate(messages) for name, messages in conversations.items()}
    # Prefilling every stream and then stepping them in turn exposes state kept on the model.
    streams = {name: prefill(messages) for name, messages in conversations.items()}
    for step in range(TOKENS):
        for name, (tokens, logits) in expected.items():
            if step < len(tokens):
                error = _error(streams[name].logits[0], logits[step])
                assert error < TOLERANCE, f"with {name}, step {step}'s logits differ by {error:.2g}"
                streams[name].step([tokens[step]])
    clean, noised = prefill(QUESTION, View(), View(noise=900)).logits
    assert _error(noised, clean) > 3 * TOLERANCE, "noise does not move the logits"
    return expected["one picture"][0]


def _error(ours: Tensor, theirs: Tensor) -> float:
    kept = ours > MASKED_LOGIT
    assert (theirs[kept] > MASKED_LOGIT).all(), "a token that the model rules out is allowed"
    assert kept.float().mean() > 0.5, "most logits are masked or not numbers"
    return float((ours - theirs)[kept].abs().max() / (theirs[kept].max() - theirs[kept].min()))
