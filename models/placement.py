"""Whether a line-up fits this machine, and loading it ahead of the first visitor."""

from collections.abc import Sequence

from decodelens.backend.loading.device import pick_device, pick_dtype
from decodelens.backend.loading.memory import budget, devices_like, place
from decodelens.backend.loading.pool import Lease
from decodelens.engine.preparing import load
from decodelens.engine.request import make_request
from decodelens.errors import InputError
from models import SIZES


def fits(models: Sequence[str], device: str | None = None) -> bool:
    """Models of unknown size pass here, and are measured before they load."""
    target = pick_device(device)
    free = {each: budget(each) for each in devices_like(target)}
    for model in models:
        size = int(SIZES.get(model, 0) * 1e9) * pick_dtype(target).itemsize
        if (home := place(size, free)) is None:
            return False
        free[home] -= size
    return True


def check_fits(models: Sequence[str], device: str | None = None) -> None:
    if not fits(models, device):
        target = pick_device(device)
        need = sum(SIZES.get(model, 0) for model in models) * pick_dtype(target).itemsize
        room = sum(map(budget, devices_like(target))) / 1e9
        raise InputError(
            f"These models need {need:.1f} GB on {target.type} and {room:.1f} GB is free for "
            "weights; choose a smaller line-up, or set DECODELENS_MEMORY_GB."
        )


def preload(models: Sequence[str], methods: Sequence[str]) -> Lease:
    """Load the models and these methods' helpers. They stay for as long as the lease is open."""
    check_fits(models)
    lease = Lease(pick_device())
    load(make_request(prompt="?", models=models, methods=methods), lease)
    return lease
