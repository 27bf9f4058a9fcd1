"""The controllers, in a closed loop with the bellows robot."""

import numpy as np
import pytest

from softgate.edge import PD, Gate, Hedge, Tracker
from tests.bellows import FULL_KPA, bellows_episode

TRACKED, LIMITS, TICKS = ("xa", "xb"), (0.0, FULL_KPA), 150
TARGETS = 0.5 + 0.2 * np.sin(np.arange(TICKS + 1)[:, None] * [0.25, 0.35])


@pytest.fixture
def gate(bellows):
    return Gate(bellows.bundle)


def drive(gate, control, spoil=lambda tick, sensors: sensors):
    """The RMS error, and the commands. The robot is simulated afresh in each tick, under the commands so far."""
    commands, errors = np.full((TICKS, 2), 50.0), []
    gate.reset()
    for tick in range(1, TICKS):
        sensors = bellows_episode(5, TICKS, commands=commands).sensors[tick]
        errors.append(sensors[2:] - TARGETS[tick])
        sensors = spoil(tick, sensors)
        commands[tick] = control(gate.step(sensors, commands[tick - 1]), sensors, TARGETS[tick + 1 :])
    return np.sqrt(np.mean(np.square(errors[20:]))), commands


def alone(controller):
    return lambda decision, sensors, targets: controller(sensors, targets)


def test_the_tracker_beats_the_pd_which_beats_standing_still(gate):
    tracked, _ = drive(gate, alone(Tracker(gate, TRACKED, LIMITS)))
    conservative, _ = drive(gate, alone(PD(gate, TRACKED, LIMITS, lead_s=0.3)))
    still, _ = drive(gate, lambda *_: [50.0, 50.0])
    assert tracked < 0.7 * conservative < 0.35 * still


def test_a_small_weight_shortens_the_forecasts_and_still_helps(gate, monkeypatch):
    lengths, forecast = [], gate.engine.forecast
    monkeypatch.setattr(
        gate.engine, "forecast", lambda plans: lengths.append(plans.shape[1]) or forecast(plans)
    )
    hedge = Hedge(gate, Tracker(gate, TRACKED, LIMITS), PD(gate, TRACKED, LIMITS, lead_s=0.3), LIMITS)
    errors, longest = {}, {}
    for weight in (0.0, 0.3, 1.0):
        lengths.clear()
        errors[weight], _ = drive(gate, lambda _, *rest, weight=weight: hedge(weight, *rest))
        longest[weight] = max(lengths, default=0)
    assert longest[0.0] == 0 < longest[0.3] < longest[1.0] / 2
    assert errors[1.0] < errors[0.3] < errors[0.0]


def test_the_pd_feedback_opposes_an_offset(gate):
    def pushed(tick, sensors):
        return sensors + np.array([0, 0, 0.2, 0])

    free, fed_back = (drive(gate, alone(PD(gate, TRACKED, LIMITS, kp=kp)), pushed)[1] for kp in (0.0, 0.5))
    # An offset of 0.2 is 20 kPa, of which a gain of a half takes away a third.
    assert (fed_back - free)[30:].mean(axis=0) == pytest.approx([-20 / 3, 0], abs=1.5)


def test_the_pd_feeds_back_sensors_that_are_read_in_turn(gate):
    def staggered(tick, sensors):
        return np.where(np.arange(4) == 2 + tick % 2, np.nan, sensors + np.array([0, 0, 0.2, 0]))

    free, fed_back = (drive(gate, alone(PD(gate, TRACKED, LIMITS, kp=kp)), staggered)[1] for kp in (0.0, 0.5))
    assert (fed_back - free)[30:, 0].mean() == pytest.approx(-20 / 3, abs=1.5)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300, 0.9])
def test_the_blend_rides_out_a_bad_sensor(gate, bad):
    def spoil(tick, sensors):
        return np.where((np.arange(4) == 2) & (50 <= tick < 90), bad, sensors)

    hedge = Hedge(gate, Tracker(gate, TRACKED, LIMITS), PD(gate, TRACKED, LIMITS, lead_s=0.3), LIMITS)
    error, commands = drive(gate, lambda decision, *rest: hedge(decision.weight, *rest), spoil)
    assert error < 0.06
    assert ((commands >= 0) & (commands <= FULL_KPA)).all()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda gate: Tracker(gate, ["tip"], LIMITS), "one or more of the sensors"),
        (lambda gate: Tracker(gate, "xa", LIMITS), "one or more of the sensors"),
        (lambda gate: Tracker(gate, TRACKED, (5, 1)), "below its highest"),
        (lambda gate: Tracker(gate, TRACKED, (0, np.inf)), "must be finite"),
        (lambda gate: Tracker(gate, TRACKED, (1e4, 1e5)), "in its units"),
        (lambda gate: PD(gate, TRACKED, ([0, 0, 0], 1)), "limits must be"),
        (lambda gate: PD(gate, TRACKED, LIMITS, kp=-1), "0 or more"),
        (lambda gate: PD(gate, TRACKED, LIMITS)(np.zeros(3), [0, 0]), "sensors must have"),
        (lambda gate: Tracker(gate, TRACKED, LIMITS)(np.zeros(4), np.zeros((5, 3))), "targets must have"),
    ],
)
def test_a_mistake_is_named(gate, make, words):
    with pytest.raises(ValueError, match=words):
        make(gate)
