"""Worn runs on disk, in the arrays of a corpus with an index of their own."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.logs.store import save_episodes, stored_episodes
from softgate.edge.faults import Fault

_INDEX = "runs.json"


def save_worn_runs(folder: Path, runs: Iterable[WornRun]) -> None:
    """Replace `folder` with the runs, which may be none."""
    runs = tuple(runs)
    episodes = [episode for run in runs for episode in run.episodes]
    widths = (episodes[0].sensors.shape[1], episodes[0].commands.shape[1]) if episodes else (0, 0)
    save_episodes(folder / _INDEX, {"runs": [_describe(run) for run in runs]}, episodes, *widths)


def load_worn_runs(folder: Path) -> tuple[WornRun, ...]:
    """Read the worn runs that a pipeline stage has stored.

    Args:
        folder: The folder that holds `runs.json` and its arrays.

    Returns:
        The runs, each with its episodes, its fault, and its onset in ticks. The arrays are read-only.

    Raises:
        InputError: The folder is missing or damaged, or a newer Softgate wrote it.
    """
    with stored_episodes(folder / _INDEX) as (index, episodes):
        remaining = iter(episodes)
        return tuple(
            WornRun(
                tuple(islice(remaining, run["episodes"])),
                Fault(run["kind"], run["part"]),
                run["onset"],
                run["limit"],
                run["severity"],
                run["shape"],
            )
            for run in index["runs"]
        )


def _describe(run: WornRun) -> dict[str, object]:
    return {
        "episodes": len(run.episodes),
        **run.fault._asdict(),
        "onset": int(run.onset),
        "limit": None if run.limit is None else int(run.limit),
        "severity": None if run.severity is None else float(run.severity),
        "shape": run.shape,
    }
