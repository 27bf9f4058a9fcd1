"""Testing a release on this device: its digest, its test vectors and its speed.

The test has its own process, so that a bundle that crashes harms nothing else, and Numba's memory is freed afterwards.
"""

import os
import subprocess
import sys
from pathlib import Path

from softgate.edge.errors import InputError, ReleaseError

_CYCLES, _TRIES = 10_000, 3  # a busy moment must not refuse a release
_LONGEST_S = 1800.0  # the first test on a small computer compiles the kernels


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
    arguments = str(folder.absolute()), str(budget_ms or 0)
    command = [sys.executable, "-m", "softgate.edge.delivery.self_test", *arguments]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, cwd=os.sep, timeout=_LONGEST_S
        )
    except subprocess.TimeoutExpired:
        raise ReleaseError(f"Its trial on this device did not end in {_LONGEST_S:.0f} s.") from None
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        crash = f"Its trial on this device ended with status {done.returncode}. {last_line}"
        raise ReleaseError((done.stdout.decode(errors="replace") or crash).strip())


def main() -> None:
    try:
        try_here(Path(sys.argv[1]), float(sys.argv[2]) or None)
    except InputError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(2)


if __name__ == "__main__":
    main()
