"""Admit a model of an unknown family only if the generic path computes what the model does."""

import torch
from PIL import Image

from decodelens.backend.protocol import View
from decodelens.backend.runtime.bound_model import BoundModel, RunInput
from decodelens.backend.runtime.checkpoint import Checkpoint
from decodelens.backend.runtime.cost import CostMeter
from decodelens.backend.runtime.vocabulary import MASKED_LOGIT
from decodelens.errors import InputError, first_line
from decodelens.inputs import read_input

QUESTION = "What is this?"


def probe(checkpoint: Checkpoint) -> None:
    refusal = f"{checkpoint.name} ({checkpoint.model.config.model_type}) is not supported"
    try:
        error = _largest_error(checkpoint)
    except Exception as failure:
        raise InputError(f"{refusal}: the generic path fails ({first_line(failure)}).") from failure
    if not error < (1e-3 if checkpoint.dtype == torch.float32 else 0.05):
        raise InputError(f"{refusal}: the generic path does not reproduce its own logits.")
    checkpoint.verified = True


@torch.inference_mode()
def _largest_error(checkpoint: Checkpoint) -> float:
    """Over the prompt's logits and one cached step's, as a share of their range."""
    family, image = checkpoint.family, Image.radial_gradient("L").convert("RGB")
    chat = getattr(family.processor, "chat_template", None)
    template = None if chat else "{media}{prompt}"
    model = BoundModel(checkpoint, RunInput(read_input(image, QUESTION)), CostMeter(), template)
    rows = model.prefill(View(watch="last"))
    assert rows.attention.numel()
    first = rows.logits[0]
    rows.step([int(first.argmax())])
    ours = torch.stack([first, rows.logits[0]])

    inputs = family.process(family.render(model.chat(), template), model.chat(), "")
    for name, value in inputs.items():
        if isinstance(value, torch.Tensor):
            dtype = checkpoint.dtype if value.is_floating_point() else None
            inputs[name] = value.to(checkpoint.device, dtype)
    own = checkpoint.model.generate(
        **inputs,
        max_new_tokens=2,
        do_sample=False,
        num_beams=1,
        repetition_penalty=1.0,
        suppress_tokens=sorted(checkpoint.vocabulary.placeholders),
        output_logits=True,
        return_dict_in_generate=True,
    )
    theirs = torch.cat(own.logits).float()
    ours = ours[: len(theirs)]
    return float(
        ((ours - theirs) * (ours != MASKED_LOGIT)).abs().max() / (theirs.max() - theirs.min())
    )
