"""From logs to a bundle at a small size, without a workspace."""

from softgate.components.dynamics.settings import ModelSettings, StudentSettings, TeacherSettings
from softgate.components.dynamics.student import distil
from softgate.components.dynamics.teaching import train_teacher
from softgate.components.supervisor.fitting import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge.bundle import Bundle


def train(training, calibration, steps, seed=0):
    def quiet(point, steps):
        pass

    model, settings = ModelSettings(hidden=24, width=16), TeacherSettings(steps=steps, batch_ticks=2048)
    teacher, _ = train_teacher(training, model, settings, seed, quiet)
    student, _ = distil(
        teacher, training, StudentSettings(steps=max(steps // 10, 2), batch_ticks=2048), seed, quiet
    )
    return teacher, Bundle(student, fit_thresholds(student, calibration, ThresholdSettings()))
