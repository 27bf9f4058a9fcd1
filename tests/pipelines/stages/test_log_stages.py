import json

import numpy as np
import pytest

from softgate.components.augmentation.recorded import load_worn_runs, save_worn_runs
from softgate.components.logs.split.assign import record_placement
from softgate.components.logs.split.ledger import SUBSETS, read_ledger
from softgate.components.logs.store import load_corpus
from softgate.edge.errors import InputError
from softgate.pipelines.sealing.rotation import keep_places_in_use
from softgate.pipelines.stages import ingest, split, validate
from softgate.pipelines.workspace.paths import Workspace
from tests.components.logs.rigs import rig, save

pytestmark = pytest.mark.slow


def workspace_with(root, frame):
    save(root / "data", log=frame)
    (root / "params.yaml").write_text("ingest:\n  sensors: ['p*', x]\n  commands: ['u*']\n")
    return Workspace(root)


def test_the_stages_are_quiet_and_give_the_same_bytes_anywhere(tmp_path, capfd):
    outputs = []
    for name in ("here", "elsewhere"):
        workspace = workspace_with(tmp_path / name, rig(100))
        for stage in (ingest, validate, split):
            stage.run(workspace)
        files = (path for path in workspace.artifacts.rglob("*") if path.is_file())
        outputs.append({path.relative_to(workspace.root): path.read_bytes() for path in files})
    assert outputs[0] == outputs[1]
    assert json.loads(workspace.validated.read_text())["ticks"] == 5000
    assert [load_corpus(workspace.subset(name)).duration_s for name in SUBSETS] == [89, 0, 10]
    assert not workspace.ledger.exists()
    printed = capfd.readouterr()
    assert (len(printed.out.splitlines()), printed.err) == (6, "")


def test_a_degraded_log_is_neither_validated_nor_split_as_healthy(tmp_path):
    workspace = workspace_with(tmp_path, rig(100))
    save(workspace.data, torn=rig(30, seed=1).assign(p1=0.0))  # stuck, which would fail validation
    with workspace.params.open("a") as params:
        params.write("degraded:\n  runs:\n    - {files: torn.csv, kind: leak, part: u1, onset_s: 4}\n")
    for stage in (ingest, validate, split):
        stage.run(workspace)
    assert json.loads(workspace.validated.read_text())["ticks"] == 5000
    assert {e.source for name in SUBSETS for e in load_corpus(workspace.subset(name)).episodes} == {
        "data/log.csv"
    }
    shared = [
        (name, run.onset, run.ticks)
        for name in ("train", "sealed")
        for run in load_worn_runs(workspace.degraded(name))
    ]
    assert shared == [("train", 200, 1500)]


def test_an_earlier_releases_parts_are_recorded_as_used_and_then_removed(tmp_path):
    workspace = workspace_with(tmp_path, rig(100))
    save(workspace.data, torn=rig(30, seed=1))
    with workspace.params.open("a") as params:
        params.write("degraded:\n  runs:\n    - {files: torn.csv, kind: leak}\n")
    ingest.run(workspace)
    record_placement(load_corpus(workspace.ingested), workspace.settings.split, workspace.ledger)
    save_worn_runs(workspace.degraded("validation"), load_worn_runs(workspace.labelled))
    workspace.subset("calibration").mkdir(parents=True)

    keep_places_in_use(workspace)
    assert [log.spans for log in read_ledger(workspace.ledger).degraded] == [((0, 1500, "train"),)]
    split.run(workspace)
    assert {path.name for path in workspace.subset("train").parent.iterdir()} == {
        *SUBSETS,
        "reference",
        "stock.json",
    }
    assert {path.name for path in workspace.degraded("train").parent.iterdir()} == {"train", "sealed"}


def test_a_failed_validation_leaves_data_docs_and_no_pass(tmp_path):
    workspace = workspace_with(tmp_path, rig(100).assign(x=np.nan))
    ingest.run(workspace)
    workspace.validated.write_text("from an earlier run")
    with pytest.raises(InputError, match=r"data/log\.csv, channel 'x'"):
        validate.run(workspace)
    assert (workspace.data_docs / "index.html").is_file()
    assert not workspace.validated.exists()
