"""A whole `gate.step` from Python, beside ONNX Runtime and PyTorch running the network alone.

    python benchmarks/step_speed.py WORKSPACE

All run on one thread, over the workspace's training rows, taking turns so that they share any change in the
machine's speed. Each call is timed on its own. Run it on a quiet machine.
If the workspace has trained a supervisor, that is switched on, whether or not it ships.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import numpy as np
import torch

from softgate.components.dynamics.networks.backbone import Layers
from softgate.components.dynamics.networks.export import STEPS, compare, open_onnx, real_inputs
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.learning.comparison import load_comparison
from softgate.edge import Gate
from softgate.edge.runtime.bundle import ONNX, Bundle
from softgate.pipelines.workspace.paths import Workspace

ROUNDS = 100
clock = time.perf_counter_ns


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    workspace = Workspace(parser.parse_args().workspace)
    bundle, contest = Bundle.load(workspace.bundle), load_comparison(workspace.supervisor)
    model, graph = bundle.model, (workspace.bundle / ONNX).read_bytes()
    corpus = load_corpus(workspace.subset("train"))
    episode, inputs = corpus.episodes[0].cut(0, STEPS), real_inputs(model, corpus)
    rows = list(zip(episode.sensors, episode.last_commands, strict=True))
    gate = Gate(replace(bundle, thresholds=replace(bundle.thresholds, policy=contest and contest.policy)))
    session, layers = open_onnx(graph), Layers.of(model.network)
    start_state = np.zeros((1, 1, len(model.network.state_weights)), np.float32)
    torch.set_num_threads(1)

    def whole_step(spent: list[int]) -> None:
        gate.reset()
        for sensors, command in rows:
            start = clock()
            gate.step(sensors, command)
            spent.append(clock() - start)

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
        "`gate.step`, whole": whole_step,
    }
    times: dict[str, list[int]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            run(times[name])

    reference = np.median(next(iter(times.values()))) / 1000
    print("| | Calls | Median, µs | p99.9, µs | Median ÷ ONNX Runtime's |\n|---|--:|--:|--:|--:|")
    for name, spent in times.items():
        median, tail = np.quantile(spent, [0.5, 0.999]) / 1000
        print(f"| {name} | {len(spent):,} | {median:.1f} | {tail:.0f} | {median / reference:.2f} |")
    agreement = compare(model.network, graph, inputs)
    print(
        f"Largest difference from PyTorch in {STEPS} steps: kernels {agreement.kernels:.1e}, ONNX {agreement.onnx:.1e}"
    )


if __name__ == "__main__":
    main()
