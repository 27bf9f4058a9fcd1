"""Actuators whose material does the work, and remembers its past."""

import math

import numpy as np
from numba import njit

from simulated_rigs.mechanics import clip
from simulated_rigs.rig import Rig
from simulated_rigs.variation import ELECTRICAL, INDUSTRIAL, ROOM_C, Conditions, Sensor


@njit(cache=True)
def _wire(dt, duty, room, cooling, contact, fatigue):
    out, h = np.empty((len(duty), 3)), dt / 4
    wire, bead, lagging, austenite = room[0], room[0], room[0], 0.0
    for k in range(len(duty)):
        resistance = (4.2 - 0.7 * austenite) * (1 + 6e-4 * (wire - ROOM_C))
        out[k, 0] = 8 * austenite * (1 - 0.5 * fatigue[k])
        out[k, 1], out[k, 2] = resistance + contact[k], bead
        for _ in range(4):
            heating = 55 * duty[k] * resistance / (resistance + contact[k]) ** 2  # K/s, from a fixed voltage
            # The phase follows the temperature with 16 K of hysteresis, and the bias spring raises the transition.
            lagging = clip(lagging, wire - 8, wire + 8)
            settled = 1 / (1 + math.exp((60 + 10 * austenite - lagging) / 4))
            transformed = h / 0.5 * (settled - austenite)
            austenite += transformed
            lost = cooling[k] * (wire - room[k]) * (1 + 0.002 * (wire - room[k])) / 9
            wire += h * (heating - lost) - 20 * transformed  # latent heat
            bead += h / 1.5 * (room[k] + 0.85 * (wire - room[k]) - bead)
    return out


def sma_wire(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A shape-memory wire that pulls on a spring, and cools in a draught (mm, Ω, °C).

    At severity 1, fatigue has taken half the stroke, a crimp has gained 0.6 Ω, or dust has cut the cooling by 35%.
    """
    duty = np.clip(0.42 + 0.42 * c.motion(1, 20), 0, 1)
    cooling = np.exp(c.level("draught", 0.03, 0.015) + c.wander("draught", 0.03, 15))
    cooling *= 1 - 0.35 * c.wear["poor_cooling"]
    contact = 0.15 + c.level("crimp", 0.01, 0.003) + 0.6 * c.wear["bad_contact"]
    return _wire(
        c.dt, duty[:, 0], ROOM_C + c.temperature_state(3, 600), cooling, contact, c.wear["fatigue"]
    ), duty


SMA_WIRE = Rig(
    "sma_wire",
    rate_hz=4,
    physics=sma_wire,
    instruments=(
        Sensor("stroke", 8, 0.015, INDUSTRIAL),
        Sensor("resistance", 1, 0.012, ELECTRICAL),
        Sensor("temperature", 60, 0.2, ELECTRICAL, step=0.25, every=2),
    ),
    commands=("duty",),
    faults=("fatigue", "bad_contact", "poor_cooling"),
    run_s=480,
    ramp_s=1500,
    training_days=4,
    runs_a_day=3,
)


@njit(cache=True)
def _membrane(dt, asked, modulus, flowing, conductance, charging_s, tremor):
    out, h = np.empty((len(asked), 2)), dt / 4
    source = charge = strain = speed = quick = slow = current = 0.0
    for k in range(len(asked)):
        out[k, 0], out[k, 1] = 20 * strain, current
        current = 0.0  # the amplifier reports its mean over a tick
        for _ in range(4):
            source += h * clip((asked[k] - source) / 0.01, -40.0, 40.0)
            # Stretching thins the film, which raises both its capacitance (nF) and the field.
            capacitance = 2 * (1 + strain) ** 2
            voltage = charge / capacitance
            flow = 2 * (source - voltage) / charging_s[k]
            charge += h * (flow - conductance[k] * voltage * math.exp(voltage / 3))
            current += flow / 4
            # Gent's stiffening, in parallel with two Maxwell arms that creep over 0.7 s and 40 s.
            elastic = strain / (1 - (strain / 0.6) ** 2) + 0.5 * (strain - quick) + 0.3 * (strain - slow)
            stress = 0.014 * (voltage * (1 + strain)) ** 2 + tremor[k] - modulus[k] * elastic
            speed += h * (60**2 * stress - 25 * speed)
            strain += h * speed
            quick += h * flowing[k] / 0.7 * (strain - quick)
            slow += h * flowing[k] / 40 * (strain - slow)
    return out


def dielectric_elastomer(c: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A creeping acrylic membrane under high voltage (kV, mm, µA), whose leakage follows the day's humidity.

    At severity 1, the film leaks ten times as much, it is 45% stiffer, or cracked electrodes charge it in 0.1 s
    where they took 0.015 s.
    """
    asked = 1.8 + 1.5 * c.motion(1, 0.8)
    temperature_state = c.temperature_state(1.5, 200)
    modulus = np.exp(c.level("modulus", 0.015, 0.005) - 0.008 * temperature_state) * (
        1 + 0.45 * c.wear["stiffening"]
    )
    conductance = (
        0.08 * np.exp(c.level("humidity", 0.2, 0.05) + 0.02 * temperature_state) * (1 + 9 * c.wear["leakage"])
    )
    charging_s = 0.015 * np.exp(c.level("electrodes", 0.05, 0.02)) + 0.085 * c.wear["cracked_electrode"]
    tremor = c.wander("tremor", 2e-4, 0.05)
    return _membrane(
        c.dt, asked[:, 0], modulus, np.exp(0.05 * temperature_state), conductance, charging_s, tremor
    ), asked


DIELECTRIC_ELASTOMER = Rig(
    "dielectric_elastomer",
    rate_hz=100,
    physics=dielectric_elastomer,
    instruments=(Sensor("displacement", 3, 0.005, INDUSTRIAL), Sensor("current", 30, 0.25, ELECTRICAL)),
    commands=("voltage",),
    faults=("leakage", "stiffening", "cracked_electrode"),
    run_s=60,
    ramp_s=300,
    training_days=5,
    runs_a_day=4,
)
