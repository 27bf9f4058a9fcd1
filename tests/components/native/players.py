"""Building the C programs against an export alone, running them on any target, and comparing them with Python."""

import subprocess
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from softgate.components.native.targets import AARCH64, CORTEX_M7, find_target
from softgate.edge.runtime.packed_state import SUSPECT_TEXTS

PROGRAMS = Path(__file__).with_name("programs")
STRICT = ("-std=c99", "-O2", "-Wall", "-Wextra", "-Werror")
M7_COMPILER = ("arm-none-eabi-gcc", "-mcpu=cortex-m7", "-mfloat-abi=hard", "-mfpu=fpv5-d16", "-mthumb")
_OUTCOME = np.dtype(
    [(name, "<i4") for name in ("mode", "reason", "alarm", "spent")]
    + [(name, "<f8") for name in ("confidence", "weight", "severity", "time_left")]
)


def build(export, program, target=None, *options):
    out, board = export / program, "host.c"
    if target in (None, find_target(None)):
        compiler = ["cc"]
    elif target == AARCH64:
        compiler = ["aarch64-linux-gnu-gcc", "-static"]
    else:
        compiler = [*M7_COMPILER, "--specs=rdimon.specs", "-Wl,--section-start=.vectors=0,-z,noexecstack"]
        board = "cortex_m7.c"
    sources = [PROGRAMS / f"{program}.c", *[PROGRAMS / board] * (program == "player")]
    flags = [*STRICT, *options, "-I", export, "-o", out]
    subprocess.run([*compiler, *flags, *sources, export / "libsoftgate.a", "-lm"], check=True)
    return out


def _command(target, program, arguments, cpu):
    if target == CORTEX_M7:
        words = ",".join(f"arg={each}" for each in (program, *arguments))
        board = "qemu-system-arm -M mps2-an500 -display none -monitor none -serial none -icount shift=5"
        return [*board.split(), "-semihosting-config", f"enable=on,target=native,{words}", "-kernel", program]
    if target in (None, find_target(None)) and not cpu:
        return [f"./{program}", *arguments]
    return [f"qemu-{target.triple.partition('-')[0]}", "-cpu", cpu or "cortex-a53", program, *arguments]


def write_rows(path, episodes):
    """Each row is whether an episode begins, the sensors, and the last commands and context, all as float64."""
    rows = [np.c_[np.arange(len(each)) == 0, each.sensors, each.last_commands] for each in episodes]
    path.write_bytes(b"".join(each.astype("<f8").tobytes() for each in rows))


class Played(NamedTuple):
    cycles: np.ndarray
    suspects: list
    """The texts of each new suspect."""
    gate_bytes: int
    board_bytes: int
    """The peak resident memory, or on the Cortex-M7 the deepest stack."""


def play(export, episodes, target=None, state=None, cpu=None):
    """The player must have been built. `state` is a gate whose state it starts from."""
    write_rows(export / "rows.bin", episodes)
    arguments = ["gate.bin", "rows.bin", "out.bin", *["state.bin"] * bool(state)]
    if state:
        state.save_state(export / "state.bin", native=True)
    command = _command(target, "player", arguments, cpu)
    done = subprocess.run(command, cwd=export, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    *lines, memory = done.stdout.splitlines()
    suspects = [tuple(line.split("\t")[1:]) for line in lines]
    return Played(np.fromfile(export / "out.bin", _OUTCOME), suspects, *map(int, memory.split()))


def texts_of(suspect):
    lists = [[*(each or ()), "", "", ""][:3] for each in (suspect.sensors, suspect.operating_points)]
    return (*(getattr(suspect, name) or "" for name in SUSPECT_TEXTS), *lists[0], *lists[1])


def agreement(played, replay):
    """The cycles with the same mode and alarm, and whether the same suspects came in the same order."""
    same = (played.cycles["mode"] == replay.mode) & (played.cycles["alarm"] == replay.alarm)
    named = [texts for texts, _ in groupby(texts_of(suspect) for _, suspect in replay.suspects)]
    return int(same.sum()), played.suspects == named
