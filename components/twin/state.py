"""The layout of the records that the kernel works on."""

import numpy as np

from softgate.components.twin.kernel import SEGMENTS

STATE = np.dtype(
    [
        ("spool", "f8", SEGMENTS),  # -1 (venting) to 1 (filling)
        ("pressure", "f8", SEGMENTS),  # kPa, gauge
        ("bend", "f8", SEGMENTS),  # rad
        ("bend_rate", "f8", SEGMENTS),  # rad/s
        ("creep", "f8", SEGMENTS),  # rad: the bend at which the Maxwell branch carries no load
        ("friction", "f8", SEGMENTS),  # -1 to 1
        ("inflow", "f8"),  # kPa/s drawn from the supply by all chambers
        ("disturbance", "f8", SEGMENTS),  # this and the two drifts have unit variance
        ("pressure_drift", "f8", SEGMENTS),
        ("camera_drift", "f8", 2 * SEGMENTS),
        ("frame", "f8", 2 * SEGMENTS),  # m: exposed, and on its way to the logger
        ("frame_phase", "f8"),  # in frame periods since the last exposure
        ("frame_due", "i8"),  # ticks until `frame` arrives; negative when none is on its way
        ("frame_lost", "?"),
        ("hidden", "u1", SEGMENTS),  # Numba has no arrays of booleans within records
        ("sensors", "f8", 3 * SEGMENTS),
        ("truth", "f8", 3 * SEGMENTS),
        ("random", "u8"),
    ],
    align=True,
)
"""All that changes in one robot."""

WORKSPACE = np.dtype(
    [
        ("end", "c16", SEGMENTS),  # m
        ("end_slope", "c16", SEGMENTS),  # m/rad: an end's derivative by its own segment's bend
        ("end_bias", "c16", SEGMENTS),  # m/s²: an end's acceleration at constant bend rates
        ("jacobian", "c16", SEGMENTS),
        ("matrix", "f8", (SEGMENTS, SEGMENTS)),
        ("moment", "f8", SEGMENTS),
        ("stiffness", "f8", SEGMENTS),
        ("leak", "f8", SEGMENTS),
        ("opening", "f8", SEGMENTS),
        ("command", "f8", SEGMENTS),
        ("spool_decay", "f8", SEGMENTS),
        ("creep_decay", "f8", SEGMENTS),
    ],
    align=True,
)
"""Scratch space, which carries nothing from one call or robot to the next."""
