"""Trust in a model that is plainly wrong, and the alarm when one sensor is patchy.

    python benchmarks/wrong_models.py FOLDER --data DATA [--demo DEMO] [--seed 0] [--minutes 60]

FOLDER holds the real rigs' workspaces that rigs.py has made, and DEMO is a demo workspace that has been run. One later
day's logs are spoilt, and replayed over and over through one gate, which is reset before each. Trust is counted from
10 s on, or from ten horizons on where a horizon is longer than 2 s.
"""

import argparse
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from recorded_rigs import RIGS, Champion

from softgate.components.benchmark.replay import replay
from softgate.components.logs.episodes import Episode, filled
from softgate.components.twin.demo import demo_episode
from softgate.edge import Gate
from softgate.edge.decision import TRUST
from softgate.edge.model.student import Model
from softgate.pipelines.workspace.paths import Workspace

NAMES = ("trunk", "ballscrew", "hydraulics", "pneumatic-arm")


def wrong_models(model: Model) -> dict[str, Callable[[Episode], Episode]]:
    count, rng = len(model.sensors), np.random.default_rng(0)
    steered, horizon = len(model.commands) - len(model.context), len(model.linear.error) - 1
    centre, spread = model.linear.centre, model.linear.spread

    def commands(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Episode], Episode]:
        return lambda e: replace(
            e, commands=np.c_[change(filled(e.commands[:, :steered])), e.commands[:, steered:]]
        )

    def sensors(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Episode], Episode]:
        return lambda e: replace(e, sensors=change(e.sensors))

    middle = centre[count : count + steered]
    return {
        "motors off": sensors(lambda s: filled(s)[0] + rng.normal(0, 0.003, s.shape) * spread[:count]),
        "negated": commands(np.negative),
        "in radians": commands(np.radians),
        "all zero": commands(np.zeros_like),
        "absent": commands(lambda u: u * np.nan),
        "mirrored": commands(lambda u: 2 * middle - u),
        "stuck at the centre": commands(lambda u: 0 * u + middle),
        "a third of the stroke": commands(lambda u: middle + (u - middle) / 3),
        "a horizon late": commands(lambda u: np.roll(u, horizon, axis=0)),
        "sensors mirrored": sensors(lambda s: 2 * centre[:count] - s),
    }


def partly_wrong_models(model: Model) -> dict[str, Callable[[Episode], Episode]]:
    """The last three sensors, which are the tip on the trunk and the arm, while the others stay right."""
    noise, rng = 0.003 * model.linear.spread[: len(model.sensors)][-3:], np.random.default_rng(0)

    def tip(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Episode], Episode]:
        return lambda e: replace(e, sensors=np.c_[e.sensors[:, :-3], change(e.sensors[:, -3:])])

    return {
        "the tip stuck": tip(lambda s: filled(s)[0] + rng.normal(0, noise, s.shape)),
        "the tip mirrored": tip(lambda s: 2 * np.nanmean(s, axis=0) - s),
    }


def trust(gate: Gate, episodes: Sequence[Episode], minutes: float) -> float:
    passes = math.ceil(60 * minutes * gate.rate_hz / sum(map(len, episodes)))
    trusted = np.concatenate([replay(gate, episodes).mode == TRUST for _ in range(passes)])
    horizon = len(gate.engine.machine.linear.error) - 1
    return float(trusted[10 * horizon if horizon > 2 * gate.rate_hz else round(10 * gate.rate_hz) :].mean())


def patterns(ticks: int) -> Iterator[tuple[str, np.ndarray]]:
    tick = np.arange(ticks)
    yield "half at random", np.random.default_rng(0).random(ticks) < 0.5
    for blank, every in (
        (6, 50),
        (1, 2),
        (5, 10),
        (25, 50),
        (100, 200),
        (300, 600),
        (900, 1800),
        (3000, 6000),
    ):
        yield f"{blank} of {every}", tick % every < blank


def patchy(champion: Champion, data: Path) -> None:
    (worn,) = champion.read([data / "trunk/payload_300g.csv"])
    print("\n| Rows blank in one sensor | Latest alarm on payload_300g, over the sensors |\n|---|--:|")
    for name, blank in patterns(len(worn)):
        delays = []
        for sensor in range(worn.sensors.shape[1]):
            readings = worn.sensors.copy()
            readings[blank, sensor] = np.nan
            delays.append(
                replay(Gate(champion.bundle), [replace(worn, sensors=readings)]).first_alarm_s or np.inf
            )
        print(f"| {name} | {max(delays):.0f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--demo", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=60.0)
    given = parser.parse_args()
    champions = {name: Champion(Workspace(given.folder / f"{name}-{given.seed}")) for name in NAMES}
    champions |= {"demo": Champion(Workspace(given.demo))} if given.demo else {}
    for name, champion in champions.items():
        if rig := RIGS.get(name):
            files = sorted(later.rglob("*.csv*")) if (later := given.data / rig.later).is_dir() else [later]
            day = champion.read(each for each in files if each.parent == files[0].parent)
        else:
            day = [demo_episode(seed, 150.0) for seed in range(30_000, 30_004)]
        tare = champion.gate_for(day, bool(rig and rig.tared)).engine.tare
        shares, model = {}, champion.bundle.model
        cases = wrong_models(model) | (
            partly_wrong_models(model) if name in ("trunk", "pneumatic-arm") else {}
        )
        for wrong, spoil in ({"healthy": lambda each: each} | cases).items():
            (gate := Gate(champion.bundle)).engine.set_tare(tare)
            shares[wrong] = trust(gate, list(map(spoil, day)), given.minutes)
        print(f"{name}: " + ", ".join(f"{wrong} {share:.1%}" for wrong, share in shares.items()), flush=True)
    patchy(champions["trunk"], given.data)


if __name__ == "__main__":
    main()
