"""Telling a full disk and a lost server from a bug, however a library has wrapped them."""

import errno
import os
from collections.abc import Iterator

from softgate.edge.errors import SoftgateError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# `shutil.copytree`, DVC and SQLite keep the words, and drop the number.
_NO_ROOM_WORDS = (*map(os.strerror, _NO_ROOM), "database or disk is full")
_GOES_ON = "the same command goes on from what was finished."


class LostPrefectError(SoftgateError):
    """The process must not exit in the usual way, or Prefect retries each queued event and log line for minutes."""


def mishap_behind(error: BaseException) -> SoftgateError | None:
    for each in _causes(error):
        kind = type(each)
        if getattr(each, "errno", None) in _NO_ROOM or any(words in str(each) for words in _NO_ROOM_WORDS):
            return SoftgateError(f"The disk is full. Make room: {_GOES_ON}")
        if kind.__name__ == "MlflowException" and str(each).startswith("API request to"):
            return SoftgateError(f"MLflow's server has stopped answering. Once it is back, {_GOES_ON}")
        # In a flow, only Prefect uses httpx.
        if any((base.__module__, base.__name__) == ("httpx", "TransportError") for base in kind.__mro__):
            return LostPrefectError(f"Prefect's server has stopped answering. Once it is back, {_GOES_ON}")
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
