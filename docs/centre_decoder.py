"""A decoder of your own: trust what the whole picture and its centre agree on."""

from pydantic import Field

import decodelens
from decodelens.plugin import Scores, Settings, Task, View, decode_tokens


class CentreSettings(Settings):
    share: float = Field(0.5, ge=0, le=1, description="The centre's share of the logits.")


def decode(task: Task, settings: CentreSettings):
    # Two rows of one batch: the picture, and its middle.
    rows = task.model.prefill(View(), View(crop=(0.2, 0.2, 0.8, 0.8)))

    def score() -> Scores:
        whole, centre = rows.logits
        mixed = (1 - settings.share) * whole + settings.share * centre
        return Scores(mixed, tables={"whole": whole, "centre": centre})

    yield from decode_tokens(task, [rows], score)


decodelens.register_method(
    "centre",
    decode,
    settings=CentreSettings,
    title="Centre crop",
    summary="Averages the logits for the whole picture with those for its centre.",
)
