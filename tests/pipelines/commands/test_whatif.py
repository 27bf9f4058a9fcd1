import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from softgate.edge import Fault
from tests.bellows import COMMANDS, SENSORS, bellows_episode

pytestmark = pytest.mark.slow


@pytest.fixture
def whatif(softgate, bellows, tmp_path):
    bellows.bundle.save(tmp_path / "bundle", b"", {})
    episode = bellows_episode(80, 600)
    frame = pd.DataFrame(np.c_[episode.sensors, episode.commands], columns=[*SENSORS, *COMMANDS])
    frame.to_csv(tmp_path / "<b>log.csv", index=False)

    def run(*arguments, status=0):
        return softgate("whatif", *arguments, "--bundle", "bundle", "--log", "<b>log.csv", status=status)

    return run


def test_a_leak_lowers_its_own_chambers_pressure(whatif, tmp_path):
    answer = json.loads(whatif("leak", "b", "--at", "30", "--json").out)
    assert (answer["at_s"], answer["shifts"][0]["sensor"]) == (30, "pb")
    assert answer["shifts"][0]["change"] < -1
    page = (tmp_path / "whatif.html").read_text()
    assert "&lt;b&gt;log.csv" in page
    assert "<b>" not in page


def test_a_softer_finger_bends_further(whatif):
    clearest = json.loads(whatif("stiffness", "a", "--severity", "-0.8", "--json").out)["shifts"][0]
    assert (clearest["sensor"], clearest["change"] > 0) == ("xa", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "softgate whatif leak a"),
        ("leak", "Name a part after leak"),
        ("rust a", "knows no rust in a"),
        ("leak a --severity -0.5", "from 0 to 1"),
        ("leak a --at 500", "runs from 0 to 59.9 s"),
    ],
)
def test_a_question_with_no_answer_says_what_to_ask(whatif, tmp_path, arguments, message):
    assert message in whatif(*arguments.split(), status=2).err
    assert not (tmp_path / "whatif.html").exists()


def test_a_kind_of_the_users_own_is_asked_about_by_name_and_stays_text(whatif, bellows, tmp_path):
    model, odd = bellows.bundle.model, Fault("worn <i>$x^$", "{a}$\\b$")
    faults = (Fault("valve late", None), odd, *model.faults[2:])
    own = replace(bellows.bundle, model=replace(model, wear=replace(model.wear, faults=faults)))
    own.save(tmp_path / "bundle", b"", {})
    for typed in (["valve late"], ["Valve", "late"], ["valve_late"]):
        assert json.loads(whatif(*typed, "--json").out)["kind"] == "valve late"
    assert f"With {odd} at" in whatif(*odd).out
    assert "<i>" not in (tmp_path / "whatif.html").read_text()
    assert "softgate whatif 'valve late'" in whatif(status=2).err


def test_a_workspace_needs_only_the_kind(softgate, built, monkeypatch):
    monkeypatch.chdir(built.root)
    assert "the training part of" in softgate("whatif", "delay").out
    assert "teacher" in (built.reports / "whatif.html").read_text()
