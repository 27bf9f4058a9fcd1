"""The stretches of a recorder's field logs that the gate judged healthy, well clear of any alarm."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.split.rows import stretches
from softgate.edge.errors import InputError
from softgate.edge.recorder.folder import FORMAT, SIGNATURE
from softgate.edge.recorder.ring import ALARM, MODE, REASON, TIME

_HEADER_LINES = 2
_WINDOW_S, _FEWEST_ROWS = 10.0, 50
_LEAST_TRUST = 0.8  # a stricter share would keep only what the model knows already


class Stretch(NamedTuple):
    name: str
    duration_s: float
    content: bytes
    """A recording of its own."""


class _Verdicts(NamedTuple):
    alarm: NDArray[np.bool_]
    trusted: NDArray[np.bool_]
    period_s: float


def serial_of(log: Path) -> int:
    """A recording's number in its recorder's series."""
    return int(log.name[:8])


def _lines(log: Path) -> list[bytes]:
    lines = log.read_bytes().splitlines(keepends=True)
    if not lines or not lines[0].startswith(f"{SIGNATURE}{FORMAT},".encode()):
        raise InputError(f"{log} is not a recording that this release reads. Remove it, or upgrade Softgate.")
    return lines if lines[-1].endswith(b"\n") else lines[:-1]


def _verdicts(log: Path) -> _Verdicts:
    rows = [line.split(b",", ALARM + 1) for line in _lines(log)[_HEADER_LINES:]]
    try:
        alarm = np.array([float(row[ALARM]) != 0 for row in rows], np.bool_)
        steps = np.diff([float(row[TIME]) for row in rows[:1000]])
    except (ValueError, IndexError):
        raise InputError(f"{log} is damaged. Copy it from the robot again, or remove it.") from None
    trusted = np.array([row[MODE] == b"trust" or row[REASON] == b"warming_up" for row in rows], np.bool_)
    return _Verdicts(alarm, trusted, float(np.median(steps)) if len(steps) else 0.0)


def holds_alarm(log: Path) -> bool:
    with log.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE.encode() and bool(_verdicts(log).alarm.any())


def clear_stretches(
    logs: Sequence[Path], wanted: Sequence[Path], clear_s: float
) -> Iterator[tuple[Path, list[Stretch]]]:
    """The healthy stretches of each log in `wanted`, once `clear_s` of operation has followed it.

    `logs` is all of one recorder's, in order. A missing log counts as an alarm, as it may have held one.
    """
    known: dict[int, _Verdicts] = {}
    by_serial = {serial_of(log): log for log in logs}

    def verdicts(serial: int) -> _Verdicts:
        if serial not in known:
            known[serial] = _verdicts(by_serial[serial])
        return known[serial]

    def quiet_s(serial: int, way: int) -> float | None:
        """From that log's edge to an alarm, up to `clear_s`. None if the recording has not come so far."""
        passed = 0.0
        while passed < clear_s and (serial := serial + way) > 0:
            if serial not in by_serial:
                return None if serial > max(by_serial) else passed
            seen = verdicts(serial)
            if seen.alarm.any():
                return passed + seen.period_s * int(seen.alarm[::way].argmax())
            passed += seen.period_s * len(seen.alarm)
        return clear_s

    for log in wanted:
        before, after = (quiet_s(serial_of(log), way) for way in (-1, 1))
        if before is not None and after is not None and log != logs[-1]:  # the last may still grow
            yield log, _cut(log, verdicts(serial_of(log)), before, after, clear_s)


def _cut(log: Path, seen: _Verdicts, before_s: float, after_s: float, clear_s: float) -> list[Stretch]:
    if not seen.period_s > 0:
        return []
    times = np.arange(len(seen.alarm)) * seen.period_s
    alarms = np.r_[-before_s - seen.period_s, times[seen.alarm], times[-1] + seen.period_s + after_s]
    following = np.searchsorted(alarms, times)
    usable = (np.minimum(alarms[following] - times, times - alarms[following - 1]) >= clear_s) & ~seen.alarm
    window = max(round(_WINDOW_S / seen.period_s), _FEWEST_ROWS)
    for start in range(0, len(times), window):
        usable[start : start + window] &= seen.trusted[start : start + window].mean() >= _LEAST_TRUST
    lines = _lines(log)
    header, rows = lines[:_HEADER_LINES], lines[_HEADER_LINES:]
    return [
        Stretch(f"{log.stem}_{start}", (stop - start) * seen.period_s, b"".join(header + rows[start:stop]))
        for start, stop, kept in stretches(usable)
        if kept and stop - start >= window
    ]
