"""From the `compute` settings to a `Mapper` for the components. Dask is loaded only if a scheduler is named."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from softgate.components.compute.settings import ComputeSettings
from softgate.components.compute.workers import Mapper
from softgate.edge.errors import InputError

ON_WORKER_VARIABLE = "SOFTGATE_ON_WORKER"
"""Set for a fleet's runs. They occupy the workers, so any work that they submitted would never start."""


@contextmanager
def spreading(settings: ComputeSettings, otherwise: Mapper, folder: Path | None = None) -> Iterator[Mapper]:
    """Yield a mapper on the Dask workers, or else `otherwise`. The work runs in `folder`, and may read its files."""
    if settings.scheduler is None or os.environ.get(ON_WORKER_VARIABLE):
        yield otherwise
        return
    require_extra()
    from softgate.pipelines.cluster.workers import Workers, task_runner

    with task_runner(settings.scheduler) as runner:
        workers = Workers.of(runner, settings.wait_s)
        if folder:
            workers.require_folder(folder, "your simulator is loaded from there")
        workers.announce()
        yield partial(workers.map, folder=folder)


def require_extra() -> None:
    if find_spec("prefect_dask") is None:
        raise InputError(
            "A Dask scheduler is named, and that needs prefect-dask. Install Softgate with its `cluster` extra, "
            "or set compute.scheduler in params.yaml to null."
        )
