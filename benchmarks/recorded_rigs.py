"""A champion on a real rig's later logs and real faults, through the public `Gate`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trunk

from softgate.components.benchmark.arx import ArxFitter
from softgate.components.benchmark.cases import Case
from softgate.components.benchmark.replay import Replay, replay
from softgate.components.benchmark.tares import tare_rows
from softgate.components.logs.episodes import Episode
from softgate.components.logs.store import load_corpus
from softgate.edge import Gate
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.log_reader import read_with_workspace_settings
from softgate.pipelines.workspace.paths import Workspace

KINDS, LOADS = ("dry", "backlash", "spalled"), ("pull40", "push20", "push40")
LABELLED = [f"{kind}/{load}_01.csv.gz" for kind in KINDS for load in LOADS]


@dataclass(frozen=True)
class RecordedRig:
    healthy: str
    later: str
    """Both within the data's folder."""
    options: str
    tared: bool = False


_HYDRAULICS = "rigs/hydraulics/healthy", "rigs/hydraulics/later"
_BALLSCREW = RecordedRig(
    "rigs/ballscrew/healthy",
    "rigs/ballscrew/later",
    "--commands set_point --context load --sensors position,current --rate 25",
)
RIGS = {
    "trunk": RecordedRig(
        "trunk/healthy_a.csv", "trunk/healthy_b.csv", "--commands u* --sensors x*,y*,z* --rate 100"
    ),
    "ballscrew": _BALLSCREW,
    "ballscrew_labelled": _BALLSCREW,
    "hydraulics": RecordedRig(*_HYDRAULICS, "--commands second --sensors PS*,EPS1,FS1 --rate 1"),
    "hydraulics_no_commands": RecordedRig(*_HYDRAULICS, "--sensors PS*,EPS1,FS1 --rate 1"),
    "pneumatic-arm": RecordedRig(
        "rigs/pneumatic-arm/healthy",
        "rigs/pneumatic-arm/later",
        "--commands u* --sensors p*,x,y,z --poses x,y,z --rate 30",
        tared=True,
    ),
}


class Champion:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.bundle = workspace, Bundle.load(workspace.releases / "champion")

    def read(self, paths: Iterable[Path]) -> list[Episode]:
        return [
            e
            for path in paths
            for e in read_with_workspace_settings(path, self.bundle, self.workspace, None, None)
        ]

    def replay(self, *paths: Path) -> Replay:
        return replay(Gate(self.bundle), self.read(paths))

    def gate_for(self, day: Sequence[Episode], tared: bool) -> Gate:
        gate = Gate(self.bundle)
        if tared:
            gate.tare_on(tare_rows(self.bundle.model, day))
        return gate


def _forecasts(gate: Gate, episodes: Sequence[Episode]) -> Iterable[tuple[Case, np.ndarray, np.ndarray]]:
    """A horizon ahead, twice in each, from a gate that has followed the whole episode. The cases are as tared."""
    linear = gate.engine.machine.linear
    horizon, sentinels = len(linear.error) - 1, linear.sentinels.tolist()
    for episode in episodes:
        gate.reset()
        fresh, commands, seen = fresh_readings(episode.sensors, sentinels), episode.last_commands, 0
        tared = Episode("", gate.engine.tare.taken_off(episode.sensors, sentinels), episode.commands)
        for stop in range(horizon, len(episode) - horizon + 1, max(horizon // 2, 1)):
            gate.engine.replay(episode.sensors[seen:stop], commands[seen:stop])
            ahead, seen = slice(stop, stop + horizon), stop
            mean, std = gate.forecast(commands[ahead])
            window = tared.cut(max(stop - 2 * horizon, 0), ahead.stop)
            case = Case(window, np.where(fresh[ahead], tared.sensors[ahead], np.nan))
            yield case, np.where(fresh[ahead], mean - episode.sensors[ahead], np.nan), std


def on_later_logs(champion: Champion, rig: RecordedRig, data: Path) -> dict:
    """Each folder is a day, whose logs go through one gate in the order of their names. Errors are in spreads."""
    later, linear = data / rig.later, champion.bundle.model.linear
    files = sorted(later.rglob("*.csv*")) if later.is_dir() else [later]
    training = load_corpus(champion.workspace.subset("train"))
    arx, spread = ArxFitter(training, len(linear.error) - 1).fit(training), linear.spread[: len(linear.bias)]
    days, parts = {}, []
    for folder in sorted({each.parent for each in files}):
        episodes = champion.read(each for each in files if each.parent == folder)
        seen = replay(champion.gate_for(episodes, rig.tared), episodes)
        cases, misses, std = zip(*_forecasts(champion.gate_for(episodes, rig.tared), episodes), strict=True)
        arx_misses = arx.forecast(cases) - np.array([each.truth for each in cases])
        parts.append((np.array(misses) / spread, arx_misses / spread, np.array(std) / spread, seen.mode == 0))
        days[folder.name] = _figures(*parts[-1]) | {
            "alarm_s": seen.first_alarm_s,
            "evidence": float(seen.evidence.max()),
        }
    alarms = sum(day["alarm_s"] is not None for day in days.values())
    whole = _figures(*map(np.concatenate, zip(*parts, strict=True)))
    return whole | {"alarms": alarms, "evidence": max(day["evidence"] for day in days.values()), "days": days}


def _figures(misses: np.ndarray, linear: np.ndarray, std: np.ndarray, trusted: np.ndarray) -> dict:
    return {
        "error_ratio": float(np.sqrt(np.nanmean(misses**2) / np.nanmean(linear**2))),
        "coverage": float(np.mean((np.abs(misses) <= 1.645 * std)[np.isfinite(misses)])),
        "trust": float(trusted.mean()),
    }


def _disturbed(episode: Episode) -> dict[str, np.ndarray]:
    """The trunk's readings, in metres at 100 Hz."""
    rng, clean, ticks = np.random.default_rng(0), episode.sensors, np.arange(len(episode))
    taken_at, glitched = ticks + rng.normal(0, 0.2, len(ticks)), clean.copy()
    hit = np.arange(150, len(clean), 300)
    sizes = rng.choice((-1, 1), len(hit)) * rng.uniform(0.005, 0.05, len(hit))
    glitched[hit, rng.integers(clean.shape[1], size=len(hit))] += sizes
    return {
        "0.1 mm of noise": clean + rng.normal(0, 1e-4, clean.shape),
        "2 ms of jitter": np.stack([np.interp(taken_at, ticks, each) for each in clean.T], axis=1),
        "a glitch every 3 s": glitched,
    }


def trunk_faults(champion: Champion, data: Path) -> dict:
    folder = data / "trunk"
    sensors, commands = trunk.read(folder / "healthy_b.csv")
    _, mean, std = trunk.run_gate(champion.workspace.releases / "champion", sensors, commands)
    found = {
        "tip_rmse_mm": trunk.tip_rmse_mm(mean, sensors),
        "tip_coverage": float(np.mean((np.abs(mean - trunk.truth(sensors)) <= 1.645 * std)[..., trunk.TIP])),
    }
    (healthy,) = champion.read([folder / "healthy_b.csv"])
    for name, readings in _disturbed(healthy).items():
        seen = replay(Gate(champion.bundle), [Episode(name, readings, healthy.commands)])
        found[name] = {"alarm_s": seen.first_alarm_s, "trust": float(np.mean(seen.mode == 0))}
    for name in ("payload_200g", "payload_300g", "changed_rig"):
        found[name] = champion.replay(folder / f"{name}.csv").first_alarm_s
    return found


def hydraulic_faults(champion: Champion, data: Path) -> dict:
    """Seconds to the alarm."""
    files = sorted((data / "rigs/hydraulics/faulty").iterdir())
    return {path.name.partition(".")[0]: champion.replay(path).first_alarm_s for path in files}


def ballscrew_faults(champion: Champion, data: Path, skipped: Sequence[str] = ()) -> dict:
    """Each run goes through a new gate. An alarm's kind is read at the run's end, and at every moment before it."""
    folder, found = data / "rigs/ballscrew/faulty", {}
    for kind in KINDS:
        files = [each for each in sorted((folder / kind).iterdir()) if f"{kind}/{each.name}" not in skipped]
        alarms = [seen for seen in map(champion.replay, files) if seen.suspect]
        found[kind] = {
            "runs": len(files),
            "alarms": len(alarms),
            "named_right": sum(seen.suspect.kind == kind for seen in alarms),
            "setup_changed": sum(any(s.kind == "setup_changed" for _, s in seen.suspects) for seen in alarms),
            "names": sorted({str(seen.suspect.kind) for seen in alarms}),
        }
    return found


def faults_of(name: str, champion: Champion, data: Path) -> dict:
    if name.startswith("ballscrew"):
        return ballscrew_faults(champion, data, LABELLED if name == "ballscrew_labelled" else ())
    if name.startswith("hydraulics"):
        return hydraulic_faults(champion, data)
    return trunk_faults(champion, data) if name == "trunk" else {}
