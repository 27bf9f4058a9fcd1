"""Telling a long table, in which a column says whose sample each row is, from one signal with labels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_counter_name, is_trial_name, words
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.dates import holds_dates, read_dates
from softgate.components.logs.ingest.missing import is_flag_name
from softgate.components.logs.ingest.time_columns import clock_columns
from softgate.components.logs.readers.table import (
    Table,
    holds_numbers,
    is_numeric,
    is_text,
    listing,
    printable,
)
from softgate.components.logs.settings import Hints
from softgate.edge.errors import InputError

Floats = NDArray[np.float64]

# By how surely a column of that name tells signals apart. The last may as well label trials.
_SOURCE_WORDS = tuple(
    set(each.split())
    for each in (
        "field tag tagname var varname variable signal series metric quantity",
        "marker body sensor channel ch topic landmark keypoint bodypart",
        "measurement parameter param entity child imu",
        "name id joint axis motor servo actuator chamber valve finger leg wheel pin port board device node key type "
        "source host address addr dev slave mux segment item point object tool",
    )
)
_UNSURE, _UNNAMED = len(_SOURCE_WORDS) - 1, len(_SOURCE_WORDS)
_FILLERS = {"name", "id", "no", "number", "index", "frame", "rigid"}
_CHILD_FRAME = "child_frame_id"
_VALUE_WORDS = {"value", "val", "reading", "measurement", "wert", "valeur", "data"}

JUDGED_ROWS, _MOST_SERIES, _FEWEST_TURNS = 20_000, 4000, 10
PIECE_ROWS = 1 << 20
_is_sound = re.compile(r"(?i)ok|good.*|valid|tracked").fullmatch  # as a status says
_FEW_KEYS = 8
_JUMP = 5.0  # times a signal's own steps
_DATED = 1e8


def _rank(name: str) -> int:
    # A ROS transform names its body so, however deep in the message it lies.
    own = set(words(_CHILD_FRAME if name.casefold().endswith(_CHILD_FRAME) else name))
    fitting = (rank for rank, source in enumerate(_SOURCE_WORDS) if own & source and own <= source | _FILLERS)
    return (
        _UNNAMED
        if is_counter_name(name) and own != {"id"}
        else next(fitting, _UNSURE if "id" in own else _UNNAMED)
    )


def value_column(table: Table) -> str | None:
    named = [n for n in table.names if _VALUE_WORDS & set(words(n)[-1:]) and len(words(n)) <= 2]
    named += ["state"] * ({"state", "entity_id"} <= set(table.names))  # Home Assistant's
    found = [name for name in named if holds_numbers(table.head(JUDGED_ROWS).column(name))]
    return found[0] if len(found) == 1 else None


def _candidates(head: Table, labels: Sequence[str]) -> list[str]:
    """The columns of a few names or whole numbers, likeliest first."""
    found = []
    for name in head.names:
        column = head.column(name)
        if name.casefold() in map(str.casefold, labels) or is_trial_name(name):
            continue
        if is_text(column):
            fits = not holds_numbers(column) and not holds_dates(column)
        else:
            fits = pa.types.is_integer(column.type) or (is_numeric(column) and _rank(name) < _UNNAMED)
            fits = fits and not np.nan_to_num(head.numbers(name) % 1).any()
        if fits and column.null_count < 0.05 * len(head) and 3 * len(pc.unique(column)) <= len(head):
            found.append(name)
    return sorted(found, key=_rank)


def with_signal(table: Table, labels: Sequence[str]) -> Table:
    """A long table of one signal is left as it is, but must not be taken for another's."""
    head = table.head(JUDGED_ROWS)
    if value := value_column(head):
        for name in _candidates(head, labels):
            if (
                is_text(head.column(name))
                and _rank(name) < _UNNAMED
                and len(pc.unique(head.column(name))) == 1
            ):
                return replace(table, signal=(value, printable(head.column(name)[0].as_py().strip())))
    return table


def find_key(table: Table, hints: Hints, labels: Sequence[str]) -> str | None:
    """The column that tells the table's signals apart, if there is one."""
    if hints.series and (stated := channels.find(table, hints.series)):
        return stated
    head = table.head(JUDGED_ROWS)
    if not (candidates := _candidates(head, labels)):
        return None
    clocks, value = clock_columns(head, hints.time), value_column(head)
    order = next(
        (name for name in (*clocks, *filter(is_counter_name, head.names)) if name not in candidates), None
    )
    order = next(iter(clocks), order)
    for name in (each for each in candidates if each not in (*clocks, value)):
        others = [n for n in head.names if n not in (name, order, *clocks) and holds_numbers(head.column(n))]
        of_text = is_text(head.column(name))
        is_named = _rank(name) < _UNNAMED or of_text
        whole = table.columns[table.names.index(name)] if is_named or value else head.column(name)
        if not others or not 1 < len(keys := keys_in(whole)) <= _MOST_SERIES:
            continue
        if (is_flag_name(name) and not value) or any(_is_sound(str(key)) for key in keys):
            continue
        if value and of_text and _rank(name) < _UNSURE + (words(name) == ["name"]):
            return name
        if _take_turns(head, name, order, others, is_named) or (
            (is_named or value) and _lie_in_blocks(table, name, len(keys), order, others, bool(value))
        ):
            return name
    return None


def keys_in(column: pa.ChunkedArray) -> pa.Array:
    """In the order in which they first occur."""
    own = [pc.unique(chunk) for chunk in column.chunks]
    plain = [each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in own]
    return pc.unique(pa.chunked_array(plain)).drop_null()


def codes_of(column: pa.ChunkedArray, keys: pa.Array) -> NDArray[np.int16]:
    """(rows,) each row's place among `keys`, or -1."""
    pieces = (column[start : start + PIECE_ROWS] for start in range(0, len(column), PIECE_ROWS))
    return np.concatenate(
        [pc.fill_null(pc.index_in(each, keys), -1).to_numpy().astype(np.int16) for each in pieces]
    )


def _moments(table: Table, order: str | None) -> Floats | None:
    """(rows,) numbers that rise with time, in any unit."""
    if order is None:
        return table.stamps.seconds + table.stamps.origin_s if table.stamps else None
    if not holds_dates(table.column(order)):
        return table.numbers(order)
    seconds, origin_s = read_dates(table, order)
    return seconds + origin_s


def _values(table: Table, names: Sequence[str]) -> Iterator[Floats]:
    for name in names:
        with suppress(InputError):  # it is reported if that column is used
            values = table.numbers(name)
            if np.isfinite(values).any():
                yield values


def _take_turns(head: Table, name: str, order: str | None, others: Sequence[str], is_named: bool) -> bool:
    """Whether the rows go back and forth among signals, and are not one signal whose label keeps changing."""
    codes = codes_of(head.column(name), keys := keys_in(head.column(name)))
    changed, by_key = np.diff(codes) != 0, np.argsort(codes, kind="stable")
    within = np.diff(codes[by_key]) == 0
    if changed.sum() < max(_FEWEST_TURNS, 3 * len(keys)):
        return False
    cyclic = changed.mean() > 0.8 and np.mean(codes[len(keys) :] == codes[: -len(keys)]) > 0.9
    if not is_named and changed.mean() < 0.8:
        return False
    if (moments := _moments(head, order)) is not None:
        steps, own = np.diff(moments)[changed], np.diff(moments[by_key])[within]
        rising = np.mean(own > 0) > 0.8 and np.sum(own < 0) < 0.2 * len(steps)
        if rising and np.mean(steps <= 0.2 * np.median(own) / len(keys)) > 0.3:
            return True
    # A bare number that goes round is as likely the place in a duty cycle.
    if not is_named and (head.named or len(keys) > _FEW_KEYS):
        return False
    brief = changed.sum() > 0.7 * (len(codes) - np.bincount(codes + 1).max())
    jumps = [
        np.nanmedian(np.abs(np.diff(each)[changed]))
        > _JUMP * np.nanquantile(np.abs(np.diff(each[by_key])[within]), 0.75)
        for each in _values(head, others)
        if np.mean(np.isfinite(each)) > 0.9 and np.any(np.diff(each[by_key])[within] != 0)
    ]
    if brief and 2 * sum(jumps) > len(jumps):
        return True
    if is_text(head.column(name)):
        return bool(cyclic or (brief and _rank(name) < _UNSURE))
    return bool(is_named and cyclic and any(_zigzags(each, codes) for each in _values(head, others)))


def _zigzags(values: Floats, codes: NDArray[np.int16]) -> bool:
    """Whether one key's rows keep lying above or below those on either side of them, beyond all chance."""
    bends, middle = np.nan_to_num(np.diff(values, 2)), codes[1:-1]
    own = (bends[middle == code] for code in np.unique(middle))
    return any(abs(each.mean()) > 6 * each.std() / np.sqrt(len(each)) + 1e-9 for each in own)


def _lie_in_blocks(
    table: Table, name: str, count: int, order: str | None, others: Sequence[str], valued: bool
) -> bool:
    """Whether each key has its rows together, and they all cover the same time. So might trials."""
    column = table.columns[table.names.index(name)]
    starts = np.flatnonzero(np.diff(codes_of(column, keys_in(column)), prepend=-2))
    if len(starts) > 100 * count:
        return False
    ends = np.r_[starts[1:], len(table)] - 1

    def taken(rows: NDArray[np.int64]) -> Table:
        stamps = table.stamps and replace(table.stamps, seconds=table.stamps.seconds[rows])
        pieces = [[each[row : row + 1].combine_chunks() for row in rows.tolist()] for each in table.columns]
        return replace(table, columns=tuple(map(pa.chunked_array, pieces)), stamps=stamps)

    if (moments := _moments(taken(np.r_[starts, ends]), order)) is None:
        return _rank(name) < _UNSURE and len(starts) == count and np.ptp(ends - starts) == 0
    first, last = np.split(moments, 2)
    if np.mean(first[1:] < (first + last)[:-1] / 2) < 0.4:
        return False
    if _rank(name) < _UNSURE or first.min() > _DATED:
        return True
    if len(starts) == count and (valued or _rank(name) == _UNSURE):
        sample = taken(np.linspace(starts[:8], ends[:8], 25).T.astype(np.int64).ravel())
        for blocks in (np.ma.masked_invalid(each).reshape(-1, 25) for each in _values(sample, others)):
            if np.ptp(blocks.mean(axis=1)) > 4 * blocks.std(axis=1).max() > 0:
                raise InputError(
                    f"{table.name}: time starts again for each {name!r} ({listing(list(map(str, keys_in(column))))}), "
                    f"and their values are unlike. If they are different signals, give --series {name}; if they "
                    f"are trials, give --episode {name}. In params.yaml those are ingest.series and ingest.episode."
                )
    return False
