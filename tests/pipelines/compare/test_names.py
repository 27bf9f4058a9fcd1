"""What each kind of name finds, and what is on record for it."""

import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from dvc.repo import Repo

from softgate.components.benchmark.certificate import Certificate
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate
from softgate.pipelines.compare.names import find_gate
from softgate.pipelines.registry import mlflow_versions
from softgate.pipelines.registry.history import Challenger
from softgate.pipelines.registry.local_versions import keep
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.mlflow_usage import gate_usage
from softgate.pipelines.workspace.candidate import Candidate
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release
from tests.pipelines.compare.gates import altered, lock_bundle
from tests.pipelines.terminal import git

STAGES = """\
stages:
  bundle:
    cmd: cp -r "$GATES/$(sed 's/seed. //' params.yaml)" artifacts/bundle
    deps: [data, components/model.py]
    params: [seed]
    outs: [artifacts/bundle]
"""


def test_revisions_and_experiments_are_read_without_touching_the_working_tree(robot, tmp_path, monkeypatch):
    digests = [altered(robot, tmp_path / str(seed), hedge=1 - seed / 10).digest for seed in range(3)]
    project = Workspace(tmp_path / "project" / "arm")
    for folder in (project.data, project.artifacts, project.root / "components"):
        folder.mkdir(parents=True)
    for name, value in {
        "GATES": tmp_path,
        "GIT_AUTHOR_NAME": "test",
        "GIT_AUTHOR_EMAIL": "test@localhost",
    }.items():
        monkeypatch.setenv(name, str(value))
        monkeypatch.setenv(name.replace("AUTHOR", "COMMITTER"), str(value))
    monkeypatch.chdir(project.root)
    git(project.root.parent, "init", "--quiet")
    git(project.root, "commit", "--quiet", "--allow-empty", "-m", "Begin")
    project.definition.write_text(STAGES)
    shutil.copy(robot.ledger, project.ledger)
    with Repo.init(subdir=True) as repo:
        with repo.config.edit() as config:
            config["core"]["remote"], config["remote"]["store"] = "store", {"url": "../../store"}
        for seed in range(2):
            project.params.write_text(f"seed: {seed}\n")
            (project.data / f"{seed}.csv").write_text(f"{seed}")
            (project.root / "components/model.py").write_text(f"{seed}")
            repo.add("data")
            repo.reproduce()
            repo.push()
            git(project.root, "add", ".")
            git(project.root, "commit", "--quiet", "-m", "Train")
    shutil.rmtree(project.root / ".dvc/cache")  # so that the first is only in the remote
    with Repo() as repo:
        repo.fetch()
        repo.experiments.run(params=["seed=2"], name="lively")
    project.params.write_text("seed: 9\n")
    status = git(project.root, "status", "--porcelain")

    first, second, tried = (find_gate(name, project) for name in ("HEAD~1", "HEAD", "lively"))

    assert [each.bundle.digest for each in (first, second, tried)] == digests
    assert [each.build.settings for each in (first, second, tried)] == [{"seed": seed} for seed in range(3)]
    assert (first.name, tried.name) == ("revision HEAD~1", "experiment lively")
    assert first.build.commit == git(project.root, "rev-parse", "HEAD~1").strip()
    assert (list(first.build.logs), list(tried.build.logs)) == (["data/0.csv"], ["data/0.csv", "data/1.csv"])
    assert first.build.code["components/model.py"] != second.build.code["components/model.py"]
    assert first.build.ledger.logs
    assert git(project.root, "status", "--porcelain") == status
    assert Bundle.load(project.bundle).digest == digests[2]
    with pytest.raises(InputError, match="no gate called 'HEAD~9'"):
        find_gate("HEAD~9", project)
    for folder in (tmp_path / "store", project.root / ".dvc/cache"):
        shutil.rmtree(folder)
    for name in ("HEAD~1", "HEAD~2"):  # the bundle in the working tree must not stand in
        with pytest.raises(InputError, match=f"revision {name} has no artifacts/bundle"):
            find_gate(name, project)


@pytest.fixture
def second(robot):
    """A second gate, as the stages and the seal leave one."""
    bundle = altered(robot, robot.bundle, hedge=0.5)
    robot.folds("thresholds").mkdir(parents=True)
    robot.reports.mkdir()
    robot.report.touch()
    certificate = Certificate(
        bundle.digest, Certificate.load(robot.releases / "champion/certificate.json").checks
    )
    certificate.save(robot.final_certificate)
    return Candidate(bundle, certificate)


def test_a_new_version_has_its_whole_record_in_the_workspace(robot, second):
    git(robot.root, "init", "--quiet")
    git(robot.root, "commit", "--quiet", "--allow-empty", "-m", "Begin")
    keep(robot, second, release := Release("robot", 2, second.bundle.digest, second.verdict), "run")
    Challenger(release, "", 1).save(robot)
    copy = shutil.copytree(robot.bundle, robot.root.parent / "copy")
    for folder in (robot.state / "mlflow", robot.state / "remote", robot.root / ".dvc/cache", robot.bundle):
        shutil.rmtree(folder)
    robot.params.write_text("seed: 9\n")

    for name in ("2", "v2", "challenger", release.digest[:6].upper(), str(copy)):
        found = find_gate(name, robot)
        assert (found.bundle.digest, found.verdict) == (release.digest, "provisional")
        assert "version 2" in found.name
        assert (found.build.commit, found.build.uncommitted) == (
            git(robot.root, "rev-parse", "HEAD").strip(),
            True,
        )
        assert (found.build.settings["seed"], len(found.build.logs), found.build.notes) == (0, 4, ())
        assert "deploy/edge/faults.py" in found.build.code


def test_a_candidate_is_not_described_by_the_lock_of_another_build(robot, second):
    build = find_gate("candidate", robot).build
    assert (build.settings, build.logs, build.code) == (None, None, None)
    assert "dvc.lock is of another build" in build.notes[0]

    lock_bundle(robot)
    keep(robot, second, Release("robot", 2, second.bundle.digest, second.verdict), "run")
    lock = robot.root / "dvc.lock"  # as after `git pull`
    lock.write_text(lock.read_text().replace("seed: 0", "seed: 9").replace(".dir", "0.dir"))
    assert find_gate("candidate", robot).build.settings["seed"] == 0


def test_a_colleagues_version_comes_from_mlflow(robot):
    digest = Bundle.load(robot.releases / "champion").digest
    for folder in (robot.versions, robot.releases):
        shutil.rmtree(folder)

    for name in ("champion", digest[:8]):
        found = find_gate(name, robot)
        assert (found.bundle.digest, found.verdict, len(found.build.logs)) == (digest, "provisional", 4)
        assert found.build.settings["ingest.commands"] == ["a", "b"]
    with pytest.raises(InputError, match="no gate called '2'"):
        find_gate("2", robot)


def test_a_version_has_a_signature_and_an_example_that_registering_does_not_run(
    robot, second, monkeypatch, capsys
):
    registry, code = Registry.open(robot), Path(mlflow_versions.__file__).with_name("gate_model.py")
    loads = []
    with monkeypatch.context() as patch, registry.new_run("second", {}) as run_id:
        patch.setattr(Gate, "load", loads.append)
        usage, tags = gate_usage(second.bundle), {"verdict": second.verdict}
        mlflow_versions.add_version(registry, robot, run_id, code, ["numpy"], tags, "", usage)
    assert loads == []
    assert "mlflow" not in capsys.readouterr().err

    with registry.active():
        model = mlflow.pyfunc.load_model("models:/robot/2")

    signature, decided = model.metadata.signature, model.predict(model.input_example)
    assert signature.inputs.input_names() == list(model.input_example) == ["pa", "pb", "xa", "xb", "a", "b"]
    assert mlflow.models.infer_signature(None, decided).outputs == signature.outputs
    # Whole numbers, gaps, further columns and the index are all taken as a version without a signature takes them.
    frame = pd.read_csv(robot.data / "leak_2026-03-02.csv")[100:200].assign(
        a=lambda rows: (7 * rows.a).astype(int)
    )
    frame.loc[150, "pa"] = None
    plain = model.unwrap_python_model().predict(model._model_impl.context, frame)
    pd.testing.assert_frame_equal(model.predict(frame), plain)
