"""A checkpoint and an input to the `Model` of the path that it runs on."""

from decodelens.backend.runtime.bound_model import BoundModel, RunInput
from decodelens.backend.runtime.checkpoint import Checkpoint
from decodelens.backend.runtime.cost import CostMeter
from decodelens.backend.runtime.plain_model import PlainModel
from decodelens.backend.runtime.plain_runner import PlainRunner
from decodelens.backend.runtime.segmented_model import SegmentedModel


def bind(
    checkpoint: Checkpoint,
    run_input: RunInput,
    meter: CostMeter,
    template: str | None = None,
    system: str = "",
) -> BoundModel:
    kind = PlainModel if isinstance(checkpoint.runner, PlainRunner) else SegmentedModel
    return kind(checkpoint, run_input, meter, template, system)
