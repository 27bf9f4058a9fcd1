"""One recalibration's folder. All of its state is there, so it can wait for a log for as long as it takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.store import load_corpus, save_corpus
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.recalibration.simulators import Source, parameters_of
from softgate.components.twin.interface import Parameter
from softgate.components.twin.loading.settings import BUILT_IN, TwinSettings
from softgate.edge.atomic import atomic_file, atomic_folder, write_text
from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.workspace.paths import Workspace

FORMAT = JsonFormat(1, "Restore it with `dvc checkout`, or give --restart.")
_SIMULATOR, _TWIN = "simulator.sha256", "fitted_twin.json"
FREE_SETTINGS = {"robot", "stand_in_wear", "max_probes", "min_gain", "workers", "timeout_s"}
"""The settings that may change during a recalibration. The others define what is being fitted."""


@dataclass(frozen=True)
class Campaign:
    folder: Path

    @classmethod
    def latest(cls, workspace: Workspace) -> "Campaign | None":
        found = [cls(each) for each in workspace.recalibrations.glob("*") if each.name.isdecimal()]
        return max(found, key=lambda each: each.number, default=None)

    @classmethod
    def begin(cls, workspace: Workspace, sample: Corpus, logs: list[str]) -> "Campaign":
        """`logs` are the digests of the logs from before the change."""
        last, settings = cls.latest(workspace), workspace.settings
        folder = workspace.recalibrations / f"{last.number + 1 if last else 1:03d}"
        with atomic_folder(folder) as scratch:
            save_corpus(sample, scratch / "healthy_logs")
            fixed = settings.recalibrate.model_dump(mode="json", exclude=FREE_SETTINGS)
            FORMAT.write(scratch / "start.json", {"seed": settings.seed, "settings": fixed, "logs": logs})
        return cls(folder)

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @cached_property
    def start(self) -> "Start":
        with FORMAT.reading(self.folder / "start.json") as saved:
            return Start(saved["seed"], RecalibrateSettings.model_validate(saved["settings"]), saved["logs"])

    @property
    def sample(self) -> Corpus:
        return load_corpus(self.folder / "healthy_logs")

    @property
    def healthy(self) -> Path:
        """The posterior from the healthy logs."""
        return self.folder / "healthy.json"

    @property
    def posterior(self) -> Path:
        return self.folder / "posterior.json"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def changes(self) -> Path:
        return self.folder / "changes.json"

    @property
    def finished(self) -> bool:
        return (self.folder / "finished").exists()

    def finish(self) -> None:
        (self.folder / "finished").touch()

    @property
    def simulator_digest(self) -> str | None:
        """The digest of the simulator's code when it was fitted."""
        path = self.folder / _SIMULATOR
        return path.read_text(encoding="utf-8").strip() if path.exists() else None

    def adopt_simulator(self, digest: str) -> bool:
        """Record the digest, and say if it changed. Both fits then go, or the edit would look like a changed robot."""
        if (before := self.simulator_digest) == digest:
            return False
        for fit in (self.healthy, self.posterior) if before else ():
            fit.unlink(missing_ok=True)
        write_text(self.folder / _SIMULATOR, f"{digest}\n")
        return before is not None

    def keep_twin(self, twin: TwinSettings, parameters: Mapping[str, Parameter]) -> None:
        """Record the user's twin that was fitted, which may be edited before the findings are accepted."""
        own = {name: each.model_dump(mode="json") for name, each in parameters.items()}
        FORMAT.write(self.folder / _TWIN, {"twin": twin.model_dump(mode="json"), "parameters": own})

    @property
    def fitted(self) -> tuple[Source, Mapping[str, Parameter]]:
        """The simulator of a finished recalibration, and all its parameters."""
        settings = self.start.settings
        if (self.folder / _TWIN).exists():
            with FORMAT.reading(self.folder / _TWIN) as saved:
                parameters = {name: Parameter(**each) for name, each in saved["parameters"].items()}
                return TwinSettings.model_validate(saved["twin"]), parameters
        simulator = settings.simulator or BUILT_IN
        return simulator, parameters_of(simulator, settings.parameters)

    def probe(self, number: int) -> Path:
        return self.folder / f"probe_{number}.csv"

    def log(self, number: int) -> Path:
        return self.folder / f"log_{number}.csv"

    @property
    def awaited(self) -> int | None:
        """The probe that has been handed out, and has no log yet."""
        last = len(list(self.folder.glob("probe_*.csv")))
        return last if last and not self.log(last).exists() and not self.finished else None


@dataclass(frozen=True)
class Start:
    seed: int
    settings: RecalibrateSettings
    logs: list[str]


def write_rows(path: Path, rows: np.ndarray, names: tuple[str, ...], rate_hz: float) -> None:
    """Write a CSV file with a time column. A name such as =A1 gets an apostrophe, or a spreadsheet would run it."""
    names = tuple(f"'{name}" if name.startswith(("=", "+", "-", "@")) else name for name in names)
    table = pd.DataFrame(np.c_[np.arange(len(rows)) / rate_hz, rows], columns=["time", *names])
    with atomic_file(path) as scratch:
        table.to_csv(scratch, index=False, encoding="utf-8", lineterminator="\n")


def save_log(path: Path, log: Episode, sample: Corpus) -> None:
    write_rows(path, np.c_[log.commands, log.sensors], (*sample.commands, *sample.sensors), sample.rate_hz)


def load_probe(path: Path, sample: Corpus) -> np.ndarray:
    """A probe's commands, (ticks, commands), without the context columns."""
    return _read_rows(path, len(sample.commands))[:, : len(sample.steered)]


def load_log(path: Path, sample: Corpus) -> Episode:
    rows = _read_rows(path, len(sample.commands) + len(sample.sensors))
    commands, sensors = np.split(rows, [len(sample.commands)], axis=1)
    return Episode(path.name, sensors, commands)


def _read_rows(path: Path, columns: int) -> np.ndarray:
    try:
        # As text, since some versions of pandas lose a number's last digit.
        rows = pd.read_csv(path, dtype=object).to_numpy(np.float64)
        if rows.shape[1] != 1 + columns:
            raise ValueError("its columns have changed")
    except ValueError as error:
        raise InputError(
            f"{path} is damaged ({error}). Restore it with `dvc checkout`, or give --restart."
        ) from error
    return rows[:, 1:]
