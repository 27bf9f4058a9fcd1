import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import os
from types import SimpleNamespace

import pytest

from tests.rigs import spring_corpus

# PyTorch reads this on import. Its threads spin, which slows small models tenfold on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")

os.environ.setdefault("MUJOCO_GL", "osmesa")  # before any test imports MuJoCo


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture go to the same worker, so that it is made once."""
    for item in items:
        if shared := {"first_run", "bellows", "trained"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(min(shared)))
        else:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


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


@pytest.fixture(scope="session")
def bellows(tmp_path_factory):
    """The bellows robot's teacher and bundle, which have learned wear from healthy logs alone."""
    from softgate.components.augmentation.augmenter import make_augmenter
    from softgate.components.augmentation.settings import AugmentSettings, WearSettings
    from tests.bellows import bellows_corpus
    from tests.training import teach_wear, train

    training, calibration = bellows_corpus(range(4), 5000), bellows_corpus([10, 11], 6000)
    teacher, healthy = train(training, calibration, steps=300)
    augmenter = make_augmenter(training, WearSettings(), AugmentSettings())
    bundle = teach_wear(
        healthy.model, augmenter, training, calibration, tmp_path_factory.mktemp("worn") / "copies"
    )
    return SimpleNamespace(training=training, teacher=teacher, augmenter=augmenter, bundle=bundle)
