"""The folds' models and gates on disk, and each gate with the logs that it has never seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.augmentation.worn_runs import split_worn_runs
from softgate.components.benchmark.certification.comparison import Spans, spans_of
from softgate.components.benchmark.held_out import HeldOut, familiar
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.limits.thresholds import FoldLogs, fold_logs
from softgate.edge.atomic import atomic_folder
from softgate.edge.json_file import JsonFormat
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate
from softgate.edge.trust.residuals import TrustLimits
from softgate.pipelines.workspace.paths import Workspace

FORMAT = JsonFormat(1)
_INDEX = "folds.json"


@dataclass(frozen=True)
class FoldGates:
    bundles: Sequence[Bundle]
    spans: Sequence[Spans]
    """The rows of the healthy logs and of the worn runs that each has held out."""
    unit: str
    """What was held out whole: "day", "run" or "block"."""
    levels: tuple[float, float]
    """The candidate's hedge and fallback thresholds as fitted to the budgets, before the search moved them."""

    @classmethod
    def of(cls, held_out: Sequence[HeldOut], unit: str, trust: TrustLimits) -> "FoldGates":
        spans = [
            spans_of([*each.logs.episodes, *(e for run in each.worn for e in run.episodes)])
            for each in held_out
        ]
        return cls([each.gate.engine.bundle for each in held_out], spans, unit, (trust.hedge, trust.fallback))

    def save(self, folder: Path) -> None:
        with atomic_folder(folder) as scratch:
            FORMAT.write(scratch / _INDEX, {"spans": self.spans, "unit": self.unit, "levels": self.levels})
            for number, bundle in enumerate(self.bundles):
                bundle.save(scratch / str(number))

    @classmethod
    def load(cls, folder: Path, shipped: Bundle) -> "FoldGates":
        """Each gate takes over what was decided later for the `shipped` one: its claims and its rule for the weight."""
        with FORMAT.reading(folder / _INDEX) as index:
            (hedge, fallback), final, bundles = index["levels"], shipped.thresholds, []
        for number in range(len(index["spans"])):
            fold = Bundle.load(folder / str(number))
            own = fold.thresholds.trust
            lower, upper = (
                own.hedge * final.trust.hedge / hedge,
                own.fallback * final.trust.fallback / fallback,
            )
            moved = fold.thresholds.moved(lower, max(upper, 1.01 * lower), final.easing)
            bundles.append(Bundle(fold.model, replace(moved, claims=final.claims, policy=final.policy)))
        return cls(bundles, index["spans"], index["unit"], (hedge, fallback))


def with_logs(workspace: Workspace, bundles: Sequence[Bundle], logs: Sequence[FoldLogs]) -> list[HeldOut]:
    """Each fold's gate with its logs and worn runs. The temperature is off, or it would hide a poor model."""
    shares = split_worn_runs(load_worn_runs(workspace.degraded("train")), len(bundles))
    return [
        HeldOut(Gate(bundle, recalibrate=False), own.learned, own.held_out, worn)
        for bundle, own, (_, worn) in zip(bundles, logs, shares, strict=True)
    ]


def only_familiar(held_out: Sequence[HeldOut]) -> list[HeldOut]:
    """Drop the held-out logs whose work is unfamiliar to their fold, unless that would leave none."""
    kept = [familiar(each) for each in held_out]
    return kept if any(each.logs.episodes for each in kept) else list(held_out)


def cross_validation(workspace: Workspace, folds: FoldGates) -> list[HeldOut]:
    logs = fold_logs(
        load_corpus(workspace.subset("train")), [each.model for each in folds.bundles], workspace.root
    )
    return only_familiar(with_logs(workspace, folds.bundles, logs))
