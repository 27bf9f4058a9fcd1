"""Checks that labels name parts that the robot has."""

from collections.abc import Sequence
from dataclasses import replace

from softgate.components.augmentation.runs import WornRun
from softgate.components.augmentation.settings import WearSettings
from softgate.components.logs.readers.table import listing
from softgate.edge.errors import InputError


def with_known_parts(runs: Sequence[WornRun], wear: WearSettings, commands: Sequence[str]) -> list[WornRun]:
    """The runs, with each part spelt as the robot's is. A part may also be called by its command."""
    parts = {name: part.command for name, part in wear.parts.items()} or {name: name for name in commands}
    aliases = {
        alias.casefold(): name
        for side in (parts.values(), parts)
        for alias, name in zip(side, parts, strict=True)
    }
    known = []
    for run in runs:
        part = run.fault.part
        if part is not None and part not in parts:
            if part.casefold() not in aliases:
                choices = f"The parts are {listing(list(parts))}" if parts else "Without commands it has none"
                raise InputError(
                    f"{run.episodes[0].source} is labelled with the part {part!r}, which the robot does not have. "
                    f"{choices}. Correct the label, leave its part out, or add the part to wear.parts in params.yaml."
                )
            part = aliases[part.casefold()]
        known.append(replace(run, fault=run.fault._replace(part=part)))
    return known
