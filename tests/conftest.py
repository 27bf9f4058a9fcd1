import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import os
from types import SimpleNamespace

import pytest

from tests.rigs import spring_corpus

# PyTorch reads this on import. Its threads spin, which slows small models tenfold on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def spring_bundle():
    """A fitted prior and thresholds around an untrained network: a working gate, made in seconds."""
    import torch

    from softgate.components.dynamics.backbone import Backbone
    from softgate.components.dynamics.holdout import divide
    from softgate.components.dynamics.linear import fit_prior
    from softgate.components.supervisor.fitting import fit_thresholds
    from softgate.components.supervisor.settings import ThresholdSettings
    from softgate.edge.bundle import Bundle
    from softgate.edge.model import Model

    training = spring_corpus([0, 1], 4000)
    prior = fit_prior(training, divide(training, 100), 100, None, seed=0)
    torch.manual_seed(0)
    network = Backbone(prior, hidden=22, width=7).to_network()
    model = Model(training.sensors, training.commands, training.rate_hz, prior, network)
    return Bundle(model, fit_thresholds(model, spring_corpus([2], 9000), ThresholdSettings()))


@pytest.fixture
def gate(spring_bundle):
    from softgate.edge import Gate

    return Gate(spring_bundle)


@pytest.fixture(scope="session")
def trained():
    """The spring robot's teacher and bundle, trained briefly."""
    from tests.training import train

    training = spring_corpus(range(4), 3000)
    teacher, bundle = train(training, spring_corpus([10], 6000), steps=250)
    return SimpleNamespace(training=training, teacher=teacher, bundle=bundle)
