"""What Softgate asks of DVC and git."""

import json
import logging
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.lock import LockError
from dvc.repo import Repo
from dvc.repo.reproduce import plan_repro
from dvc.schema import COMPILED_LOCKFILE_SCHEMA, COMPILED_SINGLE_STAGE_SCHEMA
from dvc.utils.serialize import load_yaml

from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.workspace.dvc_readiness import make_ready
from softgate.pipelines.workspace.failures import without_password
from softgate.pipelines.workspace.paths import Workspace

REMOTE_VARIABLE = "SOFTGATE_DVC_REMOTE"
_DEMO_REMOTE = "demo"
_DATA = "data.dvc"


@contextmanager
def with_backup(workspace: Workspace, path: Path) -> Iterator[None]:
    """Back up `dvc.lock` or a `.dvc` file while DVC rewrites it in place: a kill or a full disk can leave half."""
    backup = _backups(workspace) / path.name
    if path.exists():
        with atomic_file(backup) as scratch:
            shutil.copyfile(path, scratch)
    try:
        yield
    except BaseException:
        mend(workspace)  # a rename needs no room
        raise
    backup.unlink(missing_ok=True)


def mend(workspace: Workspace) -> None:
    """Restore DVC's half-written files from their backups. The caller holds the run's lock."""
    for backup in list(_backups(workspace).glob("*")):
        if backup.name.startswith(".") or _is_whole(path := workspace.root / backup.name):
            backup.unlink()
        else:
            shutil.move(backup, path)
    claims = workspace.root / ".dvc" / "tmp" / "rwlock"
    try:
        json.loads(claims.read_bytes())
    except (FileNotFoundError, ValueError):
        claims.unlink(missing_ok=True)


def _backups(workspace: Workspace) -> Path:
    return workspace.state / "spares"


def _is_whole(path: Path) -> bool:
    schema = COMPILED_LOCKFILE_SCHEMA if path.name == "dvc.lock" else COMPILED_SINGLE_STAGE_SCHEMA
    try:
        content = schema(load_yaml(path))
    except Exception:  # the parser and the schema each have errors of their own
        return False
    return path.read_bytes().endswith(b"\n") and bool(content.get("stages") or content.get("outs"))


@dataclass(frozen=True)
class Stage:
    name: str
    purpose: str
    is_settled: bool = False
    """Whether it and all the stages before it were up to date when they were listed."""


def list_stages(workspace: Workspace) -> list[Stage]:
    """Every stage that has a command, each after those that it needs."""
    stages, settled = [], True
    with opened(workspace) as repo, repo.lock:
        for stage in (each for each in plan_repro(repo.index.graph) if each.cmd):
            settled = settled and not stage.status()
            stages.append(Stage(stage.addressing, stage.short_description() or "", settled))
    return stages


def is_current(workspace: Workspace, stage: str) -> bool:
    with opened(workspace) as repo:
        return not repo.status(targets=[stage])


def reproduce(workspace: Workspace, stage: str) -> None:
    with with_backup(workspace, workspace.root / "dvc.lock"), opened(workspace) as repo:
        repo.reproduce(stage, single_item=True)


def fetch_outputs(workspace: Workspace, name: str) -> bool:
    """Fetch a stage's outputs if `dvc.lock` says that someone has built them from these inputs. Says whether it did."""
    with opened(workspace) as repo:
        stage = repo.stage.get_target(name)
        if not all(out.hash_info and (out.use_cache or out.metric) for out in stage.outs):
            return False
        with repo.lock:
            if stage.changed_stage() or stage.changed_deps():
                return False
        try:
            repo.pull([name], force=True)
        except LockError:
            raise
        except Exception:  # each kind of remote has errors of its own, and the stage can run instead
            return False
    return is_current(workspace, name)


def add(workspace: Workspace, folder: Path) -> bool:
    """Record a folder over whatever its `.dvc` file named, and say whether they differed."""
    with with_backup(workspace, pointer := folder.with_suffix(".dvc")), opened(workspace) as repo:
        if pointer.exists() and not repo.status(targets=[pointer.name]):
            return False
        repo.add(folder.name)
        return True


def pull(workspace: Workspace, folder: Path) -> None:
    try:
        with opened(workspace) as repo:
            repo.pull([folder.with_suffix(".dvc").name])
    except SoftgateError as error:
        raise InputError(
            f"{folder} is missing, and DVC could not fetch it. Put its files there, "
            f"or set {REMOTE_VARIABLE} to a remote that holds them."
        ) from error


def push(workspace: Workspace, remote: str | None = None) -> None:
    """Send the logs, and whatever else DVC caches, to the remote that is named or in force."""
    with opened(workspace) as repo:
        # The demo remote is kept in git, where nobody's own logs should land unasked.
        if (name := remote or repo.config["core"].get("remote")) in (None, _DEMO_REMOTE):
            return
        try:
            repo.push(remote=remote)
        except LockError:
            raise
        except Exception as error:  # each kind of remote has errors of its own
            url = repo.config["remote"].get(name, {}).get("url", name)
            cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            raise SoftgateError(
                without_password(f"DVC could not push to {url} ({cause}). ")
                + "Check the remote and its credentials, and run this again: what was built is kept."
            ) from error


def data_version(workspace: Workspace) -> str:
    with opened(workspace) as repo:
        return repo.stage.load_one(_DATA).outs[0].hash_info.value


@contextmanager
def opened(workspace: Workspace) -> Iterator[Repo]:
    # Above ERROR, DVC's progress bars are off too. Its failures arrive as exceptions.
    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    try:
        # DVC reads targets relative to the working directory.
        with chdir(workspace.root), Repo(str(workspace.root), config=_remote_override(workspace)) as repo:
            make_ready(repo)
            yield repo
    except LockError as error:
        raise SoftgateError(f"Another DVC command is at work in {workspace.root}. Let it finish.") from error
    except DvcException as error:
        causes = [error, error.__cause__] if error.__cause__ else [error]
        raise SoftgateError("DVC: " + ": ".join(" ".join(str(cause).split()) for cause in causes)) from error


def _remote_override(workspace: Workspace) -> dict | None:
    remote = os.environ.get(REMOTE_VARIABLE)
    if not remote:
        return None
    if "/" not in remote:
        return {"core": {"remote": remote}}
    url = remote if "://" in remote else str(workspace.root / Path(remote).expanduser())
    return {"core": {"remote": "environment"}, "remote": {"environment": {"url": url}}}


def git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Ask git something. A machine without git answers as a folder outside any repository does."""
    command = ["git", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 128, "", "")
