"""A gate's state in the binary form that the native library saves and restores. docs/architecture.md has the format."""

import math
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.edge.decision import Suspect
from softgate.edge.monitor.isolation import MOST_NAMED

MAGIC, FORMAT = b"SOFTSTAT", 1
SEAL = struct.Struct("<8s2I")
"""How both a packed state and `gate.bin` begin: a magic word, the format, and the CRC-32 of all that follows."""
HEAD = struct.Struct("<4I4d")
"""The file's size, the poses, the bytes of text, whether there is an alarm; its severity, time left and interval."""
ARRAY_HEAD = struct.Struct("<2I")
"""An index into `DTYPES`, and the number of values."""
DTYPES = ("f8", "f4", "i8", "b1", "u1")
SUSPECT_TEXTS = ("kind", "part", "validated_on", "time_left_validated_on", "symptom")
_SUSPECT_LISTS = ("sensors", "operating_points")
_NARROW = ("charting.totals", "charting.evidence", "charting.recent", "suspicion.history")
_JSON_FORMAT = 2  # whose content this format holds


def sealed(magic: bytes, form: int, content: bytes) -> bytes:
    return SEAL.pack(magic, form, zlib.crc32(content)) + content


def padded(data: bytes, multiple: int = 8) -> bytes:
    return data + bytes(-len(data) % multiple)


def terminated(texts: list[str | None]) -> bytes:
    """As C holds them, one after the other. None is empty."""
    return b"".join((text or "").replace("\0", " ").encode(errors="replace") + b"\0" for text in texts)


def pack(state: Mapping[str, Any], memory: Mapping[str, NDArray[Any]]) -> bytes:
    """`state` has the keys of a saved state's JSON, but for the evidence, which is in `memory`."""
    suspect, poses = Suspect(**state["alarm"] or {}), list(state["tare"])
    rotation = state["rotation"] or {"turn": np.eye(len(poses)), "pivot": np.zeros(len(poses))}
    tare = np.concatenate([list(state["tare"].values()), rotation["pivot"], np.ravel(rotation["turn"])])
    named = [getattr(suspect, name) for name in SUSPECT_TEXTS]
    for name in _SUSPECT_LISTS:
        named += [*(getattr(suspect, name) or ()), *[None] * MOST_NAMED][:MOST_NAMED]
    text = terminated([state["digest"], state["zero"], " ".join(memory), *named, *poses])
    body = tare.astype("<f8").tobytes() + padded(text)
    for name, array in memory.items():
        dtype = "f4" if name in _NARROW else array.dtype.str[1:]
        body += ARRAY_HEAD.pack(DTYPES.index(dtype), array.size) + padded(array.astype(f"<{dtype}").tobytes())
    numbers = suspect.severity, suspect.time_left, *(suspect.time_left_interval or (None, None))
    sizes = SEAL.size + HEAD.size + len(body), len(poses), len(text), state["alarm"] is not None
    return sealed(MAGIC, FORMAT, HEAD.pack(*sizes, *np.array(numbers, np.float64)) + body)


def _suspect(texts: list[str], numbers: list[float]) -> dict[str, Any]:
    severity, left, *interval = (None if math.isnan(each) else each for each in numbers)
    fields: dict[str, Any] = {name: texts.pop(0) or None for name in SUSPECT_TEXTS}
    for name in _SUSPECT_LISTS:
        fields[name], texts = [each for each in texts[:MOST_NAMED] if each] or None, texts[MOST_NAMED:]
    timed = {"time_left": left, "time_left_interval": None if None in interval else interval}
    return fields | timed | {"severity": severity}


def unpack(data: bytes, like: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """The content of the same state as JSON. An array takes the shape of its namesake in `like`, if it has that size.

    Raises:
        ValueError: It is damaged, or of a later format.
    """
    if len(data) < SEAL.size + HEAD.size:
        raise ValueError("it is truncated")
    _, form, checksum = SEAL.unpack_from(data)
    size, count, text_size, alarm, *numbers = HEAD.unpack_from(data, SEAL.size)
    if form != FORMAT:
        raise ValueError(f"it is in format {form}, and this release reads {FORMAT}: upgrade Softgate")
    if size != len(data) or checksum != zlib.crc32(data[SEAL.size :]):
        raise ValueError("it does not match its checksum")
    tare = np.frombuffer(data, "<f8", (2 + count) * count, at := SEAL.size + HEAD.size).reshape(
        2 + count, count
    )
    text = data[at + tare.nbytes :][:text_size]
    digest, zero, names, *texts = text.decode().split("\0")[:-1]
    at, evidence = at + tare.nbytes + len(padded(text)), {}
    for name in names.split():
        dtype, length = np.frombuffer(data, "<u4", 2, at).tolist()
        values = np.frombuffer(data, f"<{DTYPES[dtype]}", length, at + ARRAY_HEAD.size)
        at += ARRAY_HEAD.size + len(padded(values.tobytes()))
        fits = name in like and like[name].size == length
        evidence[name] = values.reshape(like[name].shape) if fits else values
    return {
        "format": _JSON_FORMAT,
        "digest": digest,
        "alarm": _suspect(texts.copy(), numbers) if alarm else None,
        "evidence": evidence,
        "tare": dict(zip(texts[len(texts) - count :], tare[0].tolist(), strict=True)),
        "rotation": {"pivot": tare[1], "turn": tare[2:]},
        "zero": zero,
    }
