"""The checks that a scene's model must not fail. They use observations alone, and never the true positions."""

import numpy as np

from softgate.components.benchmark.certificate import Check, Outcome
from softgate.components.benchmark.estimates import t_margin
from softgate.components.scenes.scoring import SIMULATOR, Card

_LEAST_TRUST, _LEAST_CAUGHT = 0.8, 0.75
_FEWEST = 4


def checks_of(validation: Card, sealed: Card | None, rate_hz: float) -> tuple[Check, ...]:
    """The thresholds were fitted on the validation sequences, so only the sealed ones can show how often it trusts."""
    card = validation.joined(sealed) if sealed else validation
    count, caught, speed = len(card.sequences), sum(card.caught), card.frames_per_second
    return (
        _beats_baselines(card),
        Check(
            "stable_rollouts",
            _outcome(all(card.stable)),
            f"{sum(card.stable)} of {count} rollouts of five times the length stay finite, whole and above the table.",
        ),
        Check(
            "missed_grasp_caught",
            _outcome(caught >= _LEAST_CAUGHT * count),
            f"With the object left behind, trust ends in {caught} of {count} sequences; {_LEAST_CAUGHT:.0%} must.",
        ),
        _healthy_trust(sealed),
        Check(
            "keeps_pace",
            _outcome(speed >= rate_hz),
            f"It simulates {speed:.0f} frames a second on one core, and the scene has {rate_hz:g}.",
        ),
    )


def _outcome(passed: bool) -> Outcome:
    return "passed" if passed else "failed"


def _beats_baselines(card: Card) -> Check:
    errors = {name: np.array([row["track_mm"] for row in rows]) for name, rows in card.methods.items()}
    own = errors.pop(SIMULATOR)
    rival = min(errors, key=lambda name: errors[name].mean())
    gains = errors[rival] - own
    margin = t_margin(gains.std(ddof=1) / np.sqrt(len(gains)), len(gains)) if len(gains) > 1 else np.inf
    detail = (
        f"On {len(own)} unseen sequences it is {own.mean():.1f} mm from the tracks. The best baseline, {rival}, is "
        f"{errors[rival].mean():.1f} mm from them."
    )
    if abs(gains.mean()) > margin or not own.mean() < errors["standing still"].mean():
        return Check("beats_baselines", _outcome(gains.mean() > 0), detail)
    return Check("beats_baselines", "not_enough_data", f"{detail} That may be chance: add sequences.")


def _healthy_trust(sealed: Card | None) -> Check:
    if sealed is None:
        return Check("healthy_trust", "not_enough_data", "It is measured on the sealed sequences.")
    share = float(np.mean(sealed.trust))
    detail = f"It trusts {share:.0%} of the frames of {len(sealed.trust)} sealed sequences"
    detail += f", where the least is {_LEAST_TRUST:.0%}."
    if len(sealed.trust) < _FEWEST and share > 0.5:
        return Check("healthy_trust", "not_enough_data", f"{detail} It takes {_FEWEST} of them to tell.")
    return Check("healthy_trust", _outcome(share >= _LEAST_TRUST), detail)
