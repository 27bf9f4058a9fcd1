"""The benchmark: a bundle, run by the edge runtime on logs that it has never seen."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from softgate.components.benchmark.arx import Arx, ArxFitter, error_covariance, hold_forecast
from softgate.components.benchmark.cases import (
    Case,
    Forecasts,
    choose_cases,
    draw_from,
    excerpts,
    gate_forecasts,
)
from softgate.components.benchmark.certification.behaviour import doubled, measure_behaviour
from softgate.components.benchmark.certification.forecasts import embed_trajectories, measure_fidelity
from softgate.components.benchmark.certification.scorecard import (
    Energy,
    Fidelity,
    Scorecard,
    TrajectoryDistances,
)
from softgate.components.benchmark.held_out import HeldOut, Units
from softgate.components.benchmark.settings import BenchmarkSettings
from softgate.components.benchmark.statistics import Sampling, paired_distance, pooled_distance, ratio_of_sums
from softgate.components.benchmark.wear.results import WearCard
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.logs.episodes import Corpus
from softgate.components.threads import one_thread
from softgate.edge.errors import InputError
from softgate.edge.runtime.gate import Gate
from softgate.edge.runtime.latency import Latency, measure_latency

_COVARIANCE_CASES = 300
_FEWEST_CASES = 3
_TRAJECTORIES = 200
_TIMED_TICKS = 10_000


class EnergyScores(NamedTuple):
    """One score for each case, in standard deviations. Lower is better."""

    teacher: NDArray[np.float64]
    student: NDArray[np.float64]
    arx: NDArray[np.float64]


def energy_score(draws: NDArray[np.float64], truth: NDArray[np.float64]) -> NDArray[np.float64]:
    """E|X - y| - ½ E|X - X'|, without bias, from draws (draws, cases, S) over the sensors that `truth` has."""
    misses = np.where(np.isfinite(truth), draws - truth, 0.0)
    between = np.array([pdist(misses[:, case]).mean() for case in range(len(truth))])
    return np.linalg.norm(misses, axis=-1).mean(axis=0) - 0.5 * between


def energy_scores(
    gate: Gate,
    teacher: Teacher,
    arx: Arx,
    arx_covariance: NDArray[np.float64],
    cases: Sequence[Case],
    draws: int,
    seed: int,
) -> EnergyScores:
    """Score each case's last row."""
    rng = np.random.default_rng(seed)
    truth = np.array([case.truth[-1] for case in cases])
    spread = teacher.linear.spread[: truth.shape[1]]
    mean, std, freedom, correlation = (each[:, -1] for each in gate_forecasts(gate, cases))
    noise = rng.multivariate_normal(
        np.zeros(len(spread)), arx_covariance / np.outer(spread, spread), (draws, len(cases)), method="eigh"
    )
    samples = (
        teacher.sample_last_rows(
            [case.window for case in cases], np.isfinite(truth), len(cases[0].truth), draws, seed
        ),
        mean + draw_from(std, freedom, correlation, rng.standard_normal((draws, *mean.shape))),
        arx.forecast(cases)[:, -1] + spread * noise,
    )
    return EnergyScores(*(energy_score(each / spread, truth / spread) for each in samples))


class Benchmark:
    """The gate that ships, its teacher, and an ARX baseline tuned on the logs that they trained on."""

    def __init__(
        self, gate: Gate, teacher: Teacher, training: Corpus, settings: BenchmarkSettings, seed: int
    ) -> None:
        self.gate, self.teacher, self.training = gate, teacher, training
        self.settings, self.seed = settings, seed
        self.linear = gate.engine.machine.linear
        self.horizon = len(self.linear.error) - 1
        self._fitter = ArxFitter(training, self.horizon)
        self.arx = self._fitter.fit(training)

    def _cases(self, corpus: Corpus, ahead: int, most: int) -> list[Case]:
        return choose_cases(corpus, self.linear, ahead, self.horizon, most)

    def _scored_cases(
        self, corpora: Sequence[Corpus], ahead: int, at_most: float = math.inf
    ) -> list[list[Case]]:
        """For each corpus. They reach as far ahead as asked, or as the episodes allow."""
        ticks = sum(corpus.ticks for corpus in corpora)
        most = min(self.settings.forecasts or np.clip(ticks // (2 * self.horizon), 150, 1000), at_most)
        while ahead:
            cases = [self._cases(corpus, ahead, math.ceil(most * corpus.ticks / ticks)) for corpus in corpora]
            if sum(map(len, cases)) >= _FEWEST_CASES:
                return cases
            ahead //= 2
        raise InputError(
            f"Too little data: the logs to be scored last {ticks / self.gate.rate_hz:.3g} s and hold fewer than "
            f"{_FEWEST_CASES} forecasts that can be scored. Add more healthy logs to data/."
        )

    def fidelity(self, held_out: Sequence[HeldOut], independent: float) -> Fidelity:
        """Forecast accuracy. Each gate is compared with an ARX model that was fitted to the same logs."""
        parts, cases = [], []
        for each, own in zip(
            held_out, self._scored_cases([each.logs for each in held_out], self.horizon), strict=True
        ):
            if own:
                arx = self.arx if each.learned is self.training else self._fitter.fit(each.learned)
                parts.append((*gate_forecasts(each.gate, own), arx.forecast(own), hold_forecast(arx, own)))
                cases += own
        *forecasts, linear, hold = map(np.concatenate, zip(*parts, strict=True))
        sampling = Sampling(
            independent, Units(each.logs for each in held_out).of(case.window for case in cases)
        )
        spread = self.linear.spread[: len(self.gate.sensors)]
        return measure_fidelity(
            Forecasts(*forecasts), (linear, hold), cases, spread, self.gate.rate_hz, sampling
        )

    def energy(self, held_out: Sequence[HeldOut], ahead: int) -> Energy:
        """Energy scores. Only the shipped student has a teacher, so both are scored on all logs, seen or not."""
        cases = [case for own in self._scored_cases([each.logs for each in held_out], ahead) for case in own]
        ahead = len(cases[0].truth)
        covariance = error_covariance(self.arx, self._cases(self.training, ahead, _COVARIANCE_CASES) or cases)
        with one_thread():
            scores = energy_scores(
                self.gate, self.teacher, self.arx, covariance, cases, self.settings.draws, self.seed
            )
        ticks = sum(each.logs.ticks for each in held_out)
        sampling = Sampling(
            ticks / self.horizon, Units(each.logs for each in held_out).of(case.window for case in cases)
        )
        # Each forecast counts alike, or a few at sudden steps, which no single Student-t fits, would decide.
        both = np.maximum(scores.student + scores.teacher, 1e-12)
        return Energy(
            ahead_ticks=ahead,
            forecasts=len(cases),
            teacher=float(scores.teacher.mean()),
            student=float(scores.student.mean()),
            arx=float(scores.arx.mean()),
            student_ratio=ratio_of_sums(scores.student / both, scores.teacher / both, sampling),
            teacher_ratio=ratio_of_sums(scores.teacher, scores.arx, sampling),
        )

    def likeness(self, held_out: Sequence[HeldOut]) -> TrajectoryDistances:
        """Each gate has latent states of its own, so the distances are measured for each, and then pooled."""
        cases = self._scored_cases([each.logs for each in held_out], max(self.horizon // 4, 2), _TRAJECTORIES)
        rng, shape, latent, most = np.random.default_rng(self.seed), [], [], max(cases, key=len)
        for each, own in zip(held_out, cases, strict=True):
            if len(own) >= _FEWEST_CASES or own is most:
                drawn, real = embed_trajectories(each.gate, own, rng)
                independent = each.logs.ticks / (2 * self.horizon)
                shape.append(paired_distance(drawn.shape, real.shape, independent, rng))
                latent.append(paired_distance(drawn.latent, real.latent, independent, rng))
        return TrajectoryDistances(
            sum(map(len, cases)), len(most[0].truth), pooled_distance(shape), pooled_distance(latent)
        )

    def latency(self, corpus: Corpus) -> Latency:
        """On healthy rows and then on changed ones, since a step does more while the alarm is on."""
        healthy = excerpts(corpus, _TIMED_TICKS, _TIMED_TICKS).episodes
        changed = [doubled(self.gate, episode, corpus) for episode in healthy]
        rows = [
            row for each in (*healthy, *changed) for row in zip(each.sensors, each.last_commands, strict=True)
        ]
        return measure_latency(self.gate, rows, self.settings.latency_cycles)

    def score(
        self,
        held_out: Sequence[HeldOut] | Corpus,
        subset: str = "validation",
        wear: Callable[[], WearCard] = WearCard,
    ) -> Scorecard:
        """Measure everything on the set that `subset` names.

        A plain corpus holds logs that the shipped gate has not seen. `wear` is waited for before anything is timed.
        """
        gate, logs = self.gate, Counter[str]()
        held_out = [HeldOut(gate, self.training, held_out)] if isinstance(held_out, Corpus) else held_out
        held_out = [each for each in held_out if each.logs.episodes]
        episodes = tuple(episode for each in held_out for episode in each.logs.episodes)
        for episode in episodes:
            logs[episode.source] += len(episode)
        independent = logs.total() / (2 * self.horizon)
        return Scorecard(
            digest=gate.digest,
            training_s=self.training.duration_s,
            scored_on=subset,
            logs={name: ticks / gate.rate_hz for name, ticks in sorted(logs.items())},
            fidelity=self.fidelity(held_out, independent),
            likeness=self.likeness(held_out),
            one_step=self.energy(held_out, 1),
            ahead=self.energy(held_out, min(max(round(gate.rate_hz), 2), self.horizon)),
            behaviour=measure_behaviour(gate, held_out, independent),
            wear=wear(),
            latency=self.latency(replace(self.training, episodes=episodes)),
            sensors=gate.sensors,
            days=len(Units(each.logs for each in held_out).days),
        )
