"""The bundle that the stages last built, with its certificate."""

import hashlib
import json
from dataclasses import dataclass

from softgate.components.benchmark.certificate import Certificate
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.releases import short


@dataclass(frozen=True)
class Candidate:
    bundle: Bundle
    certificate: Certificate

    @property
    def verdict(self) -> str:
        """The certificate's verdict. One that names another bundle vouches for nothing."""
        return self.certificate.verdict if self.certificate.digest == self.bundle.digest else "refused"

    @property
    def releasable(self) -> bool:
        return self.verdict != "refused" and self.certificate.seal is not None

    @property
    def grounds(self) -> list[str]:
        """Why the verdict is no better: a sentence for each check that holds it back."""
        if self.certificate.digest != self.bundle.digest:
            return [f"The certificate is for another bundle, {short(self.certificate.digest)}."]
        outcome = "failed" if self.verdict == "refused" else "not_enough_data"
        return [f"{c.name}: {c.explained}" for c in self.certificate.checks if c.outcome == outcome]

    @property
    def withdrawn(self) -> list[str]:
        """The capabilities that have failed their checks."""
        return [name for name, outcome in self.certificate.capabilities.items() if outcome == "withdrawn"]

    @property
    def withdrawals(self) -> list[str]:
        """A sentence for each check that has cost the gate a capability."""
        return [
            f"{c.capability} is withdrawn: {c.explained}"
            for c in self.certificate.checks
            if c.outcome == "withdrawn"
        ]

    @property
    def identity(self) -> str:
        """What a registered version stands for: a bundle and how each check ended, but not its timings."""
        checks = sorted((check.name, check.outcome) for check in self.certificate.checks)
        facts = [self.bundle.digest, self.verdict, self.certificate.scored_on, checks]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
