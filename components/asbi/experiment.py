"""The rounds: ask for a probe, run it, and tell what was seen."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.asbi import seqbed
from softgate.components.asbi.batches import Simulate
from softgate.components.asbi.beliefs import Box, Floats, numbers
from softgate.components.asbi.design import race, search
from softgate.components.asbi.journal import Journal
from softgate.components.asbi.learners import Learner, LikelihoodLearner, PosteriorLearner, fewest_simulations
from softgate.components.asbi.posterior import update
from softgate.components.asbi.progress import Meter, Report, lines
from softgate.components.asbi.record import Record, Round, Search
from softgate.components.asbi.simulation import BlackBox, Runner, Useless
from softgate.components.asbi.workers import Workers
from softgate.components.compute.workers import Mapper, in_turn
from softgate.components.threads import one_thread
from softgate.edge.errors import InputError

METHODS: dict[str, tuple[Learner | None, bool]] = {
    "asbi": (PosteriorLearner, True),
    "nsbi": (PosteriorLearner, False),
    "alhi": (LikelihoodLearner, True),
    "nlhi": (LikelihoodLearner, False),
    "seqbed": (None, True),
}
"""What each learns with a network, and whether it chooses its actions."""
_SEARCH_SHARE, _LEAST_BUDGET = 0.45, 10
_SCARCE = 2000
"""Under this many simulations in a round, actions are raced, and several networks share the update."""
_RACE_SHARE, _SCARCE_NETWORKS = 0.25, 3
_SEARCHING, _UPDATING, _SAMPLING = range(3)
_DRAWS = 4000


class MismatchWarning(UserWarning):
    """The simulator cannot explain an observation."""


class Experiment:
    """Learns a simulator's parameters from probes that it chooses. It needs neither a likelihood nor a gradient.

    Args:
        simulate: `simulate(theta[n, d], action[n, k], rng)` returns x[n, m] or x[n, times, channels], with the
            robot's noise. Rows that raise or are not finite are dropped.
        low: (d,) the lower bounds of the prior.
        high: (d,) its upper bounds.
        actions: (a, k) the probes to choose from.
        seed: of all random choices.
        simulations: each round's budget. Raise it if the posterior is wider than the noise explains.
        min_gain: the least information, in nats, that is worth a probe.
        method: "asbi" learns the posterior and "alhi" the likelihood. "nsbi" and "nlhi" probe at random.
            "seqbed" is a baseline that weighs particles.
        lookahead: 2 chooses the first of the best pair of probes, for when some tell nothing without another.
        log: (d,) True where the prior is uniform in the logarithm, as suits a range of several decades.
        nuisance: (d,) True for a parameter that is drawn afresh for each simulation, and not inferred.
        workers: how many processes may run the simulator. By default there is one for each core, and 0 runs it in
            this process, as a debugger needs. The result is the same for any number.
        mapper: runs the batches in place of the workers, as an executor's `map` does, with the same result.
        batch: the most rows in one call of `simulate`. Raise it if a call costs much however few its rows, and lower it
            if workers stand idle. It changes the random draws.
        timeout_s: after how long a call in a worker counts as hung. By default it is twenty times the longest call so
            far and at least 30 s, or ten minutes until one has finished.
        journal: a folder that keeps finished simulations until `save`, so that a restart need not repeat them. Empty it
            if you change what the simulator returns.
        progress: True prints a line to standard error now and then. A function gets a `Progress` after each batch.

    Raises:
        InputError: an argument has the wrong shape, or is out of range.
    """

    def __init__(
        self,
        simulate: Simulate,
        low: ArrayLike,
        high: ArrayLike,
        actions: ArrayLike,
        seed: int = 0,
        *,
        simulations: int = 10_000,
        min_gain: float = 0.1,
        method: str = "asbi",
        lookahead: int = 1,
        log: ArrayLike | None = None,
        nuisance: ArrayLike | None = None,
        workers: int | None = None,
        mapper: Mapper | None = None,
        batch: int | None = None,
        timeout_s: float | None = None,
        journal: str | os.PathLike[str] | None = None,
        progress: bool | Report = True,
    ) -> None:
        box, self._actions = Box.checked(low, high, log, nuisance), _checked_actions(actions)
        least = _LEAST_BUDGET * fewest_simulations(box.inferred)
        if not callable(simulate):
            raise InputError(f"simulate must be a function, not {simulate!r}.")
        if mapper is not None and not callable(mapper):
            raise InputError(f"mapper must be a function such as an executor's map, not {mapper!r}.")
        if method not in METHODS:
            raise InputError(f"There is no method {method!r}. Choose one of {', '.join(METHODS)}.")
        if lookahead not in (1, 2) or (lookahead == 2 and method not in ("asbi", "alhi")):
            raise InputError(
                f"lookahead must be 1, or 2 with the method asbi or alhi, not {lookahead!r} with {method}."
            )
        if not min_gain >= 0:
            raise InputError(f"min_gain must be 0 or more, not {min_gain}.")
        if timeout_s is not None and not (isinstance(timeout_s, int | float) and timeout_s > 0):
            raise InputError(f"timeout_s must be a number of seconds above 0, not {timeout_s!r}.")
        if not (isinstance(progress, bool) or callable(progress)):
            raise InputError(f"progress must be True, False or a function, not {progress!r}.")
        workers = None if workers is None else _whole("workers", workers, 0)
        self._runner = Runner(
            simulate,
            mapper or in_turn,
            None if mapper or workers == 0 else Workers(workers, timeout_s),
            Journal(None if journal is None else Path(journal).absolute()),
        )
        self._batch = None if batch is None else _whole("batch", batch, 1)
        self._report = progress if callable(progress) else lines() if progress else None
        self._seed = _whole("seed", seed, 0)
        self._budget = _whole(f"For {box.inferred} parameters, simulations", simulations, least)
        self._min_gain, (self._learner, self._active) = min_gain, METHODS[method]
        self._ahead, self._record = lookahead == 2, Record(box, box.prior)
        self._sampling = np.random.default_rng([seed, 0, _SAMPLING])

    @property
    def rounds(self) -> tuple[Round, ...]:
        """One record for each call of `tell`, in order."""
        return self._record.rounds

    def ask(self) -> Floats:
        """Choose the action that is expected to teach the most. It stays the same until `tell`.

        Returns:
            (k,) a row of `actions`.

        Raises:
            InputError: the simulator returns a wrong shape, or fails, crashes or hangs too often.
        """
        return self._actions[self._search().best].copy()

    def finished(self) -> bool:
        """Whether another probe would teach less than `min_gain`. Where no action is scored, the last probe decides."""
        found = self._search()
        gain = found.gains[found.best]
        if gain is None:
            gain = next((each.learnt for each in reversed(self.rounds) if each.explained), np.inf)
        return max(gain, (found.pair_gain or -np.inf) / 2) < self._min_gain

    def tell(self, action: ArrayLike, observation: ArrayLike) -> Round:
        """Update the posterior. If the simulator cannot explain the observation, warn with `MismatchWarning` instead.

        Args:
            action: (k,) what was run, whether or not `ask` gave it.
            observation: (m,) or (times, channels), as one row from the simulator. NaN marks a missing value.

        Returns:
            The record of this round.

        Raises:
            InputError: a shape is wrong, the observation is infinite or all NaN, or the simulator fails too often.
        """
        action, observation = numbers("The action", action).ravel(), numbers("The observation", observation)
        if action.shape != self._actions.shape[1:] or not np.isfinite(action).all():
            raise InputError(f"The action must be {self._actions.shape[1]} finite numbers, not {action}.")
        if np.isinf(observation).any() or np.isnan(observation).all():
            raise InputError("The observation is infinite, empty or all NaN. Run the probe again.")
        record, found = self._record, self._record.search or self._unsearched(0)
        budget = self._budget - found.simulations
        with self._working(_UPDATING, budget) as (black_box, rng):
            networks = _SCARCE_NETWORKS if self._budget < _SCARCE else 1
            belief, strangeness = (
                update(self._learner, black_box, record.belief, action, observation, budget, networks, rng)
                if self._learner
                else seqbed.update(black_box, record.belief, action, observation, budget, rng)
            )
        explained, belief = belief is not None, belief or record.belief
        draws = belief.sample(_DRAWS, rng)
        done = Round(
            tuple(action.tolist()),
            record.search.best if record.search else None,
            explained,
            strangeness,
            learnt=float(np.mean(belief.log_density(draws) - record.belief.log_density(draws))),
            gains=found.gains,
            simulations=found.simulations + black_box.spent,
            failed=found.failed + black_box.failed,
        )
        self._record = Record(record.box, belief, (*record.rounds, done))
        if not explained:
            warnings.warn(
                f"The simulator cannot explain the observation of round {len(self.rounds)} with any parameters that "
                "the bounds and the earlier probes allow, so it was not learnt from. Check its units, widen the "
                "bounds, or give the simulator the noise or the effect that it lacks.",
                MismatchWarning,
                stacklevel=2,
            )
        return done

    def sample(self, count: int) -> Floats:
        """Draw from the present posterior.

        Args:
            count: how many draws.

        Returns:
            (count, d) parameters, always inside the bounds. Nuisances come from their prior.
        """
        return self._record.sample(_whole("count", count, 0), self._sampling)

    def log_prob(self, theta: ArrayLike) -> Floats:
        """Evaluate the present posterior.

        Args:
            theta: (..., d) parameters, in their own units.

        Returns:
            (...) log-densities, which are -inf outside the bounds.

        Raises:
            InputError: the last axis does not have length d.
        """
        box, theta = self._record.box, np.atleast_1d(numbers("theta", theta))
        if theta.shape[-1] != len(box.low):
            raise InputError(f"theta has the shape {theta.shape}, and there are {len(box.low)} parameters.")
        return box.log_density(self._record.belief, theta.reshape(-1, len(box.low))).reshape(theta.shape[:-1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the posterior and the rounds so far to the JSON file `path`."""
        self._record.save(Path(path))
        self._runner.journal.clear()

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Continue a saved experiment. With the same arguments, it goes on as if it had never stopped.

        Args:
            path: a file that `save` wrote.

        Raises:
            InputError: the file is unreadable, or was saved with another prior or another number of actions.
        """
        saved, own = Record.load(Path(path)), self._record.box
        if not (np.array_equal(saved.box.low, own.low) and np.array_equal(saved.box.high, own.high)):
            raise InputError(
                f"{path} was saved with the bounds {saved.box.low} to {saved.box.high}. Give those."
            )
        if not (np.array_equal(saved.box.log, own.log) and np.array_equal(saved.box.nuisance, own.nuisance)):
            raise InputError(
                f"{path} was saved with log={saved.box.log.tolist()} and nuisance={saved.box.nuisance.tolist()}. "
                "Give those."
            )
        if saved.search and len(saved.search.gains) != len(self._actions):
            raise InputError(f"{path} was saved with {len(saved.search.gains)} actions. Give the same ones.")
        if saved.search and saved.search.simulations > _SEARCH_SHARE * self._budget:
            saved = replace(saved, search=None)  # made under a larger budget, it would starve the update
        self._record = saved

    def close(self) -> None:
        """End the workers now. They also end by themselves when idle, and start again when needed."""
        if self._runner.workers:
            self._runner.workers.close()

    def _unsearched(self, action: int) -> Search:
        return Search(action, (None,) * len(self._actions))

    def _search(self) -> Search:
        if found := self._record.search:
            return found
        racing = self._learner is PosteriorLearner and self._budget < _SCARCE
        budget = int((_RACE_SHARE if racing else _SEARCH_SHARE) * self._budget)
        with self._working(_SEARCHING, budget) as (black_box, rng):
            belief, actions = self._record.belief, self._actions
            if not self._active or len(actions) == 1:
                found = self._unsearched(int(rng.integers(len(actions))))
            elif not self._learner:
                found = seqbed.search(black_box, belief, actions, budget, rng)
            elif racing:
                found = race(black_box, belief, actions, budget, rng, self._ahead)
            else:
                found = search(self._learner, black_box, belief, actions, budget, rng, self._ahead)
        self._record = replace(self._record, search=found)
        return found

    @contextmanager
    def _working(self, purpose: int, budget: int) -> Iterator[tuple[BlackBox, np.random.Generator]]:
        """Random streams depend on the seed and the round alone, so a restart changes nothing."""
        own, simulators = np.random.default_rng([self._seed, len(self.rounds), purpose]).spawn(2)
        step = "choosing" if purpose == _SEARCHING else "learning"
        meter = Meter(self._report, len(self.rounds) + 1, step, budget) if self._report else None
        self._runner.begin_step()
        try:
            with one_thread(blas=True):
                yield BlackBox(self._runner, self._record.box, simulators, self._batch, meter), own
        except Useless:
            self._runner.journal.discard()
            self.close()
            raise
        self._runner.journal.settle()


def _whole(name: str, value: int, least: int) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _checked_actions(actions: ArrayLike) -> Floats:
    table = numbers("actions", actions)
    if table.ndim not in (1, 2) or not len(table) or not np.isfinite(table).all():
        raise InputError(
            f"actions has the shape {table.shape}. Give (actions, values): one or more, all finite."
        )
    return table[:, None] if table.ndim == 1 else table
