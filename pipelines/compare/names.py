"""Which gate a name on the command line means. MLflow is asked only for what the workspace does not have."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from softgate.components.compare.changes import Build
from softgate.components.logs.split.ledger import read_ledger
from softgate.edge.errors import InputError, SoftgateError
from softgate.edge.runtime.bundle import FORMAT, MANIFEST
from softgate.pipelines.commands.paths import shown, workspace_around
from softgate.pipelines.compare.records import NamedGate, concealed, is_locked, read_build, with_note
from softgate.pipelines.compare.revisions import at_revision
from softgate.pipelines.registry import mlflow_location
from softgate.pipelines.registry.champions import champion_of
from softgate.pipelines.registry.history import Challenger
from softgate.pipelines.registry.local_versions import LocalVersion, kept_release, kept_version, kept_versions
from softgate.pipelines.registry.origin import Origin
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release, read_release, short

_VERSION = re.compile(r"v?([0-9]{1,5})")
_DIGEST = re.compile(r"[0-9a-f]{6,64}")
_CHOICES = (
    "Name champion, challenger, candidate, a version's number, a bundle's folder, six or more characters of a "
    "digest, a DVC experiment or a git revision."
)


def find_gate(name: str, workspace: Workspace | None) -> NamedGate:
    """The first meaning that fits, in the order of `_CHOICES`."""
    if workspace and name in ("champion", "challenger"):
        return _by_alias(workspace, name)
    if workspace and name == "candidate":
        return _candidate(workspace)
    if (
        workspace
        and (number := _VERSION.fullmatch(name))
        and (found := _by_number(workspace, int(number[1])))
    ):
        return found
    if name and _digest_in(Path(name)):
        return _in_folder(Path(name), workspace)
    is_digest = _DIGEST.fullmatch(name.lower())
    if workspace and is_digest and (found := _by_digest(workspace, name.lower())):
        return found
    if workspace and name and (found := at_revision(workspace, name)):
        return found
    if workspace and is_digest and (found := _by_digest_in_mlflow(workspace, name.lower())):
        return found
    if name and Path(name).is_dir():
        return NamedGate.load(name, Path(name), Build())  # which says why it is no bundle
    if workspace is None:
        raise InputError(
            f"{concealed(name)!r} is not a bundle's folder, and {Path.cwd()} is not in a Softgate workspace. "
            "Change into one, or name two folders."
        )
    kept = sorted({int(each.name[1:].partition("-")[0]) for each in kept_versions(workspace)})
    versions = f" The last version that was registered here is {kept[-1]}." if kept else ""
    raise InputError(f"There is no gate called {concealed(name)!r}. {_CHOICES}{versions}")


def _has_mlflow(workspace: Workspace) -> bool:
    return bool(mlflow_location.configured_uri()) or mlflow_location.local_database(workspace).exists()


def _by_alias(workspace: Workspace, alias: str) -> NamedGate:
    """The workspace's own record comes first: an alias in MLflow is only a request."""
    challenger = Challenger.load(workspace)
    release = champion_of(workspace) if alias == "champion" else challenger.release if challenger else None
    found = _of_release(workspace, release) if release else None
    if release is None and _has_mlflow(workspace):
        from softgate.pipelines.compare.registered import number_of_alias

        if number := number_of_alias(workspace, alias):
            found = _by_number(workspace, number)
    if found is None:
        raise InputError(
            f"There is no {alias}. `softgate status` says why; the last gate built is `candidate`."
        )
    return replace(found, name=f"{alias}, {found.name}")


def _candidate(workspace: Workspace) -> NamedGate:
    if not workspace.bundle.exists():
        raise InputError(f"There is no candidate in {shown(workspace.bundle)}. `softgate run` builds one.")
    certificates = workspace.final_certificate, workspace.certificate
    gate = NamedGate.load("candidate", workspace.bundle, Build(), *certificates)
    if is_locked(workspace):
        return replace(gate, build=read_build(workspace.root, Origin.of(workspace)))
    # git has brought the record of another build, as a pull or a checkout does.
    for kept in kept_versions(workspace):
        if _digest_in(kept.files) == gate.bundle.digest:
            known = _kept(workspace, kept)
            return replace(gate, build=known.build, verdict=gate.verdict or known.verdict)
    note = "dvc.lock is of another build than artifacts/bundle. `softgate run` brings them into step."
    return replace(gate, build=with_note(gate.build, note))


def _by_number(workspace: Workspace, number: int) -> NamedGate | None:
    if kept := kept_version(workspace, number):
        return _kept(workspace, kept)
    if published := sorted(workspace.releases.glob(f"v{number}-*")):
        return _published(workspace, published[-1])
    if not _has_mlflow(workspace):
        return None
    from softgate.pipelines.compare.registered import by_number

    return by_number(workspace, number)


def _of_release(workspace: Workspace, release: Release) -> NamedGate:
    if kept := kept_release(workspace, release):
        return _kept(workspace, kept)
    return _published(workspace, workspace.releases / release.folder_name)


def _kept(workspace: Workspace, kept: LocalVersion) -> NamedGate:
    name = f"version {kept.name[1:].partition('-')[0]}"
    origin = Origin.load(kept.folder)
    build = read_build(kept.folder, origin) if origin else _from_mlflow(workspace, kept)
    try:
        return NamedGate.load(name, kept.files, build)
    except InputError:
        if not (published := workspace.releases / kept.name).exists():
            raise
        return NamedGate.load(name, published, build)


def _from_mlflow(workspace: Workspace, kept: LocalVersion) -> Build:
    """Earlier releases kept only the split beside a version. The rest is with its run."""
    own = Build(ledger=read_ledger(kept.ledger))
    if not _has_mlflow(workspace):
        return own
    from softgate.pipelines.compare.registered import build_of_run

    try:
        return replace(build_of_run(workspace, kept.run_id), ledger=own.ledger)
    except SoftgateError as error:
        return with_note(own, f"its settings and code are on record only in MLflow. {error}")


def _published(workspace: Workspace, folder: Path) -> NamedGate:
    """A release of which the workspace has lost its own copy."""
    release = read_release(folder)
    return NamedGate.load(f"version {release.version}" if release else shown(folder), folder, Build())


def _in_folder(folder: Path, workspace: Workspace | None) -> NamedGate:
    """Its record is that of the same bundle in the workspace around it, or else in this one."""
    gate = NamedGate.load(shown(folder), folder, Build())
    for home in filter(None, dict.fromkeys([workspace_around(folder.resolve()), workspace])):
        if folder.resolve() == home.bundle.resolve():
            return replace(_candidate(home), name=gate.name)
        release = read_release(folder)
        if release and release.digest == gate.bundle.digest and (kept := kept_release(home, release)):
            known: NamedGate | None = _kept(home, kept)
        else:
            known = _by_digest(home, gate.bundle.digest)
        if known:
            name = f"{gate.name} ({known.name})"
            return replace(gate, name=name, build=known.build, verdict=gate.verdict or known.verdict)
    return gate


def _by_digest(workspace: Workspace, prefix: str) -> NamedGate | None:
    loaders: dict[str, Callable[[], NamedGate]] = {}
    for folder, load in _at_hand(workspace):
        if (digest := _digest_in(folder)) and digest.startswith(prefix):
            loaders.setdefault(digest, load)
    return loaders[_only(prefix, list(loaders))]() if loaders else None


def _by_digest_in_mlflow(workspace: Workspace, prefix: str) -> NamedGate | None:
    if not _has_mlflow(workspace):
        return None
    from softgate.pipelines.compare.registered import numbers_by_digest

    numbers = numbers_by_digest(workspace, prefix)
    return _by_number(workspace, numbers[_only(prefix, list(numbers))]) if numbers else None


def _only(prefix: str, digests: list[str]) -> str:
    if digests[1:]:
        raise InputError(
            f"{prefix} begins several digests: {', '.join(map(short, digests))}. Give more of it."
        )
    return digests[0]


def _at_hand(workspace: Workspace) -> Iterator[tuple[Path, Callable[[], NamedGate]]]:
    """Each bundle's folder and how to load it, those with the fullest record first."""
    for kept in kept_versions(workspace):
        yield kept.files, partial(_kept, workspace, kept)
    yield workspace.bundle, partial(_candidate, workspace)
    for folder in sorted(workspace.releases.glob("v*")):
        yield folder, partial(_published, workspace, folder)


def _digest_in(folder: Path) -> str | None:
    with suppress(InputError), FORMAT.reading(folder / MANIFEST) as manifest:
        return str(manifest["digest"])
    return None
