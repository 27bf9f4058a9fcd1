"""Cells that hold a number, but no reading: codes, the zeros of a lost marker, flagged rows and unused ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.column_names import (
    is_command_name,
    is_counter_name,
    is_time_name,
    points,
    stems,
    words,
)
from softgate.components.logs.readers.table import Table, is_numeric, is_text, listing

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_HUGE, _FAR_BELOW_HUGE, _BEYOND_INTEGERS = 1e18, 1e12, 1e20
# They count only where they lie far from all of a column's other values, and so are not its sensor's saturation.
_CODES = np.array(
    [
        sign * (10.0**digits - last)
        for sign in (1, -1)
        for digits in range(3, 11)
        for last in (0, 1, 0.1, 0.01)[digits < 6 :]
    ]
    + [sign * 2.0**bits - last for sign, last in ((1, 1), (-1, 0), (-1, -1)) for bits in (15, 23, 31)]
    + [2.0**16 - 1, 2.0**32 - 1, -127.0, -999.25]
)
_RANGES_AWAY, _FEWEST_VALUES = 3.0, 10
_RANGES_BELOW = 0.5  # for -999 and its like, at which no sensor saturates
_JUMP_STEPS = 8.0

_MARKER_FLAGS = {
    "ok",
    "tracked",
    "tracking",
    "visible",
    "detected",
    "found",
    "occluded",
    "lost",
    "residual",
    "residuals",
}
_TRUE_IF_READ = {"ok", "tracking", "valid", "validity", "tracked", "visible", "detected", "found", "quality"}
_TRUE_IF_LOST = {"invalid", "occluded", "lost", "missing"}
_FLAGS = _MARKER_FLAGS | _TRUE_IF_READ | _TRUE_IF_LOST | {"status", "state", "qual"}
_FILLERS = {"is", "data", "flag", "code", "opc"}
# A robot's own "error" or "fault" is not among them: its readings are then real.
_LOST = (
    r"(?i)^\s*(?:bad.*|missing|lost|occluded|invalid|(?:not|un).?(?:tracked|tracking|visible|detected)"
    r"|no.?data|(?:partially.?)?out.?of.?volume|too.?few.?markers|no.?connection|comm.?fail.*)\s*$"
)
_OPC_GOOD, _OPC_UNCERTAIN = 192, 64


class Cleaned(NamedTuple):
    table: Table
    codes: dict[str, tuple[float, ...]]
    """By column, the values that were found to mean "no reading". The gate is told of them."""


def without_no_readings(table: Table, names: Sequence[str], declared: Sequence[float] = ()) -> Cleaned:
    """The table with the columns `names` as numbers, NaN where there was no reading. `declared` codes stay."""
    notes, units, changed = list(table.notes), dict(table.units), dict[str, Floats]()
    codes: dict[str, tuple[float, ...]] = {}

    def blank(own: Sequence[str], rows: Mask, cause: str) -> None:
        if rows.any():
            changed.update({name: np.where(rows, np.nan, column(name)) for name in own})
            notes.append(f"rows that count as missing in {listing(own)}, since {cause}: {rows.sum():,}")

    def column(name: str) -> Floats:
        return changed[name] if name in changed else table.numbers(name)

    for name in names:
        values, said, found_units = table.readings(name)
        if is_text(table.column(name)):
            changed[name] = values
        if said:
            shown = listing([repr(word) for word, _ in said.most_common(3)])
            notes.append(f"cells that count as missing in {name}, since they say {shown}: {said.total():,}")
        if found_units:
            units[name] = found_units[0]
        if found_units[1:]:
            notes.append(f"cells of {name} in {listing(found_units[1:])} are converted to {found_units[0]}")
        if found := _codes_in(values, declared):
            codes[name] = found
            blank([name], np.isin(values, found), f"they hold {listing([f'{code:g}' for code in found])}")
    for flag, own, rows in flagged(table, names):
        blank(own, rows, f"{flag!r} says so")
    for point in points(table.names):
        group = [name for name in point if name in names]
        if not group or not (column(group[0]) == 0).any():
            continue
        axes = [name for name in point if name in group or is_numeric(table.column(name))]
        if (lost := _lost_marker(np.column_stack(list(map(column, axes))))).any():
            # The gate knows rows of nothing but zeros, before a logger's first message, for placeholders.
            start = int(np.argmin(lost))
            others = (column(name)[:start] for name in names if not is_command_name(name))
            lost[:start] = any(np.nan_to_num(each).any() for each in others)
            for name in group if lost.any() else ():
                if np.mean(column(name)[~lost] == 0) < 0.01:
                    codes[name] = (*codes.get(name, ()), 0.0)
            blank(group, lost, "they jump to zero together, as a lost marker does")
    return Cleaned(replace(table.with_columns(changed), notes=tuple(notes), units=units), codes)


def _codes_in(values: Floats, declared: Sequence[float]) -> tuple[float, ...]:
    found: list[float] = []
    rest = values[np.isfinite(values) & ~np.isin(values, declared)] if len(declared) else values
    while len(rest) and not np.isnan(ends := np.array([np.fmin.reduce(rest), np.fmax.reduce(rest)])).any():
        ends = ends[np.argsort(-np.abs(ends))]
        suspects = ends[(np.abs(ends) >= _HUGE) | np.isclose(ends[:, None], _CODES, 1e-7, 0).any(axis=1)]
        for code in suspects.tolist():
            others = rest[np.isfinite(rest) & (rest != code)]
            usual = others[np.abs(others) < _HUGE]
            if abs(code) >= _HUGE:
                typical = (
                    np.median(np.abs(usual if len(usual) else others))
                    if len(others)
                    else abs(code) * (abs(code) < _BEYOND_INTEGERS)
                )
                is_code = len(found) < _FEWEST_VALUES and typical < _FAR_BELOW_HUGE
            else:
                usual = others[~np.isin(others, _CODES) | (np.abs(others) < abs(code) / 2)]
                varied = len(np.unique(usual[:: 1 + len(usual) // 10_000])) >= _FEWEST_VALUES
                away = _RANGES_AWAY if code > 0 or np.log2(-code) % 1 < 1e-3 else _RANGES_BELOW
                is_code = varied and np.abs(usual - code).min() > max(away * np.ptp(usual), abs(code) / 2)
            if is_code:
                found, rest = found + [code] * bool(np.isfinite(code)), others
                break
        else:
            break
    return tuple(found)


def _lost_marker(rows: Floats) -> Mask:
    """(rows,) true at zeros that a moving point jumps to. A point that passes through the origin does not."""
    zero = (rows == 0).all(axis=1)
    seen = np.flatnonzero(~zero & np.isfinite(rows).all(axis=1))
    if not zero.any() or len(seen) < _FEWEST_VALUES:
        return np.zeros(len(rows), np.bool_)
    steps = np.linalg.norm(np.diff(rows[seen], axis=0), axis=1)
    at_edges = np.diff(np.cumsum(zero)[seen], prepend=0, append=zero.sum()) > 0
    edges = np.linalg.norm(rows[seen[at_edges[:-1] | at_edges[1:]]], axis=1)
    moving = steps[steps > 0]
    return zero & bool(
        len(moving) > 0.1 * len(steps) and np.median(edges) > _JUMP_STEPS * np.quantile(moving, 0.75)
    )


def is_flag_name(name: str) -> bool:
    own = [word for word in words(name.partition(" #")[0]) if word not in ("flag", "code")]
    return bool(own) and own[-1] in _FLAGS


def flagged(table: Table, names: Sequence[str]) -> Iterator[tuple[str, list[str], Mask]]:
    """Each column that marks bad rows, those of `names` that it speaks of, and (rows,) true where they are bad."""
    for flag in filter(is_flag_name, table.names):
        stem, _, copy = flag.partition(" #")
        subject = set(words(stem)) - _FLAGS - _FILLERS
        own = [
            n for n in names if subject <= set(words(n)) and not is_flag_name(n) and not is_command_name(n)
        ]
        if copy or f"{stem} #2" in table.names:
            own = [name for name in own if name.partition(" #")[2] == copy]
        # Only of a marker do these mean that it was not seen. Otherwise they tell of contact, say.
        if stems(stem) & _MARKER_FLAGS:
            own = [name for name in own if any(name in group for group in points(table.names))]
        if own and (rows := _bad_rows(table.column(flag), stems(stem))) is not None and not rows.all():
            yield flag, own, rows


def _bad_rows(column: pa.ChunkedArray, flag: set[str]) -> Mask | None:
    if is_text(column):
        said = (
            r"|(?i)^\s*(?:no?|false)\s*$"
            if flag & _TRUE_IF_READ
            else r"|(?i)^\s*(?:y|yes|true)\s*$" * bool(flag & _TRUE_IF_LOST)
        )
        return pc.fill_null(pc.match_substring_regex(column, _LOST + said), False).to_numpy()
    if not is_numeric(column):
        return None
    values = pc.cast(column, pa.float64(), safe=False).to_numpy()
    known = values[~np.isnan(values)]
    if flag & {"residual", "residuals"}:
        return values == -1 if np.all((known >= 0) | (known == -1)) else None
    if flag & {"quality", "qual", "status"} and np.mean(np.r_[known, 0] == _OPC_GOOD) > 0.5:
        return values < _OPC_UNCERTAIN
    if not np.isin(known, (0, 1, 2)).all() or ("quality" in flag and np.mean(np.r_[known, 0] == 1) < 0.5):
        return None
    return values == 0 if flag & _TRUE_IF_READ else values == 1 if flag & _TRUE_IF_LOST else None


def without_unused_rows(table: Table) -> Table:
    """A logger that makes room for its rows beforehand leaves zeros, or NaN, in those that it never reached."""
    numeric = [name for name, column in zip(table.names, table.columns, strict=True) if is_numeric(column)]
    clocks = [name for name in numeric if is_time_name(name) or is_counter_name(name)]
    last = {name for name in numeric if np.nan_to_num(float(table.column(name)[-1].as_py() or 0)) == 0}
    if not last or not last >= set(numeric) - set(clocks):
        return table
    used = max(len(np.trim_zeros(np.nan_to_num(table.numbers(name)), "b")) for name in last)
    if table.stamps:
        stamps = table.stamps.seconds + table.stamps.origin_s
        stopped = used < len(table) and not np.nan_to_num(stamps[used:]).any()
    else:
        stopped = any(name in last and not np.isnan(table.numbers(name)[used:]).all() for name in clocks)
    jumps = (_jumps_to_zero(table.numbers(name), used) for name in last)
    # One sensor alone may really fall to zero for good, while its clock runs on.
    if used < 2 or not (stopped or (used < len(table) - 1 and sum(jumps) > bool(clocks or table.stamps))):
        return table
    note = f"unused rows of zeros at the end that are left out: {len(table) - used:,}"
    return replace(table.head(used), notes=(*table.notes, note))


def _jumps_to_zero(values: Floats, used: int) -> bool:
    steps = np.abs(np.diff(values[:used]))
    moves = values[-1] == 0 and np.mean(steps > 0) > 0.5
    return bool(moves and np.nanmin(np.abs(values[:used])) > _JUMP_STEPS * np.nanquantile(steps, 0.75))
