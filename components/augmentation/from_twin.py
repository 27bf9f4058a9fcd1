"""Wear from the twin: what a worn twin does under the logged commands, less what a healthy one does.

Most of the twin's own error cancels in that difference. Its parameters are drawn afresh for each stretch, so that
nothing comes to rely on their exact values: from the posterior of a recalibration, or else around their guesses.
"""

import math
import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from softgate.components.augmentation.parts import Part
from softgate.components.augmentation.settings import WearSettings
from softgate.components.logs.episodes import Episode, filled
from softgate.components.twin.interface import Floats, Twin
from softgate.components.twin.loading.fitted import FittedTwin
from softgate.edge.errors import InputError
from softgate.edge.faults import DELAY, Fault
from softgate.edge.model.freshness import fresh_readings

_REMEMBERED_VALUES = 4_000_000


def difference(before: Floats, after: Floats) -> Floats:
    """Of two simulated runs, (ticks, sensors); NaN for a sensor that is never finite in both.

    Between a slow sensor's readings it is interpolated, since the real one is read at other ticks. Equal values are
    taken for held ones only in a sensor that mostly repeats itself: a simulated robot can also stand quite still.
    """
    none, change = ((),) * before.shape[1], after - before
    fresh = fresh_readings(before, none) | fresh_readings(after, none)
    quick = (fresh[1:] & fresh[:-1]).sum(axis=0) > 0.5 * fresh[1:].sum(axis=0)
    ticks, known = np.arange(len(before)), (fresh | quick) & np.isfinite(change)
    return np.stack(
        [
            np.interp(ticks, ticks[at], each[at]) if at.any() else np.full(len(ticks), np.nan)
            for each, at in zip(change.T, known.T, strict=True)
        ],
        axis=1,
    )


class _TwoRollouts:
    """A `WearShift` for any twin. The commands seed the robot and its noise, so one healthy run serves every fault."""

    def __init__(self, fitted: FittedTwin) -> None:
        self._fitted, self._healthy = fitted, dict[bytes, Floats]()

    def _rollout(self, commands: Floats, wear: Floats) -> Floats:
        rng = np.random.default_rng(zlib.crc32(commands.tobytes()))
        return self._fitted.twin.rollout(self._fitted.draw(1, rng), commands, wear, rng)[0]

    def __call__(
        self,
        commands: Floats,
        faults: Sequence[Fault],
        severity: Floats,
        limit: float,
        rng: np.random.Generator,
    ) -> Floats:
        twin, settling = self._fitted.twin, self._fitted.settling_ticks
        shift, first = np.zeros((len(commands), len(twin.sensors))), int(np.argmax(severity != 0))
        if not severity.any():
            return shift
        # Wear that is there from the first row was there while the twin settled, too.
        commands = np.pad(commands, ((settling, 0), (0, 0)), "edge")[first:]
        amount = np.pad(severity, (settling, 0), "edge")[first:] * limit
        wear = np.outer(amount, [each in faults for each in twin.faults])
        if (healthy := self._healthy.get(key := commands.tobytes())) is None:
            if sum(each.size for each in list(self._healthy.values())) > _REMEMBERED_VALUES:
                self._healthy.clear()
            healthy = self._healthy[key] = self._rollout(commands, 0 * wear)
        shift[first:] = difference(healthy, self._rollout(commands, wear))[settling:]
        if first:
            shift[first] = 0.0  # that row was read before the wear could act
        return shift


def _shown(
    fitted: FittedTwin, parts: Sequence[Part], settings: WearSettings
) -> Iterator[tuple[Fault, Fault]]:
    """Each of the twin's faults that this robot can have, under the workspace's name for it and under the twin's."""
    twin: Twin = fitted.twin
    for fault in twin.faults:
        if fault.part is None:
            yield fault, fault
            continue
        stated = settings.parts.get(fault.part)
        command = twin.parts.get(fault.part, stated.command if stated else fault.part)
        if command not in twin.commands:
            raise InputError(
                f"The twin {fitted.name} shows {fault}, but {fault.part} is neither a command nor under wear.parts in "
                f'params.yaml. List the parts there, as {{"{fault.part}": {{"command": "{twin.commands[0]}"}}}}.'
            )
        for part in (each for each in parts if twin.commands[each.command] == command):
            stated = settings.parts.get(part.name)
            if fault.kind in part.kinds or not (stated and stated.drive):
                yield Fault(fault.kind, part.name), fault


class TwinWear:
    def __init__(self, fitted: FittedTwin, parts: Sequence[Part], settings: WearSettings) -> None:
        own = fitted.twin.own_shift(fitted.posterior)
        self._shift, self._settling = own or _TwoRollouts(fitted), fitted.settling_ticks
        self._parts, self._own = [each.name for each in parts], dict[Fault, Fault]()
        for ours, theirs in _shown(fitted, parts, settings) if parts else ():
            if (other := self._own.setdefault(ours, theirs)) != theirs:
                raise InputError(
                    f"The twin {fitted.name} shows {other} and {theirs}, which are both {ours} to the gate. "
                    "Give each command one part."
                )
        self._budget = math.inf if own else fitted.settings.budget_s * fitted.twin.rate_hz

    @property
    def faults(self) -> tuple[Fault, ...]:
        """Those that the twin lists, with the workspace's names for the parts."""
        return tuple(self._own)

    def _made_of(self, fault: Fault) -> list[Fault]:
        """The twin's faults that make it up. Wear of the whole robot may be that of all its parts."""
        if fault in self._own:
            return [self._own[fault]]
        each = [Fault(fault.kind, part) for part in self._parts if fault.part is None and fault.kind != DELAY]
        return [self._own[one] for one in each] if set(each) <= set(self._own) else []

    def shows(self, fault: Fault) -> bool:
        return bool(self._made_of(fault))

    def shift(
        self, episode: Episode, fault: Fault, severity: Floats, limit: float, rng: np.random.Generator
    ) -> Floats:
        """What to add to the sensors."""
        return self._shift(filled(episode.commands), self._made_of(fault), severity, limit, rng)

    def runs_within_budget(self, ticks: float) -> float:
        """How many rollouts of this length one set of examples may take."""
        return self._budget / (ticks + self._settling)

    def ticks_within_budget(self, runs: float) -> float:
        """How long each of so many rollouts may be."""
        return self._budget / runs - self._settling
