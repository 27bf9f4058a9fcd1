"""The only code that reads the sealed set. The flow runs it in a process of its own, to get the memory back."""

from softgate.components.logs.split.ledger import SealStock
from softgate.edge.errors import SoftgateError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.scoring import score
from softgate.pipelines.sealing.status import look_ledger
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    ledger, stock = look_ledger(workspace), SealStock.load(workspace.seal_stock)
    if stock is None or not ledger.seal(stock.number).has_seen(Bundle.load(workspace.bundle).digest):
        raise SoftgateError("No look at the seal is on record for this bundle. `softgate run` takes one.")
    ledger.record_answer(stock.number, score(workspace, "sealed"))
