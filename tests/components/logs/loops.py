"""Seeded stamps of loops that jitter, come late or are coarse, and that lose rows or overrun."""

import numpy as np

from softgate.components.logs.ingest.rates import measure_rate
from softgate.components.logs.ingest.runs import are_late, coarseness, in_file_order

ROWS = 3000
VERDICTS = "right", "refused", "alike", "wrong"


def loop(
    seed, jitter=0, late=0, stalls=0, queued=False, resolution=0, burst=0, lost=0, overruns=0, cycles=ROWS
):
    """At 100 Hz, each logged row's stamp in seconds, and the time of its sample in periods."""
    random, k = np.random.default_rng(seed), np.arange(cycles)
    sampled = k + np.cumsum((random.random(cycles) < overruns) * random.uniform(0.3, 2.5, cycles) * (k > 0))
    stamps = sampled + jitter * random.uniform(-1, 1, cycles) + late * random.exponential(1, cycles)
    stamps += (random.random(cycles) < stalls) * random.uniform(2, 30, cycles)
    stamps = np.ceil(stamps / burst) * burst if burst else stamps
    stamps = np.maximum.accumulate(stamps - 0.003 * k) + 0.003 * k if queued else stamps
    stamps = (stamps + random.uniform(0, resolution)) // resolution * resolution if resolution else stamps
    kept = (random.random(cycles) >= lost) | (k == 0)
    return stamps[kept] / 100, sampled[kept]


def as_ingested(stamps):
    """In the order in which the rate is measured."""
    if (np.diff(stamps) < 0).any():
        stamps = in_file_order(stamps) if are_late([stamps]) else np.sort(stamps)
    return stamps if coarseness([stamps]) else in_file_order(stamps)


def _events(random, rows, steps):
    return np.cumsum(
        {
            "exponential": lambda: random.exponential(1, rows),
            "gamma": lambda: random.gamma(shape := random.uniform(2, 10), 1 / shape, rows),
            "sleep": lambda: 1 + random.normal(0, random.uniform(0.01, 0.15), rows),
            "uniform": lambda: random.uniform(0.4, 1.6, rows),
        }[steps]()
    )


# A pair is a range to draw from, and a list is a choice. `hz` is 100 unless given, and `place` is in seconds.
FEW, SOME_OVERRUN, UNEVEN = (0.005, 0.1), (0.01, 0.2), ["exponential", "gamma", "uniform", "sleep"]
KINDS = {
    "Clean or mild jitter": {"jitter": [0, 0.01, 0.05, 0.1, 0.2], "hz": (20, 200), "place": [0, 0.001]},
    "Heavy jitter": {"jitter": (0.2, 0.45)},
    "Late stamps": {"late": (0.1, 1.5), "queued": [False, True]},
    "Bursts or stalls": {"burst": [0, 4, 8], "stalls": [0, 0.003], "jitter": 0.02, "queued": True},
    "A coarse clock": {"hz": (30, 200), "place": [0.01, 1 / 64], "jitter": [0, 0.1]},
    "Mild jitter, lost rows": {"jitter": (0, 0.2), "lost": (0.005, 0.5)},
    "Heavy jitter, lost rows": {"jitter": (0.2, 0.45), "lost": (0.005, 0.4)},
    "Late stamps, lost rows": {"late": (0.1, 1), "lost": (0.005, 0.3)},
    "Mild jitter, overruns": {"jitter": (0, 0.2), "overruns": SOME_OVERRUN, "lost": [0, 0.02]},
    "Heavy jitter, overruns": {"jitter": (0.2, 0.45), "overruns": SOME_OVERRUN},
    "Late stamps, overruns": {"late": (0.1, 1), "overruns": SOME_OVERRUN},
    "Two thirds to 85% lost": {"jitter": [0, 0.02, 0.1, 0.2], "lost": (0.66, 0.85)},
    "A coarse clock, lost rows": {"hz": (30, 200), "place": [0.01, 1 / 64], "jitter": [0, 0.1], "lost": FEW},
    "A clock of 0.1 or 1 s": {"place": [0.1, 1], "jitter": [0, 0.1], "lost": [0, 0.002, 0.01, 0.1]},
    "At its clock's rate, lost rows": {"place": 0.01, "jitter": [0, 0.1], "lost": FEW},
    "Within 5% of its clock's rate, lost rows": {
        "hz": (95, 105),
        "place": 0.01,
        "jitter": [0, 0.1],
        "lost": FEW,
    },
    "No steady rate": {"steps": UNEVEN, "hz": (20, 100), "place": [0, 0.001]},
    "No steady rate, in hundredths": {"steps": UNEVEN, "hz": (20, 100), "place": 0.01},
}


def draw(kind, rows, seed):
    """So many stamps of that kind, the loop's rate if there is a loop, and the clock's tick or 0."""
    random = np.random.default_rng([seed, rows, *kind.encode()])
    faults = {
        name: random.uniform(*own) if isinstance(own, tuple) else random.choice(np.atleast_1d(own)).item()
        for name, own in KINDS[kind].items()
    }
    hz, place = faults.pop("hz", 100), faults.pop("place", 0)
    if "steps" in faults:
        stamps = _events(random, rows, faults["steps"]) / 100
    else:
        stamps = loop(random, **faults, cycles=int(1.5 * rows / (1 - faults.get("lost", 0))))[0][:rows]
    stamps = stamps * 100 / hz + random.random()
    stamps = stamps // place * place if place else stamps
    return as_ingested(stamps) if np.ptp(stamps) else stamps, None if "steps" in faults else hz, place


def could_be_clean(stamps, rate_hz, place):
    """Whether a loop within 0.5% of this rate, with no fault but its clock's rounding, could have logged these."""
    periods = (1 + np.linspace(-0.005, 0.005, 101)[:, None]) / rate_hz
    return np.ptp(stamps - periods * np.arange(len(stamps)), axis=1).min() < 1.001 * place


def verdict(kind, rows, seed):
    """One of `VERDICTS`. A log is alike if it is misread, but a clean one at the rate read has the same stamps."""
    stamps, own_hz, place = draw(kind, rows, seed)
    rate = measure_rate([stamps])
    if not rate or rate.doubt:
        return "refused"
    if not own_hz or abs(rate.hz / own_hz - 1) <= 0.005:
        return "right"
    return "alike" if could_be_clean(stamps, rate.hz, place) else "wrong"
