"""Split bags whose files `splits.json` knows one by one. Their rows keep their sets when they are read as one."""

from collections.abc import Sequence

from softgate.components.logs.episodes import SplitBag
from softgate.components.logs.split.ledger import Ledger, PlacedLog, Recorded

Span = tuple[int, int, Recorded]


def with_split_bags(ledger: Ledger, bags: Sequence[SplitBag]) -> Ledger:
    """The ledger, in which the entry for each bag's first known file stands for the whole bag."""
    logs, degraded = list(ledger.logs), list(ledger.degraded)
    for bag in bags:
        known = {log.digest: log for log in logs}
        if bag.digest not in known and (placed := [known[part] for part in bag.parts if part in known]):
            spans = [
                span
                for at, part in enumerate(bag.parts)
                for span in _moved(
                    known[part].spans if part in known else [(0, bag.edges[-1], "train")], bag, at
                )
            ]
            logs[logs.index(placed[0])] = PlacedLog(
                digest=bag.digest, name=placed[0].name, spans=tuple(spans)
            )
        for index, log in enumerate(degraded):
            if log.digest in bag.parts:
                moved = tuple(_moved(log.spans, bag, bag.parts.index(log.digest)))
                degraded[index] = PlacedLog(digest=bag.digest, name=log.name, spans=moved)
    return ledger.model_copy(update={"logs": tuple(logs), "degraded": tuple(degraded)})


def _moved(spans: Sequence[Span], bag: SplitBag, part: int) -> list[Span]:
    first, last = bag.edges[part : part + 2]
    return [
        (first + start, min(first + stop, last), place)
        for start, stop, place in spans
        if first + start < last
    ]
