import json

import numpy as np
import pytest

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.logs.ledger import PARTS
from softgate.components.logs.store import load_corpus
from softgate.edge.errors import InputError
from softgate.pipelines.stages import ingest, split, validate
from softgate.pipelines.workspace import Workspace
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
    assert 94 <= sum(load_corpus(workspace.part(name)).duration_s for name in PARTS) < 100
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
    assert {e.source for name in PARTS for e in load_corpus(workspace.part(name)).episodes} == {
        "data/log.csv"
    }
    shared = [
        (name, run.onset, run.ticks) for name in PARTS for run in load_worn_runs(workspace.degraded(name))
    ]
    assert shared == [("validation", 200, 1500)]


def test_a_failed_validation_leaves_data_docs_and_no_pass(tmp_path):
    workspace = workspace_with(tmp_path, rig(100).assign(x=np.nan))
    ingest.run(workspace)
    workspace.validated.write_text("from an earlier run")
    with pytest.raises(InputError, match=r"data/log\.csv, channel 'x'"):
        validate.run(workspace)
    assert (workspace.data_docs / "index.html").is_file()
    assert not workspace.validated.exists()
