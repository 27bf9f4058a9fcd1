"""Bringing a stored bundle or state of format 1 to the present form, in which it decides as it always did."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softgate.edge.model.student import Arrays
from softgate.edge.monitor.change_cusum import STEP_LIMIT
from softgate.edge.monitor.chart_limits import no_charts

_NO_LIMIT = 1e30


def bundle_from_format_1(
    manifest: Mapping[str, Any], thresholds: Mapping[str, Any], arrays: Arrays
) -> tuple[dict[str, Any], Arrays]:
    """In format 1 the sensors are independent, there are no control charts, and the margins never change."""
    sensors, commands = len(manifest["sensors"]), len(manifest["commands"]) + len(manifest["context"])
    added = no_charts(sensors, commands).arrays() | {
        "network.loading_weights": np.zeros((len(arrays["network.out_weights"]), 0), np.float32),
        "network.loading_bias": np.zeros(0, np.float32),
    }
    if (stir := arrays.get("envelope.stir")) is not None:
        added["envelope.stir"] = np.array([np.full(len(stir), _NO_LIMIT), stir])
    margin = thresholds["faults"]["margin"]
    return {
        **thresholds,
        "faults": thresholds["faults"]
        | {"margin": [margin] * 2, "run_margin": margin, "most": [STEP_LIMIT] * len(margin)},
        "sensors": thresholds["sensors"] | {"glitch": [0.0] * sensors, "roughness": [_NO_LIMIT] * sensors},
        "cells": [],
        "withdrawn": [],
    }, {**arrays, **added}


def state_from_format_1(state: Mapping[str, Any], memory: Arrays) -> dict[str, Any]:
    """Whatever format 1 lacks is zero, as in a new gate. `memory` gives the shapes."""
    evidence, finding = state["evidence"], "progress.finding"
    added = {name: np.zeros_like(each).tolist() for name, each in memory.items() if name not in _FORMAT_1}
    padded = [*evidence[finding], *[0.0] * (len(memory[finding]) - _FINDING_1)] if finding in evidence else []
    return {**state, "rotation": None, "evidence": {**evidence, **added, finding: padded}}


_FINDING_1 = 11
_FORMAT_1 = {
    f"{record}.{name}"
    for record, names in {
        "evidence": "sums rising falling levels",
        "suspicion": "sums evidence history edges used",
        "watch": "silent symptom abrupt jumps",
        "progress": "ticks spoilt level finding",
        "warmth": "heat ticks seen outside",
    }.items()
    for name in names.split()
}
