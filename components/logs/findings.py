"""The table that validation checks: one row for each log and channel, one column for each measure."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from softgate.components.logs.episodes import Corpus
from softgate.components.logs.profile import ChannelProfile, Profile, scale_ratios

# One short episode may lose a marker from start to end without the rig being at fault.
_SHORT_LOG_S = 3.0
_SHORT_LOG_TICKS = 10
# Commands have no noise to tell a gentle experiment from another unit, so their ratio counts for less.
_COMMAND_LENIENCY = 10.0
_FEW_SWINGS, _FEWEST_STRETCHES = 0.1, 3


@dataclass(frozen=True)
class Finding:
    """A measure that does not apply to the row is NaN, which passes."""

    log: str
    channel: str
    readings: float = math.nan
    spread: float = math.nan
    """Highest reading less lowest, over all logs."""
    level: float = math.nan
    gap_s: float = math.nan
    gap_from_s: float = math.nan
    stuck_s: float = math.nan
    stuck_from_s: float = math.nan
    scale_ratio: float = math.nan
    """At least 1."""
    magnitude: float = math.nan
    usual_magnitude: float = math.nan
    usual_log: str = ""


def _is_coarse(channels: Sequence[ChannelProfile]) -> bool:
    """Whether long holds are usual for a sensor, as for a switch or a coarse thermometer."""
    swings = [swung for each in channels for swung in each.swings]
    return len(swings) >= _FEWEST_STRETCHES and sum(swings) <= _FEW_SWINGS * len(swings)


def tabulate(corpus: Corpus, profile: Profile, may_be_constant: Collection[str]) -> list[Finding]:
    """For each channel, a row for all logs together and then one for each log."""
    logs, rate_hz = profile.logs, corpus.rate_hz
    everywhere = logs[0].name + (f" and all {len(logs) - 1} other logs" if logs[1:] else "")
    long_enough = max(_SHORT_LOG_S * rate_hz, _SHORT_LOG_TICKS)
    findings = []
    for index, name in enumerate(corpus.sensors + corpus.commands):
        is_sensor = index < len(corpus.sensors)
        must_move = is_sensor and name not in may_be_constant
        channels = [log.channels[index] for log in logs]
        values = sum(channel.values for channel in channels)
        # A sensor whose only values are leading zeros has no fresh reading, and so no lowest or highest.
        seen = [end for c in channels for end in (c.low, c.high) if not math.isnan(end)] or [0.0]
        spread = max(seen) - min(seen) if must_move and values else math.nan
        findings.append(Finding(everywhere, name, readings=values, spread=spread, level=seen[0]))
        if not values or spread == 0:
            continue  # each log would only repeat that

        ratios, brisk = scale_ratios(channels, by_grain=is_sensor), must_move and not _is_coarse(channels)
        sized = [k for k in np.flatnonzero(ratios == 1) if not math.isnan(channels[k].magnitude)]
        usual = sorted(sized, key=lambda k: channels[k].magnitude)[len(sized) // 2] if sized else 0
        for log, channel, ratio in zip(logs, channels, ratios, strict=True):
            findings.append(
                Finding(
                    log.name,
                    name,
                    readings=channel.values if log.ticks >= long_enough else math.nan,
                    gap_s=channel.gap.ticks / rate_hz if is_sensor and channel.values else math.nan,
                    gap_from_s=channel.gap.start / rate_hz,
                    stuck_s=channel.stuck.ticks / rate_hz if brisk else math.nan,
                    stuck_from_s=channel.stuck.start / rate_hz,
                    scale_ratio=max(1.0, max(ratio, 1 / ratio) / (1 if is_sensor else _COMMAND_LENIENCY)),
                    magnitude=channel.magnitude,
                    usual_magnitude=channels[usual].magnitude,
                    usual_log=logs[usual].name,
                )
            )
    return findings
