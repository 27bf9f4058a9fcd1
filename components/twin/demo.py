"""Logs of the stand-in robot at work. All of them are simulated, and say so."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode
from softgate.components.twin import kernel
from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import POSITIVE, STAND_IN, Robot, check_seed
from softgate.components.twin.simulator import HEALTHY, Simulator, Wear
from softgate.edge.atomic import atomic_folder
from softgate.edge.errors import InputError

RATE_HZ = kernel.RATE_HZ
COMMANDS = ("u1", "u2", "u3", "u4")
"""Pressure set-points in kPa, base first."""
SENSORS = ("p1", "p2", "p3", "p4", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
"""Chamber pressures in kPa, then the segments' ends in m."""

_LOG_NAME = re.compile(r"simulated_\d+\.parquet")
_METADATA = {
    "simulated": "true",
    "source": "Softgate's simulated stand-in tentacle, healthy. No real robot was recorded.",
    "units": "time: s; u, p: kPa; x, y: m",
}


def demo_episode(
    seed: int,
    duration_s: float,
    wear: Wear | Callable[[NDArray[np.float64]], Wear] = HEALTHY,
    robot: Robot = STAND_IN,
) -> Episode:
    """Simulate one run from rest. It is in no set of demo logs, whatever the seeds.

    Args:
        seed: one seed gives the same commands and noise under any wear.
        duration_s: the run's length in seconds, at 200 ticks a second.
        wear: with fields that broadcast to (ticks, 4), or a function from the time in s, (ticks, 1), to such.
        robot: the tentacle's parameters.

    Returns:
        The run: `sensors` (ticks, 12) in kPa and m, and `commands` (ticks, 4) in kPa.

    Raises:
        InputError: an argument is out of range, or the simulation diverges.
    """
    ticks = _ticks("duration_s", duration_s, unit_s=1.0)
    if callable(wear):
        wear = wear(np.arange(ticks)[:, None] / RATE_HZ)
    entropy = np.random.SeedSequence(check_seed(seed), spawn_key=(0,))
    return _simulate(f"simulated run with seed {seed}", entropy, ticks, wear, robot)


def write_demo_logs(folder: Path, hours: float = 1 / 3, seed: int = 0) -> list[Path]:
    """Write healthy runs of the stand-in robot as Parquet files, with one in memory at a time.

    Args:
        folder: it is replaced whole, so it may hold nothing but earlier demo logs.
        hours: in all. Runs are equally long: up to 2 minutes, or up to 10 if there are more than 2 hours.
        seed: of the commands and the noise.

    Returns:
        The files, in order.

    Raises:
        InputError: `folder` holds other files, or `hours` or `seed` is out of range.
    """
    ticks, seed = _ticks("hours", hours, unit_s=3600.0), check_seed(seed)
    _check_replaceable(folder)
    runs = -(-ticks // round((120 if hours <= 2 else 600) * RATE_HZ))
    names = [f"simulated_{run:0{max(3, len(str(runs - 1)))}d}.parquet" for run in range(runs)]
    with atomic_folder(folder.resolve()) as scratch:
        for run, name in enumerate(names):
            entropy = np.random.SeedSequence(seed, spawn_key=(1, run))
            length = ticks // runs + (run < ticks % runs)
            _write(scratch / name, _simulate(name, entropy, length, HEALTHY, STAND_IN))
    return [folder / name for name in names]


def _ticks(name: str, duration: float, unit_s: float) -> int:
    ticks = round(float(POSITIVE.check(name, duration)) * unit_s * RATE_HZ)
    if ticks < 1:
        raise InputError(f"{name} is {duration:g}, which is less than one tick at {RATE_HZ:g} Hz. Raise it.")
    return ticks


def _check_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a new or empty folder for the demo logs.")
    for path in sorted(folder.iterdir()):
        if not _LOG_NAME.fullmatch(path.name):
            raise InputError(
                f"{folder} holds {path.name}, which is not a demo log and would be lost. "
                "Give a new or empty folder."
            )


def _simulate(source: str, entropy: np.random.SeedSequence, ticks: int, wear: Wear, robot: Robot) -> Episode:
    operation_seed, noise_seed = entropy.generate_state(2, np.uint64).tolist()
    commands = Operation(operation_seed).take(ticks)
    return Episode(source, Simulator(robot, [noise_seed]).run(commands, wear).sensors[0], commands)


def _write(path: Path, episode: Episode) -> None:
    columns = [np.arange(len(episode)) / RATE_HZ, *episode.commands.T, *episode.sensors.T]
    table = pa.table(columns, names=["time", *COMMANDS, *SENSORS], metadata=_METADATA)
    # Values on a binary grid have mostly constant bytes, which splitting by byte exposes. The camera's
    # decimal values do not, but they repeat, which zstd finds by itself.
    split = [name for name in table.column_names if name[0] not in "xy"]
    pq.write_table(
        table,
        path,
        compression="zstd",
        compression_level=9,
        use_dictionary=False,
        use_byte_stream_split=split,
    )
