"""The controllers at their defaults, on linear robots that are unlike the demo."""

import numpy as np
import pytest
from scipy import signal

from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge import PID, Gate, Tracker
from softgate.edge.control.identification import learn_poses
from tests.training import train, untrained_bundle

pytestmark = pytest.mark.slow
RATE_HZ, MIXING = 50.0, np.array([[1.0, 0.3], [-0.2, 0.8]])


class Robot:
    def __init__(self, poles, scales=(1.0, 1.0)):
        self.lag, self.scales = np.poly(poles).real, np.array(scales)
        self.lead = [0.0, self.lag.sum() or 0.02]

    def read(self, commands, rng):
        exact = signal.lfilter(self.lead, self.lag, commands / self.scales @ MIXING, axis=0)
        return exact + rng.normal(0, 0.003, exact.shape)

    def gate(self, steps=0):
        def logs(seed):
            rng = np.random.default_rng(seed)
            commands = rng.uniform(-1, 1, (300, 2)).repeat(25, axis=0) * self.scales
            episode = Episode("log", self.read(commands, rng), commands)
            return Corpus(("x", "y"), ("a", "b"), RATE_HZ, ((), ()), (episode,))

        return Gate(train(logs(0), logs(1), steps=steps)[1] if steps else untrained_bundle(logs(0), logs(1)))

    def error_left(self, gate, make, ticks=1000):
        """As a share of a step in the target."""
        controller, rng = make(gate, ("x", "y"), (-self.scales, self.scales)), np.random.default_rng(2)
        commands, target = np.zeros((ticks, 2)), np.array([0.3, -0.2])
        gate.reset()
        for tick in range(1, ticks):
            sensors = self.read(commands[: tick + 1], rng)[-1]
            gate.step(sensors, commands[tick - 1])
            commands[tick] = controller(sensors, target)
        return np.abs(self.read(commands, rng)[-100:] / target - 1).max()


@pytest.mark.parametrize(
    "robot",
    [
        Robot(np.exp(2 * np.pi / RATE_HZ * np.array([-0.05 + 1j, -0.05 - 1j]))),
        Robot([0.85], scales=(4e5, 1.0)),
    ],
    ids=["rings at 1 Hz", "pascals and a share"],
)
def test_both_settle_on_a_step(robot):
    gate = robot.gate()
    assert max(robot.error_left(gate, make) for make in (PID, Tracker)) < 0.1


def test_a_farther_target_never_gives_a_nearer_pose_on_a_curved_robot():
    class Progressive(Robot):
        def read(self, commands, rng):
            return super().read(np.expm1(1.5 * (commands + 1)) / 19, rng)

    poses = learn_poses(Progressive([0.85]).gate(steps=150), ("x", "y"), (-1, 1))
    assert (np.diff(poses.of(np.linspace(0, 2, 60)[:, None] * MIXING.sum(axis=0)).sum(axis=1)) > 0).all()


def test_an_encoder_that_sticks_does_not_send_the_robot_to_its_end_stop():
    class Encoded(Robot):
        def read(self, commands, rng):
            return signal.lfilter(self.lead, self.lag, commands @ MIXING, axis=0).round(2)

    robot = Encoded([0.7])
    gate, commands = robot.gate(), np.zeros((300, 2))
    pid = PID(gate, ("x", "y"), (-1, 1))
    for tick in range(1, 300):
        sensors = robot.read(commands[: tick + 1], None)[-1]
        sensors[0] = 0.25 if tick > 100 else sensors[0]
        gate.step(sensors, commands[tick - 1])
        commands[tick] = pid(sensors, [0.3, 0.0])
    assert np.abs(robot.read(commands, None)[100:, 0] - 0.3).max() < 0.25


def test_a_velocity_command_is_refused():
    with pytest.raises(ValueError, match="do not settle under a held command"):
        PID(Robot([1.0]).gate(), ("x", "y"), (-1, 1))
