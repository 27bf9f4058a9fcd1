"""Where Softgate's servers listen, and how any server's address is shown."""

import os
import re
import socket
from pathlib import Path
from urllib.parse import quote

from softgate.edge.errors import InputError

LOOPBACK = "127.0.0.1"
_SECRET = re.compile("pass|pwd|secret|token|sig|auth|cred|key$|odbc_connect", re.IGNORECASE)


class UnreachableError(InputError):
    """A configured server does not answer. Unlike other bad input, this may mend by itself."""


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
    """A database's address may also give it in the query."""
    address, *fields = re.split("[?&;]", without_login(url))
    kept = [each for each in fields if each and not _SECRET.search(each.partition("=")[0])]
    return address + "?" * bool(kept) + "&".join(kept)
