"""Telling a full disk and a lost server from a bug, however a library has wrapped them."""

import errno
import os
from collections.abc import Iterator

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# `shutil.copytree`, DVC and SQLite keep the words, and drop the number.
_NO_ROOM_WORDS = (*map(os.strerror, _NO_ROOM), "database or disk is full")
_GOES_ON = "the same command goes on from what was finished."


def explain_mishap(error: BaseException) -> str | None:
    for each in _causes(error):
        if getattr(each, "errno", None) in _NO_ROOM or any(words in str(each) for words in _NO_ROOM_WORDS):
            return f"The disk is full. Make room: {_GOES_ON}"
        if type(each).__name__ == "MlflowException" and str(each).startswith("API request to"):
            return f"MLflow's server has stopped answering. Once it is back, {_GOES_ON}"
        if type(each).__module__ == "httpx" and type(each).__name__ == "ConnectError":  # only Prefect uses it
            return f"Prefect's server has stopped answering. Once it is back, {_GOES_ON}"
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
