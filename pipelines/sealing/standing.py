"""Where a workspace's seal stands at one moment, and what its owner should do about it."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from softgate.components.benchmark.checks import spoken
from softgate.components.logs.stock import SealStock
from softgate.components.seal.looks import LookLedger, Seal
from softgate.components.seal.settings import SealSettings
from softgate.pipelines.workspace import Workspace

_FEW_LOOKS, _SOON = 3, timedelta(days=14)


def look_ledger(workspace: Workspace) -> LookLedger:
    return LookLedger(workspace.looks, workspace.state / "seal.lock")


@dataclass(frozen=True)
class Standing:
    stock: SealStock
    history: Seal
    settings: SealSettings
    now: datetime

    @classmethod
    def read(cls, workspace: Workspace, now: datetime) -> "Standing | None":
        """None until the split has been cut."""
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
