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
    from tests.training import untrained_bundle

    return untrained_bundle(spring_corpus([0, 1], 4000), spring_corpus([2], 9000))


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
