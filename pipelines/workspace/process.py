"""What each of Softgate's processes sets before it loads its libraries."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 20_000  # for the libraries that load their parts later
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


@contextmanager
def loading() -> Iterator[None]:
    """Keep the garbage collector off what large imports create, which would cost each stage a few seconds."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.enable()
        atexit.register(gc.freeze)


def stay_offline() -> None:
    """Turn off the libraries' usage reporting by default. They read these on import, so this must come first."""
    for name, value in SWITCHES.items():
        os.environ.setdefault(name, value)
