"""Where Softgate's servers listen, and how any server's address is shown."""

import os
import re
import socket
from pathlib import Path
from urllib.parse import quote

from softgate.edge.errors import InputError

LOOPBACK = "127.0.0.1"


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


def without_password(url: str) -> str:
    return re.sub(r"(?<=//)[^/]*@", "", url)
