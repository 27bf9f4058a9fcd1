"""The candidate's final certificate, from what is on record. Nothing here scores or writes."""

from dataclasses import dataclass, replace
from datetime import datetime

from softgate.components.benchmark.certificate import Certificate, SealedLook
from softgate.components.benchmark.checks import certify, spoken
from softgate.components.benchmark.scorecard import Scorecard
from softgate.components.benchmark.seal_summary import SealState, SealSummary
from softgate.components.seal.drift import find_drift
from softgate.components.seal.judging import combine, unsealed, with_run_spread
from softgate.components.seal.looks import Answer
from softgate.edge.bundle import Bundle
from softgate.edge.errors import InputError
from softgate.pipelines.registry.candidate import Candidate
from softgate.pipelines.sealing.standing import Standing, look_ledger
from softgate.pipelines.workspace import Workspace


@dataclass(frozen=True)
class Assessment:
    candidate: Candidate
    """With its final certificate."""
    seal: SealSummary
    standing: Standing
    answer: Answer | None = None
    due: bool = False
    """Whether the candidate has earned a look and can be given one."""


def assess(workspace: Workspace, now: datetime) -> Assessment:
    standing = Standing.read(workspace, now)
    if standing is None:
        raise InputError(f"{workspace.seal_stock} is missing. `softgate run` writes it.")
    bundle, validation = Bundle.load(workspace.bundle), Certificate.load(workspace.certificate)
    stock, history = standing.stock, standing.history

    def summary(state: SealState, finding: str) -> SealSummary:
        used, allowed = len(history.looks), standing.settings.max_looks
        return SealSummary(
            state,
            finding,
            stock.number,
            stock.sealed_s,
            used,
            allowed,
            standing.retires_on,
            remedy=standing.advice,
        )

    def held_back(seal: SealSummary, due: bool = False) -> Assessment:
        return Assessment(Candidate(bundle, unsealed(validation, seal.finding)), seal, standing, due=due)

    if (candidate := Candidate(bundle, validation)).verdict == "refused":
        finding = "The validation logs refused this gate, so it was not scored on the sealed ones."
        return Assessment(candidate, summary("not_scored", finding), standing)

    if answer := look_ledger(workspace).answer(bundle.digest):
        card = Scorecard.load(workspace.benchmark)
        # Speed owes nothing to the logs, and one busy moment must not be held against a bundle for good.
        blind = with_run_spread(replace(answer.card, latency=card.latency), card)
        sealed, drift = certify(blind, workspace.settings.release, bundle.rate_hz), find_drift(card, blind)
        look = SealedLook(answer.seal, answer.count, answer.look.at.isoformat(), drift)
        finding = (
            f"Look {answer.count} at seal {answer.seal}, on {answer.look.at:%Y-%m-%d}, scored this gate on "
            f"{spoken(answer.card.scored_s)} of sealed logs."
        )
        seal = replace(summary("scored", finding), checks=sealed.checks, drift=drift)
        candidate = Candidate(bundle, combine(validation, sealed, look))
        # More hours may settle what was open. They cannot undo a refusal.
        again = candidate.verdict == "provisional" and answer.is_outgrown(stock.number, stock.sealed_s)
        return Assessment(candidate, seal, standing, answer, due=again and not standing.spent)

    if stock.missing_s:
        if stock.number == 1:
            return held_back(summary("waiting", "The logs that were sealed are gone from data/."))
        finding = (
            f"Seal {stock.number - 1} has retired, and there are too few logs that no model has trained on "
            f"to open seal {stock.number}."
        )
        return held_back(summary("waiting", finding))
    if history.retired or (standing.spent and not history.has_seen(bundle.digest)):
        seal = summary("waiting", f"Seal {stock.number} has retired, and scores no new gate.")
        return held_back(
            replace(seal, remedy="`softgate run` trains again with its runs, and starts the next seal.")
        )
    return held_back(summary("not_scored", "This gate has not been scored on the sealed logs yet."), due=True)
