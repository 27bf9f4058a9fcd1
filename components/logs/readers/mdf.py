"""ASAM MDF, versions 3 and 4, through asammdf: a table for each channel group, with its conversions applied."""

import gc
import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.table import Contents, Stamps, Table, listing, numbered_apart

if TYPE_CHECKING:
    from asammdf import Signal

FORMAT = "MDF file"

_TIME, _BUS_EVENTS = 1, 2
_WIDEST = 256
_is_arithmetic = re.compile(r"(?:[-+*/^().\d\sXxEe]|a?(?:sin|cos|tan)|exp|log|sqrt|abs)*").fullmatch


def matches(file: LogFile) -> bool:
    return bool(re.match(rb"(?:MDF     |UnFinMF )[234]\.", file.head))


def read(file: LogFile) -> Contents:
    left_out: list[str] = []
    tables, notes = [], []
    with file.refusing_damage(FORMAT), _opened(file) as stored:
        titles = numbered_apart(
            [getattr(g.channel_group, "acq_name", "") or f"group{k + 1}" for k, g in enumerate(stored.groups)]
        )
        for index, (title, group) in enumerate(zip(titles, stored.groups, strict=True)):
            master = stored.masters_db.get(index)
            if getattr(group.channel_group, "flags", 0) & _BUS_EVENTS:
                notes.append(f"{title} holds raw bus frames, and is left out: decode it with its DBC file")
            elif master is not None and getattr(group.channels[master], "sync_type", _TIME) != _TIME:
                notes.append(
                    f"{title} is measured over {group.channels[master].name}, not time, and is left out"
                )
            elif group.channel_group.cycles_nr:
                tables.append(replace(_table(file, stored, index, left_out), title=title))
    if left_out:
        notes.append(
            f"channels of text or bytes, or with a formula beyond arithmetic, are left out: {listing(left_out)}"
        )
    # Two devices may use the same names, and their groups would pass for trials.
    uses = Counter(name for table in tables for name in table.names)
    return Contents([t.renamed({n: f"{t.title}.{n}" for n in t.names if uses[n] > 1}) for t in tables], notes)


def _opened(file: LogFile) -> Any:
    """The library logs an error before it raises it, and prints another as the half-built object is collected."""
    with file.needing("mdf", "an ASAM MDF file"):
        from asammdf import MDF

    logging.getLogger("asammdf").disabled = True
    usual, sys.unraisablehook = sys.unraisablehook, lambda _: None
    try:
        try:
            return MDF(file.path, process_bus_logging=False)  # type: ignore[call-arg]
        except Exception as error:
            cause = str(error)
        gc.collect()
        raise ValueError(cause)
    finally:
        sys.unraisablehook = usual


def _table(file: LogFile, stored: Any, index: int, left_out: list[str]) -> Table:
    group, master = stored.groups[index], stored.masters_db.get(index)
    rows = group.channel_group.cycles_nr
    check_shape(file.name, rows, len(group.channels))
    file.allowance.spend(rows * max(group.channel_group.samples_byte_nr, len(group.channels)))
    # An array is read whole, and a structure by its members, which are channels too.
    own = {k: each for k, each in enumerate(group.channels) if k != master}
    left_out += (each.name for each in own.values() if not _is_plain(each.conversion))
    chosen = [(None, index, k) for k, each in own.items() if _is_plain(each.conversion)]
    signals = stored.select(chosen, copy_master=False, ignore_value2text_conversions=True) if chosen else []
    columns: dict[str, NDArray] = {}
    units: dict[str, str] = {}
    for name, signal in zip(numbered_apart([each.name for each in signals]), signals, strict=True):
        if not (found := dict(_columns(name, signal))) and not signal.samples.dtype.names:
            left_out.append(name)
        columns |= found
        units |= dict.fromkeys(found, signal.unit)
    if master is None or not signals:
        return Table.of(file, columns, units=units)
    seconds = signals[0].timestamps.astype(np.float64)
    origin_s = getattr(stored.header, "abs_time", 0) / 1e9 + seconds[0]
    stamps = Stamps(group.channels[master].name, seconds - seconds[0], origin_s)
    return Table.of(file, columns, units=units, stamps=stamps)


def _is_plain(conversion: Any) -> bool:
    """The library evaluates a formula as Python, so one with other words could run code."""
    inner = getattr(conversion, "referenced_blocks", None) or {}
    return bool(_is_arithmetic(getattr(conversion, "formula", ""))) and all(map(_is_plain, inner.values()))


def _columns(name: str, signal: "Signal") -> Iterator[tuple[str, NDArray]]:
    values = signal.samples
    if signal.name in (values.dtype.names or ()):
        values = values[signal.name]
    elif values.ndim > 1:
        return
    if values.dtype.kind not in "fiub" or values[:1].size > _WIDEST:
        return
    for place in np.ndindex(values.shape[1:]):
        column = values[:, *place]
        if signal.invalidation_bits is not None:
            column = np.where(np.asarray(signal.invalidation_bits), np.nan, column)
        yield name + "".join(f"[{k}]" for k in place), column
