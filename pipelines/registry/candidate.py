"""The bundle that the stages last built, with its certificate."""

import hashlib
import json
from dataclasses import dataclass

from softgate.components.benchmark.certificate import Certificate
from softgate.edge.bundle import Bundle
from softgate.pipelines.registry.releases import short
from softgate.pipelines.workspace import Workspace


@dataclass(frozen=True)
class Candidate:
    bundle: Bundle
    certificate: Certificate

    @classmethod
    def load(cls, workspace: Workspace) -> "Candidate":
        return cls(Bundle.load(workspace.bundle), Certificate.load(workspace.certificate))

    @property
    def verdict(self) -> str:
        """The certificate's verdict. One that names another bundle vouches for nothing."""
        return self.certificate.verdict if self.certificate.digest == self.bundle.digest else "refused"

    @property
    def grounds(self) -> list[str]:
        """Why the verdict is no better: a sentence for each check that holds it back."""
        if self.certificate.digest != self.bundle.digest:
            return [f"The certificate is for another bundle, {short(self.certificate.digest)}."]
        outcome = "failed" if self.verdict == "refused" else "not_enough_data"
        return [f"{c.name}: {c.detail}" for c in self.certificate.checks if c.outcome == outcome]

    @property
    def identity(self) -> str:
        """What a registered version stands for: a bundle and how each check ended, but not its timings."""
        checks = sorted((check.name, check.outcome) for check in self.certificate.checks)
        return hashlib.sha256(json.dumps([self.bundle.digest, self.verdict, checks]).encode()).hexdigest()
