"""Whether a twin's wear acts where it says. Healthy logs cannot show that, but the twin itself can.

Each command is moved alone, worn and healthy. Wear of a part changes the answer to that part's command.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from softgate.components.logs.episodes import Corpus, filled
from softgate.components.twin.check import TwinCheck
from softgate.components.twin.check_stretches import pick_stretches
from softgate.components.twin.interface import Floats, Twin
from softgate.edge.faults import STIFFNESS

_ELSEWHERE = 4.0  # times as much change in another command's answer
_FURTHER = 1.06  # times the healthy movement


class StatedWear(NamedTuple):
    commands: Mapping[str, str]
    """Of each part under `wear.parts`."""
    limits: Mapping[str, float]
    """Of each kind that the twin shows."""


def with_wear_checked(
    check: TwinCheck, twin: Twin, theta: Floats, logs: Corpus, stated: StatedWear
) -> TwinCheck:
    flaw = _flaw(twin, theta, logs, stated) if check.fits and twin.faults else None
    return (
        check.model_copy(update={"fits": False, "why": f"The twin's wear is wrong: {flaw}."})
        if flaw
        else check
    )


def _flaw(twin: Twin, theta: Floats, logs: Corpus, stated: StatedWear) -> str | None:
    stretches = pick_stretches(logs)
    sent = np.concatenate([each.commands for each in stretches])
    spread = filled(np.concatenate([each.readings for each in stretches])).std(axis=0)
    ticks, steered = len(stretches[0].commands), len(logs.steered)
    # The same sweep for every command, over its own range, so that none is favoured by what the logs happened to do.
    sweep = (
        np.sin(2 * np.pi * 3 * np.linspace(0, 1, ticks) ** 2)[:, None]
        * np.eye(steered + 1, sent.shape[1], -1)[:, None]
    )
    plans = (sent.mean(axis=0) + sweep * sent.std(axis=0)).clip(sent.min(axis=0), sent.max(axis=0))

    def answers(wear: Floats) -> Floats:
        """(commands, values), in the sensors' spreads"""
        runs = np.array(
            [
                filled(
                    twin.rollout(theta[None], each, np.tile(wear, (ticks, 1)), np.random.default_rng(0))[0]
                )
                for each in plans
            ]
        )
        return ((runs[1:] - runs[0]) / np.where(spread > 0, spread, np.inf)).reshape(steered, -1)

    healthy = answers(np.zeros(len(twin.faults)))
    sizes = np.linalg.norm(healthy, axis=1)
    for column, fault in enumerate(twin.faults):
        part = str(fault.part)
        if (command := twin.parts.get(part, stated.commands.get(part, part))) not in logs.steered:
            continue
        own = logs.steered.index(command)
        change = answers(stated.limits[fault.kind] * np.eye(len(twin.faults))[column]) - healthy
        shares = np.linalg.norm(change, axis=1) / sizes.clip(min=0.1 * sizes.max() + np.finfo(float).tiny)
        if shares.max() > max(_ELSEWHERE * shares[own], 0.01):
            return (
                f"its {fault} changes how it answers {logs.steered[shares.argmax()]}, and hardly how it answers "
                f"{command}, which drives that part. Check the wear's order, or the element that it names"
            )
        if fault.kind == STIFFNESS and np.linalg.norm(healthy[own] + change[own]) > _FURTHER * sizes[own]:
            return f"more {fault} makes it move further. Reverse its sign, or divide where it multiplies"
    return None
