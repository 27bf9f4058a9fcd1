"""Choosing the episodes through which a gate steers a workspace's twin."""

from typing import NamedTuple

from softgate.components.augmentation.settings import Limits
from softgate.components.benchmark.closed_loop.logged_course import LoggedCourse
from softgate.components.benchmark.closed_loop.settings import ClosedLoopSettings
from softgate.components.logs.episodes import Corpus
from softgate.components.twin.course import Course
from softgate.components.twin.loading.fitted import FittedTwin
from softgate.edge.control.identification import learn_poses
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate


class Entry(NamedTuple):
    course: Course
    most_episodes: float
    """For each policy."""


def course_for(
    fitted: FittedTwin | None, logs: Corpus, bundle: Bundle, limits: Limits, settings: ClosedLoopSettings
) -> Entry | str:
    """Or else why the closed loop is not applicable."""
    if fitted is None:
        return "there is no twin that fits the logs"
    if not fitted.twin.steps:
        return "the twin cannot be stepped, since it has no `start`"
    if not logs.steered:
        return "the robot has no commands"
    if unknown := set(settings.tracked) - set(logs.sensors):
        raise InputError(
            f"params.yaml: closed_loop.tracked names {min(unknown)}, and the sensors are {', '.join(logs.sensors)}."
        )
    if not settings.tracked and (own := fitted.twin.own_course()):
        return Entry(own, float("inf"))
    tracked = tuple(dict.fromkeys(settings.tracked or bundle.model.poses or logs.sensors))
    course = LoggedCourse(fitted, logs, limits, tracked, bundle.model.poses, settings.tolerance)
    try:
        learn_poses(Gate(bundle), tracked, course.rules.limits)
    except ValueError as error:
        return f"the controllers cannot steer this robot, since {error}"
    affordable = fitted.settings.budget_s * logs.rate_hz // course.rules.ticks
    return Entry(course, max(affordable, len(course.rules.conditions)))
