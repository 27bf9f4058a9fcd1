"""One robot's DVC project, and its paths."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from softgate.pipelines.workspace.settings import Settings


@dataclass(frozen=True)
class Workspace:
    """The paths that `dvc.yaml` names. Nothing is read or created until it is asked for."""

    root: Path
    stages_template: ClassVar[str] = "stages.yaml"
    stages_package: ClassVar[str] = "softgate.pipelines.stages"
    first_stage: ClassVar[str] = "ingest"

    @cached_property
    def settings(self) -> "Settings":
        """`params.yaml`, checked. A mistake in it raises `InputError`."""
        from softgate.pipelines.workspace.params import load_settings

        return load_settings(self.params)

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def definition(self) -> Path:
        return self.root / "dvc.yaml"

    @property
    def launcher(self) -> Path:
        """The script through which `dvc.yaml` runs each stage."""
        return self.root / ".dvc" / "stage.sh"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def ledger(self) -> Path:
        """Each run's place in the split. It is versioned, and stages only read it."""
        return self.root / "splits.json"

    @property
    def looks(self) -> Path:
        """Every look at a seal, and what it measured. It is versioned, and no stage reads it."""
        return self.root / "seal"

    @property
    def calibration(self) -> Path:
        """What recalibrations have told the pipeline. It is versioned, and stages only read it."""
        return self.root / "twin.json"

    @property
    def recalibrations(self) -> Path:
        """A folder for each, with its probes, logs and posterior. DVC versions it, and no stage reads it."""
        return self.root / "recalibrations"

    @property
    def journal(self) -> Path:
        """Alarms' outcomes, checks of repairs and changes of reference. It is versioned, and no stage reads it."""
        return self.root / "maintenance.json"

    @property
    def recordings(self) -> Path:
        """The folders of the robots' recorders, at any depth."""
        return self.root / "recordings"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def ingested(self) -> Path:
        return self.artifacts / "ingested"

    @property
    def labelled(self) -> Path:
        """The degraded runs, which `ingested` leaves out."""
        return self.artifacts / "labelled"

    @property
    def validated(self) -> Path:
        return self.artifacts / "validated.json"

    def subset(self, name: str) -> Path:
        """One set of the split: train, validation (the vouched logs) or sealed; or the healthy reference."""
        return self.artifacts / "split" / name

    def degraded(self, name: str) -> Path:
        """The recorded degraded runs of one set of the split. There may be none."""
        return self.artifacts / "degraded" / name

    @property
    def seal_stock(self) -> Path:
        """How much the seal and its reserve hold."""
        return self.artifacts / "split" / "stock.json"

    @property
    def twin_verdict(self) -> Path:
        """Whether the twin fits the training logs. It changes with the twin's files."""
        return self.artifacts / "twin_verdict.json"

    @property
    def augmented(self) -> Path:
        return self.artifacts / "augmented"

    @property
    def teacher(self) -> Path:
        return self.artifacts / "teacher"

    @property
    def student(self) -> Path:
        return self.artifacts / "student"

    @property
    def conditioned(self) -> Path:
        """The student with the wear heads, which serve the teacher too."""
        return self.artifacts / "conditioned"

    def folds(self, stage: str) -> Path:
        """The folds' models after the stage teacher or condition, or their gates after thresholds."""
        return self.artifacts / "folds" / stage

    @property
    def fitted(self) -> Path:
        """The model with its thresholds: a bundle, but for the learned supervisor and the ONNX file."""
        return self.artifacts / "fitted"

    @property
    def search(self) -> Path:
        return self.artifacts / "search.json"

    @property
    def supervisor(self) -> Path:
        return self.artifacts / "supervisor.json"

    @property
    def bundle(self) -> Path:
        """The candidate. DVC deletes it before each export, so robots load from `releases`."""
        return self.artifacts / "bundle"

    @property
    def benchmark(self) -> Path:
        return self.artifacts / "benchmark.json"

    @property
    def certificate(self) -> Path:
        """From the validation benchmark alone."""
        return self.artifacts / "certificate.json"

    @property
    def closed_loop(self) -> Path:
        return self.artifacts / "closed_loop.json"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def data_docs(self) -> Path:
        return self.reports / "data_docs"

    @property
    def metrics(self) -> Path:
        return self.reports / "metrics.json"

    @property
    def closed_loop_metrics(self) -> Path:
        return self.reports / "closed_loop.json"

    def curve(self, name: str) -> Path:
        """The training curve of the teacher or the student."""
        return self.reports / "curves" / f"{name}.csv"

    def plot(self, name: str) -> Path:
        """The table behind one of the benchmark's plots: forecast or coverage."""
        return self.reports / "plots" / f"{name}.csv"

    @property
    def final_certificate(self) -> Path:
        """From the validation and the sealed set: the certificate that is released."""
        return self.reports / "certificate.json"

    @property
    def validation_report(self) -> Path:
        return self.reports / "validation.html"

    @property
    def report(self) -> Path:
        """The newest page. It is no stage's output, since the flow adds the seal's findings to it."""
        return self.reports / "index.html"

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def state(self) -> Path:
        """What belongs to this machine and is never versioned: databases, locks and logs."""
        return self.root / ".softgate"

    @property
    def versions(self) -> Path:
        """A copy of each version that was registered from here."""
        return self.state / "versions"

    def log(self, name: str) -> Path:
        """Where a process leaves the details that are kept out of the terminal."""
        return self.state / "logs" / f"{name}.log"
