"""Rigs driven by air. Pressures are in kPa above the atmosphere, and a vacuum in kPa below it."""

import math

import numpy as np
from numba import njit

from simulated_rigs.mechanics import arc_ends, beyond, clip, marker_sensors
from simulated_rigs.rig import Rig
from simulated_rigs.variation import ELECTRICAL, GEOMETRIC, HOBBY, INDUSTRIAL, Conditions, Sensor

ATMOSPHERE = 101.0


@njit(cache=True)
def _orifice(upstream: float, downstream: float) -> float:
    """Flow through a unit conductance, after ISO 6358: choked below a ratio of 0.4, and laminar close to 1."""
    ratio = min((downstream + ATMOSPHERE) / (upstream + ATMOSPHERE), 1.0)
    subsonic = clip((ratio - 0.4) / 0.6, 0.0, 0.97)
    return (upstream + ATMOSPHERE) * math.sqrt(1 - subsonic**2) * min((1 - ratio) / 0.018, 1.0)


@njit(cache=True)
def _regulator(opening: float, supply: float, pressure: float) -> float:
    return opening * (_orifice(supply, pressure) if opening > 0 else 1.6 * _orifice(pressure, 0.0))


@njit(cache=True)
def _bellows(dt, asked, mains, modulus, draught, leak, softening):
    out, h = np.empty((len(asked), 9)), dt / 4
    pressure, opening = np.zeros(5), np.zeros(5)
    bend, speed, creep, moment = np.zeros(3), np.zeros(3), np.zeros(3), np.zeros(3)
    # Each chamber's lever about the base's two axes and the tip's one.
    lever = np.array(
        ((1.0, 0.0, 0.0), (-0.5, 0.87, 0.0), (-0.5, -0.87, 0.0), (0.0, 0.0, 1.0), (0.0, 0.0, -1.0))
    )
    supply = mains[0]
    for k in range(len(asked)):
        for i in range(5):
            out[k, i] = pressure[i]
        out[k, 5], out[k, 6], out[k, 7], out[k, 8] = supply, bend[0], bend[1], bend[2]
        for _ in range(4):
            drawn = 0.0
            moment[0], moment[1], moment[2] = draught[k], -0.6 * draught[k], 0.0
            for i in range(5):
                volume, swelling = 1 + 0.002 * pressure[i], 0.0
                for j in range(3):
                    volume += 0.2 * lever[i, j] * bend[j]
                    swelling += 0.2 * lever[i, j] * speed[j]
                    moment[j] += 0.011 * lever[i, j] * pressure[i] * (1 + 0.002 * pressure[i])
                opening[i] += h / 0.05 * (clip((asked[k, i] - pressure[i]) / 40, -1.0, 1.0) - opening[i])
                flow = 0.6 * _regulator(opening[i], supply, pressure[i])
                lost = (0.01 + (0.5 * leak[k] if i == 1 else 0.0)) * _orifice(pressure[i], 0.0)
                pressure[i] += h * (flow - lost - (pressure[i] + ATMOSPHERE) * swelling) / volume
                drawn += max(flow, 0.0)
            supply += h * (3 * (mains[k] - supply) - 0.25 * drawn)
            for j in range(3):
                elastic = bend[j] * (1 + 0.3 * bend[j] ** 2) + 0.3 * (bend[j] - creep[j])
                elastic *= modulus[k] * (1 - 0.55 * softening[k] if j == 2 else 1.0)
                weight = 0.4 * math.sin(bend[j]) if j < 2 else 0.0
                weight += 0.0 if j == 1 else 0.15 * math.sin(bend[0] + bend[2])
                natural = 7.0 if j < 2 else 14.0  # rad/s
                speed[j] += h * (natural**2 * (moment[j] - elastic - weight) - 0.4 * natural * speed[j])
                creep[j] += h / 6 * (bend[j] - creep[j])
            for j in range(3):
                bend[j] += h * speed[j]
    return out


def bellows_arm(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A hanging viscoelastic arm on one air supply: a base with chambers 1 to 3, and a planar tip with 4 and 5.

    At severity 1, chamber 2 leaks a fifth of its pressure away, the tip has lost 55% of its stiffness, or the sensor
    `p4` reads 15 kPa high.
    """
    asked = 55 + 45 * c.motion(5, 2.0)
    mains = 250 + c.level("mains", 8, 3) + c.wander("mains", 3, 60)
    modulus = 1 + c.level("modulus", 0.015, 0.005) - 0.005 * c.temperature_state(2, 300)
    draught = c.wander("draught", 0.002, 0.5)
    out = _bellows(c.dt, asked, mains, modulus, draught, c.wear["leak"], c.wear["softening"])
    out[:, 3] += 15 * c.wear["sensor_drift"]
    return np.c_[out[:, :6], arc_ends(out[:, 6:8], out[:, 8:] * [1, 0], 0.14)], asked


BELLOWS_ARM = Rig(
    "bellows_arm",
    rate_hz=25,
    physics=bellows_arm,
    instruments=(
        *(Sensor(f"p{i}", 100, 0.45, HOBBY, step=0.3) for i in range(1, 6)),
        Sensor("supply", 100, 0.5, INDUSTRIAL, step=0.5, every=5),
        *marker_sensors(span=0.15, noise=1e-4),
    ),
    commands=("u1", "u2", "u3", "u4", "u5"),
    faults=("leak", "softening", "sensor_drift"),
    run_s=90,
    ramp_s=400,
    training_days=5,
    runs_a_day=4,
)


@njit(cache=True)
def _mckibben(dt, asked, supply, rubbing, jolt, leak):
    out, h = np.empty((len(asked), 3)), dt / 4
    pressure, angle, speed = np.full(2, 200.0), 0.0, 0.0
    for k in range(len(asked)):
        out[k, 0], out[k, 1], out[k, 2] = pressure[0], pressure[1], math.degrees(angle)
        for _ in range(4):
            torque = jolt[k] - 0.7 * math.sin(angle) - 0.08 * speed
            for i in range(2):
                side = 1 - 2 * i
                contraction = 0.1 + 0.1 * side * angle
                # Chou and Hannaford's force, for a braid at 23° on a 10 mm tube, about a 20 mm pulley.
                torque += side * 0.02 * 0.0785 * pressure[i] * max(16.6 * (1 - contraction) ** 2 - 6.55, 0.0)
                opening = clip(beyond(asked[k, i] - pressure[i], 1.0) / 70, -1.0, 1.0)
                flow = 1.2 * _regulator(opening, supply[k], pressure[i])
                flow -= (0.01 + (0.75 * leak[k] if i == 0 else 0.0)) * _orifice(pressure[i], 0.0)
                flow -= (pressure[i] + ATMOSPHERE) * 0.3 * side * speed
                pressure[i] += h * flow / (0.7 + 3 * contraction)
            friction = rubbing[k] * (0.04 + 1.5e-4 * (pressure[0] + pressure[1]))
            speed = beyond(speed + h * torque / 0.02, h * friction / 0.02)
            angle += h * speed
    return out


def mckibben_joint(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """Two braided muscles that swing a pendulum (degrees), with pressures that arrive ten times a second.

    At severity 1, the flexor leaks a tenth of its pressure away, friction is three times as high, or the extensor's
    valve answers 0.2 s late.
    """
    _, tone = c.spells("co-contraction", 15, 1)
    asked = 160 + 80 * tone + c.motion(1, 1.5) * [90, -90]
    heard = np.c_[asked[:, 0], c.delayed(asked[:, 1], 0.2 * c.wear["late_valve"])]
    supply = 500 + c.level("mains", 15, 5) + c.wander("mains", 8, 40)
    rubbing = np.exp(c.level("friction", 0.06, 0.03) - 0.015 * c.temperature_state(5, 200)) * (
        1 + 2 * c.wear["friction"]
    )
    return _mckibben(c.dt, heard, supply, rubbing, c.wander("jolt", 0.01, 0.2), c.wear["leak"]), asked


MCKIBBEN_JOINT = Rig(
    "mckibben_joint",
    rate_hz=50,
    physics=mckibben_joint,
    instruments=(
        Sensor("p_flexor", 250, 1.0, HOBBY, step=0.7, every=5),
        Sensor("p_extensor", 250, 1.0, HOBBY, step=0.7, every=5),
        Sensor("angle", 90, 0.03, INDUSTRIAL, step=360 / 4096),
    ),
    commands=("u_flexor", "u_extensor"),
    faults=("leak", "friction", "late_valve"),
    run_s=90,
    ramp_s=400,
    training_days=5,
    runs_a_day=3,
)


@njit(cache=True)
def _gripper(dt, lift, suction, blow, mains, density, seepage, mass, clogging):
    out, h = np.empty((len(lift), 4)), dt / 10
    vacuum, supply, height, speed, acceleration, held = 0.0, mains[0], lift[0], 0.0, 0.0, False
    for k in range(len(lift)):
        out[k, 0], out[k, 1], out[k, 2] = vacuum, supply, height
        out[k, 3] = (0.3 + (mass[k] if held else 0.0)) * (9.81 + acceleration / 1000)
        for _ in range(10):
            sealed = held or height < 3
            deepest = 80 * math.tanh(supply / 300) * density[k]
            pumped = suction[k] * 5 * (1 - 0.75 * clogging[k]) * (deepest - vacuum)
            # With the ejector off, a check valve keeps the vacuum until it is blown away.
            seeping = (seepage[k] if sealed else 90.0) * vacuum / math.sqrt(abs(vacuum) + 2)
            vacuum += h * (pumped - seeping - blow[k] * 12 * (vacuum + 0.012 * supply))
            held = sealed and vacuum > 25 * mass[k]
            supply += h * (6 * (mains[k] - supply) - supply * (0.45 * suction[k] + 0.8 * blow[k]))
            acceleration = 250 * (lift[k] - height) - 22 * speed - (1000 * mass[k] if held else 0.0)
            speed += h * acceleration
            height += h * speed
    return out


def vacuum_gripper(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A suction cup that lifts one carton after another (mm, N). Cartons vary, and a novel task is higher and quicker.

    At severity 1, the lip leaks a quarter of the vacuum away, the filter passes a quarter of its flow, or the blow-off
    valve opens 0.3 s late, which shows only at the release.
    """
    cycles = c.time * c.task.pace / (4.5 if c.task.novel else 6)
    cycle, place = cycles.astype(int), cycles % 1
    cartons = c.of_run("cartons").normal(size=(cycle[-1] + 1, 2))[cycle]
    lift = (
        120
        * c.task.amplitude
        * np.interp(place, [0.05, 0.17, 0.32, 0.47, 0.6, 0.75, 0.9, 1], [1, 0, 0, 1, 1, 0, 0, 1])
    )
    suction, blow = 1.0 * ((place > 0.15) & (place < 0.77)), 1.0 * ((place > 0.77) & (place < 0.88))
    opened = np.minimum(blow, c.delayed(blow, 0.3 * c.wear["late_valve"]))
    temperature_state = c.temperature_state(4, 300)
    mains = 500 + c.level("mains", 12, 4) + c.wander("mains", 8, 30)
    density = 1 + c.level("barometer", 0.008, 0.001) - 0.002 * temperature_state
    seepage = 2.5 * np.exp(c.level("board", 0.12, 0.06) + 0.12 * cartons[:, 0] - 0.01 * temperature_state)
    mass = 0.4 * np.exp(c.level("carton", 0.04, 0.03) + 0.03 * cartons[:, 1])
    seepage += 13 * c.wear["leak"]
    out = _gripper(c.dt, lift, suction, opened, mains, density, seepage, mass, c.wear["clogging"])
    return out, np.c_[lift, suction, blow]


VACUUM_GRIPPER = Rig(
    "vacuum_gripper",
    rate_hz=20,
    physics=vacuum_gripper,
    instruments=(
        Sensor("vacuum", 80, 0.25, ELECTRICAL, step=0.1),
        Sensor("supply", 200, 1.0, INDUSTRIAL, step=1.0, every=2),
        Sensor("height", 120, 0.03, GEOMETRIC),
        Sensor("weight", 8, 0.05, HOBBY),
    ),
    commands=("lift", "suction", "blow"),
    faults=("leak", "clogging", "late_valve"),
    run_s=120,
    ramp_s=600,
    training_days=4,
    runs_a_day=4,
)
