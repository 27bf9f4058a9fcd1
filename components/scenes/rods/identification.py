"""Fitting a rod's material to recordings: Gauss-Newton on rollouts that lengthen, with slopes by finite differences."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.rods.layout import Layout, floor_under, ways_up
from softgate.components.scenes.rods.material import Values, materials_of, priors_of, rolled_out
from softgate.components.scenes.rods.runs import Run, run_of, untwisted

Report = Callable[[float, float], None]
"""Called after each iteration with the error in metres on its windows, and on whole validation sequences."""

LONGEST_S = 6.0
_HOP_S, _COMPARED_HZ = 2.0, 12
_NUDGE, _SOFT_M = 1e-3, 0.002
_EVIDENCE_HZ = 4.0  # independent errors in a second of recording, which weighs it against the prior
_TRIED_DAMPINGS = np.array([0.03, 0.03, 0.2, 0.2, 1.0, 5.0, 30.0, 300.0])
_TRIED_STRIDES = np.array([2.0, 1.0, 2.0, 1.0, 1.3, 1.0, 1.0, 1.0])
_MOST_MOVE, _WILD = 1.5, 4.0
_PATIENCE, _WORTHWHILE = 4, 0.003
_MOST_FRAMES = 20_000
_PLAIN = ("bending", "damping", "drag", "air", "stretch", "length", "friction", "floor")
_SHAPED = (*_PLAIN, "twisting", "curl", "curls", "kinks", "clamps", "stick", "sway", "roll")
_LACKING = {"twisting": np.array(-9.0), "stick": np.array(-9.0), "kept": np.array(0.0)}
_IN_THE_RUNNING = 3.0


class Stage(NamedTuple):
    window_s: float
    total_s: float
    """Of all its windows, at most."""
    names: Collection[str] | None
    """What it fits; None for all."""
    most: int
    """Iterations"""


ROD_STAGES = (Stage(1.0, 30, _SHAPED, 12), Stage(1.5, 120, None, 10), Stage(LONGEST_S, 400, None, 20))
PLAIN_STAGES = (Stage(1.0, 30, _PLAIN, 6), Stage(LONGEST_S, 150, (*_PLAIN, "gravity"), 10))


class Window(NamedTuple):
    run: Run
    seen: Floats
    """(n, free markers, 3) in every `stride`th frame"""
    stride: int


def spans_of(layout: Layout, recordings: Sequence[Floats], window_s: float, total_s: float) -> list[Floats]:
    """Spread evenly over the recordings. Each starts where few markers are hidden, and long ones overlap."""
    size, hop, spans = max(round(window_s * layout.rate_hz), 3), round(_HOP_S * layout.rate_hz), []
    for own in recordings:
        hidden = np.isnan(own.sum(axis=2))
        hidden = hidden[:-1] | hidden[1:]
        clear = np.r_[0, np.flatnonzero((hidden.mean(axis=1) < 0.2) & ~hidden[:, layout.held].any(axis=1))]
        wanted = np.arange(0, max(len(own) - size // 3 - 2, 1), min(size, hop))
        firsts = np.unique(clear[np.searchsorted(clear, wanted).clip(max=len(clear) - 1)])
        spans += [own[first : first + size + 2] for first in firsts if first + 2 < len(own)]
    count = int(np.ceil(len(spans) * total_s * min(layout.rate_hz, 100) / sum(map(len, spans))))
    return [spans[k] for k in np.unique(np.linspace(0, len(spans) - 1, count, dtype=int))]


def windows_of(layout: Layout, recordings: Sequence[Floats], window_s: float, total_s: float) -> list[Window]:
    windows = []
    for span in spans_of(layout, recordings, window_s, total_s):
        tracks = span @ layout.upright.T
        stride = int(np.clip(layout.rate_hz // _COMPARED_HZ, 1, max(len(tracks) // 6, 1)))
        windows.append(Window(run_of(layout, tracks), tracks[1 + stride :: stride, ~layout.held], stride))
    return windows


def _misses(layout: Layout, values: Values, windows: Sequence[Window]) -> Iterator[Floats]:
    """For each window, (sightings, 3, materials). A rod that flies apart misses by its length."""
    materials, count = materials_of(layout, values), values["bending"].shape[-1]
    for run, seen, stride in windows:
        found = rolled_out(layout, materials, run, stride)[:, ~layout.held, :, :count] - seen[..., None]
        yield np.fmax(np.fmin(found[np.isfinite(seen).all(axis=2)], layout.length), -layout.length)


def errors_of(layout: Layout, values: Values, windows: Sequence[Window]) -> Floats:
    """(materials,) the mean distance in metres, softened within the markers' noise."""
    squares = np.concatenate([np.square(each).sum(axis=1) for each in _misses(layout, values, windows)])
    return np.sqrt(squares + _SOFT_M**2).sum(axis=0) / max(len(squares), 1)


def several(values: Values, count: int = 1) -> dict[str, Floats]:
    return {name: np.repeat(np.asarray(each)[..., None], count, -1) for name, each in values.items()}


class _Space:
    """The numbers that a stage fits, as one vector, in spreads from what is expected of them."""

    def __init__(self, layout: Layout, values: Values, names: Collection[str] | None) -> None:
        self._values = values
        self._priors = {n: each for n, each in priors_of(layout).items() if names is None or n in names}
        self.start = np.concatenate(
            [
                (values[n] - mean)[spread > 0] / spread[spread > 0]
                for n, (mean, spread) in self._priors.items()
            ]
        )

    def values(self, points: Floats) -> dict[str, Floats]:
        """From (materials, size)."""
        values, at = several(self._values, len(points)), 0
        for name, (mean, spread) in self._priors.items():
            count = int((free := spread > 0).sum())
            values[name][free] = mean[free][:, None] + spread[free][:, None] * points.T[at : at + count]
            at += count
        return values


def _normal_equations(
    layout: Layout, space: _Space, at: Floats, windows: Sequence[Window]
) -> tuple[Floats, Floats]:
    """The Hessian and the gradient of the mean distance, by reweighted least squares."""
    nudged = space.values(at + _NUDGE * np.r_[np.zeros((1, len(at))), np.eye(len(at))])
    found = [
        (m[..., 0], ((m[..., 1:] - m[..., :1]) / _NUDGE).astype(np.float32))
        for m in _misses(layout, nudged, windows)
    ]
    sizes = [np.einsum("kap,kap->k", slopes, slopes) for _, slopes in found]
    usual, count = np.median(np.concatenate(sizes)) + 1e-12, sum(map(len, sizes))
    hessian, gradient = np.zeros((len(at), len(at))), np.zeros(len(at))
    for (miss, slopes), size in zip(found, sizes, strict=True):
        # Where the rod is about to snap through, its slopes are huge and hold for no useful step.
        weights = 1 / np.sqrt(np.square(miss).sum(axis=1) + _SOFT_M**2) / (1 + (size / usual / _WILD**2) ** 2)
        rows = (slopes * np.sqrt(weights)[:, None, None]).reshape(-1, len(at))
        hessian += rows.T @ rows
        gradient += (miss * np.sqrt(weights)[:, None]).ravel() @ rows
    return hessian / count, gradient / count


def _descend(
    layout: Layout, values: Values, windows: Sequence[Window], stage: Stage
) -> Iterator[tuple[dict[str, Floats], float]]:
    """The values and their error after each iteration, until no step gains. Each tries eight steps at once."""
    space, damping = _Space(layout, values, stage.names), 10.0
    evidence = 30 + _EVIDENCE_HZ * sum(len(each.seen) * each.stride for each in windows) / layout.rate_hz
    at, error = space.start, float(errors_of(layout, several(values), windows)[0])
    stalled = 0
    for _ in range(stage.most):
        hessian, gradient = (
            evidence / error * each for each in _normal_equations(layout, space, at, windows)
        )
        steps = np.array(
            [
                -np.linalg.solve(hessian + (1 + damping * each) * np.eye(len(at)), gradient + at)
                for each in _TRIED_DAMPINGS
            ]
        )
        steps *= _TRIED_STRIDES[:, None]
        points = at + steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _MOST_MOVE, 1)
        tried = space.values(points)
        errors = errors_of(layout, tried, windows)
        gains = np.log(error / errors) + (at @ at - np.square(points).sum(axis=1)) / 2 / evidence
        damping = float(np.clip(damping * np.sqrt(_TRIED_DAMPINGS[best := gains.argmax()]), 1, 1e4))
        if gains[best] > 0:
            at, error = points[best], float(errors[best])
            yield {name: each[..., best] for name, each in tried.items()}, error
        if (stalled := (stalled + 1) * (gains[best] < _WORTHWHILE)) == 2:
            return


def _layouts(frames: Floats, held: np.ndarray, rate_hz: float, table: bool, fine: bool) -> Iterator[Layout]:
    """For each way up, with and without any table that the markers suggest."""
    frames = frames[:: -(-len(frames) // _MOST_FRAMES)]
    for up in np.eye(3)[2:] if table else ways_up(frames, held):
        floor = floor_under(frames[:, ~held] @ up)
        if table and np.isnan(floor) and np.nanquantile(frames[..., 2], 0.002) > 0:
            floor = 0.0
        for each in [floor] if table or np.isnan(floor) else [floor, np.nan]:
            yield untwisted(Layout.of(frames, held, rate_hz, up, each, fine), frames)


class _Guess(NamedTuple):
    error: float
    layout: Layout
    values: dict[str, Floats]
    windows: list[Window]

    @classmethod
    def of(cls, layout: Layout, recordings: Sequence[Floats], stage: Stage, plain: bool) -> "_Guess":
        """The best of eight stiffnesses."""
        values = {name: prior.mean for name, prior in priors_of(layout).items()} | (_LACKING if plain else {})
        windows, tried = windows_of(layout, recordings, stage.window_s, stage.total_s), several(values, 8)
        tried["bending"] = np.log(np.geomspace(1e-4, 3, 8) * layout.length**3)
        errors = errors_of(layout, tried, windows)
        return cls(
            errors.min(), layout, values | {"bending": np.array(tried["bending"][errors.argmin()])}, windows
        )

    def fitted(self, stage: Stage) -> "_Guess":
        values, error = [(self.values, self.error), *_descend(self.layout, self.values, self.windows, stage)][
            -1
        ]
        return self._replace(error=error, values=values)


def identify(
    train: Sequence[Floats],
    validation: Sequence[Floats],
    held: np.ndarray,
    rate_hz: float,
    table: bool,
    report: Report = lambda *_: None,
    plain: bool = False,
) -> tuple[Layout, dict[str, Floats]]:
    """The material that did best on the validation recordings. Each is (frames, markers, 3), in order along the rod.

    With a `table`, z is known to be up and the table is z = 0. A `plain` rod is a uniform chain of its markers.
    """
    first, *stages = PLAIN_STAGES if plain else ROD_STAGES
    layouts = _layouts(np.concatenate(train), held, rate_hz, table, not plain)
    guesses = [_Guess.of(each, train, first, plain) for each in layouts]
    # A curl can pass for gravity until it is fitted, so every guess that is in the running is fitted.
    bound = _IN_THE_RUNNING * min(each.error for each in guesses)
    fitted = (each.fitted(first) for each in guesses if each.error <= bound)
    error, layout, values, _ = min(fitted, key=lambda each: each.error)
    unseen = windows_of(layout, validation, LONGEST_S, 200)
    best = float(errors_of(layout, several(values), unseen)[0]), values
    report(error, best[0])
    for stage in stages:
        waited, windows = 0, windows_of(layout, train, stage.window_s, stage.total_s)
        for values, error in _descend(layout, values, windows, stage):  # noqa: B020
            report(error, own := float(errors_of(layout, several(values), unseen)[0]))
            waited = (waited + 1) * (own > best[0] * (1 - _WORTHWHILE / 2))
            best = min(best, (own, values), key=lambda each: each[0])
            if waited == _PATIENCE and stage.window_s == LONGEST_S:
                break
    return layout, best[1]
