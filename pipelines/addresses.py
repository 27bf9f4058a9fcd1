"""Where Softgate's servers listen, and how any server's address is shown."""

import re
from pathlib import Path
from urllib.parse import quote

LOOPBACK = "127.0.0.1"


def sqlite_url(database: Path, dialect: str = "sqlite") -> str:
    """Quoted, or a ? or a % in the workspace's path would name another file."""
    return f"{dialect}:///" + quote(str(database.resolve()), safe="/ ")


def without_password(url: str) -> str:
    return re.sub(r"(?<=//)[^/]*@", "", url)
