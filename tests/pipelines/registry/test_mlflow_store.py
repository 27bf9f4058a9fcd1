"""MLflow after an upgrade, and behind a proxy."""

import json
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import sqlalchemy
from alembic import command
from mlflow import MlflowClient
from mlflow.store.artifact.http_artifact_repo import HttpArtifactRepository
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base

from softgate.edge.errors import SoftgateError
from softgate.pipelines.registry.mlflow_location import local_database
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.serving.duties import cause_of
from softgate.pipelines.workspace.failures import UnreachableError, failure_behind, sqlite_url
from softgate.pipelines.workspace.paths import Workspace

slow = pytest.mark.slow


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    (root := tmp_path / "the 100% robot").mkdir()
    (root / "params.yaml").write_text("ingest: {sensors: [x]}\n")
    return Workspace(root)


def sql(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """A store as MLflow made it one migration ago, with the robot's experiment."""
    database = tmp_path_factory.mktemp("older") / "mlflow.db"
    Base.metadata.create_all(sqlalchemy.create_engine(sqlite_url(database)))
    config = _get_alembic_config(sqlite_url(database))
    command.upgrade(config, command.ScriptDirectory.from_config(config).get_revision("head").down_revision)
    sql(
        database,
        "INSERT INTO experiments (experiment_id, name, lifecycle_stage) VALUES (7, 'robot', 'active')",
    )
    return database


@pytest.fixture
def store(workspace, older):
    local_database(workspace).parent.mkdir(parents=True)
    return shutil.copy(older, local_database(workspace))


@slow
def test_the_own_store_is_backed_up_and_migrated_once(workspace, store, older, capsys, monkeypatch):
    revision = "SELECT version_num FROM alembic_version"
    with closing(sqlite3.connect(store)) as servers:
        before = servers.execute(revision).fetchall()
        assert Registry.open(workspace).experiment_id == "7"
        assert servers.execute(revision).fetchall() == sql(store, revision) != before
    (backup,) = store.parent.glob("*.backup")
    assert str(backup) in capsys.readouterr().err
    for statement in (revision, "SELECT * FROM experiments", "SELECT sql FROM sqlite_master"):
        assert sql(backup, statement) == sql(older, statement)

    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("MLflow was asked again"))
    assert Registry.open(workspace).experiment_id == "7"


@slow
def test_a_store_from_a_newer_mlflow_is_left_as_it_is(workspace, store):
    sql(store, "UPDATE alembic_version SET version_num = 'unheard_of'")
    before = store.read_bytes()
    with pytest.raises(SoftgateError, match="written by a newer MLflow"):
        Registry.open(workspace)
    assert store.read_bytes() == before


@slow
def test_a_migration_that_fails_halfway_changes_nothing(workspace, store, monkeypatch):
    def fail(words, **_):
        sql(sqlalchemy.make_url(words[-1]).database, "DROP TABLE experiments")
        return subprocess.CompletedProcess(words, 1, "", "It broke.")

    monkeypatch.setattr(subprocess, "run", fail)
    before = store.read_bytes()
    with pytest.raises(SoftgateError, match=r"could not migrate.*migration\.log"):
        Registry.open(workspace)
    assert (store.read_bytes(), store.with_name("migration.log").read_text()) == (before, "It broke.")


@slow
def test_a_shared_database_is_not_migrated_unasked(workspace, store, monkeypatch):
    monkeypatch.setattr(
        "mlflow.store.db.utils._all_tables_exist", lambda _: True
    )  # or MLflow itself migrates
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_url(store))
    with pytest.raises(UnreachableError, match="Back the database up and run `mlflow db upgrade`"):
        Registry.open(workspace)


@pytest.fixture
def proxy():
    """It answers every request with its `status` and `body`."""
    proxy = SimpleNamespace(status=200, body="<html>nginx</html>")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(proxy.status)
            self.end_headers()
            self.wfile.write(proxy.body.encode())

        do_POST = do_PUT = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        proxy.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            server.shutdown()


def error_of(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return error
    pytest.fail("It raised nothing")


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (401, None, "status 401: it wants a login. Set MLFLOW_TRACKING_USERNAME"),
        (403, None, "status 403: it forbids"),
        (404, None, "status 404: it knows no such address. Check MLFLOW_TRACKING_URI"),
        (413, None, "status 413: it finds an upload too large"),
        (200, None, "a web page, as for signing in"),
        (403, {"error_code": "PERMISSION_DENIED", "message": "no"}, "status 403: it forbids"),
        (401, {"message": "The token has expired"}, "The token has expired"),
    ],
)
def test_a_proxys_refusal_is_named_with_its_remedy(workspace, proxy, monkeypatch, status, body, words):
    proxy.status, proxy.body = status, json.dumps(body) if body else proxy.body
    in_a_run = error_of(MlflowClient(proxy.url).create_run, "7")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.url)
    at_the_start = error_of(Registry.open, workspace)
    for said in (str(failure_behind(in_a_run)), cause_of(in_a_run), str(at_the_start)):
        assert words in said
        assert "stopped answering" not in said


def test_an_upload_that_is_too_large_is_named(workspace, proxy):
    proxy.status = 413
    files = HttpArtifactRepository(f"{proxy.url}/api/2.0/mlflow-artifacts/artifacts/7")
    assert "client_max_body_size" in str(failure_behind(error_of(files.log_artifact, workspace.params)))


def test_a_lost_server_and_mlflows_own_error_are_no_refusals(workspace, proxy):
    client, proxy.status = MlflowClient(proxy.url), 502
    assert "has stopped answering" in str(failure_behind(error_of(client.create_run, "7")))
    proxy.status, proxy.body = 400, json.dumps({"error_code": "INVALID_PARAMETER_VALUE", "message": "no"})
    assert failure_behind(error_of(client.create_run, "7")) is None
