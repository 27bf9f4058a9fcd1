"""Everything that `params.yaml` can say."""

from typing import Literal

from pydantic import BaseModel, Field
from pydantic.fields import FieldInfo

from softgate.components.augmentation.settings import AugmentSettings, WearSettings
from softgate.components.benchmark.closed_loop.settings import ClosedLoopSettings
from softgate.components.benchmark.settings import BenchmarkSettings, ReleaseSettings
from softgate.components.compute.settings import ComputeSettings
from softgate.components.degraded.settings import DegradedSettings
from softgate.components.dynamics.settings import (
    ConditioningSettings,
    ModelSettings,
    StudentSettings,
    TeacherSettings,
)
from softgate.components.field.settings import FieldSettings
from softgate.components.logs.settings import IngestSettings, SplitSettings, ValidateSettings
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.seal.settings import SealSettings
from softgate.components.settings import Section
from softgate.components.supervisor.learning.settings import SupervisorSettings
from softgate.components.supervisor.search.settings import SearchSettings
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.components.twin.loading.settings import TwinSettings

FORMAT = 1
"""The newest workspace format that this release opens."""


class ServeSettings(Section):
    retrain: str | None = "0 2 * * *"
    """When to look for new logs, settings or code, and run the flow if there are any. A cron line; null for never."""
    rotate: str | None = "0 1 * * *"
    """When to check whether the seal is used up, and retire it if the next is ready. A cron line; null for never."""
    trend: bool = False
    """Whether `retrain` also brings reports/trend.html up to date, as `softgate trend` does."""
    timezone: str = "UTC"
    """The time zone of `retrain` and `rotate`, such as "Europe/Zurich"."""
    quiet_s: float = Field(default=60.0, ge=0, le=3600)
    """A scheduled run waits until data/ has not changed for this many seconds, so that it takes no half-copied log."""
    retries: int = Field(default=3, ge=0, le=10)
    """How often a job is retried after a failure such as a server that is down. Bad input is never retried."""
    retry_delay_s: float = Field(default=60.0, ge=0, le=3600)
    """The seconds before the first retry. Each later wait is four times the last."""
    max_job_hours: float | None = Field(default=24.0, gt=0)
    """A job that takes longer is stopped and reported, so that a hang blocks no other job. Null for no limit."""
    poll_s: float = Field(default=5.0, ge=0.1, le=3600)
    """The seconds between checks of MLflow's `champion` alias, the schedules and recordings/."""


class RegistrySettings(Section):
    name: str = Field(default="robot", pattern=r"^\w([\w. -]*\w)?$", max_length=200)
    """The MLflow experiment and registered model. Robots that share a server need different names."""


class PromotionSettings(Section):
    mode: Literal["automatic", "manual"] = "automatic"
    """With "automatic", a run promotes a challenger that is no worse than the champion. With "manual", a person
    sets the alias `champion` in MLflow, or types `softgate promote`."""


class Settings(Section):
    format: int = Field(default=FORMAT, ge=1)
    """The version of this workspace's layout. Leave it as it is."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds training and the benchmark. The same logs, settings and seed give the same bundle."""
    ingest: IngestSettings
    """Which columns of the logs are which."""
    degraded: DegradedSettings = Field(default_factory=DegradedSettings)
    """Which logs show a worn robot. They are trained on and scored as such, and never as healthy."""
    # A pydantic model cannot have a field called `validate`.
    validation: ValidateSettings = Field(default_factory=ValidateSettings, alias="validate")
    """What the logs must satisfy before anything is trained on them."""
    split: SplitSettings = Field(default_factory=SplitSettings)
    """How new logs are split into training and test sets. Logs that splits.json already lists never move."""
    wear: WearSettings = Field(default_factory=WearSettings)
    """What can wear out, and when it counts as worn out."""
    twin: TwinSettings = Field(default_factory=TwinSettings)
    """A simulator of the robot, if you have one: for worn examples, the closed loop and recalibration."""
    augment: AugmentSettings = Field(default_factory=AugmentSettings)
    """The worn copies of the healthy logs, from which the models learn what wear looks like."""
    model: ModelSettings = Field(default_factory=ModelSettings)
    """What the teacher and the student have in common."""
    teacher: TeacherSettings = Field(default_factory=TeacherSettings)
    """The full flow-matching model, from which the student learns."""
    student: StudentSettings = Field(default_factory=StudentSettings)
    """The one-step model that runs on the robot."""
    condition: ConditioningSettings = Field(default_factory=ConditioningSettings)
    """Teaching both models what wear looks like."""
    thresholds: ThresholdSettings = Field(default_factory=ThresholdSettings)
    """The budgets that the gate's thresholds are fitted to."""
    search: SearchSettings = Field(default_factory=SearchSettings)
    """The trade-off of false fallbacks, delay and throughput. With no limit or choice here, `thresholds` decides."""
    supervisor: SupervisorSettings = Field(default_factory=SupervisorSettings)
    """A learned policy in place of the thresholds on surprise."""
    benchmark: BenchmarkSettings = Field(default_factory=BenchmarkSettings)
    """How the exported bundle is measured."""
    closed_loop: ClosedLoopSettings = Field(default_factory=ClosedLoopSettings)
    """The test of the gate in a control loop with the twin, if there is one, against simpler policies."""
    release: ReleaseSettings = Field(default_factory=ReleaseSettings)
    """The checks that a candidate must not fail if it is to become champion."""
    seal: SealSettings = Field(default_factory=SealSettings)
    """When the sealed logs retire into training, and fresh ones take their place."""
    field: FieldSettings = Field(default_factory=FieldSettings)
    """Learning from what the robot has recorded in service."""
    compute: ComputeSettings = Field(default_factory=ComputeSettings)
    """Distributing the work over other machines. It does not change the results."""
    recalibrate: RecalibrateSettings = Field(default_factory=RecalibrateSettings)
    """For `softgate recalibrate`: fitting a simulator to the robot from a few probes."""
    registry: RegistrySettings = Field(default_factory=RegistrySettings)
    """Where runs and versions are recorded."""
    promotion: PromotionSettings = Field(default_factory=PromotionSettings)
    """Who makes a challenger champion. Nobody can promote a refused candidate."""
    serve: ServeSettings = Field(default_factory=ServeSettings)
    """For `softgate serve`, which takes up changes while it runs. A webhook's address goes in SOFTGATE_WEBHOOK."""

    @property
    def twin_named(self) -> TwinSettings | None:
        """The twin's settings, or None if there is no twin."""
        if self.twin.name is None and self.augment.twin:
            return self.twin.model_copy(update={"simulator": self.augment.twin})
        return self.twin if self.twin.name else None


def fields_by_key(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """A model's fields, under the names that they have in `params.yaml`."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def section_of(field: FieldInfo) -> type[BaseModel] | None:
    """The section that a field holds, or None if it holds a plain value."""
    kind = field.annotation
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None
