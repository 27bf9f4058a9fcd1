"""What one robot will run."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from softgate.edge.delivery.papers import Release, read_paper, read_release
from softgate.edge.errors import InputError, ReleaseError

_CHANNELS = ("sensors", "commands", "context", "rate_hz")


@dataclass(frozen=True)
class Device:
    """A name, channels or a rate that is None must stay as it is in the release before."""

    key: str
    """The file of pinned public keys."""
    allow_provisional: bool = False
    budget_ms: float | None = None
    model: str | None = None
    sensors: list[str] | None = None
    commands: list[str] | None = None
    context: list[str] | None = None
    rate_hz: float | None = None

    def __post_init__(self) -> None:
        for name in ("budget_ms", "rate_hz"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be above 0, not {value}.")

    def admit(self, folder: Path, before: Path | None = None) -> Release:
        """Judge a release whose signature has been verified."""
        release, found = read_release(folder), _identity(folder)
        if release.verdict == "refused":
            raise ReleaseError(f"{release}: its certificate does not vouch for it, so no robot may run it.")
        if read_paper(folder, "manifest.json").get("digest") != release.digest:
            raise ReleaseError(f"{release}: the bundle is not the one that its certificate names.")
        usual = _identity(before) if before else found
        for name, value in found.items():
            wanted = usual[name] if getattr(self, name) is None else getattr(self, name)
            if value != wanted:
                raise ReleaseError(
                    f"{release} is for another robot: it has {name} {value!r}, not {wanted!r}."
                )
        if release.verdict == "provisional" and not self.allow_provisional:
            raise ReleaseError(
                f"{release}: this robot takes certified releases only. Opt in with allow_provisional=True, or "
                "--allow-provisional."
            )
        return release


def _identity(folder: Path) -> dict[str, Any]:
    manifest = read_paper(folder, "manifest.json")
    return {"model": read_release(folder).model, **{name: manifest.get(name, []) for name in _CHANNELS}}
