"""The seal's history, when git or DVC puts back an earlier copy of it."""

import shutil

import pytest

from softgate.components.logs.split.ledger import read_ledger, write_ledger
from softgate.components.seal.looks import Seal, read_seals, write_seals
from softgate.pipelines.versioning.rollbacks import experiment_in_place, remember, restore_history
from softgate.pipelines.workspace.paths import Workspace
from tests.pipelines.terminal import git
from tests.pipelines.versioning.test_records import BASE, day, log, look

LEDGER = BASE.adopting([log("new")]).rotated(25.0)
SEALS = [Seal(looks=[look("a", 1), look("b", 2)], retired=day(3))]


@pytest.fixture
def workspace(tmp_path):
    made = Workspace(tmp_path)
    write_ledger(LEDGER, made.ledger)
    write_seals(made.looks / "looks.json", SEALS)
    made.params.write_text("seed: 0\n")
    remember(made)
    return made


@pytest.mark.parametrize("earlier", [[Seal(looks=[look("a", 1)])], None])
def test_looks_places_and_a_retirement_come_back(workspace, earlier):
    assert restore_history(workspace) == []
    write_ledger(BASE, workspace.ledger)
    shutil.rmtree(workspace.looks)
    if earlier:
        write_seals(workspace.looks / "looks.json", earlier)
    assert len(restore_history(workspace)) == 2
    assert (read_ledger(workspace.ledger), read_seals(workspace.looks / "looks.json")) == (LEDGER, SEALS)


def test_deleting_both_starts_afresh(workspace):
    workspace.ledger.unlink()
    shutil.rmtree(workspace.looks)
    restore_history(workspace)
    write_ledger(BASE, workspace.ledger)
    assert (restore_history(workspace), read_ledger(workspace.ledger)) == ([], BASE)


def test_an_experiments_settings_are_known_until_a_person_takes_them_up(workspace):
    git(workspace.root, "init", "--quiet")
    for seed in (1, 0):
        workspace.params.write_text(f"seed: {seed}\n")
        git(workspace.root, "add", "params.yaml")
        git(workspace.root, "commit", "--quiet", "-m", "Settings")
    git(workspace.root, "update-ref", "refs/exps/ab/cdef/trial", "HEAD~")
    found = []
    for seed in (0, 2, 1):
        workspace.params.write_text(f"seed: {seed}\n")
        found.append(experiment_in_place(workspace))
    remember(workspace)
    assert [*found, experiment_in_place(workspace)] == [None, None, "trial", None]
