"""How a learned supervisor did against the thresholds, as `supervisor.json` holds it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from softgate.components.benchmark.statistics import Estimate
from softgate.edge.atomic import write_json
from softgate.edge.json_file import JsonFormat
from softgate.edge.runtime.bundle import policy_from
from softgate.edge.trust.policy import Policy


@dataclass(frozen=True)
class PolicyComparison:
    advantage: Estimate
    """The policy's mean reward less that of the thresholds."""
    doubt: float
    """The share of healthy cycles that the policy kept out of trust."""
    allowed_doubt: float
    """The budget for that, or the thresholds' own share if it is larger."""
    entered: dict[str, Any]
    """Its key `policy` holds the policy, as a bundle's thresholds do."""
    failures: tuple[int, int] | None = None
    """Where there is a twin to steer: the tasks that the policy failed, and those that the thresholds did."""

    @property
    def won(self) -> bool:
        own, theirs = self.failures or (0, 0)
        return (self.advantage.low or 0.0) > 0 and self.doubt <= self.allowed_doubt and own <= theirs

    @property
    def policy(self) -> Policy:
        return policy_from(self.entered["policy"])


def save_comparison(path: Path, comparison: PolicyComparison | None) -> None:
    """None means that no policy was trained."""
    write_json(path, comparison and asdict(comparison))


def load_comparison(path: Path) -> PolicyComparison | None:
    with JsonFormat(1).refusing_damage(path):
        return TypeAdapter(PolicyComparison | None).validate_json(path.read_bytes())
