"""The PID and the tracker's correction, on a bellows robot that is worn, or that another controller steers."""

import numpy as np
import pytest

from softgate.edge import PD, PID, Fault, Gate, Hedge, Tracker
from softgate.edge.control.identification import learn_poses
from softgate.edge.control.tuning import tune
from tests.bellows import FULL_KPA, bellows_episode

TRACKED, LIMITS, TICKS = ("xa", "xb"), (0.0, FULL_KPA), 150
STILL = np.full((TICKS + 1, 2), 0.5)
WAVE = 0.5 + 0.2 * np.sin(np.arange(TICKS + 1)[:, None] * [0.25, 0.35])
STIFF = Fault("stiffness", "a")


@pytest.fixture
def gate(bellows):
    return Gate(bellows.bundle)


def drive(gate, control, targets, severity=0.0, spoil=lambda tick, sensors: sensors):
    """The errors and the commands, from 50 kPa."""
    commands, errors = np.full((TICKS, 2), 50.0), np.zeros((TICKS, 2))
    gate.reset()
    for tick in range(1, TICKS):
        sensors = bellows_episode(5, TICKS, STIFF, severity, commands).sensors[tick]
        errors[tick], sensors = sensors[2:] - targets[tick], spoil(tick, sensors)
        gate.step(sensors, commands[tick - 1])
        commands[tick] = control(sensors, targets[tick + 1 :])
    return errors, commands


def rms(errors):
    return np.sqrt(np.mean(np.square(errors[30:])))


def test_the_pid_needs_no_tuning_to_beat_a_tuned_pd(gate):
    pid, pd = PID(gate, TRACKED, LIMITS), PD(gate, TRACKED, LIMITS, lead_s=0.3)
    assert rms(drive(gate, pid, WAVE)[0]) < 0.6 * rms(drive(gate, pd, WAVE)[0])


def test_the_integral_removes_the_offset_that_a_pd_leaves(gate):
    pid, pd = (drive(gate, make(gate, TRACKED, LIMITS), STILL, 1.5)[0][-40:, 0].mean() for make in (PID, PD))
    assert abs(pid) < 0.005 < 0.08 < -pd


def test_the_pid_starts_from_the_command_in_force_and_settles_on_a_far_target(gate):
    errors, commands = drive(gate, PID(gate, TRACKED, LIMITS), STILL + 0.3)
    assert commands[1] == pytest.approx([50, 50])
    assert np.abs(errors[60:]).max() < 0.02


def test_a_target_out_of_reach_does_not_wind_the_integral_up(gate):
    targets = np.where(np.arange(TICKS + 1)[:, None] < 100, 1.3, STILL)
    errors, commands = drive(gate, PID(gate, TRACKED, LIMITS), targets)
    assert (commands[50:85] == FULL_KPA).all()
    assert (commands[101:104] < 80).all()
    assert np.abs(errors[130:]).max() < 0.03


def test_the_pid_takes_over_from_where_another_controller_left_the_robot(gate):
    hedge = Hedge(gate, lambda *_: [70.0, 70.0], PID(gate, TRACKED, LIMITS), LIMITS, transfer_s=0)
    ticks = iter(range(1, TICKS))
    errors, commands = drive(gate, lambda *rest: hedge(float(next(ticks) < 100), *rest), STILL)
    assert commands[100:].min() > 25  # 100 ticks of an error of 20 kPa would otherwise have vented it
    assert np.abs(errors[135:]).max() < 0.02


def test_the_integral_holds_while_the_sensors_are_lost(gate):
    def lost(tick, sensors):
        return sensors * np.nan if tick > 90 else sensors

    errors, _ = drive(gate, PID(gate, TRACKED, LIMITS), STILL, 1.5, lost)
    assert np.abs(errors[120:]).max() < 0.04


def test_the_correction_removes_most_of_what_wear_costs_and_leaves_the_gate_alone(gate):
    on, off = (Tracker(gate, TRACKED, LIMITS, correct=each) for each in (True, False))
    assert rms(drive(gate, on, WAVE)[0]) < 1.1 * rms(drive(gate, off, WAVE)[0])
    assert rms(drive(gate, on, WAVE, 1.5)[0]) < 0.6 * rms(drive(gate, off, WAVE, 1.5)[0])

    steered, watching = Gate(gate.engine.bundle), Gate(gate.engine.bundle)
    tracker, log = Tracker(steered, TRACKED, LIMITS), bellows_episode(3, 300, STIFF, 1.5)
    for row in zip(log.sensors, log.last_commands, strict=True):
        assert steered.step(*row) == watching.step(*row)
        tracker(row[0], WAVE)


@pytest.mark.parametrize(("lag", "delay", "damping"), [(10, 0, 1.0), (10, 25, 1.0), (30, 3, 0.05)])
def test_tuned_gains_survive_twice_the_gain(lag, delay, damping):
    def response(commands):
        place, speed, places = 0.0, 0.0, [0.0] * delay
        for tick in range(3000):
            speed += (commands(places[tick - 1] if tick else 0.0) - place) * (
                2 / lag
            ) ** 2 - 4 * damping * speed / lag
            places.append(place := place + speed)
        return np.array(places)

    steps = response(lambda _: 1.0)
    kp, ki, kd = tune(steps[None, :, None, None], int(np.argmax(steps > 0.63)) + 1, 1.0, 1.0)
    errors = [1.0]

    def pid(place):
        errors.append(1 - place)
        return 2 * (kp * errors[-1] + ki * sum(errors) + kd * (errors[-1] - errors[-2]))

    off = np.abs(response(pid) - 1)
    assert off[-500:].max() < 0.8 * off[500:1000].max() + 1e-9


def test_a_negative_gain_is_refused(gate):
    with pytest.raises(ValueError, match="gain must be"):
        PID(gate, TRACKED, LIMITS, gain=-1)


def test_a_command_that_the_tracked_sensors_do_not_show_gets_no_feedback(gate):
    assert np.linalg.matrix_rank(learn_poses(gate, TRACKED, LIMITS).step_response[-1], 1e-9) == 2
    assert np.linalg.matrix_rank(learn_poses(gate, ["xa"], LIMITS).step_response[-1], 1e-9) == 1
    pid = PID(gate, ["xa"], LIMITS)
    errors, commands = drive(gate, lambda sensors, targets: pid(sensors, targets[:, :1]), STILL, 1.5)
    assert np.abs(errors[-40:, 0]).max() < 0.02
    assert np.abs(commands[:, 1] - 50).max() < 20


def test_what_a_sensor_integrated_before_it_was_seen_to_be_frozen_is_taken_back(gate):
    def stuck(tick, sensors):
        return np.where((np.arange(4) == 2) & (tick > 80), 0.2, sensors)

    errors, _ = drive(gate, PID(gate, TRACKED, LIMITS), STILL, spoil=stuck)
    assert np.abs(errors[120:]).max() < 0.03


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_targets_that_run_out_or_lapse_cause_no_jolt(gate, bad):
    hedge = Hedge(gate, Tracker(gate, TRACKED, LIMITS), PID(gate, TRACKED, LIMITS), LIMITS)

    def control(sensors, targets):
        known = 0 if len(targets) > 140 or 40 < len(targets) < 80 else 3
        return hedge(1.0, sensors, np.where(np.arange(len(targets))[:, None] < known, targets, bad))

    errors, commands = drive(gate, control, STILL + 0.1)
    assert commands[1:9] == pytest.approx(50)
    assert np.abs(errors[40:]).max() < 0.04
