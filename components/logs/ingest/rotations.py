"""Finding the channels that hold rotations, by how they jump and by their names, and making them continuous."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.column_names import (
    is_angle_name,
    names_a_length,
    names_a_quantity,
    stems,
    vectors,
    words,
)
from softgate.components.logs.episodes import Corpus, Episode, Rotation, rotation_table, walk
from softgate.components.logs.ingest import channels
from softgate.components.logs.readers.table import listing
from softgate.components.logs.settings import RotationKind
from softgate.edge.errors import InputError

Floats = NDArray[np.float64]

_RADIANS, _DEGREES = 2 * math.pi, 360.0
# In one turn of an encoder.
_COUNTS = (*(2.0**bits for bits in range(8, 25)), 1e3, 2e3, 3600.0, 4e3, 8e3, 1e4, 36e3)
_UNIT_WORDS = {"rad": _RADIANS, "radians": _RADIANS, "deg": _DEGREES, "degrees": _DEGREES}
_HEADINGS = {"yaw", "heading", "azimuth", "bearing"}
_VECTOR_WORDS = {"rotvec", "rvec", "rodrigues"}
_UNIT_NORM, _FEWEST_VALUES = 0.02, 20
_MOST_RADIANS, _FASTEST_RADIANS_S, _LONGEST_STEP = 45.0, 15.0, 1.0
_JUDGED_TICKS = 5000
_ENCODER_WORDS = {"encoder", "enc", "position", "pos", "ticks", "counts", "raw"}
_SMOOTH = 1.6  # the most that a step across a wrap may be, over those beside it


def find_rotations(
    corpus: Corpus, units: Mapping[str, str], stated: Mapping[str, RotationKind | float]
) -> tuple[Rotation, ...]:
    """The rotations among the channels of logs that are still as they were logged.

    A rotation that never jumps in the logs may do so on the robot, so a sensor's name is enough if its unit is plain.
    """
    names, sensors = corpus.sensors + corpus.commands, len(corpus.sensors)
    found, free = _stated(names, sensors, stated)
    ends = np.array([np.r_[_ends(e.sensors), _ends(e.commands)] for e in walk(corpus.episodes)])
    low, high = np.fmin.reduce(ends[..., 0]), np.fmax.reduce(ends[..., 1])

    @cache
    def values(group: tuple[int, ...], most: int | None = None) -> list[Floats]:
        """For each episode, (readings, channels)."""
        own = []
        for episode in walk(corpus.episodes):
            source, first = (episode.sensors, 0) if group[0] < sensors else (episode.commands, sensors)
            rows = source[:most, np.subtract(group, first)]
            codes = [code for c in group if c < sensors for code in corpus.sentinels[c]]
            own.append(
                rows[
                    np.isfinite(rows).all(axis=1)
                    & ~np.isin(rows, codes).any(axis=1)
                    & (rows.any(axis=1) | (len(group) == 1))
                ]
            )
        return [each for each in own if len(each)]

    def take(rotation: Rotation) -> None:
        found.append(rotation)
        free.difference_update(rotation.channels)

    def within(group: Sequence[int], most: float) -> bool:
        has_codes = any(c < sensors and corpus.sentinels[c] for c in group)
        return free.issuperset(group) and (has_codes or bool(np.fmax(-low, high)[list(group)].max() <= most))

    groups = [
        tuple(offset + own.index(name) for name in group)
        for offset, own in ((0, corpus.sensors), (sensors, corpus.commands))
        for group in vectors(own)
    ]
    labels = [f"{name} {units.get(name, '')}" for name in names]
    free -= {c for c, label in enumerate(labels) if names_a_quantity(label) or names_a_length(label)}
    lettered = [g for g in groups if len(g) <= 4 and any(_is_w(names[c]) for c in g)]
    for group in [*lettered, *_windows([*groups, tuple(range(sensors))], 4)]:
        most = math.inf if group in lettered and len(group) == 4 else 1 + _UNIT_NORM
        if within(group, most) and _is_quaternion(values(group, _JUDGED_TICKS), group in lettered):
            take(Rotation("quaternion", group))
    vector_like = [
        (_miss_as_vector(values(group), period), group, period)
        for group in (*_windows(groups, 3), *_windows(groups, 2))
        for period in (_RADIANS, _DEGREES)
        if within(group, period) and np.fmax(-low, high)[list(group)].max() > period / 4
        if period == _RADIANS or is_angle_name(labels[group[0]]) or _VECTOR_WORDS & stems(labels[group[0]])
    ]
    for miss, group, period in sorted(vector_like):
        if miss < _SMOOTH and free.issuperset(group):
            take(Rotation("rotation vector", group, period))
    for group in (g for g in groups if len(g) == 3 and g[0] < sensors and within(g, _RADIANS)):
        if _VECTOR_WORDS & stems(labels[group[0]]):
            take(Rotation("rotation vector", group, _RADIANS))
    for c in sorted(free):
        named, counted = is_angle_name(labels[c]), bool(stems(labels[c]) & _ENCODER_WORDS)
        periods = (
            [_unit_of(labels[c])]
            if _unit_of(labels[c])
            else [_RADIANS, _DEGREES, *_COUNTS * (named or counted)]
        )
        may_wrap = bool(c < sensors and corpus.sentinels[c]) or any(
            _spans_a_turn(low[c], high[c], p, 0) for p in periods
        )
        if (named or (may_wrap and (c < sensors or counted))) and (
            runs := [each[:, 0] for each in values((c,))]
        ):
            turn = next((each for each in periods if _wraps(runs, each, 0.2 * named)), None)
            if turn is None and c < sensors and named:
                turn = _period_by_name(labels[c], runs, corpus.rate_hz)
            if turn:
                take(Rotation("angle", (c,), turn))
    return tuple(sorted(found, key=lambda rotation: rotation.channels))


def _ends(values: Floats) -> Floats:
    return np.c_[np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)]


def _unit_of(name: str) -> float:
    """One turn in the unit that the name gives, or 0."""
    return next((_UNIT_WORDS[word] for word in words(name) if word in _UNIT_WORDS), _DEGREES * ("°" in name))


def _is_w(name: str) -> bool:
    return any(word.rstrip("0123456789") in ("w", "qw", "rw", "ow", "quatw") for word in words(name))


def _windows(groups: Sequence[tuple[int, ...]], size: int) -> Iterator[tuple[int, ...]]:
    return (
        group[start : start + size] for group in groups for start in reversed(range(len(group) - size + 1))
    )


def _stated(
    names: Sequence[str], sensors: int, stated: Mapping[str, RotationKind | float]
) -> tuple[list[Rotation], set[int]]:
    """Those of `ingest.rotations`, and the channels that it leaves open."""
    found, free = [], set(range(len(names)))
    for pattern, kind in stated.items():
        matched = channels.by_channel({pattern: kind}, names, "ingest.rotations")
        own = [c for c, name in enumerate(names) if matched[name] and c in free]
        size = {"quaternion": 4, "rotation_vector": 3}.get(str(kind), 1)
        groups = [tuple(own[start : start + size]) for start in range(0, len(own), size)]
        if any(len(group) < size or group[0] < sensors <= group[-1] for group in groups):
            raise InputError(
                f"params.yaml, ingest.rotations: {pattern!r} matches {listing([names[c] for c in own])}, and "
                f"each {kind} needs {size} sensors or {size} commands. Correct the pattern."
            )
        free.difference_update(own)
        period = (
            kind
            if isinstance(kind, int | float)
            else {"degrees": _DEGREES, "quaternion": 0.0}.get(kind, _RADIANS)
        )
        for group in groups if kind != "none" else ():
            found.append(
                Rotation(
                    "angle" if size == 1 else "quaternion" if size == 4 else "rotation vector", group, period
                )
            )
    return found, free


def _is_quaternion(runs: list[Floats], lettered: bool) -> bool:
    if not runs:
        return False
    rows = np.concatenate(runs)
    lengths = np.linalg.norm(rows, axis=1)
    whole = (
        np.median(lengths) if lettered and not (rows % 1).any() and rows.shape[1] == 4 else 1.0
    )  # a chip's raw counts
    unit = np.abs(lengths / whole - 1) < (_UNIT_NORM if lettered else _UNIT_NORM / 10)
    return bool(unit.mean() > 0.95 and (lettered or len(np.unique(np.abs(rows))) >= _FEWEST_VALUES))


def _roughness(steps: Floats, jumps: NDArray[np.bool_], left: Floats) -> float:
    """What is `left` of each jump, over the steps beside it, at the median. A wrap leaves an ordinary step."""
    if not 0 < jumps.sum() < len(steps) - _FEWEST_VALUES:
        return math.inf
    usual, at = steps[~jumps], np.cumsum(~jumps)[jumps]
    beside = usual[(at[:, None] + np.arange(-3, 3)).clip(0, len(usual) - 1)].max(axis=1)
    return float(
        np.median(left / np.maximum(beside, usual[usual > 0].min(initial=np.inf) if usual.any() else 1e-12))
    )


def _miss_as_vector(runs: list[Floats], period: float) -> float:
    """The `_roughness` of the channels' jumps as flips of a rotation vector; infinite if they are rather angles'."""
    if not runs:
        return math.inf
    before, after = np.concatenate([each[:-1] for each in runs]), np.concatenate([each[1:] for each in runs])
    steps = np.linalg.norm(after - before, axis=1)
    before, after = before[jumps := steps > period / 2], after[jumps]
    as_vector = np.linalg.norm(
        after * (1 - period / np.linalg.norm(after, axis=1, keepdims=True)) - before, axis=1
    )
    as_angles = np.linalg.norm((after - before + period / 2) % period - period / 2, axis=1)
    return _roughness(steps, jumps, as_vector) if as_vector.sum() < as_angles.sum() else math.inf


def _spans_a_turn(low: float, high: float, period: float, beyond: float) -> bool:
    """Whether values fill the range of a wrapped angle, from 0 or around it, and pass it by at most `beyond` turns."""
    slack = (beyond + 1e-3) * period
    inside = any(first - slack <= low and high <= first + period + slack for first in (0.0, -period / 2))
    return inside and high - low > 0.75 * period


def _wraps(runs: list[Floats], period: float, beyond: float) -> bool:
    """Whether its large jumps are whole turns, give or take a usual step."""
    if not _spans_a_turn(min(map(np.min, runs)), max(map(np.max, runs)), period, beyond):
        return False
    steps = np.abs(np.concatenate([np.diff(each) for each in runs]))
    whole, left = np.concatenate(runs), np.abs(steps[steps > period / 2] - period)
    if len(np.unique(whole)) < _FEWEST_VALUES or (period in _COUNTS and (whole % 1).any()):
        return False
    return _roughness(steps, steps > period / 2, left) < _SMOOTH and bool(np.median(left) < period / 3)


def _period_by_name(name: str, runs: list[Floats], rate_hz: float) -> float | None:
    """One turn of an angle that never wraps in the logs. None if a wrong guess at its unit could do harm."""
    steps = np.abs(np.concatenate([[0.0], *(np.diff(each) for each in runs)]))
    largest, span = max(np.abs(each).max() for each in runs), max(map(np.max, runs)) - min(map(np.min, runs))
    if not (period := _unit_of(name)):
        drifts = max(abs(each[-1] - each[0]) for each in runs) > 0.7 * span > 2 * _RADIANS
        slow = steps.max() < _LONGEST_STEP and np.median(steps) * rate_hz < _FASTEST_RADIANS_S
        turns = (bool(_HEADINGS & stems(name)) and (drifts or largest < _MOST_RADIANS)) or (
            drifts and span > 2 * _DEGREES
        )
        period = _RADIANS if slow and (turns or (span < _RADIANS and largest < 2 * _RADIANS)) else _DEGREES
    return period if steps.max() < period / 4 else None


def continuous(episode: Episode, corpus: Corpus) -> Episode:
    """With each rotation going on from its first reading."""
    from softgate.edge.model.freshness import sentinel_table  # most logs are read without Numba
    from softgate.edge.model.rotations import continued

    rows, sensors = np.c_[episode.sensors, episode.commands], len(corpus.sensors)
    rows = continued(
        rotation_table(corpus.rotations), sentinel_table(corpus.sentinels), np.array(np.nan), rows
    )
    return replace(episode, sensors=rows[:, :sensors], commands=rows[:, sensors:])


def describe_rotations(corpus: Corpus) -> list[str]:
    """A note for each kind, and one for a quaternion that is chosen in part."""
    names, kinds = corpus.sensors + corpus.commands, dict[str, list[str]]()
    for each in corpus.rotations:
        unit = {_RADIANS: "radians", _DEGREES: "degrees"}.get(each.period, f"{each.period:g} counts a turn")
        own = " ".join(names[c] for c in each.channels)
        kinds.setdefault(f"angles in {unit}" if each.kind == "angle" else f"{each.kind}s", []).append(own)
    notes = [
        f"{kind} that are kept continuous (ingest.rotations): {listing(own)}" for kind, own in kinds.items()
    ]
    taken = {c for each in corpus.rotations for c in each.channels}
    lone = [
        n
        for c, n in enumerate(corpus.sensors)
        if c not in taken and stems(n) & {"qx", "qy", "qz", "qw", "quat"}
    ]
    return notes + [
        f"{listing(lone)} may be part of a quaternion, whose sign is kept continuous only if all four are sensors"
    ] * bool(lone)
