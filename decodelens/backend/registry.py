"""Chooses the backend for each model. A new backend is added here."""

from collections.abc import Sequence
from typing import Self

import torch

from decodelens.backend.aux_models import AuxModel, AuxModelSpec
from decodelens.backend.ensemble import JointVocabulary
from decodelens.backend.local.loaded_model import LocalModel
from decodelens.backend.local.loading import pool
from decodelens.backend.local.loading.device import pick_device, pick_dtype
from decodelens.backend.local.loading.hub import is_downloaded
from decodelens.backend.local.loading.loader import load_processor
from decodelens.backend.local.loading.pool import free_memory
from decodelens.backend.protocol import Capability, LoadedModel, ModelSpec, Profile, Report
from decodelens.backend.remote.discovery import connect
from decodelens.backend.remote.model import RemoteModel, profile_of
from decodelens.backend.vocabulary import Vocabulary
from decodelens.errors import InputError
from decodelens.model_names import is_address
from decodelens.records.run import Precision

__all__ = ["ModelLease", "device_type", "free_memory", "profile", "resolve_precision"]


def profile(spec: ModelSpec, thinking: bool = False, report: Report = lambda *_: None) -> Profile:
    """Returns a model's capabilities. A local model is assumed to have all until it is loaded."""
    if is_address(spec.source):
        return profile_of(connect(spec.source, report), spec.name, thinking)
    return Profile(spec.name, frozenset(Capability))


def device_type(spec: ModelSpec, device: str | None) -> str:
    """Returns "cpu", "cuda" or "mps", where the model would run. Raises on a misspelt device."""
    chosen = pick_device(device)
    return str((spec.loaded[0].device if spec.loaded else chosen).type)


def resolve_precision(spec: ModelSpec, device: str | None, precision: Precision) -> Precision:
    """Returns the model's precision, or "auto" if the caller loaded it in some other dtype."""
    if is_address(spec.source):  # The server decides, and the option is for the local models.
        return precision
    dtype = spec.loaded[0].dtype if spec.loaded else pick_dtype(pick_device(device), precision)
    names: dict[torch.dtype, Precision] = {torch.float32: "float32", torch.bfloat16: "bfloat16"}
    if precision not in ("auto", resolved := names.get(dtype, "auto")):
        raise InputError(
            f"{spec.name} is already loaded in {dtype}, which DecodeLens does not change; "
            "leave out the precision."
        )
    return resolved


class ModelLease:
    """Loads models, and protects them from eviction until the `with` block ends."""

    def __init__(
        self,
        device: str | None = None,
        report: Report = lambda *_: None,
        *,
        precision: Precision = "auto",
        probe: bool = True,
        pin: bool = False,
        preemptible: bool = False,
    ) -> None:
        """The keyword arguments are those of `pool.Lease`."""
        self._device = device
        self._local = pool.Lease(pick_device(device), report, probe, pin, preemptible, precision)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._local.__exit__()

    def load(
        self, models: Sequence[ModelSpec], aux_models: Sequence[AuxModelSpec]
    ) -> tuple[list[LoadedModel], list[AuxModel]]:
        ready: dict[ModelSpec, LoadedModel] = {
            spec: RemoteModel(spec.name, connect(spec.source, self._local.report))
            for spec in models
            if is_address(spec.source)
        }
        local = [spec for spec in models if spec not in ready]
        loaded = self._local.load([*local, *aux_models]) if local or aux_models else []
        ready |= zip(local, map(LocalModel, loaded[: len(local)]), strict=True)
        return [ready[spec] for spec in models], loaded[len(local) :]

    def profile(self, spec: ModelSpec) -> Profile:
        """Like `profile`, but reports progress, and can be interrupted."""
        return profile(spec, report=self._local.report)

    def aux_model(self, spec: AuxModelSpec) -> AuxModel:
        return self._local.aux_model(spec)

    def sibling(self, report: Report) -> "ModelLease":
        """Returns a lease for a loading thread. `take_over` can then adopt its models."""
        return ModelLease(self._device, report, precision=self._local.precision)

    def take_over(self, other: "ModelLease") -> None:
        self._local.take_over(other._local)

    def check_same_vocabulary(self, models: Sequence[ModelSpec]) -> None:
        """Refuse models with different vocabularies before their weights are downloaded."""
        specs = [spec for spec in models if not spec.loaded and not is_address(spec.source)]
        if len(specs) > 1 and not all(is_downloaded(spec.source) for spec in specs):
            tokenizers = {s.name: load_processor(s, self._local.report).tokenizer for s in specs}
            JointVocabulary([(name, Vocabulary(t, (), ())) for name, t in tokenizers.items()])
