"""Tiny random checkpoints of each family's real model and processor classes."""

from pathlib import Path
from typing import Any

import torch
import transformers

from decodelens.bench.random_models import CHAT, SPECIALS, Shape, make_tokenizer, save_smolvlm

# transformers' type hints reject the plain dicts that its configurations accept.
hf: Any = transformers
Parts = tuple[Any, Any]  # A configuration and its processor.

TINY = Shape(32, 4, 4, 2, 64, vision_width=32, vision_layers=1, side=128, words=300)
# The weights' standard deviation: large enough that the picture and the context both affect the
# logits.
SPREAD = 0.25
TOWER: dict[str, Any] = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
    "initializer_range": SPREAD,
}
SQUARE = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}


def _tokenizer(*specials: str, **names: Any) -> Any:
    inputs = ["input_ids", "attention_mask"]
    return make_tokenizer(TINY.words, [*SPECIALS, *specials], model_input_names=inputs, **names)


def _text(tokenizer: Any, **overrides: Any) -> dict[str, Any]:
    return {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 4,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 4096,
        "initializer_range": SPREAD,
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "bos_token_id": None,
    } | overrides


def _llava_parts(tokenizer: Any, decoder: str = "llama") -> dict[str, Any]:
    return {
        "text_config": _text(tokenizer, model_type=decoder),
        "vision_config": TOWER | {"model_type": "clip_vision_model"},
        "image_token_index": tokenizer.convert_tokens_to_ids("<image>"),
    }


PATCHES = {
    "patch_size": 8,
    "vision_feature_select_strategy": "default",
    "num_additional_image_tokens": 1,
}


def smolvlm() -> Parts:
    tokenizer = _tokenizer("<video>")
    config = hf.SmolVLMConfig(
        text_config=_text(tokenizer, model_type="llama", use_cache=False),
        vision_config=TOWER | {"image_size": 64},
        scale_factor=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
        use_cache=False,
    )
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 64}}
    chat = CHAT.replace("'<image>'", "'<' + part.type + '>'")
    parts = hf.SmolVLMImageProcessor(**sizes), tokenizer, hf.SmolVLMVideoProcessor(**sizes)
    return config, hf.SmolVLMProcessor(*parts, image_seq_len=16, chat_template=chat)


def llava() -> Parts:
    tokenizer = _tokenizer()
    processor = hf.LlavaProcessor(hf.CLIPImageProcessor(**SQUARE), tokenizer, **PATCHES)
    return hf.LlavaConfig(**_llava_parts(tokenizer)), processor


def llava_next() -> Parts:
    tokenizer, pins = _tokenizer(), {"image_grid_pinpoints": [[32, 64], [64, 32], [64, 64]]}
    pictures = hf.LlavaNextImageProcessor(**SQUARE, **pins)
    config = hf.LlavaNextConfig(**_llava_parts(tokenizer, "mistral"), **pins)
    return config, hf.LlavaNextProcessor(pictures, tokenizer, **PATCHES)


def video_llava() -> Parts:
    tokenizer = _tokenizer("<video>")
    video = tokenizer.convert_tokens_to_ids("<video>")
    parts = hf.VideoLlavaImageProcessor(**SQUARE), hf.VideoLlavaVideoProcessor(**SQUARE), tokenizer
    config = hf.VideoLlavaConfig(**_llava_parts(tokenizer), video_token_index=video)
    return config, hf.VideoLlavaProcessor(*parts, **PATCHES)


def instructblip() -> Parts:
    tokenizer, asker = _tokenizer(), _tokenizer()
    qformer = {"hidden_size": 32, "intermediate_size": 64, "encoder_hidden_size": 32}
    qformer |= {"num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": len(asker)}
    config = hf.InstructBlipConfig(
        vision_config=TOWER,
        qformer_config=qformer | {"initializer_range": SPREAD},
        text_config=_text(tokenizer, model_type="llama"),
        num_query_tokens=12,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    pictures = hf.BlipImageProcessor(size={"height": 32, "width": 32})
    return config, hf.InstructBlipProcessor(pictures, tokenizer, asker, num_query_tokens=12)


def qwen_parts(
    config_class: Any,
    processor_class: Any,
    vision: dict[str, Any],
    text: dict[str, Any] | None = None,
    videos: Any = None,
) -> Parts:
    names = {"image": "image_pad", "video": "video_pad"}
    names |= {"vision_start": "vision_start", "vision_end": "vision_end"}
    tokenizer = _tokenizer(*(f"<|{name}|>" for name in names.values()))
    ids = {f"{k}_token_id": tokenizer.convert_tokens_to_ids(f"<|{v}|>") for k, v in names.items()}
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    config = config_class(
        text_config=_text(tokenizer, rope_parameters=rope) | (text or {}),
        vision_config=vision | {"depth": 2, "num_heads": 2, "initializer_range": SPREAD},
        **ids,
    )
    chat = CHAT.replace("'<image>'", "'<|vision_start|><|' + part.type + '_pad|><|vision_end|>'")
    parts = hf.Qwen2VLImageProcessor(), tokenizer, videos or hf.Qwen2VLVideoProcessor()
    return config, processor_class(*parts, chat_template=chat)


def qwen2_vl() -> Parts:
    return qwen_parts(hf.Qwen2VLConfig, hf.Qwen2VLProcessor, {"embed_dim": 32, "hidden_size": 32})


def qwen2_5_vl() -> Parts:
    vision: dict[str, Any] = {"hidden_size": 32, "intermediate_size": 64, "out_hidden_size": 32}
    vision |= {"fullatt_block_indexes": [1]}
    return qwen_parts(hf.Qwen2_5_VLConfig, hf.Qwen2_5_VLProcessor, vision)


QWEN3_TOWER = {"hidden_size": 32, "intermediate_size": 64, "out_hidden_size": 32, "patch_size": 14}
QWEN3_TOWER |= {"num_position_embeddings": 16}


def qwen3_vl(config_class: Any = None, **text: Any) -> Parts:
    vision = QWEN3_TOWER | {"deepstack_visual_indexes": [0, 1]}
    parts = vision, {"head_dim": 8} | text, hf.Qwen3VLVideoProcessor(patch_size=14)
    return qwen_parts(config_class or hf.Qwen3VLConfig, hf.Qwen3VLProcessor, *parts)


def qwen3_5(config_class: Any = None, **text: Any) -> Parts:
    text |= {"head_dim": 32, "layer_types": ["linear_attention", "full_attention"] * 2}
    text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    text |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
    parts = QWEN3_TOWER, text, hf.Qwen3VLVideoProcessor(patch_size=14)
    return qwen_parts(config_class or hf.Qwen3_5Config, hf.Qwen3VLProcessor, *parts)


def gemma3() -> Parts:
    """Gemma 3, with a sliding window that is shorter than a prompt."""
    names = {"boi": "<image>", "eoi": "<end_of_image>", "image": "<image_soft_token>"}
    extra = {f"{kind}_token": name for kind, name in names.items()}
    tokenizer = _tokenizer(*list(names.values())[1:], extra_special_tokens=extra)
    layers = {"layer_types": ["sliding_attention", "full_attention"] * 2, "sliding_window": 24}
    config = hf.Gemma3Config(
        text_config=_text(tokenizer, head_dim=8, query_pre_attn_scalar=8, **layers),
        vision_config=TOWER,
        mm_tokens_per_image=16,
        initializer_range=SPREAD,
        tie_word_embeddings=False,
        **{f"{k}_token_index": tokenizer.convert_tokens_to_ids(v) for k, v in names.items()},
    )
    pictures = hf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    return config, hf.Gemma3Processor(pictures, tokenizer, CHAT, image_seq_length=16)


def generic() -> Parts:
    """VipLLaVA, which has no adapter."""
    tokenizer = _tokenizer()
    config = hf.VipLlavaConfig(**_llava_parts(tokenizer), vision_feature_layers=[-2, -1])
    pictures = hf.CLIPImageProcessor(**SQUARE)
    return config, hf.LlavaProcessor(pictures, tokenizer, chat_template=CHAT, **PATCHES)


def plain() -> Parts:
    """LFM2-VL, which needs the plain path because only its own cache holds convolution states."""
    tokenizer = _tokenizer(extra_special_tokens={"image_token": "<image>"})
    config = hf.Lfm2VlConfig(
        text_config=_text(tokenizer, layer_types=["conv", "full_attention"] * 2),
        vision_config=TOWER | {"patch_size": 16},
        projector_hidden_size=32,
        image_token_id=tokenizer.image_token_id,
        tie_word_embeddings=False,
    )
    image_options = {"min_image_tokens": 4, "max_image_tokens": 16, "do_image_splitting": False}
    return config, hf.Lfm2VlProcessor(hf.Lfm2VlImageProcessor(**image_options), tokenizer, CHAT)


MAKERS = [smolvlm, llava, llava_next, video_llava, instructblip, qwen2_vl, qwen2_5_vl]
MAKERS += [qwen3_vl, qwen3_5, gemma3, generic]
NAMES = ["idefics3", *(maker.__name__ for maker in MAKERS)]  # Every family except the plain path's.


def save_family(name: str, folder: Path, seed: int = 0) -> str:
    if name == "idefics3":
        return save_smolvlm(folder, TINY, seed, SPREAD)
    makers = {maker.__name__: maker for maker in (*MAKERS, plain)}
    return save_parts(makers[name](), folder, seed)


def save_parts(parts: Parts, folder: Path, seed: int = 0) -> str:
    config, processor = parts
    torch.manual_seed(seed)
    model = hf.AutoModelForImageTextToText.from_config(config)
    if config.model_type == "gemma3":  # Its projector starts at zero, which would hide the picture.
        torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)
    tokenizer = processor.tokenizer
    model.generation_config.update(
        eos_token_id=tokenizer.eos_token_id, pad_token_id=tokenizer.pad_token_id
    )
    model.to(torch.bfloat16).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def save_scorer(folder: Path) -> str:
    tokenizer = _tokenizer()
    config = hf.SiglipConfig(
        text_config=_text(tokenizer, max_position_embeddings=16), vision_config=TOWER
    )
    torch.manual_seed(0)
    hf.SiglipModel(config).save_pretrained(folder)
    pictures = hf.SiglipImageProcessor(size={"height": 32, "width": 32})
    hf.SiglipProcessor(pictures, tokenizer).save_pretrained(folder)
    return str(folder)
