"""Checks that fp16 weight packing is used where possible, since a fallback is silently slower."""

import pytest
import torch

from decodelens.backend.local.kernels.packing import PackedLinear
from tests.support.marks import needs_fbgemm

pytestmark = needs_fbgemm


@torch.no_grad()
def test_weights_trained_in_bfloat16_are_packed_as_fp16():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(64, 96).bfloat16().float(), torch.randn(1, 3, 64)
    packed = PackedLinear(layer)
    assert (packed.kernel, packed.nbytes) == ("fp16", 2 * 64 * 96)
    torch.testing.assert_close(packed(x), layer(x))


@pytest.mark.parametrize(
    "source", [None, pytest.param("HuggingFaceTB/SmolVLM-256M-Instruct", marks=pytest.mark.real)]
)
def test_a_run_uses_the_fp16_linear_kernel(source, tiny, compare):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        run = compare("greedy", models=[source or tiny()], max_new_tokens=2, media=None)
    assert run.models[0].kernels == "fp16"
    assert "quantized::linear_dynamic_fp16" in {event.name for event in profile.events()}
