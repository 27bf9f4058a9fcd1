"""Failures of the machine and its servers, and servers' addresses without their secrets."""

import errno
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from softgate.edge.errors import InputError, SoftgateError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# `shutil.copytree`, DVC and SQLite keep the words, and drop the number.
_NO_ROOM_WORDS = (*map(os.strerror, _NO_ROOM), "database or disk is full")
_GOES_ON = "the same command resumes where it stopped."
LOOPBACK = "127.0.0.1"
_STATUS = re.compile(r"API request to endpoint \S+ failed with error code (\d+)")
_STATUS_OF_CODE = {"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403, "ENDPOINT_NOT_FOUND": 404}
_LOG_IN = (
    "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN, to a valid login."
)
_CHECK_ADDRESS = "Check MLFLOW_TRACKING_URI, and that the proxy passes on MLflow's paths."
_REFUSALS = {
    401: f"wants a login. {_LOG_IN}",
    403: "forbids the request. Check this account's permissions, and the hosts that the server allows.",
    404: f"knows no such address. {_CHECK_ADDRESS}",
    413: "finds an upload too large. Raise the proxy's limit, which in nginx is client_max_body_size.",
}
_SECRET = re.compile("pass|pwd|secret|token|sig|auth|cred|key$|odbc_connect", re.IGNORECASE)


class LostPrefectError(SoftgateError):
    """The process must not exit in the usual way, or Prefect retries each queued event and log line for minutes."""


def failure_behind(error: BaseException) -> SoftgateError | None:
    """A plain error if the cause is a full disk or a lost or refusing server, however it is wrapped. Else None."""
    for each in _causes(error):
        kind = type(each)
        if getattr(each, "errno", None) in _NO_ROOM or any(words in str(each) for words in _NO_ROOM_WORDS):
            return SoftgateError(f"The disk is full. Make room: {_GOES_ON}")
        if refusal := mlflow_refusal(each):
            return SoftgateError(f"{refusal} Then {_GOES_ON}")
        if kind.__name__ == "MlflowException" and str(each).startswith("API request to"):
            return SoftgateError(f"MLflow's server has stopped answering. Once it is back, {_GOES_ON}")
        # In a flow, only Prefect uses httpx.
        if any((base.__module__, base.__name__) == ("httpx", "TransportError") for base in kind.__mro__):
            return LostPrefectError(f"Prefect's server has stopped answering. Once it is back, {_GOES_ON}")
    return None


def mlflow_refusal(error: BaseException) -> str | None:
    """The cause and the remedy, if MLflow's server or a proxy before it has answered, but turned a request down."""
    kinds = {(base.__module__, base.__name__) for base in type(error).__mro__}
    who, status = "MLflow's server, or a proxy before it,", None
    if (
        "requests.exceptions",
        "HTTPError",
    ) in kinds:  # from a file's transfer: in a flow, only MLflow's get here
        status = getattr(getattr(error, "response", None), "status_code", None)
    elif (
        "mlflow.exceptions",
        "RestException",
    ) in kinds:  # which keeps an answer's JSON, and drops its status
        code = str(getattr(error, "json", {}).get("error_code"))
        status = int(code) if code.isdecimal() else _STATUS_OF_CODE.get(code)
        if code == "None":
            said = " ".join(str(getattr(error, "json", "")).split())[:200]
            return f"A proxy before MLflow's server has turned a request down: {said}. Check its rules and the login."
    elif ("mlflow.exceptions", "MlflowException") in kinds:
        if str(error).startswith("API request to endpoint was successful"):
            return f"{who} answers with a web page, as for signing in. Check MLFLOW_TRACKING_URI. {_LOG_IN}"
        status = int(found[1]) if (found := _STATUS.match(str(error))) else None
    if status is None or status >= 500:
        return None
    reason = _REFUSALS.get(status, f"turns the request down. {_CHECK_ADDRESS}")
    return f"{who} answers with the status {status}: it {reason}"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


class UnreachableError(InputError):
    """A configured server does not answer. Unlike other bad input, this may pass by itself."""


def listen(port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Give another with {option}."
        ) from None


def sqlite_url(database: Path, dialect: str = "sqlite") -> str:
    """Quoted, or a ? or a % in the workspace's path would name another file."""
    return f"{dialect}:///" + quote(str(database.resolve()), safe="/ ")


def without_login(url: str) -> str:
    """A password may hold a slash. Only in a web address are digits before the slash taken for a port."""
    port = r"(?!\d+/)" if url.startswith("http") else ""
    return re.sub(rf"(?<=://)(?:[^/]*:{port}.*|[^/]*)@", "", url, count=1)


def without_password(url: str) -> str:
    """The address without its login, or any secret in its query."""
    address, *fields = re.split("[?&;]", without_login(url))
    kept = [each for each in fields if each and not _SECRET.search(each.partition("=")[0])]
    return address + "?" * bool(kept) + "&".join(kept)
