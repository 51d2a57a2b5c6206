"""An evaluation spread over a Ray cluster, with one replica of the models in each actor."""

import logging
import os
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from decodelens.backend.local.loading import memory
from decodelens.backend.local.loading.device import pick_device
from decodelens.backend.local.loading.sizes import aux_weights, model_weights
from decodelens.errors import InputError, first_line
from decodelens.evaluation.answering import Answered
from decodelens.evaluation.runner import Executor, Group, Notice, locally
from decodelens.evaluation.study import Study, fingerprints
from decodelens.methods.common.plugins import load_plugin
from decodelens.model_names import is_address
from decodelens.records.events import Status

PATIENCE = 30  # Seconds for a replica to start on a cluster that seemed to have room for it.
Resources = dict[str, int]  # What one replica reserves, as options of a Ray actor.


class Replica:
    def __init__(self, plugins: dict[str, bytes]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        for name, source in plugins.items():
            (path := Path(self.folder.name, name)).write_bytes(source)
            load_plugin(path)

    def conditions(self, study: Study) -> str:
        return _conditions(study)

    def gpus_needed(self, study: Study) -> int:
        return gpus_needed(study)

    def answer(self, study: Study, group: Group) -> list[Answered]:
        return [event for event in locally(study, [group]) if isinstance(event, Answered)]


def _conditions(study: Study) -> str:
    """Describes this process's rule versions and model folders, which all workers must share."""
    columns = [column.model_dump() for column in study.columns()]
    return repr((columns, fingerprints(study.request.models)))


def gpus_needed(study: Study) -> int:
    """Counts the GPUs of the local size that the models need, as `assign_devices` places them."""
    decoders, device = study.decoders(), pick_device(study.request.device)
    models = dict.fromkeys(
        m
        for decoder in decoders
        for m in decoder.models
        if not m.loaded and not is_address(m.source)
    )
    helpers = dict.fromkeys(h for decoder in decoders for h in decoder.settings.aux_models())
    sizes = [model_weights(model.source, lambda *_: None).on(device) for model in models]
    sizes += [aux_weights(helper.source, lambda *_: None).on(device) for helper in helpers]
    budget, free = memory.weight_budget(device), list[int]()
    if max(sizes, default=0) > budget:
        return 1  # One model exceeds any single GPU. Loading it will report the error.
    for size in sizes:
        if not any(size <= capacity for capacity in free):
            free.append(budget)
        free[next(index for index, capacity in enumerate(free) if size <= capacity)] -= size
    return max(len(free), 1)


def on_ray(address: str, workers: int | None, plugins: Sequence[Path]) -> Executor:
    """Frames travel with the questions, so the workers need no copy of the data."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise InputError('--ray needs Ray: run `pip install ".[ray]"` in the checkout.') from error

    def execute(study: Study, groups: Iterable[Group]) -> Iterator[Answered | Status]:
        if ray.is_initialized():
            yield Status(message="Using the Ray session that is already connected")
        else:
            yield Status(message=f"Connecting to Ray at {address}")
        sources = {path.name: path.read_bytes() for path in plugins}
        with _connected(ray, address), _Cluster(ray, sources) as cluster:
            yield from cluster.run(study, groups, workers)

    return execute


@contextmanager
def _connected(ray: Any, address: str) -> Iterator[None]:
    """A session that the caller opened is used, and stays open."""
    starts_session = not ray.is_initialized()
    try:
        if starts_session:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, OSError) as error:
        raise InputError(f"No Ray cluster answers at {address} ({first_line(error)}).") from error
    try:
        yield
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), InputError):
            raise InputError(str(cause)) from error
        reason = first_line(cause or error)
        raise InputError(f"A Ray worker failed ({reason}); run again to resume.") from error
    finally:
        if starts_session:
            ray.shutdown()


class _Cluster:
    """The actors of one evaluation. They are ended on exit, since the session may outlive it."""

    def __init__(self, ray: Any, plugins: dict[str, bytes]) -> None:
        self.ray, self.plugins, self.actors = ray, plugins, list[Any]()
        self.free = ray.available_resources()  # Read before our own actors reserve any.

    def __enter__(self) -> "_Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        self._end_actors()

    def run(
        self, study: Study, groups: Iterable[Group], workers: int | None
    ) -> Iterator[Answered | Status]:
        nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
        most_gpus = 0 if study.request.device == "cpu" else max(n.get("GPU", 0) for n in nodes)
        # With one GPU per node there is nothing to measure. Loading reports if it is too small.
        gpus = (yield from self._measure(study)) if most_gpus > 1 else int(most_gpus)
        count, resources = plan_replicas(nodes, workers, gpus)
        replicas = f"{count} replica{'s' * (count > 1)}"
        yield Status(message=f"Starting {replicas}" + f" with {gpus} GPUs each" * (gpus > 1))
        yield from self._dispatch(study, iter(groups), count, resources)

    def _measure(self, study: Study) -> Generator[Status, None, int]:
        """A worker measures the GPUs, because this process may have none."""
        call = self._start({"num_gpus": 1}).gpus_needed.remote(study)
        yield from self._wait_for_start([call], {"num_gpus": 1})
        gpus: int = self.ray.get(call)
        self.free["GPU"] = max(self.free.get("GPU", 0), 1)  # The GPU that this actor releases.
        self._end_actors()
        return gpus

    def _dispatch(
        self, study: Study, groups: Iterator[Group], count: int, resources: Resources
    ) -> Iterator[Answered | Status]:
        """Only a replica that has started gets work, so one that never starts delays nothing."""
        actors, expected = [self._start(resources) for _ in range(count)], _conditions(study)
        starting = {actor.conditions.remote(study): actor for actor in actors}
        yield from self._wait_for_start(list(starting), resources)
        busy: dict[Any, Any] = {}
        group = next(groups, None)
        while group or busy:
            (call,), _ = self.ray.wait([*busy, *starting])
            if call in busy:
                actor = busy.pop(call)
                yield from self.ray.get(call)
            else:
                actor = starting.pop(call)
                _check_conditions(self.ray.get(call), expected)
            if group:
                busy[actor.answer.remote(study, group)] = actor
                group = next(groups, None)

    def _wait_for_start(self, calls: list[Any], resources: Resources) -> Iterator[Status]:
        ((option, amount),) = resources.items()
        unit = "GPU" if option == "num_gpus" else "CPU"
        if self.free.get(unit, 0) >= amount and self.ray.wait(calls, timeout=PATIENCE)[0]:
            return
        yield Notice(
            message=f"Waiting for the Ray cluster to start a replica, which needs {amount} free "
            f"{unit}{'s' * (amount > 1)} on one node. The cluster may be busy with other jobs."
        )

    def _start(self, resources: Resources) -> Any:
        replica = self.ray.remote(Replica).options(**resources, max_restarts=1, max_task_retries=1)
        self.actors.append(replica.remote(self.plugins))
        return self.actors[-1]

    def _end_actors(self) -> None:
        while self.actors:
            with suppress(self.ray.exceptions.RayError):
                self.ray.kill(self.actors.pop())


def _check_conditions(found: str, expected: str) -> None:
    if found != expected:
        raise InputError(
            "A Ray worker has other rules or other model folders than this machine; install the "
            "same version of DecodeLens, and copy the same folders, on every node."
        )


def plan_replicas(
    nodes: list[dict[str, float]], workers: int | None, gpus: int
) -> tuple[int, Resources]:
    """The number of replicas, and what each reserves. `gpus` is what one needs, or 0 for CPUs."""
    cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    max_replicas = sum(int(node.get("GPU", 0)) // gpus for node in nodes) if gpus else sum(cores)
    if gpus and not max_replicas:
        raise InputError(
            f"These models need {gpus} GPUs on one node, and no node of the Ray cluster has as "
            "many; choose fewer or smaller ones."
        )
    count = workers or (max_replicas if gpus else len(cores))
    if not 1 <= count <= max_replicas:
        raise InputError(f"The Ray cluster has room for {max_replicas} replicas, not {count}.")
    if gpus:
        return count, {"num_gpus": gpus}
    share = max(n for n in range(1, max(cores) + 1) if sum(c // n for c in cores) >= count)
    return count, {"num_cpus": share}
