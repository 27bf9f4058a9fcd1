"""The records that commit 4f6084a kept in a workspace are read whole, and its MLflow version predicts as it did."""

import mlflow
import numpy as np
import pandas as pd
import pytest

from softgate.components.benchmark.certificate import Certificate
from softgate.components.logs.split.ledger import read_ledger
from softgate.components.seal.looks import LookLedger
from softgate.pipelines.registry.history import History
from softgate.pipelines.registry.mlflow_location import local_uri
from softgate.pipelines.workspace.paths import Workspace
from tests.released.comparing import assert_whole, stored

BOTH = pytest.mark.parametrize("name", ["robot", "later"])


@BOTH
def test_the_split(served, name):
    path = served.parent / name / "splits.json"
    assert_whole(read_ledger(path), stored(path, "version"))


@BOTH
def test_the_moves(served, name):
    folder = served.parent / name
    assert_whole(History.load(Workspace(folder)), stored(folder / "releases/moves.json", "format"))


@BOTH
def test_the_looks(served, name):
    folder = served.parent / name / "seal"
    seals = stored(folder / "looks.json")["seals"]
    looks = LookLedger(folder, served / "seal.lock")
    assert_whole(looks.seal(len(seals)), seals[-1])

    looks.retire(len(seals), looks.seal(len(seals)).looks[0].at)  # which writes the earlier seals back

    seals[-1]["retired"] = seals[-1]["looks"][0]["at"]
    assert_whole(stored(folder / "looks.json")["seals"], seals)


def test_the_certificate(root):
    path = root / "releases/champion/certificate.json"
    certificate = Certificate.load(path)
    assert_whole(certificate, stored(path, "format", "verdict"))
    assert certificate.verdict == stored(path)["verdict"] == "provisional"


def test_the_champion_in_mlflow_predicts_as_it_did(served, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri(Workspace(served)))
    model = mlflow.pyfunc.load_model("models:/robot@champion")

    now = model.predict(pd.read_csv(served / "data/leak_2026-03-02.csv"))

    was = pd.read_csv(served.parent / "predicted.csv")
    assert list(now) == list(was)
    assert set(was["alarm"]) == {False, True}
    # Processors round float32 sums differently, so a threshold may be crossed a few cycles apart.
    for column in ("mode", "alarm"):
        assert (now[column] == was[column]).mean() > 0.99, column
    for column in ("confidence", "weight"):
        assert np.isclose(now[column], was[column], rtol=0, atol=0.02).mean() > 0.99, column
