"""Filling in a table of markers: from all of them in two rows, and the held ones after that."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers.table import holds_numbers, listing
from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.kinematics import read_rows
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.predicting import predict_markers
from softgate.components.scenes.rig import marker_columns, without_dropouts
from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError

__all__ = ["SceneModel", "simulate_markers"]

_LONGEST_GAP_S = 1.0
_TICKS = np.array([1, 1e3, 1e6, 1e9])  # in a second
_Place = Callable[[int], str]
"""How a message names a row."""


def simulate_markers(model: SceneModel, markers: pd.DataFrame) -> pd.DataFrame:
    """Predict the markers that are not held.

    Args:
        model: of a scene with markers, from `SceneModel.load`.
        markers: a row for each frame, at the scene's rate and in its units, with columns such as `m1.x`. The first two
            rows have every marker. After them only the held ones are read, and the rest may be NaN.

    Returns:
        A copy with every marker filled in. Its rows, its index and its other columns are the same.

    Raises:
        InputError: the scene is filmed, a marker or a value is missing, or the table does not fit the scene's object.
    """
    if markers.columns.has_duplicates:
        raise InputError("The table has two columns of one name. Rename one.")
    named = {str(each): each for each in markers.columns}
    columns = [named[each] for each in _columns(model, list(named), "The table")]
    given = markers[columns].apply(pd.to_numeric, errors="coerce")
    if len(bad := np.argwhere(given.isna() & markers[columns].map(lambda v: pd.notna(v) and v != ""))):
        row, column = bad[0]
        raise InputError(
            f"The table, row {row + 1}, column {columns[column]!r}: it is not a number. Correct it."
        )
    for name in filter(is_time_name, named):
        if pd.api.types.is_numeric_dtype(times := markers[named[name]]):
            _check_rate(model, times.to_numpy(np.float64, na_value=np.nan), f"The table, column {name!r}")
    values = given.to_numpy(np.float64, na_value=np.nan)
    filled = markers.copy()
    filled[columns] = _filled(model, values, lambda row: f"The table, row {row + 1}")
    return filled


def simulate_file(model: SceneModel, path: Path, out: Path) -> int:
    """From a file in any format that logs may have, to CSV. Returns the number of rows."""
    table = read_rows(path)
    columns = _columns(model, table.names, table.name)
    for name in filter(is_time_name, table.names):
        if holds_numbers(table.column(name)):
            _check_rate(model, table.numbers(name), f"{table.name}, column {name!r}")
    values = _filled(model, table.matrix(columns), lambda row: f"{table.name}, {table.locate(row)}")
    whole = dict(zip(columns, values.T, strict=True))
    for name in set(table.names) - set(columns):
        written = table.as_written(name) if table.decimal_mark != "," else None
        own = table.column(name) if written is None or len(written) != len(table) else written
        whole[name] = own.to_pandas(types_mapper=pd.ArrowDtype)
    filled = pd.DataFrame(whole, columns=list(table.names))
    if table.file.head.startswith(
        b","
    ):  # row numbers with no heading, as pandas writes them, are no part of a log
        numbers = pd.read_csv(path, usecols=[0], dtype=str, encoding_errors="replace").iloc[:, 0]
        if len(numbers) == len(filled):
            filled.insert(0, "", numbers, allow_duplicates=True)
    with atomic_file(out) as scratch:
        filled.to_csv(scratch, index=False)
    return len(table)


def _columns(model: SceneModel, names: Sequence[str], source: str) -> list[str]:
    """x, y and z of each of the model's markers."""
    if model.rig.filmed:
        raise InputError("This scene is filmed, and has no markers. Give it a table of joint angles.")
    found = marker_columns(names)
    if missing := [name for name in model.rig.marker_names if name not in found]:
        raise InputError(
            f"{source} lacks the markers {listing(missing)}. Give each its three columns, such as {missing[0]}.x. "
            f"Its columns are {listing(names)}."
        )
    if unknown := [name for name in found if name not in model.rig.marker_names]:
        raise InputError(
            f"{source} has the markers {listing(unknown)}, which the scene has not. Remove them."
        )
    return [column for name in model.rig.marker_names for column in found[name]]


def _check_rate(model: SceneModel, times: Floats, place: str) -> None:
    """A clock may count seconds, their thousandths and so on, or frames."""
    if len(times := times[: np.r_[np.isfinite(times), False].argmin()]) < 10:
        return
    step, rate_hz = np.ptp(times) / (len(times) - 1), model.rig.description.rate_hz
    if step not in (0, 1) and np.abs(step * rate_hz / _TICKS - 1).min() > 0.1:
        raise InputError(
            f"{place}: the rows are {step:.4g} apart, and the scene has {rate_hz:g} frames a second. "
            "Resample the table to that rate."
        )


def _filled(model: SceneModel, values: Floats, place: _Place) -> Floats:
    """(rows, 3 markers), in the table's units and frame. What was given and is read comes back to the digit."""
    rig = model.rig
    assert rig.description.markers
    metres = rig.description.markers.metres
    if len(values) < 2:
        raise InputError(
            f"{place(len(values))}: it is missing. The first two rows give the start, so add it."
        )
    given = values.reshape(len(values), -1, 3).copy()
    given[2:, np.setdiff1d(np.arange(given.shape[1]), rig.held)] = np.nan
    tracks = rig.placed(without_dropouts(metres * given))
    _check_gaps(model, np.isnan(tracks.sum(axis=2)), place)
    if model.rod:
        _check_lengths(model, tracks, place)
    try:
        found = predict_markers(model, tracks)
    except InputError as error:
        raise InputError(f"{place(0)}: {error}") from None
    if len(lost := np.flatnonzero(~np.isfinite(found).all(axis=(1, 2)))):
        raise InputError(
            f"{place(lost[0])}: the simulation cannot follow the held markers. Check them for jumps."
        )
    found = (found - rig.from_robot[:3, 3]) @ rig.from_robot[:3, :3] / metres
    digits = round(6 + np.log10(metres))  # to a micrometre
    return np.where(np.isnan(tracks), found.round(digits), given).reshape(values.shape)


def _check_gaps(model: SceneModel, hidden: np.ndarray, place: _Place) -> None:
    names = model.rig.marker_names
    if len(first := np.argwhere(hidden[:2])):
        row, marker = first[0]
        raise InputError(f"{place(row)}: {names[marker]} is blank. The first two rows need every marker.")
    for marker in model.rig.held:
        seen = np.r_[np.flatnonzero(~hidden[:, marker]), len(hidden)]
        if (gaps := np.diff(seen) - 1).max() > _LONGEST_GAP_S * model.rig.description.rate_hz:
            raise InputError(
                f"{place(seen[gaps.argmax()] + 1)}: {names[marker]} is held, and is blank for {gaps.max()} rows "
                "from here. Fill in where it goes."
            )


def _check_lengths(model: SceneModel, tracks: Floats, place: _Place) -> None:
    assert model.rod
    own, layout = tracks[:, model.rod.chain], model.rod.layout
    names = [model.rig.marker_names[k] for k in model.rod.chain]
    links = np.linalg.norm(np.diff(own[:2], axis=1), axis=2)
    if len(wrong := np.argwhere(np.abs(links - layout.gaps) > 0.6 * layout.gaps + 0.005)):
        row, k = wrong[0]
        raise InputError(
            f"{place(row)}: {names[k]} and {names[k + 1]} are {links[row, k]:.3g} m apart, and on the scene's rope "
            f"{layout.gaps[k]:.3g} m. Check the units and the markers' names."
        )
    along, held = np.r_[0, layout.gaps.cumsum()], np.flatnonzero(layout.held)
    for one, other in pairwise(held):
        apart, reach = np.linalg.norm(own[:, other] - own[:, one], axis=1), along[other] - along[one]
        if (beyond := apart > 1.1 * reach + 0.02).sum() > 0.2 * layout.rate_hz:
            raise InputError(
                f"{place(beyond.argmax())}: {names[one]} and {names[other]} are {apart[beyond][0]:.3g} m apart, with "
                f"{reach:.3g} m of rope between them. Keep them within its reach."
            )
