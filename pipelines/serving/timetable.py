"""When each scheduled job runs next. The service keeps it in a file, so that `softgate status` needs no Prefect."""

from collections.abc import Mapping
from contextlib import suppress

from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.workspace.paths import Workspace

FORMAT = JsonFormat(1)
TITLES = {"retrain": "Retraining", "rotate": "Rotation"}


def save_timetable(workspace: Workspace, rows: Mapping[str, str]) -> None:
    FORMAT.write(workspace.state / "timetable.json", {"rows": rows})


def load_timetable(workspace: Workspace) -> dict[str, str]:
    """A line for each job, by its title. It holds only while the workspace is being served."""
    with suppress(InputError), FORMAT.reading(workspace.state / "timetable.json") as saved:
        return dict(saved["rows"])
    return {}
