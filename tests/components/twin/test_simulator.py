from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import NOMINAL, STAND_IN
from softgate.components.twin.simulator import Simulator, Wear
from softgate.edge.errors import InputError

COMMANDS = np.stack([Operation(seed).take(600) for seed in range(3)])
LEAK = np.random.default_rng(0).uniform(0, 0.2, COMMANDS.shape)


def test_a_robot_runs_the_same_alone_and_in_a_batch():
    stiffness, tilt = np.outer([0.8, 1.0, 1.3], STAND_IN.stiffness), np.array([0.0, 0.2, -0.1])
    batch = Simulator(replace(STAND_IN, stiffness=stiffness, tilt=tilt), [7, 8, 9])
    together = batch.run(COMMANDS, Wear(leak=LEAK))
    for b in range(3):
        single = Simulator(replace(STAND_IN, stiffness=stiffness[b], tilt=tilt[b]), [7 + b])
        alone = single.run(COMMANDS[b], Wear(leak=LEAK[b]))
        assert_array_equal(alone.sensors[0], together.sensors[b])
        assert_array_equal(alone.truth[0], together.truth[b])


def test_a_run_is_the_same_whole_in_chunks_and_tick_by_tick():
    whole, chunked, stepped = (Simulator(STAND_IN, range(3)) for _ in range(3))
    expected = whole.run(COMMANDS, Wear(leak=LEAK)).sensors
    cuts = [1, 1, 14, 333]
    chunks = zip(np.split(COMMANDS, cuts, axis=1), np.split(LEAK, cuts, axis=1), strict=True)
    assert_array_equal(np.hstack([chunked.run(u, Wear(leak=leak)).sensors for u, leak in chunks]), expected)
    rows = [stepped.sensors] + [stepped.step(COMMANDS[:, k], Wear(leak=LEAK[:, k])) for k in range(600)]
    assert_array_equal(np.stack(rows[:-1], axis=1), expected)
    assert_array_equal(stepped.sensors, whole.sensors)


def test_a_copy_carries_on_alike_and_apart():
    simulator = Simulator(STAND_IN, range(3))
    simulator.run(COMMANDS)
    twin = simulator.copy()
    assert_array_equal(simulator.run(COMMANDS).sensors, twin.run(COMMANDS).sensors)


def test_a_rows_command_shows_first_in_the_next_row(quiet):
    commands = np.zeros((10, 4))
    commands[5] = 100.0
    pressure = Simulator(quiet, [0]).run(commands).sensors[0, :, 0]
    assert np.flatnonzero(pressure)[0] == 6


def test_the_seed_alone_decides_the_noise():
    trace = Simulator(replace(STAND_IN, pressure_step=0.0), [4, 4, 5]).run(COMMANDS, Wear(leak=LEAK))
    noise = (trace.sensors - trace.truth)[:, :, :4]
    assert noise[0] == pytest.approx(noise[1], abs=1e-9)
    assert np.std(noise[0] - noise[2]) > 0.1


@pytest.mark.parametrize("wear", [Wear(leak=10.0), Wear(stiffness=0.05), Wear(stiffness=20.0)])
def test_severe_wear_under_violent_commands_stays_physical(wear):
    commands = np.repeat(np.random.default_rng(0).choice([0.0, 128.0], (40, 4)), 50, axis=0)
    simulator = Simulator(STAND_IN, [0])
    pressure = simulator.run(commands, wear).truth[0, :, :4]
    assert -30 < pressure.min() <= pressure.max() < 190
    assert np.abs(simulator.state["bend"]).max() < 2 * np.pi


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mass": -1.0}, "mass must be finite and above 0, not -1"),
        ({"supply": np.nan}, "supply must be finite"),
        ({"damping": "soft"}, "damping must be a number"),
        ({"stiffness": [1.0, 2.0, 3.0]}, r"stiffness has shape \(3,\).*\(2, 4\)"),
        ({"camera_rate": 500.0}, "camera_rate must be above 0 and at most 200"),
        ({"camera_latency": 0.05}, "camera_latency reaches the next frame"),
    ],
)
def test_bad_parameters_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        Simulator(replace(NOMINAL, **changes), [0, 1])


@pytest.mark.parametrize(
    ("seeds", "substeps", "message"),
    [(3, 2, "one seed for each"), ([], 2, "no seeds"), ([-1], 2, "whole number"), ([0], 0, "substeps")],
)
def test_bad_seeds_and_substeps_are_named(seeds, substeps, message):
    with pytest.raises(InputError, match=message):
        Simulator(NOMINAL, seeds, substeps=substeps)


@pytest.mark.parametrize(
    ("commands", "wear", "message"),
    [
        (np.full((5, 4), np.nan), Wear(), "commands must be finite"),
        (np.zeros(4), Wear(), r"commands have shape \(4,\)"),
        (np.zeros((5, 3)), Wear(), r"commands must broadcast to \(2, 5, 4\)"),
        (np.zeros((5, 4)), Wear(leak=np.zeros((6, 4))), "leak must broadcast"),
        (np.zeros((5, 4)), Wear(leak=-0.1), "leak must be finite and at least 0"),
        (np.zeros((5, 4)), Wear(stiffness=0.0), "stiffness must be finite and above 0"),
        (np.zeros((5, 4)), Wear(occlusion=1.5), "occlusion must be between 0 and 1"),
    ],
)
def test_bad_inputs_are_named_and_leave_the_state_alone(commands, wear, message):
    simulator = Simulator(NOMINAL, [0, 1])
    before = simulator.state["random"].copy()
    with pytest.raises(InputError, match=message):
        simulator.run(commands, wear)
    assert_array_equal(simulator.state["random"], before)


def test_divergence_is_reported_rather_than_logged_as_dropouts():
    with pytest.raises(InputError, match="robot 1 diverged"):
        Simulator(replace(NOMINAL, coupling=[0.03, 1e6]), [0, 1]).run(COMMANDS[0])
