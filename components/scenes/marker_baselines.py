"""What a simulator of markers must beat."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from softgate.components.scenes.baselines import Fitted, Predictor, fit_baselines
from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.marker_ridge import MarkerRidge, fit_marker_ridge
from softgate.components.scenes.rods.rod import Rod, train_plain_rod
from softgate.components.scenes.sequences import Motion, PreparedSequence

RIDGE = "ridge with the start"


class MarkerBaselines(NamedTuple):
    ridge: MarkerRidge
    others: Rod | Fitted
    """A rope's spring-mass model moves in the rod's integrator, so it too starts in motion and needs no table."""

    def predictors(self, h: float) -> dict[str, Predictor]:
        ridge: dict[str, Predictor] = {RIDGE: partial(_each, lambda take: self.ridge.predict(take.sightings))}
        if isinstance(others := self.others, Fitted):
            return others.predictors(h) | ridge
        return {
            "standing still": partial(_each, partial(_carried, 0.0)),
            "following the gripper": partial(_each, partial(_carried, 1.0)),
            **ridge,
            "spring-mass": partial(_each, lambda take: others.predict(take.sightings)),
        }

    def arrays(self) -> dict[str, np.ndarray]:
        others = self.others.arrays() if isinstance(self.others, Rod) else self.others._asdict()
        return others | {f"ridge.{name}": each for name, each in self.ridge._asdict().items()}

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "MarkerBaselines":
        ridge = MarkerRidge(**{name: arrays[f"ridge.{name}"] for name in MarkerRidge._fields})
        if "chain" in arrays:
            return cls(ridge, Rod.of_arrays(arrays))
        return cls(ridge, Fitted(*(arrays[name] for name in Fitted._fields)))


Baselines = Fitted | MarkerBaselines


def fit_marker_baselines(takes: Sequence[PreparedSequence], h: float) -> MarkerBaselines:
    rig, recordings = takes[0].rig, [each.sightings for each in takes]
    others = train_plain_rod(rig.rope, recordings) if rig.chain else fit_baselines(takes, h)
    return MarkerBaselines(fit_marker_ridge(recordings, rig.held, rig.description.rate_hz), others)


def _each(positions: Callable[[PreparedSequence], Floats], takes: Sequence[PreparedSequence]) -> list[Motion]:
    return [Motion.of_markers(positions(take)) for take in takes]


def _carried(share: float, take: PreparedSequence) -> Floats:
    """The first frame, moved by that share of the held markers' mean travel."""
    points = take.action.points
    found = take.sightings[0] + share * (points - points[0]).mean(axis=1, keepdims=True)
    found[:, take.rig.held] = points
    return found
