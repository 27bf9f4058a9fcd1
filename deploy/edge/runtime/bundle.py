"""A bundle: the folder that holds everything a gate needs, and no code."""

import hashlib
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from softgate.edge.atomic import atomic_folder, write_json
from softgate.edge.errors import BundleError
from softgate.edge.json_file import JsonFormat
from softgate.edge.model.student import Arrays, Model, check_shapes, load_arrays, save_arrays
from softgate.edge.monitor.change_cusum import SIGNS, WearLimits
from softgate.edge.monitor.chart_limits import ChartLimits
from softgate.edge.monitor.fault_cusum import FaultLimits
from softgate.edge.monitor.sensor_faults import SensorLimits
from softgate.edge.monitor.suspects import Claims
from softgate.edge.runtime.migration import bundle_from_format_1
from softgate.edge.trust import policy
from softgate.edge.trust.forecast_record import ForecastLimits
from softgate.edge.trust.policy import Policy
from softgate.edge.trust.residuals import TrustLimits
from softgate.edge.trust.weight import Easing

_USUAL_EASING = Easing()
MANIFEST, WEIGHTS, THRESHOLDS, ONNX = "manifest.json", "weights.npz", "thresholds.json", "model.onnx"
CERTIFICATE = "certificate.json"
_REMEDY = "Copy it again, or rebuild it with `softgate run`."
FORMAT = JsonFormat(2, _REMEDY, error=BundleError)
_READ_ERRORS = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, zipfile.BadZipFile)


def _tables(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.array(value, np.float64) for name, value in stored.items() if isinstance(value, list)}


def policy_from(stored: Mapping[str, Any]) -> Policy:
    return Policy(every=int(stored["every"]), **_tables(stored))


@dataclass(frozen=True)
class Thresholds:
    """The fitted limits of a gate, as `thresholds.json` holds them."""

    trust: TrustLimits
    wear: WearLimits
    faults: FaultLimits
    sensors: SensorLimits
    charts: ChartLimits
    """Its tables are too large for `thresholds.json`, and are stored with the weights."""
    cells: tuple[str, ...]
    """Each operating point of the charts, in words."""
    claims: Mapping[str, Claims]
    """By kind of wear."""
    false_alarms_per_hour: float
    """The rate that the alarm aims for. The measured rate is in the certificate."""
    withdrawn: tuple[str, ...] = ()
    """The capabilities that the bundle does not claim."""
    easing: Easing = _USUAL_EASING
    policy: Policy | None = None
    """The learned supervisor, if it beat the thresholds."""
    skill: ForecastLimits | None = None
    """A bundle of format 1 has none."""

    def moved(self, hedge: float, fallback: float, easing: Easing) -> "Thresholds":
        return replace(self, trust=self.trust._replace(hedge=hedge, fallback=fallback), easing=easing)

    def check(self, sensors: int, commands: int, faults: int) -> None:
        self.charts.check(sensors, commands, faults)
        if len(self.cells) != len(self.charts.charts.visit) or self.wear.block < 1:
            raise ValueError("the charts' cells or blocks do not fit")
        signs = (len(SIGNS), sensors)
        tests = (len(self.wear.limit), *signs)
        check_shapes(self.trust, pace=(sensors,))
        check_shapes(
            self.wear, speed_gain=(sensors,), centre=signs, scale=signs, allowance=tests, limit=tests
        )
        check_shapes(
            self.faults,
            precision=(sensors, sensors),
            centre=(faults + 1,),
            noise=(2, faults + 1),
            scatter=(faults,),
            margin=(2, faults),
            severity=(len(self.faults.severity), faults),
            **dict.fromkeys(("run_margin", "limit", "most"), (faults,)),
        )
        check_shapes(self.sensors, **dict.fromkeys(SensorLimits._fields, (sensors,)))
        if not 0 <= self.trust.hedge < self.trust.fallback:
            raise ValueError("the hedge threshold must lie below the fallback threshold")
        if not (0 < self.easing.release <= 1 and self.easing.hold_s >= 0 and self.easing.rise_s >= 0):
            raise ValueError(f"{self.easing} is out of range")
        if self.skill:
            check_shapes(self.skill, miss=(sensors,), unmoved=(sensors,))
        if self.policy:
            hidden, choices = len(self.policy.hidden_bias), len(policy.CHOICES)
            check_shapes(
                self.policy,
                hidden_weights=(hidden, policy.SIGNS + 1),
                hidden_bias=(hidden,),
                out_weights=(choices, hidden),
                out_bias=(choices,),
            )

    def to_json(self) -> dict[str, Any]:
        limits: dict[str, Any] = {
            section: {
                name: np.asarray(value).tolist() for name, value in getattr(self, section)._asdict().items()
            }
            for section in ("trust", "wear", "faults", "sensors", "easing", "policy", "skill")
            if getattr(self, section) is not None
        }
        claims = {kind: each._asdict() for kind, each in self.claims.items()}
        limits |= {"cells": list(self.cells), "withdrawn": list(self.withdrawn)}
        return limits | {"claims": claims, "false_alarms_per_hour": self.false_alarms_per_hour}

    @classmethod
    def assemble(cls, stored: Mapping[str, Any], arrays: Arrays) -> "Thresholds":
        """The inverse of `to_json` and `charts.arrays`."""
        trust, wear, learnt = stored["trust"], _tables(stored["wear"]), stored.get("policy")
        skill = stored.get("skill")
        for name in ("allowance", "limit"):  # JSON keeps no shape of an empty table
            wear[name] = wear[name].reshape(-1, *wear["centre"].shape)
        return cls(
            TrustLimits(hedge=float(trust["hedge"]), fallback=float(trust["fallback"]), **_tables(trust)),
            WearLimits(block=int(stored["wear"]["block"]), **wear),
            FaultLimits(**_tables(stored["faults"])),
            SensorLimits(**_tables(stored["sensors"])),
            ChartLimits.assemble(arrays),
            tuple(map(str, stored["cells"])),
            {kind: Claims(**each) for kind, each in stored["claims"].items()},
            float(stored["false_alarms_per_hour"]),
            tuple(map(str, stored["withdrawn"])),
            Easing(**{name: float(value) for name, value in stored["easing"].items()}),
            policy_from(learnt) if learnt else None,
            ForecastLimits(relative=float(skill["relative"]), **_tables(skill)) if skill else None,
        )


def _digest(form: int, description: Mapping[str, Any], thresholds: Mapping[str, Any], arrays: Arrays) -> str:
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([form, description, thresholds, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Bundle:
    model: Model
    thresholds: Thresholds

    def __post_init__(self) -> None:
        self.thresholds.check(len(self.sensors), len(self.commands), len(self.model.faults))

    @property
    def sensors(self) -> tuple[str, ...]:
        return self.model.sensors

    @property
    def commands(self) -> tuple[str, ...]:
        """With the context after them, as the columns of an episode's commands are."""
        return self.model.commands

    @property
    def rate_hz(self) -> float:
        return self.model.rate_hz

    @cached_property
    def digest(self) -> str:
        """SHA-256 of what decides behaviour: format, channels, rate, weights, scaling and thresholds."""
        return _digest(FORMAT.version, self.model.describe(), self.thresholds.to_json(), self._arrays())

    def _arrays(self) -> Arrays:
        return {**self.model.arrays(), **self.thresholds.charts.arrays()}

    def save(self, folder: Path, onnx: bytes | None = None, lineage: Mapping[str, Any] | None = None) -> None:
        description, thresholds, arrays = self.model.describe(), self.thresholds.to_json(), self._arrays()
        digest = _digest(FORMAT.version, description, thresholds, arrays)
        with atomic_folder(folder) as scratch:
            FORMAT.write(scratch / MANIFEST, {"digest": digest, **description, "lineage": lineage or {}})
            write_json(scratch / THRESHOLDS, thresholds)
            save_arrays(scratch / WEIGHTS, arrays)
            if onnx is not None:
                (scratch / ONNX).write_bytes(onnx)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Bundle":
        """Read and verify a bundle. It compiles nothing, and drops the capabilities that its certificate withdraws."""
        folder = Path(folder)
        root = folder.resolve()  # once, so that a link that moves meanwhile cannot mix two bundles
        if not (root / MANIFEST).is_file():
            raise BundleError(
                f"{folder} is not a bundle: it has no {MANIFEST}. `softgate run` builds one in artifacts/bundle."
            )
        with FORMAT.reading(root / MANIFEST, with_version=True) as manifest:
            stated, form = manifest["digest"], manifest["format"]
        reading = THRESHOLDS
        try:
            stored = thresholds = json.loads((root / reading).read_bytes())
            reading = WEIGHTS
            kept = arrays = load_arrays(root / reading)
            withdrawn = _withdrawn_by(root / CERTIFICATE, stated)
            reading = "the files do not fit together"
            if form == 1:
                thresholds, arrays = bundle_from_format_1(manifest, stored, kept)
            thresholds = thresholds | {"withdrawn": sorted({*thresholds["withdrawn"], *withdrawn})}
            bundle = cls(Model.assemble(manifest, arrays), Thresholds.assemble(thresholds, arrays))
        except _READ_ERRORS as error:
            raise BundleError(f"The bundle {folder} is damaged ({reading}: {error}). {_REMEDY}") from error
        if _digest(form, bundle.model.describe(), stored, kept) != stated:
            raise BundleError(
                f"The bundle {folder} has been altered: it does not match its digest. {_REMEDY}"
            )
        vars(bundle)["digest"] = stated  # of what is stored, and not of its migrated form
        return bundle


def _withdrawn_by(certificate: Path, digest: str) -> list[str]:
    """The capabilities that failed on the seal. The bundle was final by then, so only the certificate has them."""
    if not certificate.exists():
        return []
    with FORMAT.reading(certificate) as stored:  # certificates are numbered as bundles are
        checks = stored["checks"] if stored["digest"] == digest else []
        return [check["capability"] for check in checks if check["outcome"] == "withdrawn"]
