"""The exported library through ctypes, with the calls and the results of `Gate`."""

import ctypes
import math
import subprocess
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_void_p

import numpy as np

from softgate.components.native.interface import EXPORTED
from softgate.components.native.memory import LEVEL
from softgate.edge.decision import MODES, NOTICES, REASONS, Decision, Notice, Suspect
from softgate.edge.runtime.packed_state import SUSPECT_TEXTS

_TYPES = {"void": None, "pointer": c_void_p, "size": c_size_t, "int": c_int, "double": c_double}


class _Suspect(ctypes.Structure):
    _fields_ = (("numbers", c_double * 4), ("texts", c_char_p * 11))


class _Decision(ctypes.Structure):
    _fields_ = (
        *(("mode", c_int), ("reason", c_int), ("confidence", c_double), ("weight", c_double)),
        *(("alarm", c_int), ("notice", c_int), ("suspect", POINTER(_Suspect)), ("sensor", c_char_p)),
    )


def load_library(export, *sources):
    """As a plugin would hold it, so this also shows that the code is position-independent."""
    whole = ["-Wl,--whole-archive", export / "libsoftgate.a", "-Wl,--no-whole-archive"]
    options = ["-shared", "-fPIC", "-O2", "-I", export, "-o", export / "libsoftgate.so"]
    subprocess.run(["cc", *options, *sources, *whole, "-lm"], check=True)
    library = ctypes.CDLL(export / "libsoftgate.so")
    for name, function in EXPORTED.items():
        own = getattr(library, f"softgate_{name}")
        own.restype, own.argtypes = (
            _TYPES[function.returns],
            [_TYPES[each] for each in function.takes.split()],
        )
    return library


def buffer(content, offset=0):
    """A copy of the bytes, `offset` past a multiple of 64."""
    room = np.zeros(len(content) + 128, np.uint8)
    own = room[-room.ctypes.data % 64 + offset :][: len(content)]
    own[:] = np.frombuffer(content, np.uint8)
    return own


def _passed(value):
    """Lists and arrays go as doubles, unless they are bytes."""
    if not isinstance(value, list | np.ndarray):
        return value
    return np.ascontiguousarray(value, np.uint8 if np.asarray(value).dtype == np.uint8 else float).ctypes


def _suspect(found):
    severity, left, *interval = (None if math.isnan(each) else each for each in found.numbers)
    texts = [each and each.decode() for each in found.texts]
    return Suspect(
        **dict(zip(SUSPECT_TEXTS, texts, strict=False)),
        severity=severity,
        time_left=left,
        time_left_interval=None if None in interval else tuple(interval),
        sensors=tuple(filter(None, texts[5:8])) or None,
        operating_points=tuple(filter(None, texts[8:])) or None,
    )


class CGate:
    def __init__(self, library, gate_file):
        self.library, self.bundle = library, buffer(gate_file)
        self.memory = buffer(b"\xa5" * library.softgate_memory(self.bundle.ctypes, len(gate_file)))
        self.address = library.softgate_open(
            self.bundle.ctypes, len(gate_file), self.memory.ctypes, len(self.memory)
        )
        assert self.address

    def call(self, name, *arguments):
        return getattr(self.library, f"softgate_{name}")(self.address, *map(_passed, arguments))

    @property
    def level(self):
        """Of the processor, which `softgate_open` has found. Setting it runs a plainer one's code."""
        return int(self.memory.view(np.int64)[LEVEL])

    @level.setter
    def level(self, level):
        self.memory.view(np.int64)[LEVEL] = level

    def names(self, channels):
        count = self.call("count", channels)
        return tuple(ctypes.string_at(self.call("name", channels, i)).decode() for i in range(count))

    def step(self, sensors, last_command=None, elapsed_ms=0.0, skipped=0, *, context=None):
        self.call("set_context", context)
        self.call("step", sensors, last_command, elapsed_ms, skipped, ctypes.byref(d := _Decision()))
        suspect = _suspect(d.suspect.contents) if d.suspect else None
        notice = Notice(NOTICES[d.notice - 1], d.sensor and d.sensor.decode()) if d.notice else None
        return Decision(
            MODES[d.mode], REASONS[d.reason], d.confidence, d.weight, bool(d.alarm), suspect, notice
        )

    def forecast(self, commands):
        mean, std = np.empty((2, len(commands), self.call("count", 0)))
        self.call("forecast", commands, len(commands), mean, std)
        return mean, std

    def reset(self):
        self.call("reset")

    def acknowledge(self):
        self.call("acknowledge")

    @property
    def offsets(self):
        return list((c_double * self.call("count", 0)).from_address(self.call("offsets")))

    def save(self):
        state = buffer(bytes(self.call("state_size")))
        return state[: self.call("save", state, len(state))].tobytes()

    def restore(self, state):
        """The status, and whether it was this bundle's."""
        status = self.call("restore", buffer(state), len(state), ctypes.byref(own := c_int(-1)))
        return status, own.value
