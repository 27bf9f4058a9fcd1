"""Ten simulated rigs of unlike kinds, whose runs and days differ as real ones do.

    rig = RIGS["ball_screw"]
    healthy = rig.run(day=0, run=0)
    worn = rig.run(day=9, run=0, fault="backlash", severity=0.5)

They were written without sight of the monitor, so that they can test it. Do not change one to suit a gate.
"""

from simulated_rigs.drives import BALL_SCREW, ELASTIC_ARM, TENDON_FINGER
from simulated_rigs.liquids import HYDRAULIC_PRESS, WATER_LOOP
from simulated_rigs.materials import DIELECTRIC_ELASTOMER, SMA_WIRE
from simulated_rigs.pneumatics import BELLOWS_ARM, MCKIBBEN_JOINT, VACUUM_GRIPPER
from simulated_rigs.rig import Rig

__all__ = ["RIGS", "Rig"]

RIGS: dict[str, Rig] = {
    rig.name: rig
    for rig in (
        BELLOWS_ARM,
        MCKIBBEN_JOINT,
        VACUUM_GRIPPER,
        TENDON_FINGER,
        BALL_SCREW,
        ELASTIC_ARM,
        HYDRAULIC_PRESS,
        WATER_LOOP,
        SMA_WIRE,
        DIELECTRIC_ELASTOMER,
    )
}
