"""`softgate inspect`"""

import json
from pathlib import Path

from softgate.components.logs.inspection import inspect_log


def inspect(log: Path, time: str | None, rate_hz: float | None, as_json: bool) -> None:
    found = inspect_log(log, time=time, rate_hz=rate_hz)
    if as_json:
        print(json.dumps(found.to_json(), indent=2, allow_nan=False))
        return
    known = found.rate_hz is not None and found.duration_s is not None
    pace = (
        f"{found.duration_s:,.1f} s at {found.rate_hz:g} Hz" if known else "rate unknown (see --time, --rate)"
    )
    print(f"{log}: {found.rows:,} rows, {pace}")
    print(f"Time column: {found.time or 'none'}. Episodes: {found.episodes}.")
    width = max(map(len, ["channel", *found.channels]))
    print(f"{'channel':<{width}} {'min':>13} {'max':>13} {'missing':>9}")
    for name, channel in found.channels.items():
        low, high = ("-" if end is None else f"{end:.6g}" for end in (channel.min, channel.max))
        print(f"{name:<{width}} {low:>13} {high:>13} {channel.missing:>9,}")
    for note in found.notes:
        print(f"Note: {note}")
