import json

import pytest

from softgate.components.augmentation.settings import WearSettings
from softgate.components.degraded.kinds import checked_kind
from softgate.components.degraded.parts import with_known_parts
from softgate.components.wear_kinds import KINDS
from softgate.edge import Fault, InputError
from softgate.edge.faults import is_wear
from tests.components.degraded.projects import labelled
from tests.components.degraded.test_labels import GOOD, LOGS, WORN, states
from tests.components.logs.rigs import rig, save


@pytest.mark.parametrize(
    "kind",
    [
        *KINDS,
        "dry",
        "valve late",
        "pump leak",
        "weak",
        "relay",
        "decay",
        "stiction",
        "verschleiß",
        "3rd gear",
    ],
)
def test_a_kind_is_built_in_or_the_users_own(kind):
    assert checked_kind(f" {kind.title()} ") == kind
    assert is_wear(kind)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        *((each, "Did you mean leak") for each in ("leek", "laek", "lek", "leaks", "Leaking")),
        ("stifness", "Did you mean stiffness"),
        ("back-lash", "Did you mean backlash"),
        ("frcition", "Did you mean friction"),
        *((each, "the gate's own word") for each in ("sensor_fault", "Sensor fault", "setup-changed")),
        *((each, "nothing is worn") for each in ("healthy", "OK", "n/a", " ", "no_fault")),
        ("helthy", "If it means healthy"),
        ("leak in wrist", "a kind and a part"),
        *((each, "cannot name") for each in ("7", "--json", "dry\x1b[2J", "very " * 9 + "dry")),
    ],
)
def test_reserved_names_and_slips_are_refused(kind, message):
    with pytest.raises(ValueError, match=message):
        checked_kind(kind)


def test_a_file_beside_a_log_may_name_a_kind(tmp_path):
    save(tmp_path / "data", **LOGS)
    beside = tmp_path / "data/worn.csv.label.json"
    beside.write_text(json.dumps({"format": 1, "kind": "Spalled"}))
    assert labelled(tmp_path, {})[1][0].fault == Fault("spalled", None)
    beside.write_text(json.dumps({"format": 1, "kind": "leek"}))
    with pytest.raises(
        InputError, match=r"label\.json is damaged at kind \('leek' is not a kind of wear\. Did you mean leak"
    ):
        labelled(tmp_path, {})


def test_a_label_with_no_log_beside_it_is_refused(tmp_path):
    save(tmp_path / "data", **LOGS)
    (tmp_path / "data/earlier-references").mkdir()
    for name in ("._worn.csv", "earlier-references/gone.csv", "worn"):
        (tmp_path / f"data/{name}.label.json").write_text("{}")
    with pytest.raises(InputError, match=r"^data/worn\.label\.json has no log beside it"):
        labelled(tmp_path, {})


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        (1, Fault("leak (internal)", None)),
        ("Leak (internal)", Fault("leak (internal)", None)),
        ("valve_late in u1", Fault("valve late", "u1")),
        ("backlash u1", Fault("backlash", "u1")),
    ],
)
def test_a_column_may_spell_out_the_kinds_that_the_settings_name(tmp_path, cell, fault):
    codes = {1: {"kind": "leak (internal)"}, 2: {"kind": "valve late"}}
    _, (run,) = labelled(tmp_path, LOGS | {"worn": states((0, cell))}, column="state", codes=codes)
    assert run.fault == fault


def test_other_text_in_a_column_is_no_kind(tmp_path):
    logs = LOGS | {"worn": states((0, "lunch break"))}
    with pytest.raises(InputError, match=r"'lunch break' is not a label.*backlash, dry .*degraded\.codes"):
        labelled(tmp_path, logs, column="state", codes={1: {"kind": "dry"}})


def faults(root, logs, commands, *labels):
    corpus, runs = labelled(root, logs, *labels, ingest={"commands": commands})
    return [run.fault for run in with_known_parts(runs, WearSettings(), corpus.steered)]


@pytest.mark.parametrize("commands", [[], ["cycle"]])
def test_where_nothing_is_driven_a_part_has_any_name_and_one_spelling(tmp_path, commands):
    frames = {"good": GOOD, "a": WORN, "b": rig(10, seed=2)}
    logs = {name: frame.assign(cycle=frame.index % 60) for name, frame in frames.items()}
    first = {"files": "a.csv", "kind": "valve late", "part": "Inlet valve"}
    second = {"files": "b.csv", "kind": "valve_late", "part": "inlet-valve"}
    assert faults(tmp_path, logs, commands, first, second) == [Fault("valve late", "Inlet valve")] * 2


@pytest.mark.parametrize(("kind", "part"), [("backlash", "u1"), ("delay", None), ("dry", None)])
def test_built_in_wear_of_a_robot_with_one_part_is_in_that_part(tmp_path, kind, part):
    assert faults(tmp_path, LOGS, ["u1"], {"files": "worn*", "kind": kind}) == [Fault(kind, part)]
