"""Chooses the items of a data set that an evaluation runs."""

from collections import defaultdict
from collections.abc import Sequence

from decodelens.errors import InputError
from decodelens.evaluation.readers.items import Item
from decodelens.seeds import derive_seed


def choose(
    items: Sequence[Item], kind: str, limit: int | None, subset: int | None, seed: int
) -> list[Item]:
    """The first `limit` items, or a random `subset`. A larger subset contains any smaller one."""
    for name, size in (("--limit", limit), ("--subset", subset)):
        if size is not None and not (isinstance(size, int) and size >= 1):
            raise InputError(f"{name} must be at least 1.")
    if subset is None:
        # A question's rotations are scored together, and are usually far apart in the file.
        groups = {item.rotation_group for item in items[:limit]} - {""}
        past_limit = items[limit:] if limit else ()
        return [*items[:limit], *(item for item in past_limit if item.rotation_group in groups)]
    if limit:
        raise InputError("Give either --limit or --subset, not both.")
    units = defaultdict(list)
    for item in items:  # MME scores an image's two questions together.
        unit = f"{item.subtask}/{item.media}" if kind == "mme" else item.rotation_group or item.id
        units[unit].append(item.id)
    chosen: set[str] = set()
    for name in sorted(units, key=lambda name: derive_seed(seed, "subset", name)):
        if len(chosen) < subset:
            chosen.update(units[name])
    return [item for item in items if item.id in chosen]
