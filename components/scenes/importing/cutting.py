"""Where a recording's sequences begin and end, by what the gripper does."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import find_peaks

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.importing.gripper import Gripper
from softgate.components.scenes.importing.reading.recording import LONGEST_STEP_S, Feed, Recording
from softgate.edge.errors import InputError

LONGEST_S = 15.0

_STEP_S, _FASTEST_HZ = 0.01, 31.0
_CAMERA_SILENCE_S = 0.6
_STROKE_M = 0.005
_CLEAR_M = 0.08  # from where it will close, the hand hides little of the object
_LEAD_S, _TAIL_S, _SHORTEST_S = (0.25, 2.0), 0.5, 0.5
_STILL_M_PER_S, _PAUSE_S = 0.01, 0.75


class Cut(NamedTuple):
    """Times are on the joints' clock."""

    recording: Recording
    start: float
    grasp: float
    """When the gripper closes, or starts to move if it never opens."""
    end: float


class Cutting(NamedTuple):
    cuts: list[Cut]
    rate_hz: float
    closed_below: float
    always_held: bool


def cut_up(recordings: Sequence[Recording], gripper: Gripper) -> Cutting:
    stretches = [(each, times) for each in recordings for times in _stretches(each, gripper)]
    openings = [gripper.opening(each.joints, times) for each, times in stretches]
    threshold, cuts = _closed_below(openings), list[Cut]()
    for (recording, times), opening in zip(stretches, openings, strict=True):
        path = gripper.path(recording.joints, times)
        spans = _motions(path) if threshold is None else _grasps(path, opening < threshold)
        cuts += [
            Cut(recording, times[start], times[grasp], min(times[end], times[start] + LONGEST_S))
            for start, grasp, end in spans
        ]
    if not cuts:
        raise InputError(
            f"{recordings[0].name} has no sequence: the gripper never "
            + ("closes, and never moves off from a pause" if threshold is None else "stays closed")
            + f" for {_SHORTEST_S:g} s while all the cameras run. Start recording before it takes the object."
        )
    slowest = 1 / max(feed.period for each in recordings for feed in _leading(each).values())
    rate_hz = max(round(slowest / np.ceil(slowest / _FASTEST_HZ), 1), 1.0)
    widest = max(each.max() for each in openings)
    return Cutting(cuts, float(rate_hz), round(float(threshold or widest + 0.01), 4), threshold is None)


def frame_times(cut: Cut, rate_hz: float, delays: Mapping[str, float]) -> Floats:
    """Evenly spaced, and shifted to lie as near as can be to the cameras' own, whose stamps are late by `delays`."""
    even = np.arange(cut.start, cut.end, 1 / rate_hz)
    choices = even + np.arange(20)[:, None] / 20 / rate_hz
    misses = sum(
        np.square(feed.times[feed.nearest(choices + delays[name])] - delays[name] - choices)
        .clip(max=0.25 / rate_hz**2)
        .sum(axis=1)
        for name, feed in _leading(cut.recording).items()
    )
    best = choices[np.argmin(misses)]
    return best[best <= cut.end]


def _leading(recording: Recording) -> dict[str, Feed]:
    """Each camera's feed that sets its frames."""
    return {name: feed for name, own in recording.devices.items() if (feed := own.mask or own.colour)}


def _runs(flags: NDArray[np.bool_]) -> list[list[int]]:
    """The first index of each run of true values, and the one after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def _stretches(recording: Recording, gripper: Gripper) -> list[Floats]:
    """Even times over each stretch in which the arm and all the cameras were recorded."""
    clocks = [(f"the joint {name}", recording.joints[name].times, LONGEST_STEP_S) for name in gripper.arm]
    clocks += [
        (feed.name, feed.times, max(_CAMERA_SILENCE_S, 3 * feed.period))
        for device in recording.devices.values()
        for feed in filter(None, device)
    ]
    spans = [(-np.inf, np.inf)]
    for name, times, silence in clocks:
        own = [(run[0], run[-1]) for run in np.split(times, np.flatnonzero(np.diff(times) > silence) + 1)]
        both = ((max(a, c), min(b, d)) for a, b in spans for c, d in own if d - c > _SHORTEST_S)
        if not (spans := [(start, end) for start, end in both if end - start > _SHORTEST_S]):
            first, usual = clocks[0][1], np.median(np.diff(times)) if len(times) > 1 else np.inf
            if usual > silence:
                raise InputError(f"{recording.name}: {name} is logged too seldom. Log it at 10 Hz or more.")
            raise InputError(
                f"{recording.name}: {name} is stamped from {times[0]:.1f} to {times[-1]:.1f} s, and never runs "
                f"together with the rest. The joints are stamped from {first[0]:.1f} to {first[-1]:.1f} s. Put all "
                "the publishers on one clock."
            )
    return [np.arange(start, end, _STEP_S) for start, end in spans]


def _closed_below(openings: Sequence[Floats]) -> float | None:
    """A little wider than the fingers are when they hold something. None if they never close."""
    held = [each[k] for each in openings for k in find_peaks(-np.r_[each, 1.0], prominence=_STROKE_M)[0]]
    if not held:
        return None
    level = np.quantile(held, 0.9, method="lower")
    peaks = [each[k - 1] for each in openings for k in find_peaks(np.r_[-1.0, each], prominence=_STROKE_M)[0]]
    wider = [each for each in peaks if each >= level + _STROKE_M] or [level + _STROKE_M]
    return float(level + 0.25 * (np.quantile(wider, 0.1) - level))


def _steps(seconds: float) -> int:
    return round(seconds / _STEP_S)


def _grasps(path: Floats, closed: NDArray[np.bool_]) -> Iterator[tuple[int, int, int]]:
    """From the approach until the object has fallen from the hand."""
    runs, free = _runs(closed), 0
    for k, (grasp, release) in enumerate(runs):
        if grasp and release - grasp >= _steps(_SHORTEST_S):
            earliest = max(free, grasp - _steps(_LEAD_S[1]))
            clear = np.flatnonzero(np.linalg.norm(path[earliest:grasp] - path[grasp], axis=1) > _CLEAR_M)
            start = max(min(earliest + clear.max(initial=0), grasp - _steps(_LEAD_S[0])), earliest)
            following = runs[k + 1][0] if runs[k + 1 :] else len(path)
            yield start, grasp, min(release + _steps(_TAIL_S), following - 1)
        free = release


def _motions(path: Floats) -> Iterator[tuple[int, int, int]]:
    """For a gripper that never lets go: from the end of one pause into the next."""
    lag = _steps(0.2)
    still = np.linalg.norm(path[lag:] - path[:-lag], axis=1) < _STILL_M_PER_S * lag * _STEP_S
    pauses = [
        (a, b + lag - 1) for a, b in _runs(still) if b + lag - a >= _steps(_PAUSE_S if a else _LEAD_S[0])
    ]
    for (_, move), stop in zip(pauses, [*(a for a, _ in pauses[1:]), len(path) - 1], strict=False):
        if stop - move >= _steps(_SHORTEST_S):
            yield max(move - _steps(_LEAD_S[0]), 0), move, min(stop + _steps(_TAIL_S), len(path) - 1)
