from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq

from softgate.components.twin.simulator import Simulator, Wear


def orifice(drop):
    return drop / np.sqrt(100 * (abs(drop) + 5))


def hold(robot, kpa, ticks, **wear):
    simulator = Simulator(robot, [0])
    simulator.run(np.full((ticks, 4), kpa), Wear(**wear))
    return simulator


@pytest.mark.parametrize(("asked", "reached"), [(80.0, 80.0), (500.0, 128.0), (-20.0, 0.0)])
def test_a_sound_chamber_settles_at_its_clipped_set_point(quiet, asked, reached):
    assert hold(quiet, asked, 3000).truth[0, :4] == pytest.approx([reached] * 4, abs=1e-4)


@pytest.mark.parametrize(("leak", "occlusion"), [(0.02, 0.0), (0.3, 0.0), (0.3, 0.5), (3.0, 0.0)])
def test_a_leak_settles_where_inflow_equals_outflow_in_its_own_chamber(quiet, leak, occlusion):
    def net_flow(p):
        return (1 - occlusion) * min((80 - p) / 40, 1) * orifice(200 - p) - leak * orifice(p)

    pressure = hold(quiet, 80.0, 3000, leak=[0, leak, 0, 0], occlusion=[0, occlusion, 0, 0]).truth[0, :4]
    assert pressure == pytest.approx([80, brentq(net_flow, 0, 80), 80, 80], abs=1e-3)


def test_a_leak_that_grows_loses_the_pressure_from_its_onset(quiet):
    time = np.arange(6000)[:, None] / 200
    wear = Wear(leak=np.clip((time - 10) / 10, 0, None) * [0, 0, 1, 0])
    pressure = Simulator(quiet, [0]).run(np.full((6000, 4), 80.0), wear).truth[0, :, 2]
    assert pressure[2000] == pytest.approx(80, abs=1e-3)
    assert np.all(np.diff(pressure[2010:]) < 0)
    assert pressure[-1] < 45


def test_the_spool_lags_by_its_time_constant(plain):
    lag = np.array([0.01, 0.025, 0.05, 0.1])
    spool = hold(replace(plain, valve_flow=0.0, valve_lag=lag), 20.0, 5).state["spool"][0]
    assert spool == pytest.approx(20 / 40 * (1 - np.exp(-0.025 / lag)))


def test_a_small_step_closes_at_the_rate_that_the_open_area_allows(plain):
    occlusion = np.array([0.0, 0.25, 0.5, 0.9])
    simulator = hold(replace(plain, valve_lag=1e-6, valve_flow=40.0), 50.0, 6000)
    simulator.run(np.full((200, 4), 50.1), Wear(occlusion=occlusion))
    rate = (1 - occlusion) * 40.0 * orifice(150) / 40
    assert (50.1 - simulator.truth[0, :4]) / 0.1 == pytest.approx(np.exp(-rate), rel=2e-3)


def test_a_sealed_chamber_obeys_boyles_law(quiet):
    simulator = hold(quiet, 80.0, 1000)
    before = simulator.state.copy()
    simulator.run(np.zeros((1000, 4)), Wear(occlusion=1.0, stiffness=0.4))

    def air(state):
        return (state["pressure"] + 101.325) * (1 + 0.2 * state["bend"])

    assert np.all(simulator.state["pressure"] < before["pressure"] - 2)
    assert air(simulator.state) == pytest.approx(air(before))


def test_valve_overlap_stops_the_filling_short(plain):
    pressure = hold(replace(plain, valve_overlap=0.02, valve_lag=0.005), 80.0, 2000).truth[0, :4]
    assert pressure == pytest.approx([80 - 0.02 * 40] * 4, abs=1e-3)


def test_the_supply_sags_with_what_all_chambers_draw(plain):
    robot = replace(plain, supply_sag=0.1, valve_flow=400.0)

    def net_flow(p):
        drawn = 4 * 0.5 * 400 * orifice(p)
        return (80 - p) / 40 * orifice(200 - 0.1 * drawn - p) - 0.5 * orifice(p)

    pressure = hold(robot, 80.0, 2000, leak=0.5).truth[0, :4]
    assert pressure == pytest.approx([brentq(net_flow, 0, 80)] * 4, abs=1e-3)
