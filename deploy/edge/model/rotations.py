"""Making rotations continuous. Training, validation and `Gate.step` all use these kernels.

One rotation has many spellings: q and −q, an angle and that angle a turn on, a rotation vector and the one that goes
the other way round. Each reading is respelled as the one nearest to the reading before. So that a robot which keeps
turning stays in the range that it was trained in, a rotation that strays from its reference is *folded* back, and the
model's memory with it.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import driver, kernel, plain, shared
from softgate.edge.model.freshness import is_value

Floats = NDArray[np.float64]
Four = tuple[float, float, float, float]

# The columns of a table of rotations, and the rows of their state.
_CHANNELS, _REFERENCE, _PERIOD, _REACH, _FOLLOWS, _COLUMNS = 0, 4, 8, 9, 10, 11
LATEST, GIVEN, GAIN, SHIFT = range(4)
NO_ROTATIONS: Floats = np.zeros((0, _COLUMNS))

# Adding a turn changes a number's last bits. Rounding makes every spelling give the very same number.
_PLACES = 1e7
_HYSTERESIS = 0.1  # of a turn, or of the distance from q to −q
_LARGEST = 1e9
_NORM = (0.05, 1e6)  # of a quaternion. A forecast's may be far from 1, and so may one in a chip's raw counts.


def table_row(
    channels: Sequence[int], period: float, reference: Sequence[float], reach: float, follows: int
) -> Floats:
    """One row of a table of rotations.

    Args:
        channels: Its places among the sensors and then the commands. They are all sensors, or all commands.
        period: One turn, in the log's units; 0 for a quaternion.
        reference: An episode begins with the spelling nearest to this.
        reach: A value within this distance of the reference begins as it is spelled, and is never folded.
        follows: The channel of an angle that this one turns with, from which the reference is measured; or -1.
    """
    return np.r_[[*channels, -1, -1, -1][:4], [*reference, 0, 0, 0, 0][:4], period, reach, follows]


def channels_of(table: Floats) -> NDArray[np.int64]:
    """(rotations, 4), padded with -1."""
    return table[:, _CHANNELS:_REFERENCE].astype(np.int64)


def check_table(table: Floats, sensors: int, channels: int) -> None:
    if table.shape[1:] != (_COLUMNS,) or not np.isfinite(table).all():
        raise ValueError("the rotations are malformed")
    if not is_within(table, sensors, channels):
        raise ValueError("the rotations are not among the channels")


def among(table: Floats, places: Sequence[int]) -> Floats:
    """The table for rows that hold only the channels at `places`. A rotation that they hold in part is left out."""
    own = {place: index for index, place in enumerate(places)} | {-1: -1}
    kept = table[[set(row) <= own.keys() for row in channels_of(table).tolist()]]
    for row in kept:
        row[_CHANNELS:_REFERENCE], row[_FOLLOWS] = [own[int(c)] for c in row[_CHANNELS:_REFERENCE]], -1
    return kept


def new_rotation_state(channels: int) -> Floats:
    """(4, channels): the latest value as respelled and as given, and this tick's fold x → gain · x + shift."""
    forget_rotations(state := np.empty((4, channels)))
    return state


@shared
def forget_rotations(state: Floats) -> None:
    state[LATEST], state[GIVEN], state[GAIN], state[SHIFT] = np.nan, np.nan, 1.0, 0.0


@shared
def is_within(table: Floats, sensors: int, channels: int) -> bool:
    """Whether each rotation is of sensors alone or of commands alone. The kernels check no bounds."""
    for row in table:
        first, stop = (0, sensors) if row[_CHANNELS] < sensors else (sensors, channels)
        if row[_CHANNELS] < 0 or not row[_FOLLOWS] < channels:
            return False
        for channel in row[_CHANNELS:_REFERENCE]:
            if channel != -1 and not first <= channel < stop:
                return False
    return True


@shared
def never_fold(table: Floats) -> None:
    table[:, _REACH] = np.inf


@kernel
def _at(values: Floats, channel: float, first: int) -> float:
    return values[int(channel) - first] if channel >= 0 else 0.0


@kernel
def _gather(rotation: Floats, values: Floats, first: int) -> Four:
    return (
        _at(values, rotation[0], first),
        _at(values, rotation[1], first),
        _at(values, rotation[2], first),
        _at(values, rotation[3], first),
    )


@kernel
def _dot(a: Four, b: Four) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@kernel
def _sum(a: Four, times: float, b: Four) -> Four:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2], a[3] + times * b[3]


@kernel
def _distance(a: Four, b: Four) -> float:
    apart = _sum(a, -1.0, b)
    return math.sqrt(_dot(apart, apart))


@kernel
def _nearest(period: float, value: Four, to: Four) -> Four:
    if period == 0.0:
        return _sum(value, -2.0, value) if _dot(value, to) < 0.0 else value
    axis = value if _dot(value, value) > 0.0 else to
    length = math.sqrt(_dot(axis, axis))
    turns = np.rint(_dot(_sum(to, -1.0, value), axis) / (length * period)) if length > 0.0 else 0.0
    return _sum(value, turns * period / length, axis) if turns != 0.0 else value


@kernel
def _is_reading(rotation: Floats, sentinels: Floats, values: Floats, first: int, begun: bool) -> bool:
    """Placeholders and codes for "no reading" must stay as they are."""
    for k in range(4):
        c = int(rotation[k])
        if 0 <= c < len(sentinels) and not is_value(values[c - first], sentinels, c):
            return False
    value = _gather(rotation, values, first)
    length = math.sqrt(_dot(value, value))
    if rotation[_PERIOD] == 0.0:
        return _NORM[0] < length < _NORM[1]
    for c in range(len(values) if length == 0.0 and not begun else 0):
        begun |= abs(values[c]) > 0.0
    return length < _LARGEST and (begun or length > 0.0 or first > 0)


@kernel
def _counts_turns(rotation: Floats, angle: float, before: float) -> bool:
    """Whether a sensor that does not wrap gave this angle. It is then right even after a long dropout."""
    period, reach = rotation[_PERIOD], rotation[_REACH]
    unwrapped = max(abs(angle - period / 4), abs(before - period / 4)) > 0.76 * period
    return unwrapped and abs(angle - rotation[_REFERENCE]) < reach < math.inf


@kernel
def respell(table: Floats, sentinels: Floats, state: Floats, values: Floats, first: int) -> bool:
    """Make one tick's sensors or commands continuous, in place. `first` is the channel of `values[0]`.

    Returns whether any was folded. The state's gain and shift then say how.
    """
    folded = False
    for c in range(first, first + len(values)):
        state[GAIN, c], state[SHIFT, c] = 1.0, 0.0
    for r in range(len(table)):
        rotation, period = table[r], table[r, _PERIOD]
        if not first <= rotation[0] < first + len(values):
            continue
        before = _gather(rotation, state[LATEST], 0)
        begun = not math.isnan(before[0])
        value = _gather(rotation, values, first)
        read = _is_reading(rotation, sentinels, values, first, begun)
        if not (read or (begun and rotation[_FOLLOWS] >= 0)):
            continue
        origin, own = _at(state[LATEST], rotation[_FOLLOWS], 0), rotation[_REFERENCE:]
        reference = own[0] + (0.0 if math.isnan(origin) else origin), own[1], own[2], own[3]
        near = before if not read else _nearest(period, value, before) if begun else value
        if read and _counts_turns(rotation, value[0], state[GIVEN, int(rotation[0])]):
            near = value
        home, astray = _nearest(period, near, reference), _distance(near, reference)
        margin = _HYSTERESIS * (period if period else 2.0) if begun else 0.0
        fold = astray > rotation[_REACH] and _distance(home, reference) < astray - margin
        folded |= fold and begun
        for k in range(4):
            c = int(rotation[k])
            if c >= 0:
                new = home[k] if fold else near[k]
                state[LATEST, c] = new if math.isinf(rotation[_REACH]) else np.rint(new * _PLACES) / _PLACES
                if read:
                    state[GIVEN, c], values[c - first] = value[k], state[LATEST, c]
                if fold and begun:
                    state[GAIN, c], state[SHIFT, c] = (1.0, home[k] - near[k]) if period else (-1.0, 0.0)
    return folded


@driver
def _respell_rows(table: Floats, sentinels: Floats, state: Floats, sensors: Floats, commands: Floats) -> None:
    for t in range(len(sensors)):
        respell(table, sentinels, state, sensors[t], 0)
        respell(table, sentinels, state, commands[t], sensors.shape[1])


def respelled(table: Floats, sentinels: Floats, sensors: Floats, commands: Floats) -> tuple[Floats, Floats]:
    """One episode's (ticks, S) sensors and (ticks, C) commands, as the model sees them."""
    if not len(table):
        return sensors, commands
    sensors, commands = plain(sensors.copy()), plain(commands.copy())
    _respell_rows(
        table, sentinels, new_rotation_state(sensors.shape[1] + commands.shape[1]), sensors, commands
    )
    return sensors, commands


def continued(table: Floats, sentinels: Floats, latest: Floats, rows: Floats) -> Floats:
    """(..., ticks, n) rows of the first n channels, spelled to go on from `latest`, and neither folded nor rounded."""
    if not len(table):
        return rows
    table, rows = table.copy(), plain(rows.copy())
    never_fold(table)
    starts = np.broadcast_to(latest, (*rows.shape[:-2], rows.shape[-1]))
    for place in np.ndindex(rows.shape[:-2]):
        state = new_rotation_state(max(rows.shape[-1], channels_of(table).max() + 1))
        state[LATEST, : rows.shape[-1]] = starts[place]
        _respell_rows(table, sentinels, state, rows[place], np.empty((rows.shape[-2], 0)))
    return rows
