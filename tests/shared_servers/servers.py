"""PostgreSQL, an S3-compatible store and an MLflow server, each on a loopback port for the length of a block."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg2

HOST, PASSWORD = "127.0.0.1", "open-sesame"


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def aws_settings(endpoint, folder):
    """Made-up credentials, and nothing that would send a client to AWS or to a metadata address."""
    (empty := folder / "aws").touch()
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "MLFLOW_S3_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(empty),
        "AWS_SHARED_CREDENTIALS_FILE": str(empty),
        "no_proxy": HOST,
        "NO_PROXY": HOST,
    }


@contextmanager
def _serving(command, log, answers, **options):
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        end = time.monotonic() + 300
        while True:
            with suppress(httpx.HTTPError, psycopg2.OperationalError):
                answers()
                break
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < end, log.read_text()
            time.sleep(0.2)
        yield
    finally:
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _get(url):
    return lambda: httpx.get(url, trust_env=False).raise_for_status()


@contextmanager
def postgres(logs):
    """Yields the address without a database's name. The server refuses to run as root."""
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="softgate-postgres-") as folder:
        data, secret = Path(folder, "data"), Path(folder, "password")
        secret.write_text(PASSWORD)
        for path in (folder, secret) if user else ():
            shutil.chown(path, user)
        make = [
            "initdb",
            "--no-sync",
            "-E",
            "UTF8",
            "-U",
            "softgate",
            "-A",
            "scram-sha-256",
            "--pwfile",
            secret,
            data,
        ]
        subprocess.run(make, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        address = f"postgresql+psycopg2://softgate:{PASSWORD}@{HOST}:{port}"
        command = ["postgres", "-D", data, "-h", HOST, "-p", str(port), "-k", folder]
        with _serving(
            command,
            logs / "postgres.log",
            lambda: sql(address, "postgres", "SELECT 1"),
            user=user,
            cwd=folder,
        ):
            yield address


def sql(address, database, statement):
    connection = psycopg2.connect(f"{address}/{database}".replace("+psycopg2", ""))
    try:
        connection.autocommit = True
        with connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None
    finally:
        connection.close()


@contextmanager
def s3(logs):
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", HOST, "--port", str(port)]
    with _serving(command, logs / "s3.log", _get(endpoint := f"http://{HOST}:{port}")):
        yield endpoint


@contextmanager
def mlflow_server(logs, database, bucket):
    """It holds the S3 credentials for its artifacts, as a shared one does."""
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += ["--backend-store-uri", database, "--artifacts-destination", f"s3://{bucket}"]
    environment, uri = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, f"http://{HOST}:{port}"
    with _serving(command, logs / "mlflow.log", _get(f"{uri}/health"), env=environment, cwd=logs):
        yield uri
