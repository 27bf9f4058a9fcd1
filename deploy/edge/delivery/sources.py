"""Where releases come from: a workspace's `releases/`, as a folder or over HTTP."""

import base64
import re
import time
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from typing import IO
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from softgate.edge.delivery.contents import CHUNK
from softgate.edge.errors import InputError, ReleaseError

_SILENCE_S = 20.0
_SLOWEST = 2_000  # bytes a second
_HOST_AND_PORT = re.compile(r"[^/]+:\d+(/.*)?")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class UnreachableError(ReleaseError):
    """It says nothing of the release, so the next poll tries again."""


class MissingError(ReleaseError):
    """The source answers, and has no such file."""


class Source:
    """Its text is its `address` without the password."""

    def __init__(self, place: str) -> None:
        self._headers, self._remote = {"Cache-Control": "no-cache"}, "://" in place
        self.address = self._place = place if self._remote else str(Path(place).expanduser().absolute())
        if not self._remote:
            if _HOST_AND_PORT.fullmatch(place) and not Path(self._place).exists():
                raise InputError(
                    "The source looks like a server's address. Put http:// or https:// before it."
                )
            return
        try:
            url = urlsplit(place)
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError
        except ValueError:
            raise InputError("The source must be a folder, or an http:// or https:// address.") from None
        self._place = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        self._opener = build_opener(ProxyHandler({} if url.hostname in _LOOPBACK else None))
        if url.username is not None:
            login = f"{unquote(url.username)}:{unquote(url.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"

    def __str__(self) -> str:
        return self._place

    def _open(self, name: str) -> IO[bytes]:
        if not self._remote:
            return Path(self._place, name).open("rb")
        request = Request(f"{self._place}/{quote(name)}")
        for header, value in self._headers.items():
            request.add_unredirected_header(header, value)  # a password must not follow a redirect
        return self._opener.open(request, timeout=_SILENCE_S)

    def chunks(self, name: str, most: int) -> Iterator[bytes]:
        """The file's bytes. It stops soon after `most`, so that no source can fill the disk."""
        began, taken = time.monotonic(), 0
        try:
            with self._open(name) as file:
                while taken <= most and (chunk := file.read1(CHUNK)):  # type: ignore[attr-defined]
                    taken += len(chunk)
                    if time.monotonic() - began > _SILENCE_S + taken / _SLOWEST:
                        raise TimeoutError("it is too slow")
                    yield chunk
                if taken <= most and getattr(file, "length", None):
                    raise ConnectionError(f"the connection ended in the middle of {name}")
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()
                missing = error.code == 404
            else:
                missing = isinstance(error, FileNotFoundError) and Path(self._place).is_dir()
            if missing:
                raise MissingError(f"{self} has no {name}.") from error
            cause = error if isinstance(error, HTTPError) else getattr(error, "reason", error)
            raise UnreachableError(f"{self} cannot be reached ({cause}).") from error
