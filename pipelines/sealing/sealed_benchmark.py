"""The only code that reads the sealed part. The flow runs it in a process of its own, to get the memory back."""

from softgate.components.logs.stock import SealStock
from softgate.edge.bundle import Bundle
from softgate.edge.errors import SoftgateError
from softgate.pipelines.scoring import score
from softgate.pipelines.sealing.standing import look_ledger
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    ledger, stock = look_ledger(workspace), SealStock.load(workspace.seal_stock)
    if stock is None or not ledger.seal(stock.number).has_seen(Bundle.load(workspace.bundle).digest):
        raise SoftgateError("No look at the seal is on record for this bundle. `softgate run` takes one.")
    ledger.record_answer(stock.number, score(workspace, "sealed"))
