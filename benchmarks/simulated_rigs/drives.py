"""Rigs driven by electric servos."""

import math

import numpy as np
from numba import njit

from simulated_rigs.mechanics import arc_ends, beyond, clip, marker_sensors
from simulated_rigs.rig import Rig
from simulated_rigs.variation import ELECTRICAL, GEOMETRIC, HOBBY, INDUSTRIAL, ROOM_C, Conditions, Sensor


@njit(cache=True)
def _finger(dt, asked, modulus, preload, rubbing, tremor, slack):
    out, h = np.empty((len(asked), 7)), dt / 4
    spool, sliding, tension = np.zeros(3), np.zeros(3), np.full(3, 2 * preload[0])
    bend, speed, moment = np.zeros(4), np.zeros(4), np.zeros(4)  # the base's two axes, then the tip's
    lever = np.array(((6.0, 0.0), (-3.0, 5.2), (-3.0, -5.2)))  # mm
    for k in range(len(asked)):
        out[k, 0], out[k, 1], out[k, 2] = tension[0], tension[1], tension[2]
        for j in range(4):
            out[k, 3 + j] = bend[j]
        for _ in range(4):
            moment[0], moment[1], moment[2], moment[3] = tremor[k], 0.5 * tremor[k], 0.0, -tremor[k]
            wrap = 0.8 + math.hypot(bend[0], bend[1])
            for i in range(3):
                wound = h * clip((asked[k, i] - spool[i]) / 0.06, -40.0, 40.0)
                spool[i] += wound
                # Dahl's model: friction takes about 0.3 mm of travel to change sides.
                sliding[i] += (math.copysign(1.0, wound) - sliding[i]) * min(abs(wound) / 0.3, 1.0)
                stretch = preload[k] + spool[i] - (2.5 * slack[k] if i == 0 else 0.0)
                stretch -= lever[i, 0] * (bend[0] + bend[2]) + lever[i, 1] * (bend[1] + bend[3])
                tension[i] = 2 * max(stretch, 0.0)
                passed = math.exp(-rubbing[k] * wrap * sliding[i] / 2)  # the capstan law, for each section
                for j in range(2):
                    moment[j] += lever[i, j] * tension[i] * passed
                    moment[2 + j] += lever[i, j] * tension[i] * passed**2
            for j in range(4):
                stiffness, inertia = (70.0, 0.2) if j < 2 else (50.0, 0.08)
                elastic = stiffness * modulus[k] * bend[j] * (1 + 0.4 * bend[j] ** 2)
                speed[j] += h * (moment[j] - elastic - 2.0 * speed[j]) / inertia
                bend[j] += h * speed[j]
    return out


def tendon_finger(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A continuum finger bent by three tendons on spools (mm), with their tensions (N) and two markers (m).

    At severity 1, the sheaths' friction is five times as high, tendon 1 has stretched by 2.5 mm, or the backbone is
    2.2 times as stiff.
    """
    aim = 7 * c.motion(2, 1.2)
    asked = aim[:, :1] * [1, -0.5, -0.5] + aim[:, 1:] * [0, 0.87, -0.87]
    temperature_state = c.temperature_state(3, 240)
    modulus = (1 + c.level("modulus", 0.015, 0.005) - 0.006 * temperature_state) * (
        1 + 1.2 * c.wear["stiffening"]
    )
    preload = 4 + c.level("preload", 0.06, 0.02) - 0.015 * temperature_state
    rubbing = 0.08 * np.exp(c.level("friction", 0.08, 0.04)) * (1 + 4 * c.wear["friction"])
    out = _finger(c.dt, asked, modulus, preload, rubbing, c.wander("tremor", 0.2, 0.3), c.wear["slack"])
    return np.c_[out[:, :3], arc_ends(out[:, 3:5], out[:, 5:], 0.06)], asked


TENDON_FINGER = Rig(
    "tendon_finger",
    rate_hz=50,
    physics=tendon_finger,
    instruments=(
        *(Sensor(f"tension{i}", 10, 0.05, HOBBY) for i in (1, 2, 3)),
        *marker_sensors(span=0.08, noise=8e-5),
    ),
    commands=("u1", "u2", "u3"),
    faults=("friction", "slack", "stiffening"),
    run_s=60,
    ramp_s=300,
    training_days=6,
    runs_a_day=4,
)


@njit(cache=True)
def _screw(dt, set_point, load, temperature_state, rubbing, backlash, spall):
    out, h = np.empty((len(load), 3)), dt / 8
    nut, rod, speed, current, integral, heating = set_point[0], set_point[0], 0.0, 0.0, 0.0, 4.0
    for k in range(len(load)):
        # The rod gives under load, and grows with its temperature.
        out[k, 0] = rod * (1 + 1.2e-5 * temperature_state[k]) - 1e-4 * load[k]
        out[k, 1], out[k, 2] = current, ROOM_C + temperature_state[k] + heating
        viscous, gap = 0.008 * math.exp(-0.03 * temperature_state[k]), 0.02 + 0.4 * backlash[k]
        for _ in range(8):
            error = clip(6 * (set_point[k] - nut), -35.0, 35.0) - speed
            integral = clip(integral + h * 0.8 * error, -3.0, 3.0)
            current += h / 0.008 * (clip(0.1 * error + integral, -4.0, 4.0) - current)
            pit = spall[k] * math.exp(-(((nut - 56) / 2.5) ** 2))
            # Forces are in amperes of the motor: friction has a Stribeck peak, and ripples with the 5 mm lead.
            friction = rubbing[k] * (0.25 + 3e-4 * abs(load[k])) * (1 + 0.3 / (1 + (speed / 2) ** 2))
            friction = friction * (1 + 0.06 * math.sin(2 * math.pi * nut / 5)) + 0.7 * pit
            drive = (
                current * (1 - 0.0012 * (temperature_state[k] + heating)) - load[k] / 800 - viscous * speed
            )
            speed = beyond(speed + h * 400 * drive, h * 400 * friction)
            nut += h * speed
            # A load that overcomes the guides' 200 N pushes the rod to one side of the gap.
            rod = clip(rod - h * 0.5 * beyond(load[k], 200.0), nut - gap, nut + gap)
            heating += h / 240 * (10 * current**2 - heating)
    return out


def ball_screw(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A servo ball screw (mm, A, °C) under a load (N) that is logged as it was set, and changes now and then.

    At severity 1, it runs dry with 2.2 times the friction, has 0.8 mm of backlash, or catches on a spall at 56 mm.
    """
    set_point = 50 + 42 * c.motion(1, 3.0)
    _, weight = c.spells("load", 30, 1)
    load = 100 * np.round(8 * weight[:, 0] - 4)
    felt = load * (1 + c.level("load", 0.02, 0.01)) + c.wander("load", 8, 0.5)
    temperature_state = c.temperature_state(4, 400)
    rubbing = np.exp(
        c.level("friction", 0.03, 0.015) + c.wander("friction", 0.04, 0.15) - 0.006 * temperature_state
    )
    rubbing *= 1 + 1.2 * c.wear["friction"]
    out = _screw(c.dt, set_point[:, 0], felt, temperature_state, rubbing, c.wear["backlash"], c.wear["spall"])
    return out, np.c_[set_point, load]


BALL_SCREW = Rig(
    "ball_screw",
    rate_hz=25,
    physics=ball_screw,
    instruments=(
        Sensor("position", 80, 0.03, GEOMETRIC, step=0.01),
        Sensor("current", 2.5, 0.035, ELECTRICAL),
        Sensor("motor_temperature", 20, 0.04, ELECTRICAL, step=0.0625, every=25),
    ),
    commands=("set_point",),
    context=("load",),
    faults=("friction", "backlash", "spall"),
    run_s=120,
    ramp_s=600,
    training_days=5,
    runs_a_day=4,
)


@njit(cache=True)
def _elastic_arm(dt, target, payload, viscous, rubbing, backlash, softening):
    out, h = np.empty((len(target), 6)), dt / 5
    motor, link = target[0].copy(), target[0].copy()
    motor_speed, link_speed, drive, torque = np.zeros(2), np.zeros(2), np.zeros(2), np.zeros(2)
    for k in range(len(target)):
        for i in range(2):
            out[k, i], out[k, 2 + i], out[k, 4 + i] = motor[i], link[i], drive[i] / 3
        hand = 0.6 + payload[k]  # kg; with 1 kg at the elbow, on links of 0.3 m
        for _ in range(5):
            for i in range(2):
                twist = beyond(motor[i] - link[i], 0.001 + (0.0 if i == 0 else 0.025 * backlash[k]))
                spring = (90 * (1 - 0.35 * softening[k]) if i == 0 else 45.0) * twist * (1 + 8 * twist**2)
                spring += (1.0 if i == 0 else 0.3) * (motor_speed[i] - link_speed[i])
                drive[i] = clip(200 * (target[k, i] - motor[i]) - 14 * motor_speed[i], -25.0, 25.0)
                friction = (0.5 + 0.04 * abs(spring)) * rubbing[k, i]
                pushed = motor_speed[i] + h * (drive[i] - spring - viscous[k] * motor_speed[i]) / 0.3
                motor_speed[i] = beyond(pushed, h * friction / 0.3)
                motor[i] += h * motor_speed[i]
                torque[i] = spring
            # M(q) q̈ = spring - Coriolis - gravity, with angles from straight down.
            m22, coriolis = 0.09 * hand, 0.09 * hand * math.sin(link[1])
            m12 = m22 * (1 + math.cos(link[1]))
            m11, weight = 0.09 + 2 * m12, 2.94 * hand * math.sin(link[0] + link[1])
            shoulder = torque[0] + coriolis * link_speed[1] * (2 * link_speed[0] + link_speed[1])
            shoulder -= 2.94 * (1 + hand) * math.sin(link[0]) + weight
            elbow = torque[1] - coriolis * link_speed[0] ** 2 - weight
            link_speed[0] += h * (m22 * shoulder - m12 * elbow) / (m11 * m22 - m12**2)
            link_speed[1] += h * (m11 * elbow - m12 * shoulder) / (m11 * m22 - m12**2)
            link[0] += h * link_speed[0]
            link[1] += h * link_speed[1]
    return out


def elastic_arm(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A two-link series-elastic arm (rad, A) that carries parts from a feeder to three bins, and dwells unevenly.

    A novel task uses a fourth bin. At severity 1, the elbow has 3° of backlash, the shoulder's gear has four times the
    friction, or its spring has lost 35% of its stiffness.
    """
    move_s = 1.3 / c.task.pace
    draws = c.of_run("moves").random((int(c.time[-1] / move_s) + 2, 5))
    bins = np.array([(0.5, 0.9), (0.8, 0.3), (0.3, -0.6), (0.9, -0.9)])
    chosen = np.searchsorted(np.cumsum(c.task.mix)[:2], draws[:, 0])
    stops = bins[np.where(c.task.novel & (draws[:, 1] < 0.6), 3, chosen)] * c.task.amplitude
    stops[::2] = (-0.5, 0.4)
    stops += 0.06 * (draws[:, 2:4] - 0.5)
    starts = np.r_[0, np.cumsum(move_s + 0.4 - 0.8 * np.log1p(-draws[:, 4]))]
    move = np.searchsorted(starts, c.time, "right") - 1
    since = c.time - starts[move]
    through = np.minimum(since / move_s, 1)[:, None]
    origin = stops[np.maximum(move - 1, 0)]
    target = origin + (stops[move] - origin) * through**3 * (10 - 15 * through + 6 * through**2)
    grip = 1.0 * ((move % 2 == 0) == (since > move_s + 0.2))
    payload = 0.3 * grip * (1 + c.level("parts", 0.03, 0.02))
    temperature_state = c.temperature_state(8, 400)
    rubbing = np.exp(
        c.level("friction", 0.05, 0.02) + c.wander("friction", 0.05, 0.3) - 0.008 * temperature_state
    )
    rubbing = np.c_[rubbing * (1 + 3 * c.wear["friction"]), rubbing]
    viscous = 1.2 * np.exp(-0.03 * temperature_state)
    out = _elastic_arm(c.dt, target, payload, viscous, rubbing, c.wear["backlash"], c.wear["softening"])
    return out, np.c_[target, grip]


ELASTIC_ARM = Rig(
    "elastic_arm",
    rate_hz=50,
    physics=elastic_arm,
    instruments=(
        *(Sensor(f"motor{i}", 1.5, 5e-5, GEOMETRIC, step=1e-4) for i in (1, 2)),
        *(Sensor(f"link{i}", 1.5, 4e-4, INDUSTRIAL, step=2 * np.pi / 8192) for i in (1, 2)),
        *(Sensor(f"current{i}", 4, 0.04, ELECTRICAL) for i in (1, 2)),
    ),
    commands=("target1", "target2", "grip"),
    faults=("backlash", "friction", "softening"),
    run_s=100,
    ramp_s=500,
    training_days=4,
    runs_a_day=4,
)
