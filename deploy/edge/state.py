"""The wear evidence and the alarm on disk, so that a restart does not forget them."""

import json
from pathlib import Path

import numpy as np

from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError
from softgate.edge.wear import NO_ALARM, Evidence

FORMAT = 1
_SUMS = ("sums", "rising", "falling", "ticks")


def save_state(path: Path, evidence: Evidence, digest: str, sensors: tuple[str, ...]) -> None:
    culprit = int(evidence.culprit[0])
    state = {
        "format": FORMAT,
        "digest": digest,
        "alarm": None if culprit == NO_ALARM else {"sensor": sensors[culprit]},
        "evidence": {name: getattr(evidence, name).tolist() for name in _SUMS},
    }
    write_json(path, state)


def restore_state(path: Path, evidence: Evidence, digest: str, sensors: tuple[str, ...]) -> bool:
    """Fill `evidence`, or leave it as it was and raise. Returns whether the state was this bundle's own."""
    try:
        state = json.loads(path.read_text(encoding="utf-8"))
        if state["format"] != FORMAT:
            raise InputError(f"{path} has state format {state['format']!r}, not {FORMAT}. Upgrade Softgate.")
        if state["alarm"] and state["alarm"]["sensor"] not in sensors:
            raise InputError(
                f"{path} holds an alarm on {state['alarm']['sensor']!r}, which this gate does not watch. "
                "Deal with that alarm, then delete the file."
            )
        culprit = sensors.index(state["alarm"]["sensor"]) if state["alarm"] else NO_ALARM
        own, restored = state["digest"] == digest, {}
        for name in _SUMS:
            now = getattr(evidence, name)
            restored[name] = np.array(state["evidence"][name], now.dtype) if own else np.zeros_like(now)
            if restored[name].shape != now.shape or not np.isfinite(restored[name]).all():
                raise ValueError(f"{name} does not fit the bundle")
        if restored["ticks"][0] < 0:
            raise ValueError("ticks is negative")
    except (OSError, ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(
            f"{path} is not a readable gate state ({error}). Delete it to start afresh."
        ) from error
    for name, values in restored.items():
        getattr(evidence, name)[...] = values
    evidence.culprit[0] = culprit
    return own
