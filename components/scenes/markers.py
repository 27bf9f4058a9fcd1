"""Motion-capture tracks in place of film. The held markers are the action."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import held_values
from softgate.components.logs.readers.table import Table, listing
from softgate.components.scenes.cameras import Floats
from softgate.components.scenes.kinematics import read_rows
from softgate.components.scenes.scene import Markers
from softgate.edge.errors import InputError

_COLUMN = re.compile(r"(.+?)(?:\.Position)?(?<!\.Rotation)[._ ]([xyzXYZ])").fullmatch
_FEWEST = 4
_LARGEST_M = 20.0


def _columns(table: Table) -> dict[tuple[str, str], str]:
    return {(found[1], found[2].lower()): name for name in table.names if (found := _COLUMN(name))}


def _names(table: Table) -> list[str]:
    columns = _columns(table)
    return sorted({name for name, _ in columns if all((name, axis) in columns for axis in "xyz")})


def marker_names(path: Path) -> list[str]:
    return _names(read_rows(path))


def read_markers(
    path: Path, markers: Markers, expected: Sequence[str] = ()
) -> tuple[Floats, NDArray[np.intp]]:
    """(frames, markers, 3) in metres and in order of name, NaN where one is hidden; and which are held."""
    table = read_rows(path)
    columns, names = _columns(table), _names(table)
    if expected and names != list(expected):
        raise InputError(
            f"{path} has the markers {listing(names)}, and the scene has {listing(expected)}. Rename them."
        )
    if len(names) < _FEWEST or not set(markers.held) < set(names):
        raise InputError(
            f"{path} needs {_FEWEST} markers or more, as columns such as m1.x, m1.y and m1.z, with "
            f"{listing(markers.held)} among them. It has {listing(names) or 'none'}."
        )
    values = markers.metres * table.matrix([columns[name, axis] for name in names for axis in "xyz"])
    tracks = np.where(np.isfinite(values), values, np.nan).reshape(len(table), -1, 3)
    if len(hidden := np.flatnonzero(np.isnan(tracks[0]).any(axis=1))):
        raise InputError(
            f"{path}: {names[hidden[0]]} is hidden in the first frame. Start where all are seen."
        )
    if np.ptp(tracks[0], axis=0).max() > _LARGEST_M:
        raise InputError(
            f"{path}: the markers span over {_LARGEST_M:g} m. For millimetres, set markers.metres to 0.001."
        )
    held = np.array([names.index(name) for name in markers.held])
    tracks[:, held] = held_values(tracks[:, held].reshape(len(tracks), -1)).reshape(len(tracks), -1, 3)
    return tracks, held
