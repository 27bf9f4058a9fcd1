"""What an experiment has found so far, and its file."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from softgate.components.asbi.beliefs import Box, FlatMixture, Floats, Mixture
from softgate.edge.json_file import JsonFormat

FORMAT = JsonFormat(2, "It should be a saved experiment. Restore it, or start afresh.")


@dataclass(frozen=True)
class Search:
    best: int
    gains: tuple[float | None, ...]
    simulations: int = 0
    failed: int = 0
    pair_gain: float | None = None
    """Of the best two actions together, if the search looked ahead."""


@dataclass(frozen=True)
class Round:
    """What one probe taught."""

    action: tuple[float, ...]
    """(k,) the action that was run."""
    asked: int | None
    """Which of the actions `ask` gave, if it was called."""
    explained: bool
    """False if the simulator cannot reproduce the observation. The posterior is then unchanged."""
    strangeness: float
    """How unlike the simulations the observation is, where the strangest of them is 1."""
    learnt: float
    """The information gained in nats: the divergence of the new posterior from the old."""
    gains: tuple[float | None, ...]
    """Nats that each action was expected to teach, or None where it was not scored."""
    simulations: int
    """How many simulations the round ran."""
    failed: int
    """How many of the simulations raised or were not finite."""


@dataclass(frozen=True)
class Record:
    box: Box
    belief: Mixture
    rounds: tuple[Round, ...] = ()
    search: Search | None = None
    """For the next round, once it has been made."""

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, d) parameters in their own units. Nuisances come from their prior."""
        return self.box.theta(self.belief.sample(count, rng), rng)

    def save(self, path: Path) -> None:
        FORMAT.write(
            path,
            {
                "low": self.box.low.tolist(),
                "high": self.box.high.tolist(),
                "log": self.box.log.tolist(),
                "nuisance": self.box.nuisance.tolist(),
                "belief": {name: each.tolist() for name, each in asdict(self.belief).items()},
                "rounds": [asdict(each) for each in self.rounds],
                "search": self.search and asdict(self.search),
            },
        )

    @classmethod
    def load(cls, path: Path) -> "Record":
        with FORMAT.reading(path) as saved:
            box = Box.checked(saved["low"], saved["high"], saved.get("log"), saved.get("nuisance"))
            belief = _belief(**saved["belief"])
            z = belief.sample(1, np.random.default_rng(0))
            if z.shape[1] != box.inferred or not np.isfinite(belief.log_density(z)):
                raise ValueError("its belief is no density")
            rounds = tuple(Round(**_frozen(each)) for each in saved["rounds"])
            return cls(box, belief, rounds, saved["search"] and Search(**_frozen(saved["search"])))


def _belief(weights: list, means: list, roots: list, flat: list | None = None) -> Mixture:
    plain = Mixture(*(np.array(each, np.float64) for each in (weights, means, roots)))
    if flat is None:
        return plain
    belief = FlatMixture(plain.weights, plain.means, plain.roots, np.array(flat, np.bool_))
    if not belief.is_usable:
        raise ValueError("its belief lies outside the bounds")
    return belief


def _frozen(fields: dict) -> dict:
    return {name: tuple(each) if isinstance(each, list) else each for name, each in fields.items()}
