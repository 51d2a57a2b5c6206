"""Builds a tiny checkpoint from a class's default configuration, its processor and its recipe."""

import inspect
import re
import sys
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from tokenizers import AddedToken, Regex
from tokenizers.normalizers import Replace
from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES
from transformers.models.auto.processing_auto import PROCESSOR_MAPPING
from transformers.models.auto.video_processing_auto import VIDEO_PROCESSOR_MAPPING_NAMES

from decodelens.bench.random_models import CHAT, END, make_tokenizer
from decodelens.doctor import tiny_models
from tests.support.model_classes.recipe import Recipe
from tests.support.model_classes.recipes import PROMPTS, RECIPES
from tests.support.model_classes.shrink import LAYERS, Config, merge, shrink

MOST_PARAMETERS = 5e6
START, SPARE = "<s>", "<spare>"
# These patterns find the special tokens that a processor's source writes or gets from its
# tokenizer.
LITERAL = r"""["'](<[^\s"'<>{}]+>|\[[A-Z_]+\])["']"""
ATTRIBUTE = r"tokenizer\.(?!add_)(\w+_token)(?:_id)?\b"


def has_maker(model_type: str) -> bool:
    return model_type in RECIPES or model_type in tiny_models.NAMES


def recipe_for(model_type: str) -> Recipe:
    return RECIPES.get(model_type) or Recipe(prompt=PROMPTS.get(model_type))


def save_class(model_type: str, folder: Path) -> str:
    if model_type in tiny_models.NAMES:
        return tiny_models.save_family(model_type, folder)
    recipe = RECIPES[model_type]
    processor = make_processor(model_type, recipe)
    config = make_config(model_type, recipe, processor)
    with torch.device("meta"):
        size = hf.AutoModelForImageTextToText.from_config(config).num_parameters()
    if size > MOST_PARAMETERS:
        raise ValueError(f"a tiny {model_type} would have {size} parameters")
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(config)
    _randomise(model)
    tokenizer = processor.tokenizer
    model.generation_config.update(
        eos_token_id=tokenizer.eos_token_id, pad_token_id=tokenizer.pad_token_id
    )
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def make_processor(model_type: str, recipe: Recipe) -> Any:
    like = recipe.like or model_type
    kind = (
        getattr(hf, recipe.classes["processor"])
        if "processor" in recipe.classes
        else PROCESSOR_MAPPING[hf.CONFIG_MAPPING[like]]
    )
    tokenizer = _tokenizer_for(kind, recipe)
    wanted, parts = inspect.signature(kind.__init__).parameters, {"tokenizer": tokenizer}
    for part, defaults, settings in (
        ("image_processor", IMAGE_PROCESSOR_MAPPING_NAMES, recipe.pictures),
        ("video_processor", VIDEO_PROCESSOR_MAPPING_NAMES, recipe.videos),
        ("feature_extractor", {}, {}),
    ):
        if part in wanted:
            name = recipe.classes.get(part) or defaults[like]["torchvision"]
            parts[part] = getattr(hf, name)(**settings)
    processor = kind(**parts, **recipe.processor)
    if recipe.chat:
        slot = recipe.slot if recipe.slot is not None else processor.image_token
        processor.chat_template = CHAT.replace("'<image>'", f"'{slot}'")
    return processor


def _tokenizer_for(kind: type, recipe: Recipe) -> Any:
    source = inspect.getsource(sys.modules[kind.__module__])
    requested = set(re.findall(ATTRIBUTE, source)) - set(
        hf.TokenizersBackend.SPECIAL_TOKENS_ATTRIBUTES
    )
    named = {name: f"<{name.removesuffix('_token')}>" for name in sorted(requested)} | recipe.tokens
    named = {name: token for name, token in named.items() if token}
    literals = re.findall(LITERAL, source) + re.findall(r"<[^<>]+>", recipe.slot or "")
    specials = ["<pad>", END, START, SPARE, *named.values(), *literals, *recipe.ids.values()]
    specials += recipe.specials
    tokenizer = make_tokenizer(
        300,
        list(dict.fromkeys(specials)),
        bos_token=START,
        unk_token=SPARE,
        extra_special_tokens=named,
        model_input_names=["input_ids", "attention_mask"],
    )
    if recipe.spaced:
        tokenizer.backend_tokenizer.normalizer = Replace(Regex(r"\A(?=\|SPEAKER\|\|)"), " ")
        tokenizer.add_tokens(
            [AddedToken(name, normalized=True) for name in ("|SPEAKER|", "|NEWLINE|")]
        )
    return tokenizer


def make_config(model_type: str, recipe: Recipe, processor: Any) -> Any:
    tokenizer, kind = processor.tokenizer, hf.CONFIG_MAPPING[model_type]

    def token_id(field: str) -> int:
        name = re.sub("_(id|index)$", "", field)
        attribute = getattr(processor, name, None) or getattr(tokenizer, name, None)
        token = (
            recipe.ids.get(name.removesuffix("_token"))
            or recipe.ids.get(name)
            or attribute
            or SPARE
        )
        return tokenizer.convert_tokens_to_ids(str(token))

    def with_ids(config: Config) -> Config:
        ids = {k: token_id(k) for k in config if re.search("_token_(id|index)$", k) or k in named}
        return config | ids | {k: with_ids(v) for k, v in config.items() if _is_config(k, v)}

    named = {f"{name}_id" for name in recipe.ids}
    small = shrink(kind(**recipe.start).to_dict(), len(tokenizer), LAYERS, recipe.layers)
    small |= {field: token_id(field) for field in named if field.endswith("_token_id")}
    if "vocabulary_map" in small:
        small["vocabulary_map"] = tokenizer.get_vocab()
    return kind.from_dict(merge(with_ids(small), recipe.config))


def _is_config(name: str, value: Any) -> bool:
    return name.endswith("config") and isinstance(value, dict)


@torch.no_grad()
def _randomise(model: Any) -> None:
    """Redraws the weights, since tiny weights or gates that start at zero would hide the image."""
    for name, weight in model.named_parameters():
        if weight.dim() > 1:
            inputs = weight.shape[-1] if weight.dim() < 4 else weight[0].numel()
            weight.normal_(std=inputs**-0.5)
        elif weight.abs().max() < 0.01 and not name.endswith("bias"):
            weight.normal_(std=0.3)
