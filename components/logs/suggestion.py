"""Options for `softgate init` that would read a log as it was inspected."""

import re
from collections.abc import Sequence

from softgate.components.logs.channels import match


def patterns_for(chosen: Sequence[str], names: Sequence[str]) -> list[str]:
    """A few patterns that select `chosen` among `names`, and nothing else. None holds a comma."""
    patterns: list[str] = []
    wanted, covered = set(chosen), set[str]()
    for name in chosen:
        if name in covered:
            continue
        cuts = (found.start() for found in re.finditer(r"(?<=[/._:\[ ])|(?<=\D)(?=\d)", name))
        globs = (f"{_literal(name[:cut])}*" for cut in cuts)
        fitting = (
            glob for glob in globs if len(found := match(glob, names)) > 1 and wanted.issuperset(found)
        )
        patterns.append(next(fitting, _literal(name) if "," in name else name))
        covered.update(match(patterns[-1], names))
    return patterns


def _literal(text: str) -> str:
    return re.sub(r"[,*?]", "?", text)
