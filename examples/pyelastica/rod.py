"""A twin in Python: a hanging silicone finger as a Cosserat rod in PyElastica, which two chambers bend."""

import elastica
import numpy as np

from softgate.components.twin.interface import Parameter, Twin
from softgate.edge import Fault

LENGTH_M, RADIUS_M, DENSITY, ELEMENTS = 0.15, 0.012, 1100.0, 5
SUBSTEPS = 50
"""In a tick. A stiffer rod, or shorter elements, would need more."""
MOMENT_PER_KPA = 1.5e-4  # N m


class Finger(Twin):
    rate_hz = 20.0
    commands = ("u1", "u2")  # kPa: the first bends it towards x, and the second towards y
    sensors = ("x", "y", "z")  # the tip, in mm
    faults = (Fault("stiffness", "u1"), Fault("stiffness", "u2"))

    def __init__(self) -> None:
        self.parameters = {
            "modulus": Parameter(low=1e5, high=3e5, nominal=2e5, log=True, unit="Pa"),
            "damping": Parameter(low=10, high=40, nominal=20, log=True, unit="1/s"),
        }

    def start(self, theta: np.ndarray, rng: np.random.Generator) -> "Fingers":
        """With this alone, `rollout` works too."""
        return Fingers(theta, self.rate_hz)


class World(elastica.BaseSystemCollection, elastica.Constraints, elastica.Forcing, elastica.Damping):
    pass


class Chambers(elastica.NoForces):
    """A chamber that runs the whole length acts as a moment on the tip, in the tip's own frame."""

    def __init__(self, moment: np.ndarray) -> None:
        super().__init__()
        self.moment = moment

    def apply_torques(self, system: elastica.CosseratRod, time: float = 0.0) -> None:
        system.external_torques[:2, -1] += self.moment


class Fingers:
    """One rod for each row of `theta`. They share a world, and never touch."""

    def __init__(self, theta: np.ndarray, rate_hz: float) -> None:
        self.world, self.stepper, self.step_s = World(), elastica.PositionVerlet(), 1 / rate_hz / SUBSTEPS
        self.moments, self.rods = np.zeros((len(theta), 2)), []
        for (modulus, damping), moment in zip(theta, self.moments, strict=True):
            start, down, across = np.zeros(3), np.array([0.0, 0.0, -1.0]), np.array([0.0, 1.0, 0.0])
            rod = elastica.CosseratRod.straight_rod(
                ELEMENTS, start, down, across, LENGTH_M, RADIUS_M, DENSITY, youngs_modulus=modulus
            )
            self.world.append(rod)
            self.world.constrain(rod).using(
                elastica.OneEndFixedBC, constrained_position_idx=(0,), constrained_director_idx=(0,)
            )
            self.world.add_forcing_to(rod).using(elastica.GravityForces, acc_gravity=9.81 * down)
            self.world.add_forcing_to(rod).using(Chambers, moment)
            self.world.dampen(rod).using(
                elastica.AnalyticalLinearDamper, uniform_damping_constant=damping, time_step=self.step_s
            )
            self.rods.append(rod)
        self.world.finalize()
        for _ in range(round(0.5 * rate_hz)):  # its weight stretches it
            self.step(np.zeros((len(theta), 2)), np.zeros((len(theta), 2)))

    def read(self) -> np.ndarray:
        return 1000 * np.array([rod.position_collection[:, -1] for rod in self.rods])

    def step(self, commands: np.ndarray, wear: np.ndarray) -> None:
        # A chamber that is stiffer by w takes 1 + w times the pressure for the same pose.
        self.moments[:] = MOMENT_PER_KPA * commands / (1 + wear) * [-1, 1]
        for _ in range(SUBSTEPS):
            self.stepper.step(self.world, 0.0, self.step_s)
