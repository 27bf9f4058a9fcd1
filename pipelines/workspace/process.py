"""What each of Softgate's processes sets before it loads its libraries."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

# Keeping Python's garbage collector away from the libraries, which otherwise costs each stage a few seconds.


_YOUNG_OBJECTS = 20_000  # for the libraries that load their parts later


@contextmanager
def loading() -> Iterator[None]:
    """For a process's large imports. What they make lives until the end, and is not looked at again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.enable()
        atexit.register(gc.freeze)


# The switches that keep Softgate's libraries from reporting usage.


SWITCHES = {
    "DO_NOT_TRACK": "true",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def stay_offline() -> None:
    """Set the switches as defaults. The libraries read them on import, so this must come first."""
    for name, value in SWITCHES.items():
        os.environ.setdefault(name, value)
