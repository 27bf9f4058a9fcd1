"""The wheels `softgate` and `softgate-edge` both hold this package, and pip does not notice."""

import os
import sys
from contextlib import suppress

_WHEELS = ("softgate", "softgate_edge")


def clash() -> str | None:
    """A warning if both are installed. It runs at every import, so it avoids the slow `importlib.metadata`."""
    found: dict[str, str] = {}
    for folder in sys.path:
        with suppress(OSError):
            for entry in os.listdir(folder or os.curdir):  # noqa: PTH208
                name, _, version = entry.removesuffix(".dist-info").partition("-")
                if name in _WHEELS and entry.endswith(".dist-info"):
                    found.setdefault(name, version)
    if len(found) < len(_WHEELS):
        return None
    return (
        f"Both softgate {found['softgate']} and softgate-edge {found['softgate_edge']} are installed. They share "
        "files, so upgrading or removing one damages the other. Run `pip uninstall softgate softgate-edge`, then "
        "install one: softgate-edge on a robot, and softgate, which includes it, anywhere else."
    )
