"""The C library: whether it decides as Python does, what it needs, and whether anything breaks it.

    python benchmarks/native.py agreement RIGS DEMO --data DATA [--targets TRIPLE...]
    python benchmarks/native.py footprint WORKSPACE LOG
    python benchmarks/native.py soak WORKSPACE... [--cycles 10000000]
    python benchmarks/native.py fuzz WORKSPACE [--seconds 600]
    python benchmarks/native.py damage WORKSPACE

RIGS holds the four real rigs' workspaces for seed 0, as rigs.py makes them. The first two parts need `make emulators`,
and `soak` and `fuzz` need what sanitized.py says.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import numpy as np
from recorded_rigs import RIGS, Champion

from softgate.components.benchmark.replay import replay
from softgate.components.logs.episodes import Episode
from softgate.components.logs.store import load_corpus
from softgate.components.native.export import export_c
from softgate.components.native.targets import AARCH64, CORTEX_M7, X86_64, Target, find_target
from softgate.components.twin.trials import scenarios
from softgate.edge import Gate
from softgate.pipelines.workspace.paths import Workspace

sys.path.insert(0, str(Path(__file__).parents[1]))
from sanitized import build_sanitized

from tests.components.native.c_gate import CGate, buffer, load_library
from tests.components.native.players import M7_COMPILER, agreement, build, play, write_rows

STARTS = 101


def exported(workspace: Workspace, scratch: Path, target: Target) -> Path:
    export_c(workspace.releases / "champion", out := scratch / workspace.root.name / target.triple, target)
    build(out, "player", target)
    return out


def training_rows(workspace: Workspace) -> list[Episode]:
    return list(load_corpus(workspace.subset("train")).episodes)


def real_runs(champion: Champion, name: str, data: Path) -> Iterator[list[Episode]]:
    """Each goes through a new gate: the trunk's five logs, and a rig's later and faulty ones."""
    folder = (data / RIGS[name].later).parent
    patterns = ["*.csv"] if name == "trunk" else ["later/**/*.csv*", "faulty/**/*.csv*"]
    for path in sorted(path for each in patterns for path in folder.glob(each)):
        yield champion.read([path])


def demo_runs() -> Iterator[list[Episode]]:
    """The wear benchmark's first run of each kind of fault."""
    for kind in (*scenarios.LIMITS, scenarios.CRACK):
        yield list(next(scenarios.worn_runs(scenarios.SCORING, kind)).episodes)


def compare(given: argparse.Namespace, scratch: Path) -> None:
    workspaces = [Workspace(given.rigs / f"{name}-0") for name in RIGS if "_" not in name]
    print(
        "| Logs | Target | Runs | With an alarm | Cycles | Other mode or alarm | Runs with other suspects |"
    )
    for workspace in (*workspaces, Workspace(given.demo)):
        champion, name = Champion(workspace), workspace.root.name.removesuffix("-0")
        runs = list(real_runs(champion, name, given.data) if name in RIGS else demo_runs())
        expected = [replay(Gate(champion.bundle), run) for run in runs]
        cycles, alarms = sum(len(each.mode) for each in expected), sum(each.alarm.any() for each in expected)
        for target in map(find_target, given.targets):
            out = exported(workspace, scratch, target)
            play(out, [], target)
            found = [agreement(play(out, run, target), own) for run, own in zip(runs, expected, strict=True)]
            same, named = np.sum(found, axis=0)
            print(
                f"| {name} | {target.triple} | {len(runs)} | {alarms} | {cycles:,} | {cycles - same} | "
                f"{len(runs) - named} |",
                flush=True,
            )


def footprint(given: argparse.Namespace, scratch: Path) -> None:
    workspace = Workspace(given.workspace)
    episodes, out = Champion(workspace).read([given.log]), exported(workspace, scratch, find_target(None))
    resident, spent = play(out, episodes).board_bytes, []
    write_rows(out / "rows.bin", [episodes[0].cut(0, 1)])
    for _ in range(STARTS):
        start = time.perf_counter()
        subprocess.run(
            ["./player", "gate.bin", "rows.bin", "out.bin"], cwd=out, check=True, capture_output=True
        )
        spent.append(1000 * (time.perf_counter() - start))
    print(
        f"From starting a process to its exit after one decision: {np.median(spent):.1f} ms at the median and "
        f"{max(spent):.1f} at worst. Resident over the whole log: {resident / 1e6:.1f} MB."
    )

    played = play(out := exported(workspace, scratch, CORTEX_M7), episodes, CORTEX_M7)
    alone = [
        "-nostartfiles",
        "-Wl,--entry=softgate_open,--gc-sections,-z,noexecstack",
        "libsoftgate.a",
        "-lm",
        "-o",
        "alone",
    ]
    subprocess.run([*M7_COMPILER, *alone], cwd=out, check=True)
    sizes = subprocess.run(
        ["arm-none-eabi-size", "alone"], cwd=out, check=True, capture_output=True, text=True
    )
    code, data, zeroed = map(int, sizes.stdout.splitlines()[1].split()[:3])
    gate, counts = (out / "gate.bin").stat().st_size, played.cycles["spent"]
    print(
        f"Cortex-M7 flash: {gate:,} bytes of gate.bin and {code + data:,} of the library, with libm and libgcc.\n"
        f"RAM: {played.gate_bytes:,} for the gate, {data + zeroed} static and {played.board_bytes:,} of stack.\n"
        f"Instructions in a cycle: median {np.median(counts):,.0f}, mean {counts.mean():,.0f}, worst {counts.max():,}."
    )


def soak(given: argparse.Namespace, scratch: Path) -> None:
    program, share = build_sanitized("soak", scratch), given.cycles // len(given.workspaces)
    for workspace in map(Workspace, given.workspaces):
        out = exported(workspace, scratch, find_target(None))
        write_rows(out / "rows.bin", training_rows(workspace))
        print(f"{workspace.root.name}: cycles in trust, hedge, fallback, and with an alarm:", flush=True)
        command = [program, out / "gate.bin", out / "rows.bin", str(share)]
        subprocess.run(command, env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}, check=True)


def gate_and_state(workspace: Workspace, scratch: Path) -> tuple[Path, CGate]:
    """After a ramp in one sensor, so that the state holds an alarm."""
    out, episode = exported(workspace, scratch, find_target(None)), max(training_rows(workspace), key=len)
    gate, ramp = CGate(load_library(out), (out / "gate.bin").read_bytes()), np.zeros(episode.sensors.shape)
    ramp[:, 0] = np.linspace(0, 5 * np.nanstd(episode.sensors[:, 0]), len(ramp))
    for row, command in zip(episode.sensors + ramp, episode.last_commands, strict=True):
        gate.step(row, command, context=command[gate.call("count", 1) :])
    (out / "state.bin").write_bytes(gate.save())
    write_rows(out / "rows.bin", [episode])
    return out, gate


def fuzz(given: argparse.Namespace, scratch: Path) -> None:
    """An input that crashes is kept in the current folder."""
    out, _ = gate_and_state(Workspace(given.workspace), scratch)
    files = {f"SOFTGATE_{name.upper()}": out / f"{name}.bin" for name in ("gate", "state", "rows")}
    options = [
        f"-max_total_time={given.seconds}",
        "-max_len=100",
        "-len_control=0",
        "-timeout=10",
        "-detect_leaks=0",
    ]
    subprocess.run([build_sanitized("fuzz", scratch), *options], env=os.environ | files, check=True)


def damage(given: argparse.Namespace, scratch: Path) -> None:
    _, gate = gate_and_state(Workspace(given.workspace), scratch)
    own, needs, rng = buffer(gate.bundle.tobytes()), gate.library.softgate_memory, np.random.default_rng(0)
    accepted = sum(bool(needs(own.ctypes, size)) for size in range(len(own)))
    for at, change in enumerate(rng.integers(1, 256, len(own), np.uint8)):
        own[at] ^= change
        accepted += bool(needs(own.ctypes, len(own)))
        own[at] ^= change
    print(f"{len(own):,} truncations, and as many files with one byte altered: {accepted} accepted.")
    sys.exit(accepted > 0 or not needs(own.ctypes, len(own)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)

    def part(name: str, run: object, *paths: str) -> argparse.ArgumentParser:
        own = parts.add_parser(name)
        own.set_defaults(run=run)
        for path in paths:
            own.add_argument(path, type=lambda text: Path(text).resolve())
        return own

    agree = part("agreement", compare, "rigs", "demo")
    agree.add_argument("--data", type=Path, required=True)
    agree.add_argument("--targets", nargs="+", default=[each.triple for each in (X86_64, AARCH64, CORTEX_M7)])
    part("footprint", footprint, "workspace", "log")
    (long := part("soak", soak)).add_argument("workspaces", type=Path, nargs="+")
    long.add_argument("--cycles", type=int, default=10_000_000)
    part("fuzz", fuzz, "workspace").add_argument("--seconds", type=int, default=600)
    part("damage", damage, "workspace")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        given.run(given, Path(scratch))


if __name__ == "__main__":
    main()
