"""The fitted limits of a gate, as `thresholds.json` holds them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from softgate.edge.model import check_shapes
from softgate.edge.trust import TrustLimits
from softgate.edge.wear import SIGNS, WearLimits


@dataclass(frozen=True)
class Thresholds:
    trust: TrustLimits
    wear: WearLimits
    false_alarms_per_hour: float
    """The budget that `wear` aims for. What has been shown is in the certificate."""

    def check(self, sensors: int) -> None:
        signs = (len(SIGNS), sensors)
        tests = (len(self.wear.limit), *signs)
        check_shapes(self.trust, pace=(sensors,))
        check_shapes(
            self.wear, speed_gain=(sensors,), centre=signs, scale=signs, allowance=tests, limit=tests
        )
        if not 0 <= self.trust.hedge < self.trust.fallback:
            raise ValueError("the hedge threshold must lie below the fallback threshold")

    def to_json(self) -> dict[str, Any]:
        return {
            "trust": {name: np.asarray(value).tolist() for name, value in self.trust._asdict().items()},
            "wear": {name: np.asarray(value).tolist() for name, value in self.wear._asdict().items()},
            "false_alarms_per_hour": self.false_alarms_per_hour,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Thresholds":
        trust, wear = stored["trust"], stored["wear"]
        tables = {name: np.array(wear[name], np.float64) for name in WearLimits._fields if name != "block"}
        return cls(
            TrustLimits(np.array(trust["pace"], np.float64), float(trust["hedge"]), float(trust["fallback"])),
            WearLimits(block=int(wear["block"]), **tables),
            float(stored["false_alarms_per_hour"]),
        )
