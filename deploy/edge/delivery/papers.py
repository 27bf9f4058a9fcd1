"""What a release says of itself, read without loading its model."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from softgate.edge.errors import ReleaseError

_FORMATS = (1, 2)


@dataclass(frozen=True)
class Release:
    model: str
    """The robot's name in the registry."""
    version: int
    digest: str
    verdict: str
    """As it follows from the certificate's checks, whatever any file calls it."""

    def __str__(self) -> str:
        return f"{self.model} version {self.version}, {self.verdict}, digest {self.digest[:12]}"


def read_paper(folder: Path, name: str) -> dict[str, Any]:
    try:
        paper = json.loads((folder / name).read_text(encoding="utf-8"))
        if paper["format"] not in _FORMATS:
            raise ReleaseError(
                f"The release's {name} has format {paper['format']!r}, and this runtime reads up to {_FORMATS[-1]}. "
                "Upgrade Softgate on the robot."
            )
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ReleaseError(f"The release has no readable {name} ({error}).") from error
    return paper


def read_release(folder: Path) -> Release:
    record, certificate = read_paper(folder, "release.json"), read_paper(folder, "certificate.json")
    try:
        outcomes = {check["outcome"] for check in certificate["checks"]}
        vouches = certificate["digest"] == record["digest"] and certificate.get("seal") and outcomes
        if not vouches or outcomes - {"passed", "not_enough_data", "withdrawn"}:
            verdict = "refused"
        else:
            verdict = "provisional" if "not_enough_data" in outcomes else "certified"
        return Release(str(record["model"]), int(record["version"]), str(record["digest"]), verdict)
    except (ValueError, LookupError, TypeError) as error:
        raise ReleaseError(f"The release's record or certificate is damaged ({error!r}).") from error
