"""A static library in the GNU `ar` format, with the index of symbols that linkers ask for."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

_MAGIC = b"!<arch>\n"


class Member(NamedTuple):
    name: str
    code: bytes
    symbols: list[str]


def _framed(name: str, content: bytes) -> bytes:
    head = f"{name + '/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return head.encode() + content + b"\n" * (len(content) % 2)


def static_library(members: Sequence[Member]) -> bytes:
    symbols = [symbol for member in members for symbol in member.symbols]
    names = "".join(f"{symbol}\0" for symbol in symbols).encode()
    first = len(_MAGIC) + len(_framed("", bytes(4 + 4 * len(symbols)) + names))
    body, places = b"", []
    for member in members:
        places += [first + len(body)] * len(member.symbols)
        body += _framed(member.name, member.code)
    return _MAGIC + _framed("", struct.pack(f">{1 + len(places)}I", len(places), *places) + names) + body
