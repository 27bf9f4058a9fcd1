"""Plant that runs by itself, and logs no commands."""

import math

import numpy as np
from numba import njit

from simulated_rigs.mechanics import beyond
from simulated_rigs.rig import Rig
from simulated_rigs.variation import ELECTRICAL, GEOMETRIC, INDUSTRIAL, ROOM_C, Conditions, Sensor

PRESS_CYCLE_S = 24.0


@njit(cache=True)
def _press(dt, place, temperature_state, relief, hardness, contact, late, pump_leak, seal_leak):
    out, h = np.empty((len(place), 6)), dt / 20
    pump, cylinder, ram, spool, flow, heating = 6.0, 0.0, 0.0, 0.0, 0.0, 14.0
    for k in range(len(place)):
        oil = ROOM_C + temperature_state[k] + heating
        thinness = math.exp(0.03 * (oil - 42))
        power = 0.5 + 0.055 * pump + 0.15 / thinness
        out[k, 0], out[k, 1], out[k, 2], out[k, 3], out[k, 4], out[k, 5] = (
            pump,
            cylinder,
            ram,
            1.2 * flow,
            power,
            oil,
        )
        for step in range(20):
            now = place[k] + step * h
            # The sequence: rest, advance and press, hold with the valve shut, then return on springs.
            wanted = 1.0 if 2 < now < 11 else -1.0 if now > 14 + 0.7 * late[k] else 0.0
            spool += h / 0.08 * (wanted - spool)
            # Flows are in mm/s of the ram. A check valve keeps the cylinder from driving the pump.
            drop = max(pump - cylinder, 0.0)
            flow = 6 * max(spool, 0.0) * drop / math.sqrt(drop + 1)
            drained = 7 * min(spool, 0.0) * cylinder / math.sqrt(abs(cylinder) + 1)
            delivered = 25 - (0.012 + 0.06 * pump_leak[k]) * thinness * pump
            spilled = 3 * max(pump - relief[k], 0.0) + 4 * (1 - max(spool, 0.0)) * pump
            depth = max(ram - contact[k], 0.0)
            force = cylinder - 15 - 0.1 * ram - hardness[k] * depth * (4 + 0.12 * depth)
            speed = max(beyond(force, 2 + 0.01 * cylinder) / (0.3 + 0.1 / thinness), -20 * ram)
            pump += h * 8 * (delivered - flow - spilled)
            cylinder += (
                h * 10 * (flow + drained - speed - (0.002 + 0.016 * seal_leak[k]) * thinness * cylinder)
            )
            ram += h * speed
        heating += dt / 900 * (5 * power - heating)
    return out


def hydraulic_press(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A single-acting press on a fixed 24 s cycle (bar, mm, L/min, kW, °C).

    Blanks vary, and in a novel task one cycle in six runs on a thinner one. At severity 1, the return valve opens 0.7 s
    late, the pump slips six times as much, or the piston's seal leaks nine times as much.
    """
    cycle, place = np.divmod(c.time + c.of_run("start").uniform(0, 2), PRESS_CYCLE_S)
    blanks = c.of_run("blanks").normal(size=(int(cycle[-1]) + 1, 3))[cycle.astype(int)]
    hardness = np.exp(c.level("batch", 0.025, 0.01) + 0.01 * blanks[:, 0])
    contact = (
        100 + c.level("thickness", 0.3, 0.1) + 0.1 * blanks[:, 1] + 4 * (c.task.novel & (blanks[:, 2] > 1))
    )
    relief = 160 + c.level("relief", 0.3, 0.1) + c.wander("relief", 0.15, 20)
    wear = c.wear["late_valve"], c.wear["pump_leak"], c.wear["seal_leak"]
    return _press(c.dt, place, c.temperature_state(6, 900), relief, hardness, contact, *wear), np.empty(
        (len(place), 0)
    )


HYDRAULIC_PRESS = Rig(
    "hydraulic_press",
    rate_hz=10,
    physics=hydraulic_press,
    instruments=(
        Sensor("pump_pressure", 160, 0.25, INDUSTRIAL),
        Sensor("cylinder_pressure", 160, 0.15, INDUSTRIAL),
        Sensor("ram", 120, 0.03, GEOMETRIC, step=0.02),
        Sensor("flow", 30, 0.12, INDUSTRIAL),
        Sensor("power", 9, 0.03, ELECTRICAL),
        Sensor("oil_temperature", 30, 0.04, INDUSTRIAL, step=0.1, every=10),
    ),
    faults=("late_valve", "pump_leak", "seal_leak"),
    run_s=192,
    ramp_s=900,
    training_days=4,
    runs_a_day=3,
)


@njit(cache=True)
def _loop(dt, demand, speed, temperature_state, heat, valve, cooler):
    out, h = np.empty((len(demand), 8)), dt / 4
    tap, motor, tank = (
        demand[0],
        ROOM_C + temperature_state[0] + 24,
        ROOM_C + temperature_state[0] + heat[0] / (0.5 * cooler[0]),
    )
    flow = math.sqrt(2.6 / (6e-5 + 3e-5 / valve[0] ** 2 + 6e-5 / tap**2))
    returning = tank + heat[0] / (0.07 * flow)
    for k in range(len(demand)):
        room, pipes = ROOM_C + temperature_state[k], 6e-5 * (1 - 0.003 * (tank - 34))
        head = 2.6 * speed[k] ** 2 - 6e-5 * flow**2
        current = speed[k] ** 3 * (1.4 + 0.009 * flow)
        out[k, 0], out[k, 1], out[k, 2], out[k, 3] = flow, head, pipes * (flow / tap) ** 2, current
        out[k, 4] = 1 + ((flow - 125) / 70) ** 2  # a pump shakes more away from its best point
        out[k, 5], out[k, 6], out[k, 7] = tank, returning, motor
        for _ in range(4):
            tap += h / 6 * (demand[k] - tap)
            resistance = 6e-5 + 3e-5 / valve[k] ** 2 + pipes / tap**2
            flow += h * 20 * (2.6 * speed[k] ** 2 - resistance * flow**2)
            carried = 0.07 * flow * (returning - tank)  # kW
            returning += h * (heat[k] - carried) / 120
            tank += h * (carried - 0.5 * cooler[k] * (flow / 110) ** 0.4 * (tank - room)) / 100
            motor += h / 500 * (room + 4.2 * current**2 - motor)
    return out


def water_loop(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A pump, a hand valve, a heated consumer whose tap is not logged, and a cooler (L/min, bar, A, mm/s, °C).

    At severity 1, the hand valve has closed to 55%, the cooler has lost 65% of its conductance, or the flow meter reads
    12% low.
    """
    demand = 0.8 + 0.12 * c.motion(1, 90)[:, 0]
    speed = 1 + c.level("mains", 0.002, 0.001) + c.wander("mains", 0.002, 20)
    heat = 7.5 * demand * (1 + c.level("heat", 0.04, 0.02) + c.wander("heat", 0.03, 200))
    valve = (1 + c.level("valve", 0.01, 0.003)) * (1 - 0.45 * c.wear["valve_closing"])
    out = _loop(c.dt, demand, speed, c.temperature_state(2, 1200), heat, valve, 1 - 0.65 * c.wear["fouling"])
    out[:, 0] *= 1 - 0.12 * c.wear["sensor_drift"]
    return out, np.empty((len(out), 0))


WATER_LOOP = Rig(
    "water_loop",
    rate_hz=1,
    physics=water_loop,
    instruments=(
        Sensor("flow", 60, 0.5, ELECTRICAL, step=0.5),
        Sensor("pump_pressure", 2, 0.015, INDUSTRIAL),
        Sensor("line_pressure", 2, 0.015, INDUSTRIAL, step=0.02),
        Sensor("current", 1, 0.02, ELECTRICAL),
        Sensor("vibration", 1, 0.04, ELECTRICAL),
        Sensor("tank_temperature", 30, 0.02, INDUSTRIAL),
        Sensor("return_temperature", 30, 0.02, INDUSTRIAL),
        Sensor("motor_temperature", 30, 0.08, ELECTRICAL, step=0.1, every=5),
    ),
    faults=("valve_closing", "fouling", "sensor_drift"),
    run_s=1200,
    ramp_s=3000,
    training_days=4,
    runs_a_day=3,
)
