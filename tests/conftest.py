import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import os
import shutil
from types import SimpleNamespace

import pytest

from tests.rigs import spring_corpus

# PyTorch reads this on import. Its threads spin, which slows small models tenfold on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")

os.environ.setdefault("MUJOCO_GL", "osmesa")  # before any test imports MuJoCo

LONGEST = ("test_tutorial", "test_released_workspace", "test_scene")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture go to the same worker, so that it is made once."""
    for item in items:
        if shared := {"first_run", "bellows", "trained", "export"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(min(shared)))
        else:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    # Groups are handed out in this order. If the longest came last, one worker would end the run alone.
    items.sort(key=lambda item: "first_run" not in item.fixturenames and item.path.stem not in LONGEST)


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
    from softgate.components.augmentation.settings import WearSettings
    from tests.bellows import bellows_corpus
    from tests.training import teach_wear, train

    training, calibration = bellows_corpus(range(4), 5000), bellows_corpus([10, 11], 6000)
    teacher, healthy = train(training, calibration, steps=300)
    augmenter = make_augmenter(training, WearSettings())
    bundle = teach_wear(
        healthy.model, augmenter, training, calibration, tmp_path_factory.mktemp("worn") / "copies"
    )
    return SimpleNamespace(training=training, teacher=teacher, augmenter=augmenter, bundle=bundle)


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """One tiny robot's workspace after the real flow, and what the flow printed."""
    from dvc.utils.serialize import modify_yaml

    from softgate.pipelines.workspace.paths import Workspace
    from tests.pipelines.logs import write_log
    from tests.pipelines.terminal import call, git

    folder = tmp_path_factory.mktemp("end_to_end")
    log = write_log(folder / "log.csv", seconds=300, time="stamp")
    columns = ("--sensors", "x*", "--commands", "u", "--time", "stamp")
    call(folder, "softgate", "init", "robot", "--logs", log, *columns)
    workspace = Workspace(folder / "robot")
    with modify_yaml(workspace.params) as params:
        params["teacher"]["steps"] = params["student"]["steps"] = 20
        params["benchmark"]["latency_cycles"] = 1000
    git(folder, "init", "--quiet")
    git(folder, "add", "robot")
    git(folder, "commit", "--quiet", "-m", "Add a robot")
    return workspace, call(folder, "softgate", "run")


@pytest.fixture
def built(first_run, tmp_path, monkeypatch):
    """A copy of the first run's workspace, outside git."""
    from softgate.pipelines.workspace.paths import Workspace

    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        monkeypatch.delenv(name, raising=False)
    return Workspace(shutil.copytree(first_run[0].root, tmp_path / "the é robot", symlinks=True))
