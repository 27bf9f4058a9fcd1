"""A label that lies beside its log, and so goes wherever the log goes."""

import json
from pathlib import Path

from pydantic import ValidationError

from softgate.components.degraded.settings import FileLabel
from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError

FORMAT = 1


def sidecar_of(log: Path) -> Path:
    return log.with_name(f"{log.name}.label.json")


def write_sidecar(log: Path, label: FileLabel) -> None:
    write_json(sidecar_of(log), {"format": FORMAT, **label.model_dump(exclude={"files"}, exclude_none=True)})


def read_sidecar(log: Path) -> FileLabel | None:
    if not (path := sidecar_of(log)).exists():
        return None
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        if content.pop("format") != FORMAT:
            raise InputError(f"{path} is from another release of Softgate. Upgrade it.")
        return FileLabel.model_validate(content | {"files": log.name})
    except ValidationError as error:
        first = error.errors()[0]
        place, cause = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        remedy = "" if first["type"] == "value_error" else " Correct it."
        raise InputError(f"{path}: {place + ': ' if place else ''}{cause}.{remedy}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Correct it: without it, the log counts as healthy."
        ) from None
