"""The flow against shared servers. `make shared-servers` runs this; its name keeps it out of the default tests."""

import hashlib
import json
import os
import shutil
import socket
from types import SimpleNamespace

import boto3
import pandas as pd
import pytest
from dvc.utils.serialize import modify_yaml

from softgate.edge import Gate
from softgate.pipelines.workspace.paths import Workspace
from tests.pipelines.logs import write_log
from tests.pipelines.terminal import call, git
from tests.shared_servers import servers
from tests.shared_servers.servers import sql


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    logs = tmp_path_factory.mktemp("servers")
    with (
        pytest.MonkeyPatch.context() as patch,
        servers.postgres(logs) as postgres,
        servers.s3(logs) as endpoint,
    ):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in servers.aws_settings(endpoint, logs).items():
            patch.setenv(name, value)
        store = boto3.client("s3", endpoint_url=endpoint)
        for bucket in ("logs", "models"):
            store.create_bucket(Bucket=bucket)
        sql(postgres, "postgres", "CREATE DATABASE mlflow")
        with servers.mlflow_server(logs, f"{postgres}/mlflow", "models") as uri:
            variables = {"MLFLOW_TRACKING_URI": uri, "SOFTGATE_DVC_REMOTE": "s3://logs/robot"}
            yield SimpleNamespace(
                postgres=postgres, store=store, endpoint=endpoint, uri=uri, variables=variables
            )


@pytest.fixture(scope="module")
def first(shared, tmp_path_factory):
    """A tiny robot's workspace, in git, after one run."""
    folder = tmp_path_factory.mktemp("first")
    log = write_log(folder / "log.csv", seconds=300)
    call(folder, "softgate", "init", "robot", "--logs", log, "--sensors", "x*", "--commands", "u")
    workspace = Workspace(folder / "robot")
    with modify_yaml(workspace.params) as params:
        params["teacher"]["steps"] = params["student"]["steps"] = 20
        params["benchmark"]["latency_cycles"] = 1000
    git(workspace.root, "init", "--quiet")
    said = call(workspace.root, "softgate", "run", **shared.variables)
    assert "Promoted: robot version 1" in said.stdout
    assert said.stderr == ""
    git(workspace.root, "add", ".")
    git(workspace.root, "commit", "--quiet", "-m", "Add a robot")
    return workspace


@pytest.fixture
def copy(first, tmp_path):
    return Workspace(shutil.copytree(first.root, tmp_path / "robot", symlinks=True))


def keys(shared, bucket, prefix=""):
    return [
        each["Key"] for each in shared.store.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
    ]


def holds(shared, prefix, log):
    digest = hashlib.md5(log.read_bytes()).hexdigest()
    return f"{prefix}/files/md5/{digest[:2]}/{digest[2:]}" in keys(shared, "logs", prefix)


def champion(shared, database="mlflow", name="robot"):
    """Its version and digest, as PostgreSQL has them."""
    return sql(
        shared.postgres,
        database,
        "SELECT version, value FROM registered_model_aliases JOIN model_version_tags USING (name, version) "
        f"WHERE name = '{name}' AND alias = 'champion' AND key = 'digest'",
    )


def digest(workspace):
    return json.loads((workspace.releases / "champion/manifest.json").read_text())["digest"]


def test_the_records_are_in_postgres_and_the_logs_and_the_model_in_s3(shared, first):
    assert champion(shared) == [(1, digest(first))]
    assert holds(shared, "robot", first.data / "log.csv")
    assert {"weights.npz", "certificate.json", "index.html"} <= {
        key.rpartition("/")[2] for key in keys(shared, "models")
    }
    assert not (first.state / "mlflow").exists()


def test_the_champion_loads_from_the_server_and_decides_as_the_release_does(shared, first, tmp_path):
    log = first.data / "log.csv"
    script = (
        "import mlflow, pandas\n"
        f"mlflow.pyfunc.load_model('models:/robot@champion').predict(pandas.read_csv({str(log)!r})[:200]).to_csv('out.csv')"
    )
    call(tmp_path, "python", "-c", script, MLFLOW_TRACKING_URI=shared.uri)
    gate, rows = Gate.load(first.releases / "champion"), pd.read_csv(log)[:200]
    steps = zip(rows[["x1", "x2"]].to_numpy(), rows[["u"]].shift().to_numpy(), strict=True)
    expected = [gate.step(*each).confidence for each in steps]
    assert pd.read_csv(tmp_path / "out.csv").confidence.tolist() == pytest.approx(expected)


def test_a_colleagues_clone_fetches_the_logs_and_builds_the_same_version(shared, first, tmp_path):
    git(tmp_path, "clone", "--quiet", first.root, "clone")
    clone = Workspace(tmp_path / "clone")
    assert "fetched" in call(clone.root, "softgate", "run", **shared.variables).stdout
    assert (clone.data / "log.csv").read_bytes() == (first.data / "log.csv").read_bytes()
    assert champion(shared) == [(1, digest(clone))] == [(1, digest(first))]
    assert sql(shared.postgres, "mlflow", "SELECT version FROM model_versions WHERE name = 'robot'") == [(1,)]


def test_a_workspace_moves_to_another_database_and_a_remote_that_dvc_was_told_of(shared, copy):
    sql(shared.postgres, "postgres", "CREATE DATABASE direct")
    call(copy.root, "dvc", "remote", "add", "--default", "team", "s3://logs/team")
    call(copy.root, "dvc", "remote", "modify", "team", "endpointurl", shared.endpoint)
    said = call(copy.root, "softgate", "run", MLFLOW_TRACKING_URI=f"{shared.postgres}/direct")
    assert champion(shared, "direct") == [(1, digest(copy))]
    assert holds(shared, "team", copy.data / "log.csv")
    assert servers.PASSWORD not in said.stdout + said.stderr
    assert git(copy.root, "status", "--porcelain").split() == ["M", ".dvc/config"]


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("bucket", 1, "could not push to s3://absent/robot"),
        ("store", 1, "could not push to s3://logs/robot"),
        ("password", 2, "MLflow cannot use it"),
    ],
)
def test_a_server_that_cannot_be_used_is_named(shared, copy, fault, status, words):
    with socket.socket() as held:  # bound, so that nobody else can answer there
        held.bind((servers.HOST, 0))
        faults = {
            "bucket": {"SOFTGATE_DVC_REMOTE": "s3://absent/robot"},
            "store": servers.aws_settings(f"http://{servers.HOST}:{held.getsockname()[1]}", copy.root.parent),
            "password": {"MLFLOW_TRACKING_URI": shared.postgres.replace("sesame", "barley") + "/mlflow"},
        }
        said = call(copy.root, "softgate", "run", status=status, **shared.variables | faults[fault])
    assert words in said.stderr
    assert len(said.stderr.splitlines()) == 1
    assert "barley" not in said.stderr
    assert "register" not in said.stdout
