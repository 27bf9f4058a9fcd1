"""The student's network as an ONNX graph, and the proof that every form of it computes the same."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from softgate.components.dynamics.networks.backbone import Layers
from softgate.components.logs.episodes import Corpus
from softgate.components.threads import one_thread
from softgate.edge.errors import SoftgateError
from softgate.edge.model.linear import new_input_history
from softgate.edge.model.network import Network
from softgate.edge.model.offline import run_network, trace
from softgate.edge.model.student import Model

STEPS = 1000
TOLERANCE = 1e-3
"""In the linear model's typical errors. Rounding in float32 gives about a hundredth of this."""
_OPSET, _IR_VERSION = 17, 8


@dataclass(frozen=True)
class Agreement:
    """The largest difference from PyTorch in any output, over `STEPS` recurrent steps."""

    kernels: float
    onnx: float


def to_onnx(network: Network) -> bytes:
    """One recurrent step. The graph is built directly: it is small, and its bytes depend on the weights alone."""
    hidden = len(network.state_weights)
    reset, update, new = np.arange(3 * hidden).reshape(3, hidden)
    gates = np.r_[update, reset, new]  # ONNX's order
    constants = {
        "input_weights": network.input_weights.T[None, gates],
        "state_weights": network.state_weights.T[None, gates],
        "gru_bias": np.r_[network.input_bias[gates], network.state_bias[gates]][None],
        "head_weights": network.head_weights,
        "head_bias": network.head_bias,
        "out_weights": np.c_[network.out_weights, network.loading_weights],
        "out_bias": np.r_[network.out_bias, network.loading_bias],
    }
    node = helper.make_node
    nodes = [
        node(
            "GRU",
            ["inputs", "input_weights", "state_weights", "gru_bias", "", "state"],
            ["", "next_state"],
            hidden_size=hidden,
            linear_before_reset=1,
        ),
        node("Concat", ["inputs", "next_state"], ["seen"], axis=2),
        node("MatMul", ["seen", "head_weights"], ["head_product"]),
        node("Add", ["head_product", "head_bias"], ["head"]),
        node("Split", ["head"], ["a", "b"], axis=2),
        node("Sigmoid", ["a"], ["opening"]),
        node("Mul", ["a", "opening"], ["silu"]),
        node("Mul", ["silu", "b"], ["gated"]),
        node("Concat", ["next_state", "gated"], ["features"], axis=2),
        node("MatMul", ["features", "out_weights"], ["out_product"]),
        node("Add", ["out_product", "out_bias"], ["out"]),
    ]

    def port(name: str, width: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "batch", width])

    graph = helper.make_graph(
        nodes,
        "student",
        [port("inputs", len(network.input_weights)), port("state", hidden)],
        [port("out", len(constants["out_bias"])), port("next_state", hidden)],
        [numpy_helper.from_array(np.ascontiguousarray(array), name) for name, array in constants.items()],
    )
    model = helper.make_model(
        graph,
        producer_name="softgate",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


def open_onnx(graph: bytes) -> onnxruntime.InferenceSession:
    """On one thread of the CPU."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def real_inputs(model: Model, corpus: Corpus) -> NDArray[np.float32]:
    """(`STEPS`, inputs) from the first rows of the logs, repeated if they are fewer."""
    pieces: list[NDArray[np.float32]] = []
    for episode in corpus.episodes:
        start = episode.cut(0, STEPS)
        pieces.append(
            trace(model.linear, new_input_history(model.linear), start.sensors, start.last_commands).inputs
        )
        if sum(map(len, pieces)) >= STEPS:
            break
    return np.resize(np.concatenate(pieces), (STEPS, pieces[0].shape[1]))


def compare(network: Network, graph: bytes, inputs: NDArray[np.float32]) -> Agreement:
    """Run all three over `inputs`, each carrying its own state."""
    layers, session = Layers.of(network), open_onnx(graph)
    onnx_state = np.zeros((1, 1, len(network.state_weights)), np.float32)
    torch_state = torch.zeros(onnx_state.shape)
    from_torch, from_onnx = [], []
    with one_thread():
        for row in inputs[:, None, None]:
            out, torch_state = layers(torch.from_numpy(row), torch_state)
            loadings = layers.features(torch.from_numpy(row), torch_state).numpy() @ network.loading_weights
            from_torch.append(np.r_[out.numpy()[0, 0], loadings[0, 0] + network.loading_bias])
            out, onnx_state = session.run(None, {"inputs": row, "state": onnx_state})
            from_onnx.append(out[0, 0])
    kernels, exported = (
        np.abs(np.subtract(each, from_torch)).max() for each in (run_network(network, inputs), from_onnx)
    )
    return Agreement(float(kernels), float(exported))


def export(model: Model, corpus: Corpus) -> tuple[bytes, Agreement]:
    """The student's ONNX graph. Raises if it or the kernels disagree with PyTorch on the first rows of `corpus`."""
    graph = to_onnx(model.network)
    agreement = compare(model.network, graph, real_inputs(model, corpus))
    if not (agreement.kernels <= TOLERANCE and agreement.onnx <= TOLERANCE):
        raise SoftgateError(
            f"The student was not exported: over {STEPS} steps the kernels differ from PyTorch by "
            f"{agreement.kernels:.2g} and ONNX Runtime by {agreement.onnx:.2g}, and {TOLERANCE:g} is the most "
            "allowed. Install the versions in constraints.txt, or train again with another seed."
        )
    return graph, agreement
