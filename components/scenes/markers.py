"""Filling in a table of markers: from all of them in two rows, and the held ones after that."""

import csv
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import Table, listing
from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.timing import check_clock
from softgate.components.scenes.kinematics import read_rows
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.predicting import predict_markers
from softgate.components.scenes.rig import marker_columns, without_dropouts
from softgate.components.scenes.rods.bearings import other_way_up, turn_to_training
from softgate.components.scenes.rods.vetting import Place, Vetting
from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError

__all__ = ["SceneModel", "simulate_markers"]

_LONGEST_GAP_S = 1.0


def simulate_markers(model: SceneModel, markers: pd.DataFrame) -> pd.DataFrame:
    """Predict the markers that are not held.

    Args:
        model: of a scene with markers, from `SceneModel.load`.
        markers: a row for each frame, at the scene's rate and in its units and axes, with columns such as `m1.x`. The
            first two rows have every marker. After them only the held ones are read, and the rest may be NaN.

    Returns:
        A copy with every marker filled in. Its rows, its index and its other columns are the same. What is doubtful
        in the table gives a `UserWarning`.

    Raises:
        InputError: the scene is filmed, a marker or a value is missing, or the table does not fit the scene's object.
    """
    if markers.columns.has_duplicates:
        raise InputError("The table has two columns of one name. Rename one.")
    named = {str(each): each for each in markers.columns}
    table = _table_of(markers)
    columns = [named[each] for each in _columns(model, table)]
    given = markers[columns].apply(pd.to_numeric, errors="coerce")
    if len(bad := np.argwhere(given.isna() & markers[columns].map(lambda v: pd.notna(v) and v != ""))):
        row, column = bad[0]
        raise InputError(
            f"The table, row {row + 1}, column {columns[column]!r}: it is not a number. Correct it."
        )
    values = given.to_numpy(np.float64, na_value=np.nan)
    filled = markers.copy()
    filled[columns] = _filled(model, table, values)
    return filled


def _table_of(markers: pd.DataFrame) -> Table:
    """With the index as a column, since it may be the clock."""
    columns: dict[str, pd.Series | pd.Index] = {str(name): each for name, each in markers.items()}
    for level in map(markers.index.get_level_values, range(markers.index.nlevels)):
        if name := "time" if level.dtype.kind in "mM" else level.name:
            columns.setdefault(str(name), level)
    arrays = (pa.chunked_array([_array_of(each)]) for each in columns.values())
    return Table(LogFile("The table", Path()), tuple(columns), tuple(arrays))


def _array_of(column: pd.Series | pd.Index) -> pa.Array:
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = pa.array([str(each) for each in column])
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array.cast(pa.string()) if pa.types.is_large_string(array.type) else array


def simulate_file(model: SceneModel, path: Path, out: Path) -> int:
    """From a file in any format that logs may have, to CSV. Returns the number of rows."""
    table = read_rows(path)
    columns = _columns(model, table)
    values = _filled(model, table, table.matrix(columns))
    whole = dict(zip(columns, values.T, strict=True))
    for name in set(table.names) - set(columns):
        written = table.as_written(name) if table.decimal_mark != "," else None
        own = table.column(name) if written is None or len(written) != len(table) else written
        whole[name] = own.to_pandas(types_mapper=pd.ArrowDtype)
        if written is not None and written.null_count and (cells := _cells(table, name)) is not None:
            whole[name] = whole[name].astype(object).fillna(cells)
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


def _cells(table: Table, name: str) -> pd.Series | None:
    """A column of a plain text file, in which such words as NA are kept, where a log's reader takes them for blanks."""
    try:
        cells = pd.read_csv(
            table.file.path, sep=None, engine="python", usecols=[name], dtype=str, keep_default_na=False
        )[name]
    except (ValueError, OSError, csv.Error):
        return None
    return cells if len(cells) == len(table) else None


def _columns(model: SceneModel, table: Table) -> list[str]:
    """x, y and z of each of the model's markers."""
    names, source = table.names, table.name
    if model.rig.filmed:
        raise InputError("This scene is filmed, and has no markers. Give it a table of joint angles.")
    found = marker_columns(names)
    if missing := [name for name in model.rig.marker_names if name not in found]:
        raise InputError(
            f"{source} lacks the markers {listing(missing)}. Give each its three columns, such as {missing[0]}.x. "
            f"Its columns are {listing(names)}."
        )
    others = {name: own for name, own in found.items() if name not in model.rig.marker_names}
    # One that is left blank to be predicted is a marker. Another may be a force, and is passed on.
    if unknown := [name for name, own in others.items() if _is_left_blank(table.column(own[0]))]:
        raise InputError(
            f"{source} has the markers {listing(unknown)}, which the scene has not. Remove them."
        )
    return [column for name in model.rig.marker_names for column in found[name]]


def _is_left_blank(column: pa.ChunkedArray) -> bool:
    return len(column) > 2 and not column[:2].null_count and column[2:].null_count == len(column) - 2


def _filled(model: SceneModel, table: Table, values: Floats) -> Floats:
    """(rows, 3 markers), in the table's units and frame. What was given and is read comes back to the digit."""

    def place(row: int) -> str:
        return f"{table.name}, {table.locate(row)}"

    rig = model.rig
    assert rig.description.markers
    metres = rig.description.markers.metres
    if len(values) < 2:
        raise InputError(
            f"{place(len(values))}: it is missing. The first two rows give the start, so add it."
        )
    doubts = check_clock(table, rig.description.rate_hz)
    given = values.reshape(len(values), -1, 3).copy()
    given[2:, np.setdiff1d(np.arange(given.shape[1]), rig.held)] = np.nan
    tracks = rig.placed(without_dropouts(metres * given))
    _check_gaps(model, np.isnan(tracks.sum(axis=2)), place)
    if model.rod:
        found = _along_rod(model, tracks, place, doubts)
    else:
        try:
            found = predict_markers(model, tracks)
        except InputError as error:
            raise InputError(f"{place(0)}: {error}") from None
    found = np.where(np.isnan(tracks), found, tracks)
    if len(lost := np.flatnonzero(~np.isfinite(found).all(axis=(1, 2)))):
        raise InputError(
            f"{place(lost[0])}: the simulation cannot follow the held markers. Check them for jumps."
        )
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)
    found = (found - rig.from_robot[:3, 3]) @ rig.from_robot[:3, :3] / metres
    digits = round(6 + np.log10(metres))  # to a micrometre
    return np.where(np.isnan(tracks), found.round(digits), given).reshape(values.shape)


def _check_gaps(model: SceneModel, hidden: np.ndarray, place: Place) -> None:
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


def _along_rod(model: SceneModel, tracks: Floats, place: Place, doubts: list[str]) -> Floats:
    """The prediction. It adds to the `doubts`."""
    rod, rig = model.rod, model.rig
    assert rod
    vetted = Vetting(rod.layout, tracks[:, rod.chain], [rig.marker_names[k] for k in rod.chain], place)
    tracks = vetted.tracks[:, np.argsort(rod.chain)]
    doubts += vetted.doubts
    if other := other_way_up(rod, tracks):
        given, trained = (
            _axis(up @ rig.from_robot[:3, :3]) for up in (other.direction, rod.layout.upright[2])
        )
        said = (
            f"{place(0)}: the rope hangs as if {given} were up, and in the scene {trained} is. Give the table in the "
            "axes of the scene's recordings."
        )
        if other.plain:
            raise InputError(said)
        doubts.append(f"{said} If it is only swinging, all is well.")
    if (turn := turn_to_training(rod, tracks)) is None:
        return rod.predict(tracks)
    doubts.append(
        f"{place(0)}: the grips head {turn.degrees:.0f}° away from those of the scene's recordings, so the motion was "
        "turned to theirs, simulated and turned back. Check that the markers are not named from the other end."
    )
    return turn.undone(rod.predict(turn.applied(tracks)))


def _axis(direction: Floats) -> str:
    k = int(np.abs(direction).argmax())
    return "-" * bool(direction[k] < 0) + "xyz"[k]
