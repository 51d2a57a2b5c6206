"""Stock transformers on the same checkpoint: what the product is held against."""

import torch
from transformers import AutoModelForImageTextToText

from decodelens.backend.loading.hub import locate
from decodelens.backend.loading.pool import Lease
from decodelens.backend.protocol import View
from decodelens.backend.runtime.bound_model import BoundModel, RunInput
from decodelens.backend.runtime.noise import add_noise, noise_seed
from decodelens.backend.runtime.prefill_cache import CostMeter
from decodelens.backend.runtime.vocabulary import MASKED_LOGIT


def reader(source, media, question, **run_input):
    with Lease(torch.device("cpu")) as lease:
        return BoundModel(
            lease.checkpoint(source), RunInput(media, question, **run_input), CostMeter()
        )


class Reference:
    def __init__(self, source, **options):
        self.source = source
        folder = locate(source, lambda *_: None)
        self.model = AutoModelForImageTextToText.from_pretrained(
            folder, dtype=torch.float32, **options
        )
        self.banned = []
        self.model.get_output_embeddings().register_forward_hook(self._ban)

    def _ban(self, module, inputs, logits):
        logits[..., self.banned] = MASKED_LOGIT

    def inputs(self, media, question, noise=None, **run_input):
        """The processor's own output for the rendered prompt."""
        ours = reader(self.source, media, question, **run_input)
        self.banned = sorted(ours.vocabulary.placeholders)
        inputs = ours.family.process(ours.prompt(View()).rendered, ours._pictures(View()), "")
        if noise is not None:
            key = ours.family.pixel_key(inputs)
            inputs[key] = add_noise(inputs[key], noise, noise_seed(0, ours.name))
        return inputs

    def generate(self, inputs, tokens, **options):
        options = {"do_sample": False, "use_cache": True} | options
        output = self.model.generate(**inputs, max_new_tokens=tokens, **options)
        return output[0, inputs["input_ids"].shape[1] :].tolist()

    @torch.inference_mode()
    def forward(self, inputs, answer, **options):
        """One pass with no cache over the prompt and the answer."""
        inputs = dict(inputs)
        for name, fill in (
            ("input_ids", answer),
            ("attention_mask", [1]),
            ("mm_token_type_ids", [0]),
        ):
            if name in inputs:
                tail = torch.tensor(
                    [fill * (1 if fill is answer else len(answer))], dtype=torch.long
                )
                inputs[name] = torch.cat([inputs[name], tail], dim=1)
        return self.model(**inputs, use_cache=False, **options)

    def logits(self, inputs, answer):
        """[len(answer) + 1, vocabulary]: before each of the answer's tokens, and after the last."""
        return self.forward(inputs, answer).logits[0, -len(answer) - 1 :]


def stepped(rows, answer):
    """The same from the product's cached rows: [rows, len(answer) + 1, vocabulary]."""
    seen = [rows.logits]
    for token in answer:
        rows.step([token] * len(rows.logits))
        seen.append(rows.logits)
    return torch.stack(seen, dim=1)


def essence(result):
    """All of a result but its time."""
    return result.model_dump(exclude={"cost": {"seconds"}})
