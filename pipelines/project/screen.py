"""Holding aside the new logs on which the champion raises the alarm, until a person says what they are."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from softgate.components.benchmark.certification.sensitivity import same_channels
from softgate.components.field.screen import Screen, SuspectLog, logs_of
from softgate.components.logs.episodes import Corpus
from softgate.components.logs.folders import FALSE_ALARMS, category_of
from softgate.components.logs.split.ledger import DoubtedLog, read_ledger, write_ledger
from softgate.components.logs.split.rows import origin_of
from softgate.components.logs.split.split_bags import with_split_bags
from softgate.components.report.suspects import name
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.registry.local_versions import is_of_another_robot
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import champion_folder, read_champion


class Screening(NamedTuple):
    held: Sequence[DoubtedLog] = ()
    """The logs that it newly holds aside."""
    notes: Sequence[str] = ()
    """One for each log that the champion could not judge."""


def _champion(workspace: Workspace, corpus: Corpus) -> Bundle | None:
    """The champion, if it can judge these logs. If not, no challenger can be compared with it or is promoted."""
    try:
        bundle, release = Bundle.load(champion_folder(workspace)), read_champion(workspace)
    except InputError:
        return None
    outdated = release and is_of_another_robot(workspace, release)
    return bundle if same_channels(bundle, corpus) and not outdated else None


def _entry(doubt: SuspectLog, rate_hz: float) -> DoubtedLog:
    when = (
        "when it is replayed with the other new logs"
        if doubt.after_s is None
        else f"after {doubt.after_s:.0f} s"
    )
    if (doubt.after_s or 0.0) * rate_hz > sum(map(len, doubt.log)):
        when += " of playing it over and over"
    finding = f"The champion raises the alarm {when}: {name(doubt.suspect)}."
    return DoubtedLog(digest=origin_of(doubt.log[0]).digest, name=doubt.log[0].source, finding=finding)


def screen_new_logs(workspace: Workspace, corpus: Corpus, only: Collection[str] | None = None) -> Screening:
    """Hold aside the new logs of `corpus` that raise the alarm. `only` limits this to some digests.

    A false alarm's recording is exempt: a person has judged that very alarm. The caller holds the run's lock.
    """
    if (ledger := read_ledger(workspace.ledger)) is None:
        return Screening()
    sources = {origin_of(each).digest: each.source for each in corpus.episodes}
    # A question about a log that has gone, or has been labelled, is dropped.
    standing = [
        log.model_copy(update={"name": sources.get(log.digest, log.name)})
        for log in ledger.doubted
        if log.answer or log.digest in sources
    ]
    known = {log.digest for log in with_split_bags(ledger, corpus.split_bags).logs} | {
        log.digest for log in standing
    }
    new = {
        each for each in only or sources if each in sources and category_of(sources[each]) != FALSE_ALARMS
    } - known
    bundle = _champion(workspace, corpus) if new else None
    screen = Screen(bundle, corpus) if bundle else None
    doubts = screen.doubts(logs_of(corpus, new)) if screen else []
    held = [_entry(each, corpus.rate_hz) for each in doubts]
    if (doubted := (*standing, *held)) != ledger.doubted:
        write_ledger(ledger.model_copy(update={"doubted": doubted}), workspace.ledger)
    notes = [
        f"The champion could not check all of {log[0].source} for wear, because its commands are unfamiliar or "
        "its readings are missing. It is taken as healthy. If the robot was worn, label it or move it away."
        for log in (screen.unheard if screen else ())
    ]
    return Screening(held, notes)
