"""`data/` and `data.dvc` in two clones that share a remote. No log may be lost, whatever git and DVC are told."""

import shutil
import subprocess

import pytest
from dvc.repo import Repo

from softgate.components.logs.settings import IngestSettings
from softgate.edge.errors import InputError
from softgate.pipelines.project.create import write_project
from softgate.pipelines.versioning import folders
from softgate.pipelines.versioning.git_files import match_git
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.params import render_params
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.settings import Settings
from tests.pipelines.terminal import git


def put(workspace, name, text=None):
    (path := workspace.data / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text or name)


def logs(workspace):
    files = (path for path in workspace.data.rglob("*") if path.is_file())
    return {path.relative_to(workspace.data).as_posix(): path.read_text() for path in files}


def run(workspace):
    """What `softgate run` does to the logs."""
    match_git(workspace)
    news = folders.track(workspace, workspace.data)
    dvc_repo.push(workspace)
    assert dvc_repo.is_current(workspace, "data.dvc")
    return news


def commit(workspace):
    git(workspace.root, "add", "--all")
    git(workspace.root, "commit", "--quiet", "-m", "Work")


def publish(workspace):
    run(workspace)
    commit(workspace)


def pull(workspace, other, *options):
    git(workspace.root, "pull", "--quiet", "--no-edit", *(options or ["--no-rebase"]), other.root, "main")


def dvc_add(workspace):
    with dvc_repo.opened(workspace) as repo:
        repo.add("data")


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """Ann's workspace with one log, and Bob's clone of it."""
    folder = tmp_path_factory.mktemp("team")
    ann = Workspace(folder / "ann")
    put(ann, "old.csv")
    write_project(ann, render_params(Settings(ingest=IngestSettings(sensors=["x"]))))
    (config := ann.root / ".dvc/config").write_text(config.read_text().replace(".softgate/", "../"))
    git(ann.root, "init", "--quiet", "--initial-branch", "main")
    ann.definition.write_text("vars: [code: .softgate/code]\n")  # DVC reads the stages again and again
    publish(ann)
    git(folder, "clone", "--quiet", ann.root, "bob")
    assert run(Workspace(folder / "bob")) == ["fetched"]
    return folder


@pytest.fixture
def ann(team, tmp_path, monkeypatch):
    monkeypatch.delenv("SOFTGATE_DVC_REMOTE", raising=False)
    shutil.copytree(team, tmp_path, symlinks=True, dirs_exist_ok=True)
    return Workspace(tmp_path / "ann")


@pytest.fixture
def bob(ann, tmp_path):
    return Workspace(tmp_path / "bob")


@pytest.mark.parametrize("remembered", [True, False])
def test_a_colleagues_log_is_fetched_and_joined_with_ones_own(ann, bob, remembered):
    put(ann, "ann.csv")
    publish(ann)
    pull(bob, ann)
    put(bob, "bob.csv")
    if not remembered:  # as after an upgrade
        shutil.rmtree(bob.state / "agreed")
    assert run(bob) == ["fetched: ann.csv", "changed: the new version is in data.dvc"]
    assert logs(bob) == {name: name for name in ("old.csv", "ann.csv", "bob.csv")}
    assert run(bob) == []


@pytest.mark.parametrize("way", ["merge", "rebase", "no driver", "ours", "theirs"])
def test_two_pointers_merge(ann, bob, way):
    for workspace, name in ((ann, "ann.csv"), (bob, "day/bob.csv")):
        put(workspace, name)
        publish(workspace)
    if way in ("merge", "rebase"):
        pull(bob, ann, "--rebase" if way == "rebase" else "--no-rebase")
    else:
        git(bob.root, "config", "--remove-section", "merge.softgate")
        with pytest.raises(subprocess.CalledProcessError):
            pull(bob, ann)
        if way != "no driver":
            git(bob.root, "checkout", f"--{way}", "data.dvc")
            commit(bob)
    run(bob)
    git(bob.root, "commit", "--quiet", "--all", "--allow-empty", "-m", "Join")
    pull(ann, bob, "--rebase")
    run(ann)
    assert logs(ann) == logs(bob) == {name: name for name in ("old.csv", "ann.csv", "day/bob.csv")}


def test_a_log_that_was_never_committed_outlives_a_discarded_pointer(ann):
    put(ann, "new.csv")
    run(ann)
    git(ann.root, "stash", "--quiet")
    run(ann)
    assert set(logs(ann)) == {"old.csv", "new.csv"}


@pytest.mark.parametrize("mend", [run, folders.mend_after_repro])
def test_a_log_that_dvc_repro_has_recorded_over_comes_back(ann, bob, mend):
    put(ann, "ann.csv")
    publish(ann)
    pull(bob, ann)
    dvc_add(bob)
    mend(bob)
    assert set(logs(bob)) == {"old.csv", "ann.csv"}
    assert dvc_repo.data_version(bob) == dvc_repo.data_version(ann)


def test_deletions_and_edits_reach_a_colleague_and_old_commits_have_their_own_logs(ann, bob):
    put(ann, "day/bad.csv")
    publish(ann)
    pull(bob, ann)
    run(bob)
    shutil.rmtree(ann.data / "day")
    put(ann, "old.csv", "corrected")
    publish(ann)
    pull(bob, ann)
    assert "taken out, as git's history of data.dvc asks: day/bad.csv" in run(bob)
    assert [path.name for path in bob.data.iterdir()] == ["old.csv"]
    assert logs(bob) == {"old.csv": "corrected"}
    git(bob.root, "checkout", "--quiet", "HEAD~")
    run(bob)
    assert logs(bob) == {name: name for name in ("old.csv", "day/bad.csv")}


def dvc_checkout(workspace):
    with dvc_repo.opened(workspace) as repo:
        repo.pull(["data.dvc"], force=True)


def test_logs_that_dvc_has_put_back_to_an_old_version_return(ann):
    """`dvc exp apply` puts back the pointer, and then checks it out."""
    put(ann, "bad.csv")
    publish(ann)
    (ann.data / "bad.csv").unlink()
    put(ann, "old.csv", "corrected")
    put(ann, "new.csv")
    assert "deleted: bad.csv" in run(ann)
    commit(ann)
    latest = logs(ann)
    for restored in (True, False):
        git(ann.root, "checkout", "HEAD~", "data.dvc")
        dvc_checkout(ann)
        if restored:
            git(ann.root, "checkout", "HEAD", "data.dvc")
        assert folders.track(ann, ann.data)[0] == "fetched: new.csv, old.csv"
        assert logs(ann) == latest


def test_a_log_that_either_dvc_or_a_person_removed_returns_once(ann):
    put(ann, "new.csv")
    folders.track(ann, ann.data)
    git(ann.root, "checkout", "data.dvc")
    dvc_checkout(ann)
    put(ann, "own.csv")
    with pytest.raises(InputError, match=r"Either you or a DVC command.*new\.csv"):
        folders.fetch(ann, ann.data)
    (ann.data / "new.csv").unlink()
    dvc_add(ann)
    assert folders.fetch(ann, ann.data) == []
    assert set(logs(ann)) == {"old.csv", "own.csv"}


@pytest.mark.parametrize("then", ["run", "fetch", "repro"])
def test_a_clone_that_only_dvc_has_filled_follows_the_team(ann, bob, then):
    shutil.rmtree(bob.state / "agreed")
    shutil.rmtree(bob.data)
    dvc_checkout(bob)
    put(ann, "new.csv")
    (ann.data / "old.csv").unlink()
    publish(ann)
    pull(bob, ann)
    if then == "repro":
        dvc_add(bob)
    elif then == "fetch":
        with dvc_repo.opened(bob) as repo:
            repo.fetch()
    assert folders.fetch(bob, bob.data)[0] == "fetched: new.csv"
    assert "old.csv" not in logs(bob) or then == "repro"  # which records it as an addition


def test_a_label_outlives_a_discarded_pointer_though_another_says_the_same(ann):
    put(ann, "old.csv.label.json", "dry")
    put(ann, "new.csv")
    folders.track(ann, ann.data)
    commit(ann)
    put(ann, "new.csv.label.json", "dry")
    folders.track(ann, ann.data)
    git(ann.root, "checkout", "data.dvc")
    folders.fetch(ann, ann.data)
    assert "new.csv.label.json" in logs(ann)


def test_a_settled_conflict_stays_settled(ann, bob):
    for workspace in (ann, bob):
        put(workspace, "old.csv", workspace.root.name)
        publish(workspace)
    git(bob.root, "config", "--remove-section", "merge.softgate")  # which takes seconds to start
    with pytest.raises(subprocess.CalledProcessError):
        pull(bob, ann)
    match_git(bob)
    commit(bob)
    with pytest.raises(InputError, match="Two people"):
        folders.fetch(bob, bob.data)
    shutil.rmtree(bob.data / ".conflicts")
    publish(bob)
    pull(ann, bob)
    folders.fetch(ann, ann.data)
    assert logs(ann) == logs(bob)


def test_a_log_that_one_deleted_and_one_moved_waits_for_a_person(ann, bob):
    (ann.data / "old.csv").rename(ann.data / "new.csv")
    (bob.data / "old.csv").unlink()
    put(bob, "bob.csv")
    publish(bob)
    pull(ann, bob)
    with pytest.raises(InputError, match=r"deleted a log that another moved to data/new\.csv"):
        folders.fetch(ann, ann.data)
    assert sorted(logs(ann).values()) == ["bob.csv", "old.csv"]


def test_two_logs_of_one_name_are_both_kept(ann, bob):
    for workspace in (ann, bob):
        put(workspace, "run1.csv", workspace.root.name)
        publish(workspace)
    pull(bob, ann)
    publish(bob)
    pull(ann, bob)
    run(ann)
    assert logs(ann) == logs(bob)
    assert sorted(logs(ann).values()) == ["ann", "bob", "old.csv"]
    assert not any(name.startswith(".") for name in logs(ann))


@pytest.mark.parametrize("names", [["old.csv"], ["worn.csv", "worn.csv.label.json"]])
def test_two_edits_or_two_labels_wait_for_a_person(ann, bob, names):
    for workspace in (ann, bob):
        for name in names:
            put(workspace, name, workspace.root.name)
    publish(ann)
    pull(bob, ann)
    for _ in range(2):
        with pytest.raises(InputError, match=f"Two people stored different files as data/{names[0]}"):
            run(bob)
    assert {"ann", "bob"} <= set(logs(bob).values())
    shutil.rmtree(bob.data / ".conflicts")
    run(bob)


def test_a_log_that_was_not_pushed_stops_the_run_and_changes_nothing(ann, bob):
    put(ann, "ann.csv")
    folders.track(ann, ann.data)
    commit(ann)
    pull(bob, ann)
    with pytest.raises(InputError, match="Whoever added them sends them"):
        run(bob)
    assert dvc_repo.data_version(bob) == dvc_repo.data_version(ann)
    dvc_repo.push(ann)
    assert run(bob) == ["fetched: ann.csv"]


def test_a_linked_folder_is_versioned_and_followed(ann, bob, tmp_path):
    (share := tmp_path / "share").mkdir()
    (share / "first.csv").write_text("1")
    (ann.data / "share").symlink_to(share)
    run(ann)
    (share / "second.csv").write_text("2")
    (share / "first.csv").unlink()
    assert "changed: the new version is in data.dvc" in run(ann)
    commit(ann)
    pull(bob, ann)
    run(bob)
    assert logs(bob) == {"old.csv": "old.csv", "share/first.csv": "1", "share/second.csv": "2"}
    shutil.rmtree(ann.data / "share")
    (share / "third.csv").write_text("3")
    run(ann)
    assert set(logs(ann)) == {"old.csv"}
    assert sorted(path.name for path in share.iterdir()) == ["second.csv", "third.csv"]


def test_a_workspace_whose_files_are_links_to_the_cache_can_be_moved(ann, tmp_path):
    with Repo(str(ann.root)) as repo, repo.config.edit() as config:
        config["cache"]["type"] = "symlink"
    put(ann, "new.csv")
    run(ann)
    assert (ann.data / "new.csv").is_symlink()
    moved = Workspace(ann.root.rename(tmp_path / "moved"))
    assert run(moved) == []
    assert logs(moved) == {name: name for name in ("old.csv", "new.csv")}
