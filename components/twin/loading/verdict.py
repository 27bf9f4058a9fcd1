"""Whether a twin fits the logs well enough to be used, and with which parameters."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from softgate.components.logs.episodes import Corpus
from softgate.components.twin.check import check_twin
from softgate.components.twin.loading.fitted import FittedTwin
from softgate.components.twin.loading.wear_check import StatedWear, with_wear_checked
from softgate.edge.json_file import JsonFormat

FORMAT = JsonFormat(1)


@dataclass(frozen=True)
class Verdict:
    name: str
    digest: str
    """Of the twin's files and settings."""
    fits: bool
    why: str
    recalibration: int | None
    """The one whose posterior was judged; None for the parameters' guesses."""
    shows: list[str]
    """The kinds of wear."""
    steps: bool

    def __str__(self) -> str:
        values = f"fitted by recalibration {self.recalibration}" if self.recalibration else "at their guesses"
        said = f"{self.name} was run with its parameters {values}. {self.why}"
        if self.fits:
            return said
        return (
            f"{said} So it is not used, and nothing is claimed on its word. `softgate twin check` shows it beside the "
            "logs, and `softgate recalibrate` fits its parameters."
        )


def judge(fitted: FittedTwin, logs: Corpus, digest: str, stated: StatedWear) -> Verdict:
    """A posterior that no longer fits, as after an edit to the twin, gives way to guesses that do."""

    def verdict(own: FittedTwin) -> Verdict:
        found, kinds = check_twin(own.twin, logs, own.typical), [each.kind for each in own.twin.faults]
        found = with_wear_checked(found, own.twin, own.typical, logs, stated)
        number = own.fit.recalibration if own.fit else None
        return Verdict(
            own.name, digest, found.fits, found.why, number, [*dict.fromkeys(kinds)], own.twin.steps
        )

    first = verdict(fitted)
    if fitted.fit and not first.fits and (second := verdict(replace(fitted, fit=None))).fits:
        return second
    return first


def save_verdict(path: Path, verdict: Verdict | None) -> None:
    FORMAT.write(path, {"twin": asdict(verdict) if verdict else None})


def load_verdict(path: Path) -> Verdict | None:
    """None if there is no twin, or if the workspace was last run by a release that did not judge it."""
    if not path.exists():
        return None
    with FORMAT.reading(path) as content:
        return Verdict(**content["twin"]) if content["twin"] else None
