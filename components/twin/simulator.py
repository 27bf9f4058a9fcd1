"""A batch of simulated tentacles, stepped a tick or a stretch at a time."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.components.twin import kernel
from softgate.components.twin.kernel import SEGMENTS, STATE, WORKSPACE
from softgate.components.twin.robot import FINITE, FRACTION, NON_NEGATIVE, POSITIVE, Limits, Robot, check_seed
from softgate.edge.errors import InputError


@dataclass(frozen=True, eq=False)
class Wear:
    """The condition of each segment. Each field broadcasts against the commands that it is given with."""

    leak: ArrayLike = 0.0
    """The area of a hole in the seal, as a share of the open valve's. 0.1 costs about 3 kPa at 80 kPa."""
    stiffness: ArrayLike = 1.0
    """A factor on the healthy stiffness."""
    occlusion: ArrayLike = 0.0
    """The share of the valve's area that is blocked, for filling and venting alike."""


HEALTHY = Wear()
"""The `Wear` of a sound tentacle: no leak, no change of stiffness and no occlusion."""


@dataclass(frozen=True, eq=False)
class Trace:
    """A stretch of operation. Row k was measured before row k's command was applied."""

    sensors: NDArray[np.float64]
    """(robots, ticks, 12): p1..p4 in kPa, then x1, y1..x4, y4 in m, as a logger would write them."""
    truth: NDArray[np.float64]
    """(robots, ticks, 12): the same quantities, as they really were at that tick."""


class Simulator:
    """One tentacle for each seed, each starting straight, vented and at rest.

    A tentacle's run depends on its own parameters, seed, commands and wear alone: not on the rest of the
    batch, nor on how the run is cut into calls. The same seed gives the same noise under other commands and
    wear, so runs can be compared in pairs.

    Args:
        robot: the parameters of one tentacle, or of one for each seed.
        seeds: of each tentacle's noise.
        substeps: integration steps in a tick. Raise it if a much lighter or stiffer robot, or a much faster
            valve, chatters or diverges.

    Raises:
        InputError: a parameter, a seed or `substeps` is out of range, or a parameter has the wrong shape.
    """

    def __init__(self, robot: Robot, seeds: Iterable[int], *, substeps: int = 2) -> None:
        if not isinstance(seeds, Iterable):
            raise InputError(f"Give one seed for each robot, as in [0], not {seeds!r}.")
        checked = [check_seed(seed) for seed in seeds]
        if not checked:
            raise InputError("There are no seeds. Give one for each robot.")
        if not isinstance(substeps, int) or substeps < 1:
            raise InputError(f"substeps must be a whole number of at least 1, not {substeps!r}.")
        self._substeps = substeps
        self._robots = robot.records(len(checked))
        self._workspace = np.zeros(1, WORKSPACE)
        self.state: NDArray[np.void] = np.zeros(len(checked), STATE)
        """(robots,) records of `STATE`: all that changes, the random streams included."""
        self.state["random"] = np.array(checked, dtype=np.uint64)
        kernel.switch_on(self._robots, self.state, self._workspace)

    @property
    def sensors(self) -> NDArray[np.float64]:
        """(robots, 12): the present readings."""
        return self.state["sensors"].copy()

    @property
    def truth(self) -> NDArray[np.float64]:
        """(robots, 12): the present pressures and segment ends, without the sensors' flaws."""
        return self.state["truth"].copy()

    def copy(self) -> "Simulator":
        """An independent simulator that carries on from the same state."""
        return copy.deepcopy(self)

    def step(self, commands: ArrayLike, wear: Wear = HEALTHY) -> NDArray[np.float64]:
        """Advance one tick of 5 ms.

        Args:
            commands: set-points in kPa, (robots, 4) or (4,).
            wear: with fields that broadcast to (robots, 4).

        Returns:
            The readings after the tick, (robots, 12): p1..p4 in kPa, then x1, y1..x4, y4 in m.

        Raises:
            InputError: a shape or a value is wrong, or the simulation diverges.
        """
        shape = (len(self.state), SEGMENTS)
        inputs = [values[:, None] for values in _inputs(commands, wear, shape)]
        self._advance(inputs, ticks=1)
        return self.sensors

    def run(self, commands: ArrayLike, wear: Wear = HEALTHY) -> Trace:
        """Advance one tick for each row of commands.

        Args:
            commands: set-points in kPa, (robots, ticks, 4), or (ticks, 4) for every robot alike.
            wear: with fields that broadcast to (robots, ticks, 4).

        Returns:
            The readings and the true values before each command.

        Raises:
            InputError: a shape or a value is wrong, or the simulation diverges.
        """
        commands = FINITE.check("The commands", commands)
        if commands.ndim not in (2, 3):
            raise InputError(
                f"The commands have shape {commands.shape}. Give (robots, ticks, 4) or (ticks, 4)."
            )
        ticks = commands.shape[-2]
        return self._advance(_inputs(commands, wear, (len(self.state), ticks, SEGMENTS)), ticks)

    def _advance(self, inputs: list[NDArray[np.float64]], ticks: int) -> Trace:
        shape = (len(self.state), ticks, 3 * SEGMENTS)
        trace = Trace(np.empty(shape), np.empty(shape))
        commands, leak, stiffness, occlusion = inputs
        kernel.advance(
            self._robots,
            self.state,
            self._workspace,
            self._substeps,
            commands,
            leak,
            stiffness,
            occlusion,
            trace.sensors,
            trace.truth,
        )
        # An unstable run can stay finite, but no sound one curls a segment past a full circle.
        sound = np.abs(self.state["bend"]) < 2.0 * np.pi
        if not sound.all():
            raise InputError(
                f"The simulation of robot {np.argwhere(~sound)[0, 0]} diverged: its parameters or wear are "
                f"too extreme for substeps={self._substeps}. Moderate them, or raise substeps."
            )
        return trace


def _inputs(commands: ArrayLike, wear: Wear, shape: tuple[int, ...]) -> list[NDArray[np.float64]]:
    return [
        _fitted("The commands", commands, FINITE, shape),
        _fitted("The wear's leak", wear.leak, NON_NEGATIVE, shape),
        _fitted("The wear's stiffness", wear.stiffness, POSITIVE, shape),
        _fitted("The wear's occlusion", wear.occlusion, FRACTION, shape),
    ]


def _fitted(name: str, values: ArrayLike, limits: Limits, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Check `values`, and give them as many axes as `shape`, each of the same length or of length one."""
    array = limits.check(name, values)
    padded = (1,) * (len(shape) - array.ndim) + array.shape
    if len(padded) > len(shape) or any(n not in (1, full) for n, full in zip(padded, shape, strict=True)):
        raise InputError(f"{name} must broadcast to {shape}, which shape {array.shape} does not.")
    return array.reshape(padded)
