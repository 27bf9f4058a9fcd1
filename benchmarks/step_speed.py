"""A whole cycle from C and from Python, beside ONNX Runtime and PyTorch running the network alone.

    python benchmarks/step_speed.py WORKSPACE [LOG...]

All run on one thread, over the workspace's training rows, taking turns so that they share any change in the
machine's speed. Each call is timed on its own. Run it on a quiet machine.
If the workspace has trained a supervisor, that is switched on, whether or not it ships.

Each LOG is then played several times through new gates, so that cycles that raise an alarm or name a fault are timed.
A cycle's own cost is its median over those passes, which leaves out what the operating system took.
"""

import argparse
import ctypes
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import numpy as np
import torch

from softgate.components.dynamics.networks.backbone import Layers
from softgate.components.dynamics.networks.export import STEPS, compare, open_onnx, real_inputs
from softgate.components.logs.episodes import Episode
from softgate.components.logs.store import load_corpus
from softgate.components.native.export import export_c
from softgate.components.native.targets import find_target
from softgate.components.supervisor.learning.comparison import load_comparison
from softgate.edge import Gate
from softgate.edge.runtime.bundle import ONNX, Bundle
from softgate.pipelines.workspace.log_reader import read_with_workspace_settings
from softgate.pipelines.workspace.paths import Workspace

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.components.native.c_gate import CGate, load_library
from tests.components.native.players import PROGRAMS

ROUNDS, PASSES = 100, 15
clock = time.perf_counter_ns


def from_python(gate: Gate, episode: Episode, spent: list[int]) -> None:
    rows = list(zip(episode.sensors, episode.last_commands, strict=True))
    gate.reset()
    for sensors, command in rows:
        start = clock()
        gate.step(sensors, command)
        spent.append(clock() - start)


def from_c(gate: CGate, episode: Episode, spent: list[int]) -> None:
    rows, times = (
        np.ascontiguousarray(np.c_[episode.sensors, episode.last_commands]),
        np.empty(len(episode), "u4"),
    )
    gate.reset()
    gate.library.time_steps(ctypes.c_void_p(gate.address), rows.ctypes, *rows.shape, times.ctypes)
    spent += times.tolist()


def export(bundle: Bundle) -> Callable[[], CGate]:
    with tempfile.TemporaryDirectory() as scratch:
        bundle.save(Path(scratch, "bundle"))
        export_c(Path(scratch, "bundle"), out := Path(scratch, "c"), find_target(None))
        library = load_library(out, PROGRAMS / "timing.c", PROGRAMS / "host.c")
        return partial(CGate, library, (out / "gate.bin").read_bytes())


def worst_cycles(bundle: Bundle, c_gate: Callable[[], CGate], episodes: list[Episode]) -> None:
    print("\n| µs, on the logs | Mean | p99.9 | Worst | The costliest cycle's own |\n|---|--:|--:|--:|--:|")
    for name, run, new in (("C", from_c, c_gate), ("Python", from_python, partial(Gate, bundle))):
        spent: list[int] = []
        for episode in episodes * PASSES:
            run(new(), episode, spent)
        times = np.reshape(spent, (PASSES, -1)) / 1000
        print(
            f"| {name} | {times.mean():.1f} | {np.quantile(times, 0.999):.0f} | {times.max():.0f} | "
            f"{np.median(times, axis=0).max():.0f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("logs", type=Path, nargs="*")
    given = parser.parse_args()
    workspace = Workspace(given.workspace)
    bundle, contest = Bundle.load(workspace.bundle), load_comparison(workspace.supervisor)
    model, graph = bundle.model, (workspace.bundle / ONNX).read_bytes()
    corpus = load_corpus(workspace.subset("train"))
    episode, inputs = corpus.episodes[0].cut(0, STEPS), real_inputs(model, corpus)
    bundle = replace(bundle, thresholds=replace(bundle.thresholds, policy=contest and contest.policy))
    c_gate = export(bundle)
    session, layers = open_onnx(graph), Layers.of(model.network)
    start_state = np.zeros((1, 1, len(model.network.state_weights)), np.float32)
    torch.set_num_threads(1)

    def onnx_network(spent: list[int]) -> None:
        state = start_state
        for row in inputs[:, None, None]:
            feed = {"inputs": row, "state": state}
            start = clock()
            _, state = session.run(["out", "next_state"], feed)
            spent.append(clock() - start)

    @torch.inference_mode()
    def torch_network(spent: list[int]) -> None:
        state = torch.from_numpy(start_state)
        for row in torch.from_numpy(inputs[:, None, None]):
            start = clock()
            _, state = layers(row, state)
            spent.append(clock() - start)

    contenders: dict[str, Callable[[list[int]], None]] = {
        "ONNX Runtime, network alone": onnx_network,
        "PyTorch, network alone": torch_network,
        "`gate.step`, whole": partial(from_python, Gate(bundle), episode),
        "`softgate_step`, whole": partial(from_c, c_gate(), episode),
    }
    for level in reversed(range(c_gate().level)):
        (plainer := c_gate()).level = level
        contenders[f"The same for {find_target(None).levels[level].cpu}"] = partial(from_c, plainer, episode)
    times: dict[str, list[int]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            run(times[name])

    reference = np.median(next(iter(times.values()))) / 1000
    print("| µs | Calls | Median | Mean | p99.9 | Median ÷ ONNX Runtime's |\n|---|--:|--:|--:|--:|--:|")
    for name, spent in times.items():
        (median, tail), mean = np.quantile(spent, [0.5, 0.999]) / 1000, np.mean(spent) / 1000
        print(
            f"| {name} | {len(spent):,} | {median:.2f} | {mean:.1f} | {tail:.0f} | {median / reference:.3f} |"
        )
    agreement = compare(model.network, graph, inputs)
    print(
        f"Largest difference from PyTorch in {STEPS} steps: kernels {agreement.kernels:.1e}, ONNX {agreement.onnx:.1e}"
    )
    if given.logs:
        logs = [read_with_workspace_settings(path, bundle, workspace, None, None) for path in given.logs]
        worst_cycles(bundle, c_gate, [episode for log in logs for episode in log])


if __name__ == "__main__":
    main()
