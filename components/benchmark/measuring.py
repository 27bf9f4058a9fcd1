"""The benchmark: a bundle, run by the edge runtime on logs that it has never seen."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from softgate.components.benchmark.arx import Arx, error_covariance, fit_arx, spaced_lags
from softgate.components.benchmark.behaviour import doubled, measure_behaviour
from softgate.components.benchmark.cases import Case, choose_cases, gate_forecasts
from softgate.components.benchmark.distance import paired_distance
from softgate.components.benchmark.energy import energy_scores
from softgate.components.benchmark.estimates import ratio_of_sums
from softgate.components.benchmark.excerpts import excerpts
from softgate.components.benchmark.fidelity import measure_fidelity
from softgate.components.benchmark.latency import Latency, measure_latency
from softgate.components.benchmark.scorecard import Energy, Likeness, Scorecard
from softgate.components.benchmark.settings import BenchmarkSettings
from softgate.components.benchmark.trajectories import embed_trajectories
from softgate.components.benchmark.wear.card import WearCard
from softgate.components.dynamics.holdout import divide
from softgate.components.dynamics.teacher import Teacher
from softgate.components.dynamics.threads import one_thread
from softgate.components.logs.episodes import Corpus
from softgate.edge.errors import InputError
from softgate.edge.gate import Gate

_TUNING_CASES = 100
_COVARIANCE_CASES = 300
_FEWEST_CASES = 3
_TRAJECTORIES = 200
_BASELINE_TICKS = 1_000_000
_TIMED_TICKS = 10_000


class Bench:
    """A gate, its teacher, and an ARX baseline fitted and tuned on the logs that they trained on."""

    def __init__(
        self, gate: Gate, teacher: Teacher, training: Corpus, settings: BenchmarkSettings, seed: int
    ) -> None:
        self.gate, self.teacher, self.training, self.settings, self.seed = (
            gate,
            teacher,
            training,
            settings,
            seed,
        )
        self.prior = gate.engine.machine.prior
        self.horizon = len(self.prior.error) - 1
        self.arx = self._fit_baseline()

    def _fit_baseline(self) -> Arx:
        division = divide(excerpts(self.training, _BASELINE_TICKS, 10 * self.horizon), self.horizon)
        held_out = replace(self.training, episodes=division.held_out)
        return fit_arx(
            replace(self.training, episodes=division.fitting),
            spaced_lags(max(self.horizon // 3, 4), len(self.prior.centre)),
            self._cases(held_out, self.horizon // 2, _TUNING_CASES),
            self._cases(held_out, 1, _TUNING_CASES),
        )

    def _cases(self, corpus: Corpus, ahead: int, most: int) -> list[Case]:
        return choose_cases(corpus, self.prior, ahead, self.horizon, most)

    def _scored_cases(self, corpus: Corpus, ahead: int, at_most: float = math.inf) -> list[Case]:
        """As far ahead as asked, or as the episodes allow."""
        most = int(
            min(self.settings.forecasts or np.clip(corpus.ticks // (2 * self.horizon), 150, 1000), at_most)
        )
        while len(cases := self._cases(corpus, ahead, most)) < _FEWEST_CASES:
            if (ahead := ahead // 2) == 0:
                raise InputError(
                    f"Too little data: the logs to be scored last {corpus.duration_s:.3g} s and hold fewer than "
                    f"{_FEWEST_CASES} forecasts that can be scored. Add more healthy logs to data/."
                )
        return cases

    def energy(self, corpus: Corpus, ahead: int) -> Energy:
        cases = self._scored_cases(corpus, ahead)
        ahead = len(cases[0].truth)
        covariance = error_covariance(self.arx, self._cases(self.training, ahead, _COVARIANCE_CASES) or cases)
        with one_thread():
            scores = energy_scores(
                self.gate, self.teacher, self.arx, covariance, cases, self.settings.draws, self.seed
            )
        independent = corpus.ticks / self.horizon
        return Energy(
            ahead_ticks=ahead,
            forecasts=len(cases),
            teacher=float(scores.teacher.mean()),
            student=float(scores.student.mean()),
            arx=float(scores.arx.mean()),
            student_ratio=ratio_of_sums(scores.student, scores.teacher, independent),
            teacher_ratio=ratio_of_sums(scores.teacher, scores.arx, independent),
        )

    def likeness(self, corpus: Corpus, independent: float) -> Likeness:
        cases = self._scored_cases(corpus, max(self.horizon // 4, 2), _TRAJECTORIES)
        rng = np.random.default_rng(self.seed)
        drawn, real = embed_trajectories(self.gate, cases, rng)
        return Likeness(
            trajectories=len(cases),
            ticks=len(cases[0].truth),
            shape=paired_distance(drawn.shape, real.shape, independent, rng),
            latent=paired_distance(drawn.latent, real.latent, independent, rng),
        )

    def latency(self, corpus: Corpus) -> Latency:
        """On healthy rows and then on changed ones, since a step does more while the alarm is on."""
        healthy = excerpts(corpus, _TIMED_TICKS, _TIMED_TICKS).episodes
        changed = [doubled(self.gate, episode, corpus) for episode in healthy]
        return measure_latency(self.gate, [*healthy, *changed], self.settings.latency_cycles)

    def score(
        self, corpus: Corpus, part: str = "validation", wear: Callable[[], WearCard] = WearCard
    ) -> Scorecard:
        """`part` names the part of the split that `corpus` is. `wear` is waited for before anything is timed."""
        logs: dict[str, float] = {}
        for episode in corpus.episodes:
            logs[episode.source] = logs.get(episode.source, 0.0) + len(episode) / corpus.rate_hz
        gate, independent = self.gate, corpus.ticks / (2 * self.horizon)
        cases, spread = self._scored_cases(corpus, self.horizon), self.prior.spread[: len(gate.sensors)]
        return Scorecard(
            digest=gate.digest,
            training_s=self.training.duration_s,
            scored_on=part,
            logs=logs,
            fidelity=measure_fidelity(
                gate_forecasts(gate, cases), self.arx, cases, spread, gate.rate_hz, independent
            ),
            likeness=self.likeness(corpus, independent),
            one_step=self.energy(corpus, 1),
            ahead=self.energy(corpus, min(max(round(gate.rate_hz), 2), self.horizon)),
            behaviour=measure_behaviour(gate, corpus, independent),
            wear=wear(),
            latency=self.latency(corpus),
        )
