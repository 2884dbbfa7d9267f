"""Parallel work on a Ray cluster.

Ray is an optional extra, and is imported only here.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.text import shorten

T = TypeVar("T")

ADDRESS = "EVALCORE_RAY_ADDRESS"
RETRIES = 5
TASKS_PER_WORKER = 2


def cluster_address() -> str | None:
    return os.environ.get(ADDRESS) or None


def map_on_cluster(
    work: Callable[[list[str]], T], parts: Sequence[list[str]]
) -> Iterator[tuple[int, T]]:
    """Run `work` on each part, and yield the part's index with its result as each finishes.

    Ray retries the part of a worker that dies.
    """
    try:
        import ray
    except ImportError:
        raise InputError(f"{ADDRESS} is set, so install evalcore with its ray extra.") from None
    try:
        ray.init(cluster_address(), log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        raise InputError(
            f"Can't reach the Ray cluster of {ADDRESS}: {shorten(str(error), 200)}"
        ) from None
    try:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        task = ray.remote(num_cpus=1, num_gpus=min(1, gpus), max_retries=RETRIES)(work)
        most_running = TASKS_PER_WORKER * max(1, gpus or int(resources.get("CPU", 1)))
        waiting, running = list(enumerate(parts)), dict[Any, int]()
        while waiting or running:
            while waiting and len(running) < most_running:
                index, part = waiting.pop()
                running[task.remote(part)] = index
            (finished,), _ = ray.wait(list(running))
            yield running.pop(finished), ray.get(finished)
    except ray.exceptions.RayError as error:
        cause = shorten(str(getattr(error, "cause", error)), 300)
        raise CannotMeasureError(
            f"The Ray cluster failed: {cause} What it finished is kept."
        ) from None
    finally:
        ray.shutdown()
