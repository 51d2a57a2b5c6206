"""Swap a loaded model's small modules for cheaper ones that compute the same.

The architecture stays transformers' own: its layers still call `q_proj`, `mlp` and the rest,
and its attention modules are untouched, so hooks and the attention interface work as before.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from decodelens.backend.kernels.heap import discard, return_freed_memory
from decodelens.backend.kernels.packing import PackedLinear

# Text decoders whose attention projects q, k and v from one input in that order, whose MLP is
# down(act(gate) * up), and whose norm is a plain RMS norm.
LLAMA_LIKE = ("llama", "mistral", "qwen2", "qwen2_vl_text", "qwen2_5_vl_text")


class _Function(nn.Module):
    """Skips `nn.Module`'s hook handling, which costs as much as these modules' arithmetic."""

    def __init__(self, function: Callable[[Tensor], Tensor], *parts: PackedLinear) -> None:
        super().__init__()
        self.function = function
        self.parts = nn.ModuleList(parts)

    def __call__(self, x: Tensor) -> Tensor:
        return self.function(x)


def _fuse_attention(attention: Any) -> None:
    qkv = PackedLinear(attention.q_proj, attention.k_proj, attention.v_proj)
    out = PackedLinear(attention.o_proj)
    product, widths = qkv.product, qkv.widths
    waiting: list[Tensor] = []

    def query(x: Tensor) -> Tensor:
        q, k, v = product(x).split_with_sizes(widths, -1)
        waiting[:] = v, k
        return q

    attention.q_proj = _Function(query, qkv)
    attention.k_proj = attention.v_proj = _Function(lambda _: waiting.pop())
    attention.o_proj = _Function(out.product, out)


def _fused_mlp(mlp: Any) -> nn.Module:
    both, down = PackedLinear(mlp.gate_proj, mlp.up_proj), PackedLinear(mlp.down_proj)
    widen, narrow, widths, activate = both.product, down.product, both.widths, mlp.act_fn.forward

    def forward(x: Tensor) -> Tensor:
        gate, up = widen(x).split_with_sizes(widths, -1)
        return narrow(activate(gate).mul_(up))

    return _Function(forward, both, down)


def _lean_norm(norm: Any) -> nn.Module:
    weight, epsilon = norm.weight.detach().clone(), norm.variance_epsilon
    return _Function(lambda x: F.rms_norm(x, weight.shape, weight, epsilon))


def _pack_vision_layers(model: nn.Module) -> None:
    """An image is bound by arithmetic, not by reading, and there oneDNN's float32 is fastest."""
    for module in list(model.modules()):
        if type(module).__name__.endswith(("VisionAttention", "VisionMLP")):
            for name, child in module.named_children():
                if type(child) is nn.Linear:
                    setattr(module, name, PackedLinear(child, halve=False))
                    discard([child.weight])


@torch.no_grad()
def accelerate(model: Any) -> str:
    """Speed up a float32 model on the CPU, and name the kernels that its decoder now uses."""
    decoder = model.get_decoder()
    if decoder.config.model_type not in LLAMA_LIKE:
        return "stock"
    for layer in decoder.layers:
        originals = [m.weight for m in layer.modules() if isinstance(m, nn.Linear)]
        _fuse_attention(layer.self_attn)
        layer.mlp = _fused_mlp(layer.mlp)
        layer.input_layernorm = _lean_norm(layer.input_layernorm)
        layer.post_attention_layernorm = _lean_norm(layer.post_attention_layernorm)
        discard(originals)
    model.set_output_embeddings(PackedLinear(model.get_output_embeddings()))
    _pack_vision_layers(model)
    return_freed_memory()
    # What is left may still be a window on the checkpoint file, and would keep all of it mapped.
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()
    return_freed_memory()
    return "+".join(sorted({m.kernel for m in decoder.modules() if isinstance(m, PackedLinear)}))


def weight_bytes(module: nn.Module) -> int:
    packed = sum(m.nbytes for m in module.modules() if isinstance(m, PackedLinear))
    return packed + sum(parameter.nbytes for parameter in module.parameters())
