from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import eigh

from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import NOMINAL, STAND_IN
from softgate.components.twin.simulator import Simulator, Wear

LENGTH, MASS = np.array(NOMINAL.length), np.array(NOMINAL.mass)
STIFFNESS, ACTUATION = np.array(NOMINAL.stiffness), np.array(NOMINAL.actuation)
UP_TO = np.tril(np.ones((4, 4)))


def ends(bend, tilt=0.0):
    """(4, 2), by quadrature of the tangent, which shares nothing with the kernel's chord formula."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    angle = (tilt + np.cumsum(bend) - bend)[:, None] + bend[:, None] * (nodes + 1) / 2
    arcs = np.stack([np.sin(angle) @ weights, -np.cos(angle) @ weights], axis=1)
    return np.cumsum(arcs * LENGTH[:, None] / 2, axis=0)


def inertia(bend):
    slopes = np.array([(ends(bend + step) - ends(bend - step)) / 2e-6 for step in 1e-6 * np.eye(4)])
    spin = UP_TO.T @ np.diag(MASS * NOMINAL.gyration**2) @ UP_TO
    return np.einsum("iea,e,jea->ij", slopes, MASS, slopes) + spin


def settled(robot, kpa, **wear):
    simulator = Simulator(robot, [0])
    simulator.run(np.full((4000, 4), kpa), Wear(**wear))
    return simulator


def bends(simulator, commands, every):
    """The bends after each stretch of `every` ticks."""
    history = []
    for stretch in np.split(commands, len(commands) // every):
        simulator.run(stretch)
        history.append(simulator.state["bend"][0].copy())
    return np.array(history)


def test_static_bend_solves_the_hardening_spring(plain):
    factor = np.array([1.0, 0.5, 1.0, 1.5])
    bend = settled(replace(plain, hardening=0.5), 90.0, stiffness=factor).state["bend"][0]
    assert factor * STIFFNESS * (bend + 0.5 * bend**3) == pytest.approx(ACTUATION * 90, rel=1e-5)


def test_coupling_shares_a_bend_with_the_neighbours(plain):
    pressure, differences = np.array([0.0, 80.0, 0.0, 0.0]), np.diff(np.eye(4), axis=0)
    expected = np.linalg.solve(np.diag(STIFFNESS) + 0.05 * differences.T @ differences, ACTUATION * pressure)
    bend = settled(replace(plain, coupling=0.05), pressure).state["bend"][0]
    assert bend == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("total", [1e-3, 1.0, np.pi])
def test_equal_curvature_puts_the_ends_on_one_circle(plain, total):
    curvature = total / LENGTH.sum()
    points = settled(replace(plain, actuation=curvature * LENGTH * STIFFNESS / 50), 50.0).truth[0, 4:]
    angle = curvature * np.cumsum(LENGTH)
    assert points[0::2] == pytest.approx((1 - np.cos(angle)) / curvature, rel=1e-4)
    assert points[1::2] == pytest.approx(-np.sin(angle) / curvature, abs=1e-6)


def test_a_level_tentacle_sags_like_a_cantilever(plain):
    gravity, reach = 0.01, np.cumsum(LENGTH)
    levers = UP_TO * (reach[:, None] - (reach - LENGTH / 2))
    bend = -gravity * (MASS @ levers) / STIFFNESS
    heights = settled(replace(plain, gravity=gravity, tilt=np.pi / 2), 0.0).truth[0, 5::2]
    assert heights == pytest.approx(levers @ bend, rel=1e-4)


def test_under_full_gravity_the_pose_makes_the_energy_stationary(plain):
    simulator = settled(replace(plain, gravity=9.81, tilt=0.3), 100.0)
    bend = simulator.state["bend"][0]

    def energy(q):
        return 9.81 * MASS @ ends(q, 0.3)[:, 1] + STIFFNESS @ q**2 / 2 - 100 * ACTUATION @ q

    slope = [(energy(bend + step) - energy(bend - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    assert slope == pytest.approx(np.zeros(4), abs=1e-6)
    assert simulator.truth[0, 4:] == pytest.approx(ends(bend, 0.3).ravel())


@pytest.mark.parametrize("mode", [0, 1])
def test_a_small_oscillation_has_its_modes_frequency_and_damping(plain, mode):
    squares, shapes = eigh(np.diag(STIFFNESS), inertia(np.zeros(4)))
    omega, ratio = np.sqrt(squares[mode]), 0.05
    start = 1e-4 * shapes[:, mode] / np.abs(shapes[:, mode]).max()
    simulator = Simulator(replace(plain, damping=2 * ratio / omega * STIFFNESS), [0], substeps=16)
    simulator.state["bend"] = start
    time, ringing = np.arange(1, 101) / 100, omega * np.sqrt(1 - ratio**2)
    swing = np.cos(ringing * time) + ratio * omega / ringing * np.sin(ringing * time)
    expected = np.outer(np.exp(-ratio * omega * time) * swing, start)
    assert bends(simulator, np.zeros((200, 4)), every=2) == pytest.approx(expected, abs=1e-7)


def test_a_wide_undamped_swing_keeps_its_energy(plain):
    simulator = Simulator(replace(plain, damping=0.0, gravity=9.81), [0], substeps=256)
    simulator.state["bend"] = [0.9, 0.7, 0.5, 0.2]
    kinetic, potential = [], []
    for _ in range(20):
        bend, rate = simulator.state["bend"][0], simulator.state["bend_rate"][0]
        kinetic.append(rate @ inertia(bend) @ rate / 2)
        potential.append(STIFFNESS @ bend**2 / 2 + 9.81 * MASS @ ends(bend)[:, 1])
        simulator.run(np.zeros((5, 4)))
    assert np.ptp(np.add(kinetic, potential)) < 2e-3 * max(kinetic)


def test_creep_follows_the_standard_linear_solid(plain):
    robot = replace(plain, relaxation=0.5, relaxation_time=2.0, mass=1e-5, damping=1e-3 * STIFFNESS)
    simulator = Simulator(robot, [0])
    simulator.state["pressure"] = 50.0
    time = np.arange(1, 9)[:, None]
    expected = 50 * ACTUATION / STIFFNESS * (1 - 0.5 / 1.5 * np.exp(-time / (2.0 * 1.5)))
    assert bends(simulator, np.full((1600, 4), 50.0), every=200) == pytest.approx(expected, rel=1e-3)


def test_the_hysteresis_loop_is_as_wide_as_friction_makes_it_at_any_slow_speed(plain):
    # Overdamped, since an overshoot at the end of a ramp would start to turn the friction round.
    robot = replace(plain, friction=NOMINAL.friction, damping=0.3 * STIFFNESS)
    for ticks in (2000, 6000):
        simulator, at_half = Simulator(robot, [0]), []
        for start, end in ((0, 60), (60, 120), (120, 60)):
            simulator.run(np.linspace([start] * 4, [end] * 4, ticks))
            simulator.run(np.full((1000, 4), end))
            at_half.append(simulator.state["bend"][0].copy())
        assert at_half[2] - at_half[0] == pytest.approx(2 * np.array(robot.friction) / STIFFNESS, rel=0.01)


def test_the_disturbance_bends_a_light_robot_by_its_moment_over_stiffness(plain):
    robot = replace(plain, disturbance=0.002, mass=1e-5, damping=1e-3 * STIFFNESS)
    simulator = Simulator(robot, range(2000))
    simulator.run(np.zeros((40, 4)))
    assert simulator.state["bend"].std(axis=0) == pytest.approx(0.002 / STIFFNESS, rel=0.06)


def test_the_integrator_is_first_order_and_the_default_step_is_fine_enough():
    robot, commands = replace(STAND_IN, disturbance=0.0), Operation(0, ("steps",)).take(2000)
    runs = {n: Simulator(robot, [0], substeps=n).run(commands).truth[0] for n in (2, 4, 8, 128)}
    errors = np.array([np.sqrt(np.mean((runs[n] - runs[128]) ** 2, axis=0)) for n in (2, 4, 8)])
    assert np.log2(errors[:-1] / errors[1:]).min() > 0.9
    assert errors[0, :4].max() < 0.12  # kPa: the sensors' white noise
    assert errors[0, 4:].max() < 2e-4  # m: the camera's white noise
