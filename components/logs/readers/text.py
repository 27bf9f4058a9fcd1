"""A text file in any usual encoding, as blocks of UTF-8 lines, so that it is never in memory whole."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice

from softgate.components.logs.readers.files import LINE_BYTES, LimitError, LogFile

BLOCK_BYTES = 8 << 20


def is_text(file: LogFile) -> bool:
    """A serial port opened in mid-byte begins with a little noise, and a power cut leaves NULs at the end."""
    head = file.head.decode(file.encoding, errors="replace")
    return len(re.findall(r"[\x00-\x08\x0e-\x19]", head.rstrip("\0"))) <= 0.02 * len(head)


def opening(file: LogFile) -> list[str]:
    """The lines within the first few kilobytes, for telling formats apart. The last may be cut."""
    head = file.head.decode(file.encoding, errors="replace") if is_text(file) else ""
    return head.removeprefix("\ufeff").splitlines()


def blocks(file: LogFile, skip: int = 0) -> Iterator[bytes]:
    """Whole lines with plain ends, after the first `skip`. Only the file's last line may lack its end."""
    for block in _whole_lines(file):
        block = block.removeprefix(codecs.BOM_UTF8)
        if b"\r" in block:
            block = block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if skip:
            parts = block.split(b"\n", skip)
            block, skip = (parts[-1], 0) if len(parts) > skip else (b"", skip - len(parts) + 1)
        if block:
            yield block


def lines(file: LogFile) -> Iterator[str]:
    for block in blocks(file):
        yield from block.decode().removesuffix("\n").split("\n")


def first_lines(file: LogFile, count: int) -> list[str]:
    return list(islice(lines(file), count))


def _whole_lines(file: LogFile) -> Iterator[bytes]:
    rest = b""
    with file.path.open(encoding=file.encoding, errors="replace", newline="") as source:
        while piece := source.read(BLOCK_BYTES):
            text = rest + piece.encode()
            end = text.rfind(b"\n") + 1 or text.rstrip(b"\r").rfind(b"\r") + 1
            # A quoted cell may span lines. A quote that stays open for long is a stray one.
            if b'"' in text and text.count(b'"', 0, end) % 2:
                before = text.rfind(b"\n", 0, text.rfind(b'"', 0, end)) + 1
                end = before if len(text) - before < LINE_BYTES else end
            block, rest = text[:end], text[end:]
            if len(rest) > LINE_BYTES and (rest := rest.rstrip(b"\0"))[LINE_BYTES:]:
                raise LimitError(
                    f"{file.name} has a line of more than {LINE_BYTES >> 20} MiB, which is the limit. Save it "
                    "with one line for each sample."
                )
            yield block
    yield rest.rstrip(b"\0\x1a")  # DOS ends a file with a mark
