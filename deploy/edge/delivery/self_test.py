"""Trying a release on this device: its digest, its test vectors and its speed.

It has a process of its own, so that a bundle that crashes takes nothing with it, and Numba's memory is given back.
"""

import os
import subprocess
import sys
from pathlib import Path

from softgate.edge.errors import InputError, ReleaseError

_CYCLES, _TRIES = 10_000, 3  # a busy moment must not refuse a release
_LONGEST_S = 1800.0  # the first one on a small computer compiles the kernels


def try_here(folder: Path, budget_ms: float | None) -> None:
    from softgate.edge.delivery.timing import time_steps
    from softgate.edge.delivery.vectors import check_vectors
    from softgate.edge.runtime.bundle import Bundle

    bundle = Bundle.load(folder)
    check_vectors(folder, bundle)
    for _ in range(_TRIES):
        if (timing := time_steps(bundle, _CYCLES, budget_ms)).fits:
            return
    raise ReleaseError(f"It is too slow on this device: {timing}. Train a smaller model.")


def try_apart(folder: Path, budget_ms: float | None) -> None:
    command = [
        sys.executable,
        "-m",
        "softgate.edge.delivery.self_test",
        str(folder.absolute()),
        str(budget_ms or 0),
    ]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, cwd=os.sep, timeout=_LONGEST_S
        )
    except subprocess.TimeoutExpired:
        raise ReleaseError(f"Its trial on this device did not end in {_LONGEST_S:.0f} s.") from None
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        crash = f"Its trial on this device ended with status {done.returncode}. {last_words}"
        raise ReleaseError((done.stdout.decode(errors="replace") or crash).strip())


def main() -> None:
    try:
        try_here(Path(sys.argv[1]), float(sys.argv[2]) or None)
    except InputError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(2)


if __name__ == "__main__":
    main()
