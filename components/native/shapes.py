"""Every array that the native library holds: its type, and its shape in terms of a bundle's dimensions.

`gate.bin` states only the dimensions, so no file can give two arrays shapes that disagree. An entry is a dtype, and
then each axis as a sum of at most two products. A `?` after the dtype allows values that are not finite, or `NEVER`.
The largest tables are float32 here and float64 in Python, which halves a microcontroller's flash and RAM.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.decision import NOTICES
from softgate.edge.delivery.vectors import AHEAD, FORECAST_EVERY, TICKS
from softgate.edge.model.correlation import Factors
from softgate.edge.model.envelope import Envelope, EnvelopeState
from softgate.edge.model.linear import InputHistory, LinearModel
from softgate.edge.model.network import Activations, Network
from softgate.edge.model.open_loop import OpenLoop
from softgate.edge.model.rotations import NO_ROTATIONS
from softgate.edge.model.wear_heads import MatchState, Signatures
from softgate.edge.monitor.alarm import FINDING, Monitor, Progress
from softgate.edge.monitor.change_cusum import ChangeCusum, WearLimits
from softgate.edge.monitor.control_charts import ROWS, Backlog, Baseline, Charts, ChartState
from softgate.edge.monitor.duty_cycle import DutyCycle, PhaseTracker
from softgate.edge.monitor.fault_cusum import BINS, FaultCusum, FaultLimits
from softgate.edge.monitor.frames import FrameState
from softgate.edge.monitor.isolation import Patterns, Remounting
from softgate.edge.monitor.operating_points import OperatingPoints, PositionState
from softgate.edge.monitor.sensor_faults import SensorLimits, SensorWatch
from softgate.edge.monitor.startup import Startup
from softgate.edge.runtime.cycle import CycleState
from softgate.edge.trust.forecast_record import ForecastLimits, ForecastRecord
from softgate.edge.trust.notices import NoticeState
from softgate.edge.trust.policy import Policy, PolicyState
from softgate.edge.trust.residuals import Residuals, TrustLimits
from softgate.edge.trust.staleness import StalenessCounters
from softgate.edge.trust.temperature import TemperatureState
from softgate.edge.trust.weight import Easing, WeightState

Floats = NDArray[np.float64]

DIGEST, ZERO, SENSOR_FAULT_TEXT, SETUP_TEXT, FIRST_SYMPTOM = range(5)
FIRST_CHANNEL = FIRST_SYMPTOM + 3
"""The texts of a bundle. After the channels come the cells, and then four for each fault."""
KIND, PART, VALIDATED_ON, TIME_LEFT_VALIDATED_ON, SYMPTOM_TEXT, FIRST_SENSOR = range(6)
FIRST_POINT, SUSPECT_TEXTS, SUSPECT_NUMBERS = 8, 11, 4
"""The fields of `softgate_suspect`."""
CARRIED_BYTES = 2048


class Description(NamedTuple):
    """What `Gate` keeps in Python objects."""

    rate_hz: float
    block_s: float
    steered: int
    """The commands that are not context."""
    centre: Floats
    """Before any tare."""
    command_range: Floats
    """Of a plan: the lowest, and the highest."""
    text: NDArray[np.uint8]
    claims: Floats
    """Each fault's `Claim`."""
    movable: NDArray[np.bool_]
    poses: NDArray[np.bool_]
    vector_rows: NDArray[np.float32]
    """The test vectors' sensors and commands, in σ."""
    vector_decisions: NDArray[np.float32]
    """Their confidence and weight."""
    vector_forecasts: NDArray[np.float32]
    """Their means and standard deviations in σ, for each forecast's first tick and its last."""


class Session(NamedTuple):
    """What the calls keep beside the cycle's state."""

    starts: NDArray[np.int64]
    """Of each text."""
    budget_ms: Floats
    reported: NDArray[np.int64]
    """The alarm's serial when `suspect` was written."""
    suspect: Floats
    """Room for a `softgate_suspect`."""
    carried: Floats
    """The same, for an alarm from before a restart."""
    carried_text: NDArray[np.uint8]
    offsets: Floats
    """The tare's, and those of a tare that is being checked; likewise `turn`."""
    turn: Floats
    sensors: Floats
    """Scratch space, as is the rest."""
    plan: Floats
    ahead: Floats
    rotations: Floats
    spelling: Floats


class Shell(NamedTuple):
    about: Description
    session: Session


DIMENSIONS = (
    *("S", "C", "sentinels", "filters", "ages", "rotations", "hidden", "width", "loadings_rank"),
    *("envelope_axes", "stirred", "F", "features", "signature_units", "change_tests", "fault_tests"),
    *("lags", "bands", "metric", "clusters", "settings", "classes", "places", "level_units"),
    *("cells", "mountings", "tests", "examples", "shifts", "policy_units", "text"),
)
"""S is the sensors, C the commands and context, and F the faults. A gate without poses has one mounting."""
DERIVED = {
    "N": "S+C",
    "inputs": "3*S+4*C",
    "units": "hidden+width",
    "loadings": "loadings_rank*S",
    "M": "lags*C",
    "names": "N+cells",
    "listed": "names+4*F",
    "texts": f"listed+{FIRST_CHANNEL}",
}
_TABLE, _BY_AGE, _ROTATION = f"2 {ROWS} S", "f4 ages S", NO_ROTATIONS.shape[1]


def _each(names: str, spec: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), spec)


CONSTANTS: dict[type, dict[str, str]] = {
    Description: _each("rate_hz block_s", "f8")
    | _each("movable poses", "b1 S")
    | {"steered": "i8", "centre": "f8 N", "command_range": "f8? 2 C", "text": "u1 text", "claims": "f8 F 4"}
    | {"vector_rows": f"f4? {TICKS} N", "vector_decisions": f"f4 {TICKS} 2"}
    | {"vector_forecasts": f"f4 2 {TICKS // FORECAST_EVERY} 2 S"},
    LinearModel: _each("interval hold", "i8 S")
    | {
        "spread": "f8 N",
        "sentinels": "f8? S sentinels",
        "rests": "b1 S",
        "lags": "f8 filters",
        "bias": "f8 S",
    }
    | {"weights": "f8 S filters*N", "error": _BY_AGE, "rotations": f"f8 rotations {_ROTATION}"},
    Network: _each("input_bias state_bias", "f4 3*hidden")
    | _each("far_share widening freedom", _BY_AGE)
    | {"input_weights": "f4 inputs 3*hidden", "state_weights": "f4 hidden 3*hidden"}
    | {"head_weights": "f4 inputs+hidden 2*width", "head_bias": "f4 2*width"}
    | {"out_weights": "f4 units 4*S", "out_bias": "f4 4*S"}
    | {"loading_weights": "f4 units 2*loadings", "loading_bias": "f4 2*loadings"},
    Envelope: _each("low high fade", "f8 envelope_axes")
    | {"axes": "f8 envelope_axes C", "stir": "f8 2 stirred", "hold": "i8? 1"},
    TrustLimits: {"pace": "f8 S", "hedge": "f8", "fallback": "f8"},
    Signatures: {"hidden_weights": "f4 features signature_units", "hidden_bias": "f4 signature_units"}
    | {"out_weights": "f4 S F signature_units", "out_bias": "f4 S F"},
    WearLimits: _each("centre scale", "f8 4 S")
    | _each("allowance limit", "f8 change_tests 4 S")
    | {"block": "i8", "speed_gain": "f8 S"},
    FaultLimits: _each("scatter run_margin limit most", "f8 F")
    | {"precision": "f8 S S", "centre": "f8 F+1", "noise": "f8 2 F+1"}
    | {"margin": "f8 2 F", "severity": "f8 fault_tests F"},
    SensorLimits: dict.fromkeys(SensorLimits._fields, "f8 S"),
    OperatingPoints: {"lags": "f8 lags", "axes": "f8 bands M", "edges": "f8 bands 2", "metric": "f8 metric M"}
    | {"centroids": "f8 clusters metric", "reach": "f8 clusters", "settings": "f8 settings C"}
    | {"spans": "f8 settings", "classes": "f8? classes C", "place_cells": "i8 classes*places 2"}
    | {"level_by_place": "f8? classes*places S", "level_hidden": "f8 level_units M", "slowest": "f8 1"}
    | {"level_bias": "f8 level_units", "level_weights": "f8 S M+level_units", "level_settling": "i8 S"},
    DutyCycle: _each("usual precision", "f8 places N")
    | {"step": "i8 1", "moves": "f8 places 3", "first": "f8 places"},
    Charts: _each("visit fewest", "i8 cells")
    | _each("memory usual", "f8 cells")
    | _each("centre stride", "f4 cells 4 S")
    | _each("gain caution", f"f4 cells {_TABLE}")
    | {"unmixing": "f8 2 3 S S", "slack": f"f4 mountings cells {_TABLE}"}
    | {"band": f"f4 cells {ROWS} S", "tests": "f8 tests 5"},
    Patterns: {"examples": f"f4 examples cells {ROWS} S", "faults": "i8 examples", "least": "f8 1"},
    Remounting: {"precision": "f8 S", "shifts": "f8 shifts S"},
    ForecastLimits: {"miss": "f8 S", "unmoved": "f8 S", "relative": "f8"},
    Easing: dict.fromkeys(Easing._fields, "f8"),
    Policy: {"every": "i8", "hidden_weights": "f8 policy_units 5", "hidden_bias": "f8 policy_units"}
    | {"out_weights": "f8 3 policy_units", "out_bias": "f8 3"},
    Monitor: {"frame": "i8"},
    TemperatureState: {"every": "i8"},
    WeightState: {"period_s": "f8"},
}
"""These lie in `gate.bin`."""

STATE: dict[type, dict[str, str]] = {
    Session: _each("suspect carried", f"f8 {SUSPECT_NUMBERS + SUSPECT_TEXTS}")
    | {"starts": "i8 texts", "budget_ms": "f8 1", "reported": "i8 1", "carried_text": f"u1 {CARRIED_BYTES}"}
    | {"offsets": "f8 2 S", "turn": "f8 2 S S", "sensors": "f8 S", "plan": f"f8 {AHEAD} C"}
    | {"ahead": f"f8 2 {AHEAD} S", "rotations": f"f8 rotations {_ROTATION}", "spelling": "f8 4 N"},
    CycleState: {"clock": "i8 1", "row": "f8 S", "command": "f8 C"},
    LinearModel: {"centre": "f8 N"},
    InputHistory: _each("last estimate rate reading shown surprise unit jump leap", "f8 S")
    | _each("fresh repeated doubted", "b1 S")
    | _each("phase due", "f8 N")
    | {"memory": "f8 filters*N", "age": "i8 N", "lead": "i8 S", "inputs": "f4 inputs"}
    | {"axes": "i8 S 2", "turn": "f8 S 3", "spelling": "f8 4 N"},
    Activations: _each("from_inputs from_state", "f4 3*hidden")
    | _each("mean scale freedom", "f8 S")
    | {"units": "f4 inputs+units", "head": "f4 2*width", "out": "f4 4*S"},
    Residuals: _each("latest white power", "f8 S") | {"scored": "i8 1"},
    Factors: {
        "loadings": "f4 2*loadings",
        "own": "f8 3 loadings_rank",
        "doubt": "f8 loadings_rank loadings_rank",
    },
    StalenessCounters: _each("frozen belied gone", "b1 S") | {"ticks": "i8 S"},
    EnvelopeState: _each("smooth stir", "f8 2 stirred")
    | {"anchor": "f8 stirred", "ticks": "i8 3", "heeded": "b1 1"},
    OpenLoop: {"ticks": "i8 2"},
    Monitor: {"severities": "f8 4 F+1", "unheard": "f8 1", "work": "f8 S+cells", "serial": "i8 1"},
    MatchState: {"totals": "f8 2 S", "misses": "f8 S", "hidden": "f4 signature_units", "signature": "f8 S F"},
    ChangeCusum: _each("rising falling", "f8 change_tests 4 S") | {"sums": "f8 5 S", "levels": "f8 S"},
    FaultCusum: {"sums": "f8 2 F+1", "evidence": "f8 fault_tests F", "history": f"f4 {BINS} 3 F+1"}
    | {"edges": f"f8 {BINS + 1}", "used": "i8 1"},
    SensorWatch: _each("silent symptom", "i8 S") | _each("miss abrupt jumps steps stepped pending", "f8 S"),
    Progress: _each("ticks spoilt", "i8 1") | _each("level blocks", "f8 1") | {"finding": f"f8? {FINDING}"},
    ChartState: {"evidence": f"f4 cells {_TABLE} tests"}
    # It adds up to just 1 after a test's shortest change, so its last bit decides in which block the alarm comes.
    | {"ceiling": f"f8 cells {_TABLE} tests"}
    | {"totals": "f4 cells 2 4 S", "frames": "i8 cells", "visited": "f8 cells"}
    | {"levels": "f8 cells S", "recent": f"f4 cells 4 {_TABLE}"},
    Startup: {"age": "i8 1", "change_zero": "i8 change_tests 4 S", "fault_zero": "i8 fault_tests F"}
    | {"misses": "f8 S+1", "levels": "f8 3 S"},
    FrameState: _each("previous roughness", "f8 S")
    | {"totals": "f8 2 4 S", "views": "f8 4 S", "channels": "f8 N", "usable": "b1 1", "bands": "f8 2 S"},
    PositionState: _each("frames place", "i8 1")
    | _each("speed away", "f8 1")
    | _each("cells held_cells", "i8 bands+4")
    | {"memory": "f8 M", "units": "f8 level_units", "point": "f8 metric", "held_views": "f8 4 S"},
    PhaseTracker: {"belief": "f8 2 places", "totals": "f8 2 N", "misfit": "f8 1"}
    | {"counts": "i8 2", "ruled_out": "b1 1"},
    Baseline: _each("blocks tared", "i8 1") | {"means": "f4 cells 3 4 S", "deviations": f"f8 {_TABLE}"},
    Backlog: {"cells": "i8 bands+4", "counts": "i8 2", "block": "f8 1"},
    NoticeState: dict.fromkeys(NoticeState._fields, f"i8 {len(NOTICES)}"),
    TemperatureState: _each("temperature heat seen outside", "f8 4 S")
    | _each("open_loop_miss open_loop_width", "f8 S")
    | {"ticks": "i8 1"},
    ForecastRecord: {"sums": "f8 4 S", "record": "f8 4", "start": "f8 S"},
    WeightState: {"hysteresis": "f8 3", "lateness": "f8 2", "soundness": "f8 1"},
    PolicyState: {"signs": "f8 4", "power": "f8 S", "scores": "f8 3", "choice": "f8 2"},
}
"""These lie in the caller's memory, and are zero at first."""

INDICES = {
    "monitor.limits.points.place_cells": "cells",
    "monitor.limits.patterns.faults": "F",
    "monitor.fault_cusum.used": str(BINS + 1),
    "monitor.watch.symptom": "3",
    "about.steered": "C+1",
}
"""The kernels check no bounds, so whatever they index with must be below these."""
POSITIVE = ("about.rate_hz", "linear.spread", "monitor.wear.block", "monitor.frame", "steering.period_s")
PRIVATE = (
    "history",
    "activations",
    "row",
    "command",
    "envelope_state",
    "open_loop.history.memory",
    "skill.start",
)
"""What a forecast writes to, and so has its own copy of."""
