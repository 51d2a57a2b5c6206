"""Shrinks a default configuration dictionary, choosing each limit by the field's name."""

import re
from typing import Any

Config = dict[str, Any]

WIDTH, HEAD, HEADS = 32, 16, 2
LAYERS, MOST_KINDS = 2, 4
DEPTH = r"(\w*_)?num_(hidden_)?layers|depth|(\w*coder_|n_)?layers"
# The first pattern that matches a field gives its largest value.
LIMITS = {
    r"patch_dim|video_patch_dim": 10**6,
    r"qk_(rope|nope)_head_dim|rotary_dim": HEAD // 2,
    r"\w*head_dim|\w*dim_head|query_pre_attn_scalar": HEAD,
    r"\w*heads": HEADS,
    r"num_experts_per_tok|moe_k|moe_topk|top_k_experts|moe_top_k": 2,
    r"n_group|topk_group": 1,
    r"\w*experts": 4,
    r"sliding_window(_size)?|attention_chunk_size": 24,  # The window is shorter than a prompt.
    r"\w*(hidden_size|intermediate_size|_dim|_channels|_rank|lowrank)\w*": WIDTH,
    r"d_model|output_proj_dims|num_embeddings|codebook_size": WIDTH,
}


def shrink(config: Config, vocab_size: int, layers: int, text_layers: int) -> Config:
    depth = next((v for k, v in config.items() if re.fullmatch(DEPTH, k) and type(v) is int), 0)
    per_layer = {k: v for k, v in config.items() if isinstance(v, list) and len(v) == depth > 3}
    kept = _varied_layers(list(zip(*per_layer.values(), strict=True)), layers)
    layers = len(kept) or layers

    def shrunk(name: str, value: Any) -> Any:
        if name == "per_layer_config":
            return {}
        if isinstance(value, dict) and name.endswith("config"):
            return shrink(
                value, vocab_size, text_layers if name == "text_config" else LAYERS, text_layers
            )
        if name in per_layer and value is config[name]:
            return [shrunk(name, value[index]) for index in kept]
        if type(value) is not int:
            return value
        if name in ("vocab_size", "vocab_size_per_layer_input", "unpadded_vocab_size"):
            return vocab_size
        if re.fullmatch(DEPTH, name):
            return min(value, layers)
        return min(value, next((v for k, v in LIMITS.items() if re.fullmatch(k, name)), value))

    small = {name: shrunk(name, value) for name, value in config.items()}
    if "head_dim" in config and config["head_dim"] == config.get("qk_rope_head_dim", 0):
        small["head_dim"] = small["qk_rope_head_dim"]
    return small


def _varied_layers(kinds: list[tuple[Any, ...]], count: int) -> list[int]:
    """Returns the first layer of each kind, then the last layers until there are `count`."""
    firsts = sorted({kinds.index(kind) for kind in kinds})[:MOST_KINDS]
    ordered = list(dict.fromkeys([*firsts, *reversed(range(len(kinds)))]))
    return sorted(ordered[: max(count, len(firsts))])


def merge(config: Config, changes: Config) -> Config:
    """Applies the changes, merging nested dictionaries key by key."""
    return config | {
        name: merge(config[name], value)
        if isinstance(value, dict) and value and isinstance(config.get(name), dict)
        else value
        for name, value in changes.items()
    }
