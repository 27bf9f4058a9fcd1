"""Where a workspace's seal stands, and what it says of the candidate. Nothing here scores or writes."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from softgate.components.benchmark.certificate import Certificate, SealedLook, SealState, SealSummary
from softgate.components.benchmark.certification.checks import certify, spoken
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.logs.split.ledger import SealStock
from softgate.components.seal.compare import combine, find_drift, unsealed, with_run_spread
from softgate.components.seal.looks import Answer, LookLedger, Seal
from softgate.components.seal.settings import SealSettings
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.candidate import Candidate
from softgate.pipelines.workspace.paths import Workspace

_FEW_LOOKS, _SOON = 3, timedelta(days=14)


def look_ledger(workspace: Workspace) -> LookLedger:
    return LookLedger(workspace.looks, workspace.state / "seal.lock")


@dataclass(frozen=True)
class SealStatus:
    stock: SealStock
    history: Seal
    settings: SealSettings
    now: datetime

    @classmethod
    def read(cls, workspace: Workspace, now: datetime) -> "SealStatus | None":
        """None until the split stage has run."""
        stock = SealStock.load(workspace.seal_stock)
        if stock is None:
            return None
        return cls(stock, look_ledger(workspace).seal(stock.number), workspace.settings.seal, now)

    @property
    def spent(self) -> bool:
        return self.history.is_spent(self.settings, self.now)

    @property
    def retires_on(self) -> date | None:
        expiry = self.history.expiry(self.settings)
        return expiry.date() if expiry and not self.spent else None

    def __str__(self) -> str:
        stock, used = self.stock, len(self.history.looks)
        if stock.missing_s:
            return f"number {stock.number} is not open: it has {spoken(stock.sealed_s)} of fresh logs"
        if self.spent:
            end = "retired (its runs join the next training)"
        elif used:
            end = f"retires on {self.retires_on}"
        else:
            end = f"lasts {self.settings.max_days} days from the first"
        looks = f"{used} of {self.settings.max_looks} looks used"
        reserve = f"; {spoken(stock.reserve_s)} in reserve for the next" if stock.reserve_s else ""
        return f"number {stock.number}, {spoken(stock.sealed_s)} of logs, {looks}, {end}{reserve}"

    @property
    def advice(self) -> str | None:
        """What to do if promotion is waiting for fresh logs, or soon will be."""
        stock, expiry = self.stock, self.history.expiry(self.settings)
        if stock.missing_s:
            return (
                f"Record at least {spoken(stock.missing_s)} of the healthy robot, put the log in data/ under a new "
                "name, and type `softgate run`. Copies and edits of earlier logs do not count."
            )
        looks_left = self.settings.max_looks - len(self.history.looks)
        if stock.next_missing_s and expiry and (looks_left <= _FEW_LOOKS or expiry - self.now <= _SOON):
            when = "Before the next change of settings" if self.spent else "When this seal has retired"
            return (
                f"The next seal needs {spoken(stock.next_missing_s)} more of logs that no model has trained on. "
                f"{when}, add a new recording of the healthy robot to data/, or promotion will wait for one."
            )
        return None


@dataclass(frozen=True)
class Assessment:
    candidate: Candidate
    """With its final certificate."""
    seal: SealSummary
    standing: SealStatus
    answer: Answer | None = None
    due: bool = False
    """Whether the candidate should be scored on the seal now, and the seal can still score it."""


def assess(workspace: Workspace, now: datetime) -> Assessment:
    """The candidate's final certificate and the state of the seal, from what is on record."""
    standing = SealStatus.read(workspace, now)
    if standing is None:
        raise InputError(f"{workspace.seal_stock} is missing. `softgate run` writes it.")
    bundle, validation = Bundle.load(workspace.bundle), Certificate.load(workspace.certificate)
    stock, history = standing.stock, standing.history

    def summary(state: SealState, finding: str) -> SealSummary:
        used, allowed = len(history.looks), standing.settings.max_looks
        retires_on, remedy = standing.retires_on, standing.advice
        return SealSummary(
            state, finding, stock.number, stock.sealed_s, used, allowed, retires_on, remedy=remedy
        )

    def held_back(seal: SealSummary, due: bool = False) -> Assessment:
        return Assessment(Candidate(bundle, unsealed(validation, seal.finding)), seal, standing, due=due)

    if (candidate := Candidate(bundle, validation)).verdict == "refused":
        finding = "The validation logs refused this gate, so it was not scored on the sealed ones."
        return Assessment(candidate, summary("not_scored", finding), standing)

    if answer := look_ledger(workspace).answer(bundle.digest):
        card = Scorecard.load(workspace.benchmark)
        # Latency does not depend on the logs, and one busy moment must not count against a bundle for good.
        sealed_card = with_run_spread(replace(answer.card, latency=card.latency), card)
        sealed, drift = (
            certify(sealed_card, workspace.settings.release, bundle.rate_hz),
            find_drift(card, sealed_card),
        )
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
