"""`softgate recalibrate` on the tiny robot, with a user's simulator. Each call is a new process."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from dvc.utils.serialize import modify_yaml

from softgate.components.benchmark.certificate import Certificate
from softgate.components.logs.store import load_corpus
from softgate.components.twin.fit_file import FitFile
from softgate.edge.errors import InputError
from softgate.pipelines.recalibration.simulator_edits import require_accepted_simulator
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.serving.scheduler import JOB_COMMAND
from tests import lagging
from tests.pipelines.terminal import call

pytestmark = pytest.mark.slow


def configure(workspace, **settings):
    shutil.copy(lagging.__file__, workspace.root)
    with modify_yaml(workspace.params) as params:
        params["recalibrate"].update(
            simulator="lagging.py:respond", parameters=lagging.PARAMETERS, simulations=1000
        )
        params["recalibrate"].update(settings)


def record(probe, path, factor=1.0):
    """With some rest before it, as a person would record it."""
    commands = np.pad(pd.read_csv(probe)[["u"]].to_numpy(), ((13, 5), (0, 0)))
    rows = np.c_[100 + np.arange(len(commands)) / 20, commands, factor * lagging.weakened(commands)]
    pd.DataFrame(rows, columns=["stamp", "u", "x1", "x2"]).to_csv(path, index=False)
    return path


def reach(workspace):
    return np.concatenate([each.sensors for each in load_corpus(workspace.subset("train")).episodes]).std(
        axis=0
    )


@pytest.mark.extended
def test_from_a_probe_run_by_hand_to_an_accepted_robot(built, tmp_path):
    configure(built, max_probes=2, min_gain=0)
    folder, before = built.recalibrations / "001", reach(built)
    commands = np.random.default_rng(3).uniform(-1, 1, (150, 1)).repeat(10, axis=0)
    pd.DataFrame({"u": commands[:, 0]}).to_csv(tmp_path / "work.csv")
    record(tmp_path / "work.csv", built.data / "since_the_change.csv")
    assert "play recalibrations/001/probe_1.csv" in call(built.root, "softgate", "recalibrate").stdout
    assert "probe_1.csv waits" in call(built.root, "softgate", "status").stdout

    configure(built, robot="lagging.py:weakened")  # the second probe runs by itself
    log = record(folder / "probe_1.csv", tmp_path / "monday.csv")
    with (built.root / "lagging.py").open("a") as simulator:
        simulator.write("# mended\n")
    said = call(built.root, "softgate", "recalibrate", "--log", log)
    assert "has been edited" in said.stdout
    assert "stretch 1 of" in said.stdout
    assert "Changed: motor." in said.stdout
    assert said.stderr == ""
    found = json.loads((folder / "changes.json").read_text())["parameters"]
    assert (found["gain"]["healthy"][0], found["gain"]["now"][0]) == pytest.approx((1.0, 0.6), abs=0.08)
    assert not found["pace"]["changed"]
    assert (folder / "log_2.csv").exists()
    assert json.loads(call(built.root, "dvc", "status", "--json", "recalibrations.dvc").stdout) == {}
    registry = Registry.open(built)
    (run,) = registry.client.search_runs([registry.experiment_id], "tags.recalibration = '1'")
    assert {"report.html", "posterior.json"} <= {
        each.path for each in registry.client.list_artifacts(run.info.run_id)
    }

    # Until it is accepted, the weak robot is not the healthy one.
    assert np.mean([each["gain"] for each in FitFile.load(built.calibration).fit.draws]) > 0.9
    call(built.root, "dvc", "repro", "split")
    np.testing.assert_array_equal(reach(built), before)

    call(built.root, "softgate", "recalibrate", "--accept")
    assert "accepted already" in call(built.root, "softgate", "recalibrate", "--accept", status=2).stderr
    call(built.root, "softgate", "maintenance", "answer", "healthy", "data/since_the_change.csv")
    call(built.root, "dvc", "repro", "benchmark")
    np.testing.assert_allclose(reach(built) / before, 0.6, atol=0.07)
    since = [
        e for e in load_corpus(built.subset("train")).episodes if e.source.endswith("since_the_change.csv")
    ]
    assert since
    assert not any(map(FitFile.load(built.calibration).carries, since))
    with (built.root / "lagging.py").open("a") as simulator:
        simulator.write("# edited\n")
    with pytest.raises(InputError, match="edited since recalibration 1 was accepted"):
        require_accepted_simulator(built)
    assert "now apply to the edited" in call(built.root, "softgate", "recalibrate", "--accept").stdout
    require_accepted_simulator(built)
    outcomes = {each.name: each.outcome for each in Certificate.load(built.certificate).checks}
    assert outcomes["present_robot"] == "not_enough_data"


@pytest.mark.extended
def test_a_proposed_probe_logged_in_other_units_gives_no_answer_and_cannot_be_accepted(built, tmp_path):
    configure(built)
    proposed = call(built.root, *JOB_COMMAND, "recalibrate").stdout
    assert "is proposed. From rest, play recalibrations/001/probe_1.csv" in proposed
    log = record(built.recalibrations / "001/probe_1.csv", tmp_path / "mm.csv", factor=1000)
    configure(built, tolerance=0.1)
    assert (
        "tolerance has changed" in call(built.root, "softgate", "recalibrate", "--log", log, status=2).stderr
    )
    configure(built, tolerance=0.05)
    assert "cannot explain 1 of 1 probes" in call(built.root, "softgate", "recalibrate", "--log", log).stdout
    assert "cannot be accepted" in call(built.root, "softgate", "recalibrate", "--accept", status=2).stderr
    assert FitFile.load(built.calibration) == FitFile()


def test_what_cannot_be_done_yet_is_said_before_anything_is_written(built, softgate, monkeypatch):
    monkeypatch.chdir(built.root)
    assert "recalibrate.simulator is null" in softgate("recalibrate", status=2).err
    configure(built)
    assert "No probe is waiting" in softgate("recalibrate", "--log", "x.csv", status=2).err
    assert "no finished recalibration" in softgate("recalibrate", "--accept", status=2).err
    assert "one of" in softgate("recalibrate", "--accept", "--restart", status=2).err
    assert not built.recalibrations.exists()
