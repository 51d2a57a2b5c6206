"""An evaluation spread over a Ray cluster, one replica of the models in each actor."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from decodelens.errors import InputError, first_line
from decodelens.evaluation.answering import Answered
from decodelens.evaluation.runner import Executor, Group, locally
from decodelens.evaluation.study import Study
from decodelens.events import Status
from decodelens.methods.common.plugins import load_plugin


class Replica:
    def __init__(self, plugins: dict[str, bytes]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        for name, source in plugins.items():
            (path := Path(self.folder.name, name)).write_bytes(source)
            load_plugin(path)

    def answer(self, study: Study, group: Group) -> list[Answered] | str:
        try:
            return [event for event in locally(study, [group]) if isinstance(event, Answered)]
        except InputError as error:
            return str(error)


def on_ray(address: str, workers: int | None, plugins: Sequence[Path]) -> Executor:
    """Frames travel with the questions, so the workers need no copy of the data."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise InputError('--ray needs Ray: run `pip install ".[ray]"` in the checkout.') from error

    def execute(study: Study, groups: Iterable[Group]) -> Iterator[Answered | Status]:
        yield Status(message=f"Connecting to Ray at {address}")
        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, OSError) as error:
            raise InputError(
                f"No Ray cluster answers at {address} ({first_line(error)})."
            ) from error
        try:
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            count, share = _replicas(nodes, workers)
            sources = {path.name: path.read_bytes() for path in plugins}
            replica = ray.remote(Replica).options(**share, max_restarts=1, max_task_retries=1)
            yield Status(message=f"Starting {count} replicas")
            yield from _deal(ray, [replica.remote(sources) for _ in range(count)], study, groups)
        except ray.exceptions.RayError as error:
            reason = first_line(getattr(error, "cause", None) or error)
            raise InputError(f"A Ray worker failed ({reason}); run again to resume.") from error
        finally:
            ray.shutdown()

    return execute


def _replicas(nodes: list[dict[str, float]], workers: int | None) -> tuple[int, dict[str, int]]:
    """One for each GPU, or else for each node, and what each reserves."""
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    count = workers or gpus or len(cores)
    if not 1 <= count <= (gpus or sum(cores)):
        raise InputError(
            f"The Ray cluster has room for {gpus or sum(cores)} replicas, not {count}."
        )
    if gpus:
        return count, {"num_gpus": 1}
    each = max(n for n in range(1, max(cores) + 1) if sum(c // n for c in cores) >= count)
    return count, {"num_cpus": each}


def _deal(ray: Any, idle: list[Any], study: Study, groups: Iterable[Group]) -> Iterator[Answered]:
    waiting, busy = iter(groups), {}
    while True:
        while idle and (group := next(waiting, None)):
            actor = idle.pop()
            busy[actor.answer.remote(study, group)] = actor
        if not busy:
            return
        (ready,), _ = ray.wait(list(busy))
        idle.append(busy.pop(ready))
        outcomes = ray.get(ready)
        if isinstance(outcomes, str):
            raise InputError(outcomes)
        yield from outcomes
