"""A twin with what is known of its parameters: a recalibration's posterior, or else their guesses."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from softgate.components.logs.episodes import Corpus
from softgate.components.twin.fit_file import Fit
from softgate.components.twin.interface import Floats, Parameter, Twin
from softgate.components.twin.loading.settings import TwinSettings
from softgate.components.twin.loading.sources import load_twin

_DOUBT = 0.05  # of a parameter's range: the standard deviation of a draw around its guess
_SETTLING_S, _SETTLING_TICKS = 2.0, 40


def _drawn(parameter: Parameter, count: int, rng: np.random.Generator) -> Floats:
    values = np.array([parameter.low, parameter.high, parameter.guess])
    low, high, guess = np.log(values) if parameter.log else values
    drawn = (
        rng.uniform(low, high, count)
        if parameter.nuisance
        else rng.normal(guess, _DOUBT * (high - low), count)
    )
    return (np.exp(drawn) if parameter.log else drawn).clip(parameter.low, parameter.high)


def most_central(rows: Floats, parameters: Mapping[str, Parameter]) -> Floats:
    """The row that is nearest to the others: their mean could lie between two modes."""
    scaled = rows / [each.high - each.low for each in parameters.values()]
    return rows[np.linalg.norm(scaled[:, None] - scaled, axis=2).sum(axis=1).argmin()]


@dataclass(frozen=True)
class FittedTwin:
    twin: Twin
    settings: TwinSettings
    fit: Fit | None = None
    """A parameter that it lacks, such as one that was added later, keeps its guess."""

    @property
    def name(self) -> str:
        return str(self.settings.name)

    @property
    def posterior(self) -> list[dict[str, float]]:
        return self.fit.draws if self.fit else []

    @property
    def settling_ticks(self) -> int:
        if self.settings.settling_s is None:
            return max(round(_SETTLING_S * self.twin.rate_hz), _SETTLING_TICKS)
        return max(round(self.settings.settling_s * self.twin.rate_hz), 1)

    def _row(self, values: Mapping[str, float]) -> list[float]:
        """NaN where the values say nothing."""
        return [
            np.nan if each.nuisance else values.get(name, np.nan)
            for name, each in self.twin.parameters.items()
        ]

    @property
    def _rows(self) -> Floats:
        return np.array([self._row(each) for each in self.posterior or [{}]])

    @property
    def typical(self) -> Floats:
        """(parameters,) one healthy robot, with its nuisances at their guesses."""
        rows, guesses = self._rows, [each.guess for each in self.twin.parameters.values()]
        return most_central(np.where(np.isnan(rows), guesses, rows), self.twin.parameters)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, parameters) healthy robots."""
        rows = self._rows
        theta = rows[rng.integers(len(rows), size=count)]
        for column, parameter in zip(theta.T, self.twin.parameters.values(), strict=True):
            column[:] = np.where(np.isnan(column), _drawn(parameter, count, rng), column)
        return theta


def fit_twin(settings: TwinSettings, logs: Corpus, root: Path, fit: Fit | None = None) -> FittedTwin:
    """Load the twin. A `fit` that was made with another simulator is left out."""
    own = fit if fit and fit.simulator == settings.name else None
    return FittedTwin(load_twin(settings, logs, root), settings, own)
