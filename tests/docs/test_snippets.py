"""The Python blocks of the README, the how-to guides and the explanations run as they are written."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.episodes import Corpus
from softgate.components.twin.loading.settings import TwinSettings
from softgate.components.twin.loading.sources import load_twin
from softgate.edge import Gate
from softgate.pipelines.cli import main
from tests.bellows import bellows_episode
from tests.docs.blocks import DOCS, ROOT, blocks_of
from tests.pipelines.logs import write_log
from tests.released.archives import HERE as RELEASED
from tests.released.archives import unpack

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted(DOCS.glob("how-to/*.md")), *sorted(DOCS.glob("explanation/*.md"))]
SNIPPETS = [block for block in blocks_of(*PAGES) if block.language == "python"]
SPECIAL = {
    "tare": "gate.tare(",
    "mlflow": "import mlflow",
    "qubo": "import dimod",
    "scene": "SceneGate(",
    "planning": "scenes.planning",
    "markers": "scenes.markers",
    "asbi": "Experiment(",
    "own twin": "(Twin):",
    "twin": "softgate.components.twin",
}
"""The blocks that need something other than a champion and a robot, each by a piece of its code."""


def snippets(kind=None):
    """Those of one special kind, or else all the others."""
    chosen = [
        block
        for block in SNIPPETS
        if kind == next((name for name, sign in SPECIAL.items() if sign in block.code), None)
    ]
    assert chosen, f"No block is of the kind {kind}."
    return pytest.mark.parametrize("block", chosen, ids=str)


class Robot:
    """Stands for the reader's own code. It plays a log, whatever it is sent."""

    def __init__(self, sensors, commands, cycles=200):
        self._sensors, self._commands, self._cycles = sensors, commands, cycles
        self.tick = 0

    def running(self):
        return self.tick < self._cycles

    def read(self):
        return self._sensors[self.tick]

    def read_context(self, name):
        return 0.0

    def next_command(self):
        return self._commands[self.tick]

    def targets(self):
        return self._sensors[self.tick + 1 : self.tick + 11, -2:]

    def send(self, command):
        assert np.shape(command) == self._commands[0].shape
        assert np.isfinite(command).all()
        self.tick += 1


class FilmedRobot:
    """The same for a scene. It plays a recorded sequence."""

    def __init__(self, sequence, cameras):
        self._joints = pd.read_csv(sequence / "joints.csv").to_numpy()
        self._films = [dict(np.load(sequence / f"{camera}.npz")) for camera in cameras]
        self.frame = 0

    def running(self):
        self.frame += 1
        return self.frame < 4

    def joints(self):
        return self._joints[self.frame]

    def pictures(self):
        return [[film[kind][self.frame] for kind in ("rgb", "object", "robot")] for film in self._films]


def run(block, **names):
    """Returns the block's variables. It has a thread of its own, because one block changes its thread's priority."""
    code = compile("\n" * block.line + block.code, block.page, "exec")  # so that tracebacks quote the page
    with ThreadPoolExecutor(1) as pool:
        pool.submit(exec, code, names).result()
    return names


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def log(built, tmp_path, monkeypatch):
    """A new log of the first run's robot, whose workspace becomes the current folder."""
    monkeypatch.chdir(built.root)
    return pd.read_csv(write_log(tmp_path / "new.csv", seed=5, seconds=20))


@snippets()
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # real-time scheduling may be refused
def test_a_block_runs_on_a_champion(block, log):
    robot = Robot(log[["x1", "x2"]].to_numpy(), log[["u"]].to_numpy())

    names = run(block, robot=robot, sensors=robot.read(), last_command=None)

    if "robot.running()" in block.code:
        assert not robot.running()
    if "gate.forecast(" in block.code:  # and its condition held
        assert names["mean"].shape == (100, 2)


@snippets("mlflow")
def test_a_version_loads_from_mlflow(block, log):
    import mlflow

    log.to_parquet("data/simulated_000.parquet")
    try:
        names = run(block._replace(code=block.code.replace("models:/demo@", "models:/robot@")))
    finally:
        mlflow.set_tracking_uri(None)

    assert len(names["decisions"]) == len(log)
    assert "trust" in set(names["decisions"]["mode"])


@snippets("qubo")
def test_the_exported_search_is_solved(block, log):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["qubo", "export", "problem.json"])

    names = run(block)

    assert len(json.loads(Path("solved.json").read_text())["variable_labels"]) == len(
        names["model"].variables
    )


@snippets("tare")
def test_a_tare_finds_the_shift(block):
    """The first run's robot has no poses, so a released gate that has some stands in for the champion."""
    shutil.copytree(RELEASED / "bellows/bundle", "releases/champion")
    episode = bellows_episode(30, 400)

    names = run(block, robot=Robot(episode.sensors + np.array([0, 0, 0.1, 0]), episode.commands))

    assert abs(names["offsets"]["xa"]) == pytest.approx(0.1, abs=0.02)
    assert Gate.load("releases/champion").restore_state("gate-state.json")


@snippets("scene")
def test_a_scene_is_watched(block, tmp_path):
    from tests.released.watching import SEQUENCE, model_of

    unpack(tmp_path, "scenes")
    rope = tmp_path / "rope"
    shutil.copytree(model_of(rope), "releases/champion")
    cameras = [each["name"] for each in json.loads((rope / "data/cameras.json").read_text())]

    names = run(block, robot=FilmedRobot(rope / SEQUENCE, cameras))

    assert 0 < names["decision"].confidence <= 1


@snippets("markers")
def test_a_table_of_markers_is_filled_in(block, tmp_path):
    from tests.released.watching import SEQUENCE, model_of

    unpack(tmp_path, "scenes")
    shutil.copytree(model_of(tmp_path / "markers"), "releases/champion")
    given = pd.read_csv(tmp_path / "markers" / SEQUENCE / "markers.csv")
    given.iloc[2:, 3:] = np.nan
    given.to_csv("motion.csv", index=False)

    predicted = run(block)["predicted"]

    assert predicted.notna().all(axis=None)
    pd.testing.assert_frame_equal(predicted.where(given.notna()), given)


@snippets("planning")
def test_a_scene_is_planned_in(block, tmp_path):
    from tests.components.scenes.bench import Cord, line, model_in

    (model := model_in(tmp_path)).save(Path("releases/champion"))
    pd.DataFrame(line((0, -0.07), (0, 0.23)), columns=list("xyz")).to_csv("goal.csv", index=False)
    cord = Cord(model)
    robot = SimpleNamespace(
        joints=lambda: cord.now,
        move_to=cord.move,
        pictures=lambda: [(each.rgb, each.object, each.robot, each.depth) for each in cord.shots()],
    )

    names = run(block, robot=robot)

    assert cord.miss((0, -0.07), (0, 0.23)) < 0.02 if "planner" in names else names["rewards"].shape == (64,)


@snippets("own twin")
def test_a_twin_of_ones_own_loads_and_wears(block, tmp_path):
    Path("sim.py").write_text(block.code)
    logs = Corpus(("angle",), ("pull",), 50.0, ((),), ())
    twin = load_twin(TwinSettings(simulator="sim.py:Finger"), logs, tmp_path)

    theta, pull, wear = np.array([[0.5, 0.1, 0.0]]), np.ones((100, 1)), np.full((100, 1), 0.25)
    assert twin.rollout(theta, pull, wear, np.random.default_rng(0))[0, -1, 0] == pytest.approx(1.6)


@snippets("twin")
def test_the_demo_robot_is_simulated(block):
    names = run(block)

    assert len(names["paths"]) == 10
    assert (names["trace"].sensors.shape, names["sensors"].shape) == ((100, 400, 12), (100, 12))


@pytest.mark.extended
@snippets("asbi")
def test_an_experiment_finds_the_parameters(block):
    names = run(block)

    assert names["theta"].mean(axis=0) == pytest.approx([1.2, 0.7], abs=0.2)
