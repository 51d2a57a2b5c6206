"""A question and pictures to the token ids and pixels that one model expects."""

import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from decodelens.backend.families import Family, Pictures
from decodelens.errors import InputError


@dataclass
class Prompt:
    rendered: str
    ids: Tensor  # [tokens]
    image: Tensor  # [tokens]: where image features go.
    vision: dict[str, Any]  # The processor's other outputs.


def build_prompt(
    family: Family, question: str, prefix: str, pictures: Pictures, template: str | None
) -> Prompt:
    tokenizer = family.processor.tokenizer
    text = family.with_prefix(question, prefix)
    rendered = family.render(text, pictures, template)
    specials = {t.content: i for i, t in tokenizer.added_tokens_decoder.items() if t.special}
    pattern = re.compile("|".join(map(re.escape, sorted(specials, key=len, reverse=True))))
    typed = pattern.findall(text)
    if not typed:
        vision = family.process(rendered, pictures, prefix)
        ids = vision.pop("input_ids")[0]
    else:
        # A typed "<image>" must stay text. It crosses the processor as a token that nothing
        # else uses, and is then spelled out.
        bare = family.process(family.render("?", pictures, template), pictures, prefix)
        used = set(bare["input_ids"][0].tolist()) | family.placeholders()
        stand_in = next((name for name, i in specials.items() if i not in used), None)
        if stand_in is None:
            raise InputError(f"This model cannot read {typed[0]} as text; please reword.")
        masked = family.render(pattern.sub(lambda _: stand_in, text), pictures, template)
        vision = family.process(masked, pictures, prefix)
        ids = _spell_out(vision.pop("input_ids")[0], specials[stand_in], typed, tokenizer)
    image = torch.isin(ids, torch.tensor(sorted(family.feature_tokens()), dtype=torch.long))
    if pictures.frames and not image.any():
        raise InputError("The prompt template leaves no place for the image.")
    return Prompt(rendered, ids, image, vision)


def _spell_out(ids: Tensor, stand_in: int, typed: list[str], tokenizer: Any) -> Tensor:
    spelled: list[int] = []
    texts = iter(typed)
    for token in ids.tolist():
        if token != stand_in:
            spelled.append(token)
            continue
        text = next(texts)
        # In two halves, since a tokenizer's own model may know the whole as one token.
        for part in (text[:1], text[1:]):
            spelled += [piece.id for piece in tokenizer.backend_tokenizer.model.tokenize(part)]
    return torch.tensor(spelled)
