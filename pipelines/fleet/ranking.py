"""A fleet's robots in the order in which they need attention, by their trends."""

from collections.abc import Mapping
from typing import NamedTuple

from softgate.components.report.terminal import table
from softgate.components.report.trend_words import findings, plain
from softgate.components.trend.records import Trend
from softgate.edge.errors import InputError
from softgate.pipelines.trend.refresh import OF_DATA, workspace_trends
from softgate.pipelines.workspace.paths import Workspace


class Ranking(NamedTuple):
    robots: list[tuple[str, Trend]]
    """The most pressing first."""
    unranked: dict[str, str]
    """Why each of the other workspaces has no trend."""
    left_out: dict[str, list[str]]
    """For each workspace, why any file was not used."""

    def __str__(self) -> str:
        rows: list[tuple[str, ...]] = [
            (
                str(rank),
                name,
                trend.verdict,
                " ".join(findings(trend)) + " (From data/.)" * (OF_DATA in trend.notes),
            )
            for rank, (name, trend) in enumerate(self.robots, 1)
        ]
        rows += [("", name, "none", cause) for name, cause in self.unranked.items()]
        lines = [table([list(map(plain, row)) for row in rows], ("", "Robot", "Trend", "Finding"))]
        for name, problems in self.left_out.items():
            more = f" Its page lists {len(problems) - 1} more." * (len(problems) > 1)
            lines += [plain(f"Left out in {name}: {first}{more}") for first in problems[:1]]
        return "\n".join(lines)


def rank(workspaces: Mapping[str, Workspace]) -> Ranking:
    """It also brings each one's page up to date."""
    robots, unranked, left_out = [], {}, dict[str, list[str]]()
    for name, workspace in workspaces.items():
        try:
            found, left_out[name], _ = workspace_trends(workspace)
        except InputError as error:
            unranked[name] = str(error)
        else:
            robots += [(f"{name}/{each.name}" if each.name else name, each) for each in found]
    return Ranking(sorted(robots, key=lambda each: each[1].urgency), unranked, left_out)
