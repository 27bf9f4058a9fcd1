import numpy as np
import pytest

from softgate.components.dynamics.networks import export as exporting
from softgate.components.dynamics.networks.export import compare, export, open_onnx, to_onnx
from softgate.edge.errors import SoftgateError
from tests.rigs import spring_corpus


def test_the_kernels_onnx_and_pytorch_agree_over_a_thousand_steps(spring_bundle):
    _, agreement = export(spring_bundle.model, spring_corpus([20], 1000))
    assert agreement.kernels < 1e-5
    assert agreement.onnx < 1e-5


def test_they_agree_where_the_gates_saturate(spring_bundle):
    network = spring_bundle.model.network
    network = network._replace(input_weights=10 * network.input_weights)
    inputs = np.random.default_rng(0).uniform(-8, 8, (1000, len(network.input_weights))).astype(np.float32)
    assert compare(network, to_onnx(network), inputs).kernels < 1e-4


def test_a_wrong_graph_is_not_exported(spring_bundle, monkeypatch):
    monkeypatch.setattr(exporting, "to_onnx", lambda n: to_onnx(n._replace(state_weights=-n.state_weights)))
    with pytest.raises(SoftgateError, match="not exported"):
        export(spring_bundle.model, spring_corpus([20], 1000))


def test_the_graph_takes_any_batch(spring_bundle):
    network = spring_bundle.model.network
    feed = {
        "inputs": np.ones((1, 5, len(network.input_weights)), np.float32),
        "state": np.zeros((1, 5, 22), np.float32),
    }
    out, state = open_onnx(to_onnx(network)).run(None, feed)
    # For each of three sensors, near and far: a centre, a scale and two loadings.
    assert (out.shape, state.shape) == ((1, 5, 3 * 2 * 4), (1, 5, 22))
