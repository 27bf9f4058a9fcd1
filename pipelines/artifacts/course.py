"""The closed-loop episodes of a workspace's twin."""

from softgate.components.benchmark.closed_loop.courses import Entry, course_for
from softgate.components.logs.store import load_corpus
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.twin import twin_of
from softgate.pipelines.workspace.paths import Workspace


def course_of(workspace: Workspace, bundle: Bundle) -> Entry | str:
    """Or else why there are none."""
    settings, logs = workspace.settings, load_corpus(workspace.subset("train"))
    return course_for(twin_of(workspace), logs, bundle, settings.wear.limits, settings.closed_loop)
