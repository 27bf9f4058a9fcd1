"""Checks that labels name parts that the robot has."""

from collections.abc import Sequence
from dataclasses import replace

from softgate.components.augmentation.pairing import counts
from softgate.components.augmentation.settings import WearSettings
from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.degraded.kinds import spelling
from softgate.components.logs.episodes import Episode
from softgate.components.logs.readers.table import listing
from softgate.components.wear_kinds import KINDS
from softgate.edge.errors import InputError
from softgate.edge.faults import DELAY, Fault


class PartNames:
    """What a label may call a part. Where no command drives anything, any name will do."""

    def __init__(self, wear: WearSettings, commands: Sequence[str], episodes: Sequence[Episode]) -> None:
        """`episodes` show which of the steered `commands` are mere counters."""
        stated = {name: part.command for name, part in wear.parts.items()}
        parts = stated or {name: name for name in commands}
        self.parts = list(parts)
        self._open = not stated and all(counts(episodes, index) for index in range(len(commands)))
        self._aliases = {
            spelling(alias): name
            for side in (parts.values(), parts)
            for alias, name in zip(side, parts, strict=True)
        }

    def known(self, part: str) -> str | None:
        """The part as the robot spells it, or as it was first called. None if the robot has no such part."""
        if part in self.parts:
            return part
        if self._open and part.strip() and part.isprintable():
            return self._aliases.setdefault(spelling(part), part.strip())
        return self._aliases.get(spelling(part))

    @property
    def choices(self) -> str:
        return "Name it in printable text" if self._open else f"The parts are {listing(self.parts)}"

    def implied(self, kind: str) -> str | None:
        """Built-in wear of a robot that has one part is in that part."""
        only = len(self.parts) == 1 and not self._open and kind in KINDS and kind != DELAY
        return self.parts[0] if only else None


def with_known_parts(runs: Sequence[WornRun], wear: WearSettings, commands: Sequence[str]) -> list[WornRun]:
    """The runs, with one spelling for each kind and each part. A part may also be called by its command."""
    if not runs:
        return []
    names = PartNames(wear, commands, [episode for run in runs for episode in run.episodes])
    kinds: dict[str, str] = {}
    known = []
    for run in runs:
        kind, typed = run.fault
        part = names.implied(kind) if typed is None else names.known(typed)
        if typed is not None and part is None:
            raise InputError(
                f"{run.episodes[0].source} is labelled with the part {typed!r}, which the robot does not have. "
                f"{names.choices}. Correct the label, leave its part out, or add the part to wear.parts in params.yaml."
            )
        known.append(replace(run, fault=Fault(kinds.setdefault(spelling(kind), kind), part)))
    return known
