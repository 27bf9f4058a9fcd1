"""The benchmark: a bundle, run by the edge runtime on logs that it has never seen."""

from dataclasses import replace

from softgate.components.benchmark.arx import Arx, error_covariance, fit_arx, spaced_lags
from softgate.components.benchmark.behaviour import measure_behaviour
from softgate.components.benchmark.cases import Case, choose_cases, gate_forecasts
from softgate.components.benchmark.energy import energy_scores
from softgate.components.benchmark.estimates import ratio_of_sums
from softgate.components.benchmark.fidelity import measure_fidelity
from softgate.components.benchmark.latency import measure_latency
from softgate.components.benchmark.scorecard import Energy, Scorecard
from softgate.components.benchmark.settings import BenchmarkSettings
from softgate.components.dynamics.holdout import divide
from softgate.components.dynamics.teacher import Teacher
from softgate.components.dynamics.threads import one_thread
from softgate.components.logs.episodes import Corpus
from softgate.edge.errors import InputError
from softgate.edge.gate import Gate

_TUNING_CASES = 100
_COVARIANCE_CASES = 300
_FEWEST_CASES = 3


class Bench:
    """A gate, its teacher, and an ARX baseline fitted and tuned on the same rows as they were."""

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
        division = divide(self.training, self.horizon)
        held_out = replace(self.training, episodes=division.held_out)
        return fit_arx(
            replace(self.training, episodes=division.fitting),
            spaced_lags(max(self.horizon // 3, 4), len(self.prior.centre)),
            self._cases(held_out, self.horizon // 2, _TUNING_CASES),
            self._cases(held_out, 1, _TUNING_CASES),
        )

    def _cases(self, corpus: Corpus, ahead: int, most: int) -> list[Case]:
        return choose_cases(corpus, self.prior, ahead, self.horizon, most)

    def _scored_cases(self, corpus: Corpus, ahead: int) -> list[Case]:
        """As far ahead as asked, or as the episodes allow."""
        while len(cases := self._cases(corpus, ahead, self.settings.forecasts)) < _FEWEST_CASES:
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

    def score(self, corpus: Corpus, part: str = "validation") -> Scorecard:
        """`part` names the part of the split that `corpus` is."""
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
            one_step=self.energy(corpus, 1),
            ahead=self.energy(corpus, min(max(round(gate.rate_hz), 2), self.horizon)),
            behaviour=measure_behaviour(gate, corpus, independent),
            latency=measure_latency(gate, corpus.episodes, self.settings.latency_cycles),
        )
