"""Whether a twin moves as the logs do, when it is given their commands.

The yardstick is what the commands can explain. A regression on the commands is fitted to some stretches of the logs,
and scored on the others. With V a sensor's variance, M the twin's mean squared error, and F the lesser of the
regression's and that of the twin with its best gain and offset,

    error = √((M − F) / (V − F)).

So noise, and whatever else no command causes, costs the twin nothing. It is 0 for a twin that does as well as the
regression, 1 for one that stands still at the mean, and 2 for a wrong sign.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from softgate.components.logs.episodes import Corpus, filled
from softgate.components.twin.check_stretches import Regression, Stretch, pick_stretches
from softgate.components.twin.interface import Floats, Twin
from softgate.edge.errors import InputError

MOST_ERROR = 0.45
"""Of a sensor. It is under the 0.5 of a twin that moves half as far, and keeps the cosine with the logs above 0.89."""
MOST_COMMAND_ERROR = 0.7
"""Of one command's own effect, which is known less well. Ignoring a command gives 1."""
_MOVED = 0.5  # the least share of a sensor's variance that the commands must explain, for it to be judged
_FELT = 0.02  # the least share of some sensor's variance that one command must explain, for it to be judged
_INVENTED = 3.0  # how many times further than the logs the twin may move a sensor that no command moves
_FAR_SPREADS, _FAR_SHARE = (
    10.0,
    0.05,
)  # such a sensor is misplaced if it is off by both, of its spread and its mean
_REMEMBERS = (
    0.2  # the share of a difference in its past that a sensor keeps, in RMS, if it does not forget its start
)
_FEWEST_READINGS, _TRIAL_TICKS, _MOST_NAMED = 20, 5, 3


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SensorCheck(_Record):
    name: str
    rms: float | None = None
    """The twin's RMS error, in the logs' units. None if there are too few readings."""
    spread: float | None = None
    """The standard deviation in the logs."""
    error: float | None = None
    """As a share of the movement that the commands explain. None if they hardly move this sensor."""
    fits: bool = True
    hint: str = ""
    """What would mend it, if that is plain."""


class CommandCheck(_Record):
    name: str
    error: float | None = None
    """The error in this command's own effect, as a share of it. None if the logs do not show that effect apart."""
    fits: bool = True


class TwinCheck(_Record):
    fits: bool
    why: str
    """A sentence or two. Like all but `speed`, it depends on the twin and the logs alone."""
    sensors: tuple[SensorCheck, ...]
    commands: tuple[CommandCheck, ...]
    compared_s: float
    """How much of the logs was compared."""
    speed: float
    """Simulated seconds in a second, for one robot."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Stretches of the logs, and what the twin did under their commands."""

    corpus: Corpus
    stretches: Sequence[Stretch]
    simulated: Sequence[Floats]
    """For each stretch, (ticks, sensors)."""
    remembered: Floats
    """(ticks, sensors): how another start shows once the twin has had time to catch up. 0 where it does not."""
    speed: float


def check_twin(twin: Twin, corpus: Corpus, theta: ArrayLike | None = None) -> TwinCheck:
    """Judge a twin with the parameters `theta`, or else with its guesses. The cost does not grow with the logs."""
    return judge(compare_with_logs(twin, corpus, theta))


def compare_with_logs(twin: Twin, corpus: Corpus, theta: ArrayLike | None = None) -> Comparison:
    commands, sensors = _columns(twin, corpus)
    values = [each.guess for each in twin.parameters.values()] if theta is None else theta
    robot, stretches = np.array(values, np.float64).reshape(1, -1), pick_stretches(corpus)

    def run(given: Floats) -> Floats:
        wear, rng = np.zeros((len(given), len(twin.faults))), np.random.default_rng(0)
        return np.asarray(twin.rollout(robot.copy(), given[:, commands], wear, rng))[0][:, sensors]

    run(stretches[0].commands[:_TRIAL_TICKS])  # a hang shows soon, and loading is not timed
    started = time.perf_counter()
    simulated = [run(each.commands) for each in stretches]
    speed = sum(map(len, simulated)) / corpus.rate_hz / max(time.perf_counter() - started, 1e-9)
    remembered = _remembered(run, max(stretches, key=lambda each: len(each.commands)))
    for each, own in zip(stretches, simulated, strict=True):
        own[each.settling :] += _due_to_start((each.readings - own)[each.settling :], remembered)
    return Comparison(corpus, stretches, simulated, remembered, speed)


def _remembered(run: Callable[[Floats], Floats], stretch: Stretch) -> Floats:
    """A joint under a velocity command never forgets where it began, and a stretch of the logs begins anywhere."""
    commands, settling = stretch.commands, stretch.settling
    push = commands.std(axis=0) * np.cos(
        2.0 * np.arange(commands.shape[1])
    )  # unequal, or opposed ones would cancel
    held = [
        (commands.mean(axis=0) + each).clip(commands.min(axis=0), commands.max(axis=0))
        for each in (push, -push)
    ]
    first, second = (run(np.r_[np.tile(each, (settling, 1)), commands[settling:]]) for each in held)
    with np.errstate(invalid="ignore"):
        apart = filled(np.where(np.isfinite(first - second), first - second, np.nan)).clip(-1e100, 1e100)
    kept = np.sqrt(np.mean(np.square(apart[settling:]), axis=0)) > _REMEMBERS * np.abs(apart).max(axis=0)
    return apart[settling:] * kept


def _due_to_start(values: Floats, remembered: Floats) -> Floats:
    """As much of `values`, (ticks, sensors), as another start could explain."""
    shape, known = remembered[: len(values)], np.isfinite(values)
    power = np.square(shape * known).sum(axis=0)
    return shape * (shape * np.where(known, values, 0.0)).sum(axis=0) / np.where(power > 0, power, np.inf)


def _columns(twin: Twin, corpus: Corpus) -> tuple[list[int], list[int]]:
    if not np.isclose(twin.rate_hz, corpus.rate_hz):
        raise InputError(
            f"The twin runs at {twin.rate_hz:g} Hz, and the logs at {corpus.rate_hz:g} Hz. Match them."
        )
    if unknown := [each for each in twin.commands if each not in corpus.commands]:
        raise InputError(
            f"The twin takes the command {unknown[0]}, and the logs have {', '.join(corpus.commands)}."
        )
    if missing := [each for each in corpus.sensors if each not in twin.sensors]:
        raise InputError(f"The twin lacks the logs' sensor {missing[0]}. It has {', '.join(twin.sensors)}.")
    return [corpus.commands.index(each) for each in twin.commands], [
        list(twin.sensors).index(each) for each in corpus.sensors
    ]


def judge(comparison: Comparison) -> TwinCheck:
    corpus, stretches = comparison.corpus, comparison.stretches
    pairs = []
    for each, run in zip(stretches, comparison.simulated, strict=True):
        readings = each.readings[each.settling :]
        start = _due_to_start(readings, comparison.remembered)
        pairs.append((readings - start, run[each.settling :] - start))
    logged, simulated = (np.concatenate(each) for each in zip(*pairs, strict=True))
    regressions = [Regression(stretches, ringing) for ringing in (False, True)]
    sensors, effects = [], np.zeros((len(corpus.commands), 2))
    for column, name in enumerate(corpus.sensors):
        read = np.isfinite(logged[:, column])
        both = read & np.isfinite(simulated[:, column])
        if read.sum() < _FEWEST_READINGS or not np.ptp(logged[read, column]):
            sensors.append(SensorCheck(name=name))
        elif both.sum() < _FEWEST_READINGS or not _stays_finite(comparison, column):
            sensors.append(
                SensorCheck(name=name, fits=False, hint="the twin stops giving finite values for it")
            )
        else:
            real, own = logged[both, column], filled(simulated[both].clip(-1e100, 1e100))
            fitted = min((each.fit(both, real) for each in regressions), key=lambda each: each.unexplained)
            sensors.append(_sensor(corpus.sensors, column, real, own, fitted.unexplained))
            if sensors[-1].error is not None:
                felt = fitted.gains >= _FELT * real.var()
                sizes = np.c_[fitted.own_effects(own[:, column] - real), fitted.own_effects(real)]
                effects[felt] += sizes[felt] / real.var()
    errors = [float(np.sqrt(missed / size)) if size else None for missed, size in effects]
    commands = [
        CommandCheck(name=name, error=error, fits=error is None or error <= MOST_COMMAND_ERROR)
        for name, error in zip(corpus.commands, errors, strict=True)
    ]
    fits, why = _verdict(sensors, commands)
    return TwinCheck(
        fits=fits,
        why=why,
        sensors=tuple(sensors),
        commands=tuple(commands),
        compared_s=len(logged) / corpus.rate_hz,
        speed=comparison.speed,
    )


def _stays_finite(comparison: Comparison, column: int) -> bool:
    """A twin may drop readings as a sensor does, but one that has diverged gives no more."""
    return all(
        not np.isinf(run[:, column]).any() and np.isfinite(run[len(run) // 2 :, column]).any()
        for run in comparison.simulated
    )


def _sensor(
    names: Sequence[str], column: int, real: Floats, simulated: Floats, unexplained: float
) -> SensorCheck:
    own, variance = simulated[:, column], float(real.var())
    missed = float(np.mean(np.square(own - real)))
    known = SensorCheck(name=names[column], rms=missed**0.5, spread=variance**0.5)
    gain = np.cov(own, real, bias=True)[0, 1] / own.var() if np.ptp(own) else 0.0
    floor, offset = min(unexplained, float(np.var(gain * own - real))), real.mean() - own.mean()
    if floor > (1 - _MOVED) * variance:
        if abs(offset) > max(_FAR_SPREADS * real.std(), _FAR_SHARE * abs(real.mean())):
            return known.model_copy(update={"fits": False, "hint": f"it would fit with {offset:+.3g} added"})
        if own.std() <= _INVENTED * real.std():
            return known
        return known.model_copy(
            update={"fits": False, "hint": "the twin moves it, and in the logs no command does"}
        )

    def error(values: Floats) -> float:
        return float(np.sqrt(max(np.mean(np.square(values - real)) - floor, 0) / (variance - floor)))

    def hints() -> Iterator[str]:
        if own.std() < 1e-9 * max(abs(own.mean()), real.std()):
            yield "the twin does not move it"
        if error(own + offset) <= MOST_ERROR:
            yield f"it would fit with {offset:+.3g} added"
        yield from (
            f"the twin's {name} fits it"
            for name, each in zip(names, simulated.T, strict=True)
            if error(each) <= MOST_ERROR
        )
        if error(gain * own) <= MOST_ERROR:
            yield f"it would fit if multiplied by {gain:.3g}"
        if error(gain * own + (shift := real.mean() - gain * own.mean())) <= MOST_ERROR:
            yield f"it would fit if multiplied by {gain:.3g}, with {shift:+.3g} added"

    fits = error(own) <= MOST_ERROR
    return known.model_copy(
        update={"error": error(own), "fits": fits, "hint": "" if fits else next(hints(), "")}
    )


def share(error: float) -> str:
    """As it stands before "its movement"."""
    return f"{error:.0%} of" if error < 10 else f"{error:,.0f} times"


def _verdict(sensors: Sequence[SensorCheck], commands: Sequence[CommandCheck]) -> tuple[bool, str]:
    judged = sorted((each for each in sensors if each.error is not None), key=lambda each: -(each.error or 0))
    bad = [each for each in sensors if not each.fits and each.error is None] + [
        each for each in judged if not each.fits
    ]
    if bad:
        named = [
            f"{each.name} is off by {share(each.error)} its movement" + f" ({each.hint})" * bool(each.hint)
            if each.error is not None
            else f"{each.name} is wrong ({each.hint})"
            for each in bad[:_MOST_NAMED]
        ]
        more = f"; and {len(bad) - _MOST_NAMED} more sensors are off" * (len(bad) > _MOST_NAMED)
        return (
            False,
            f"The twin fits the logs badly: {'; '.join(named)}{more}. The limit is {MOST_ERROR:.0%}.",
        )
    if not judged:
        return False, "The commands explain too little of any sensor in the logs to show that the twin fits."
    if wrong := [f"{each.name} is off by {each.error:.0%}" for each in commands if not each.fits]:
        return False, (
            f"The twin fits the logs badly: the effect of {', and of '.join(wrong[:_MOST_NAMED])}. The limit is "
            f"{MOST_COMMAND_ERROR:.0%}. Check that each command drives the right actuator, in the right units."
        )
    unjudged = [each.name for each in sensors if each.error is None]
    others = f" and {len(unjudged) - _MOST_NAMED} more" * (len(unjudged) > _MOST_NAMED)
    aside = (
        f" Not judged, since the commands explain too little: {', '.join(unjudged[:_MOST_NAMED])}{others}."
    )
    return True, (
        f"The twin fits the logs: its worst sensor, {judged[0].name}, is off by {judged[0].error:.0%} of its "
        f"movement, and the limit is {MOST_ERROR:.0%}.{aside * bool(unjudged)}"
    )
