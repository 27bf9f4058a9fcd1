"""Whether a scene's prediction can be trusted, from its gap to what the cameras see."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special
from scipy.spatial import KDTree

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.capture.settings import TrustSettings
from softgate.components.scenes.sequences import Motion, PreparedSequence
from softgate.components.scenes.splatting.rendering import render
from softgate.components.scenes.splatting.splats import Cloud
from softgate.components.supervisor.limits.surprise import choose_pace, fit_trust
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge.decision import MODES, OK, REASONS, STALE_SENSOR, Decision
from softgate.edge.jit import driver
from softgate.edge.trust.policy import no_policy
from softgate.edge.trust.residuals import (
    Residuals,
    TrustLimits,
    confidence_at,
    new_residuals,
    score,
    standardise,
)
from softgate.edge.trust.weight import Easing, WeightState, decide_weight, new_weight_state

_ALL_WRONG_M = 1.0
_SPECK_M = 0.05
_LEAP, _DOUBTED = 4.0, 2

_FREEDOM = 6.0
_LEAST_SCALE_M = 5e-4
_WIDEST = 2.0


def silhouette_gap(cloud: Cloud, camera: Camera, shot: Footage) -> float:
    """The mean distance in metres between the two silhouettes, which the robot may hide. NaN if neither shows."""
    predicted = render(cloud, camera).alpha.numpy() > 0.5
    distance = abs(float(camera.project(cloud.means.mean(0).numpy())[1]))
    thing = _without_specks(shot.object, predicted, _SPECK_M * camera.focal / max(distance, 1e-6))
    pairs = ((thing, predicted), (predicted & ~shot.robot, thing | shot.robot))
    if not (pixels := sum(int(own.sum()) for own, _ in pairs)):
        return np.nan
    return min(
        sum(_total_distance(own, other) for own, other in pairs) / pixels * distance / camera.focal,
        _ALL_WRONG_M,
    )


def _without_specks(thing: NDArray[np.bool_], predicted: NDArray[np.bool_], far: float) -> NDArray[np.bool_]:
    """If most of the mask is where the object should be, pieces `far` from there are the segmenter's faults."""
    pieces, count = ndimage.label(thing, np.ones((3, 3)))
    if count < 2 or not predicted.any():
        return thing
    apart = KDTree(np.argwhere(predicted)).query(np.argwhere(thing))[0]
    near = thing & (np.bincount(pieces[thing], apart < far) > 0)[pieces]
    return near if 2 * near.sum() > thing.sum() else thing


def _steadied(gaps: Floats) -> Floats:
    """(frames, cameras). A leap in some cameras alone is their masks' fault, unless it outlasts `_DOUBTED` frames."""
    earlier = np.r_[np.full((_DOUBTED, gaps.shape[1]), np.nan), gaps]
    before = np.fmin.reduce([earlier[k : k + len(gaps)] for k in range(_DOUBTED)])
    before = np.where(np.isnan(before), np.fmin.reduce(gaps, axis=1, keepdims=True), before)
    leaps = gaps > _LEAP * np.maximum(before, 2 * _LEAST_SCALE_M)
    others = np.fmax.reduce(np.where(leaps, np.nan, gaps), axis=1, keepdims=True)
    return np.where(leaps & (gaps > _LEAP * others), before, gaps)


def _total_distance(own: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    return float(KDTree(np.argwhere(other)).query(np.argwhere(own & ~other))[0].sum())


def gaps_along(take: PreparedSequence, motion: Motion, left_behind: bool = False) -> Floats:
    """(frames, cameras), or (frames, 1) with markers.

    With `left_behind`, the object is seen where it started in every frame, as if the gripper had missed it.
    """
    if not take.splats:
        positions, seen = take.tracks.positions[: 1 if left_behind else None], take.tracks.weights.copy()
        seen[:, np.asarray(take.driven)] = 0
        total = (np.linalg.norm(motion.positions.numpy() - positions, axis=2) * seen).sum(axis=1)
        count = seen.sum(axis=1)
        return (total / np.where(count > 0, count, np.nan))[:, None]
    gaps = np.empty((len(take), len(take.footage)))
    for frame, now in enumerate(zip(*motion, strict=True)):
        cloud = take.skin.carry(take.cloud, *now)
        for view, (camera, footage) in enumerate(zip(take.rig.cameras, take.footage, strict=True)):
            shot = footage[frame]
            shot = Footage(shot.rgb, footage.object[0] & ~shot.robot, shot.robot) if left_behind else shot
            gaps[frame, view] = silhouette_gap(cloud, camera, shot)
    return gaps


class GapLimits(NamedTuple):
    scales: tuple[float, ...]
    """Each camera's usual gap, in metres."""
    hedge: float
    fallback: float


class _Gaps(NamedTuple):
    """The fields that `standardise` and `score` read of a robot's model and state. The prediction is a gap of zero."""

    reading: Floats
    mean: Floats
    jump: Floats
    scale: Floats
    freedom: Floats
    age: NDArray[np.int64]
    hold: NDArray[np.int64]
    interval: NDArray[np.int64]


@driver
def _decide(
    gaps: _Gaps, limits: TrustLimits, residuals: Residuals, steering: WeightState, blind: bool
) -> tuple:
    standardise(residuals, gaps, gaps)  # type: ignore[arg-type]
    surprise = score(gaps, limits, residuals, gaps, np.ones(len(gaps.scale)))  # type: ignore[arg-type]
    mode, reason, weight = decide_weight(
        steering, limits, STALE_SENSOR if blind else OK, 1.0 - blind, surprise, 0.0
    )
    return mode, reason, confidence_at(limits, surprise) * (1.0 - blind), weight, surprise


class Watch:
    """Turns one episode's gaps into decisions, with the same kernels as a robot's gate."""

    def __init__(self, limits: GapLimits, rate_hz: float) -> None:
        ones = np.ones(count := len(limits.scales), np.int64)
        reading, mean, jump = np.zeros((3, count))
        self._gaps = _Gaps(
            reading, mean, jump, np.array(limits.scales), np.full(count, _FREEDOM), 0 * ones, ones, ones
        )
        self._limits = TrustLimits(choose_pace(ones, rate_hz), float(limits.hedge), float(limits.fallback))
        self._state = new_residuals(count), new_weight_state(count, rate_hz, Easing(), no_policy())
        self._recent = np.full((_DOUBTED + 1, count), np.nan)
        self.surprise = 0.0

    def step(self, gaps: Floats) -> Decision:
        """NaN is a camera that shows nothing."""
        self._recent = np.r_[self._recent[1:], [gaps]]
        self._gaps.reading[:] = _steadied(self._recent)[-1]
        blind = bool(np.isnan(gaps).all())
        mode, reason, confidence, weight, self.surprise = _decide(
            self._gaps, self._limits, *self._state, blind
        )
        return Decision(MODES[mode], REASONS[reason], confidence, weight, False, None)


def decisions(limits: GapLimits, rate_hz: float, gaps: Floats) -> list[Decision]:
    return list(map(Watch(limits, rate_hz).step, gaps))


def fit_gap_limits(gaps: Sequence[Floats], rate_hz: float, settings: TrustSettings) -> GapLimits:
    """From healthy sequences that the simulator was not trained on."""
    pooled = np.concatenate(steady := [_steadied(own) for own in gaps])
    spread = np.sqrt(np.nansum(pooled**2, axis=0) / np.maximum(np.isfinite(pooled).sum(axis=0), 1))
    # A few sequences cannot show that one camera is really more precise, so no scale is below their mean.
    scales = tuple(np.maximum(spread, max(spread.mean(), _LEAST_SCALE_M)).tolist())
    surprise = []
    for own in gaps:
        watch = Watch(GapLimits(scales, 1.0, 2.0), rate_hz)
        for row in own:
            watch.step(row)
            surprise.append(watch.surprise)
    ones = np.ones(len(scales), np.int64)
    shares = ThresholdSettings(hedge_share=settings.hedge_share, fallback_share=settings.hedge_share / 10)
    fitted = fit_trust(np.array(surprise), choose_pace(ones, rate_hz), ones, rate_hz, shares)
    return GapLimits(tuple(_margin(steady) * each for each in scales), fitted.hedge, fitted.fallback)


def _margin(gaps: Sequence[Floats]) -> float:
    """A gap lasts, so the sample is the few sequences and not their many frames.

    This is how far a new sequence's gap may pass the worst that was seen, at 95%, if their sizes are log-normal.
    """
    if len(gaps) < 2:
        return _WIDEST
    logs = np.log([np.sqrt(np.nanmean(own**2)) + _LEAST_SCALE_M for own in gaps])
    bound = logs.mean() + special.stdtrit(len(logs) - 1, 0.95) * logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))
    return float(np.clip(np.exp(bound - logs.max()), 1.0, _WIDEST))
