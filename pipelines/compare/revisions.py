"""The gate of a git revision or a DVC experiment, read through DVC. The working tree is left as it is."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from dvc.fs import DVCFileSystem
from dvc.scm import RevError, resolve_rev

from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import MANIFEST, THRESHOLDS, WEIGHTS
from softgate.pipelines.compare.records import NamedGate, read_build
from softgate.pipelines.registry.dvc_lock import LOCK
from softgate.pipelines.registry.origin import Origin, logs_listed
from softgate.pipelines.workspace.dvc_repo import git, opened
from softgate.pipelines.workspace.paths import Workspace


def at_revision(workspace: Workspace, name: str) -> NamedGate | None:
    """None if git and DVC know no such revision."""
    if git(workspace.root, "rev-parse", "--verify", "--quiet", "HEAD").returncode:
        return None
    with opened(workspace) as repo, TemporaryDirectory() as scratch:
        try:
            commit = resolve_rev(repo.scm, name)
        except RevError as error:
            if "ambiguous" not in str(error):
                return None
            raise InputError(
                f"{name} could be several experiments or commits. Give its hash, which `dvc exp show` lists."
            ) from None
        except Exception:  # text that is no name in git, or a workspace that DVC keeps without git
            return None
        is_experiment = git(workspace.root, "for-each-ref", "--points-at", commit, "refs/exps/??/**").stdout
        title, copy = f"{'experiment' if is_experiment else 'revision'} {name}", Workspace(Path(scratch))
        bundle = [copy.bundle / each for each in (MANIFEST, THRESHOLDS, WEIGHTS)]
        certificates = copy.final_certificate, copy.certificate
        records = copy.params, copy.ledger, copy.root / LOCK, copy.root / "data.dvc", *certificates
        config = repo.config
        with suppress(Exception), repo.switch(commit):  # the workspace may not be there yet
            repo.config = config  # DVC would look for a remote with a relative path inside git's tree
            _copy(repo.dvcfs, copy.root, [*bundle, *records])
        if not all(each.exists() for each in bundle):
            raise InputError(
                f"The {title} has no artifacts/bundle that DVC can find in its cache or fetch from its remote. If it "
                "was built elsewhere, type `dvc push` or `dvc exp push` there. If it was registered, name its version."
            )
        origin = Origin(commit, logs=logs_listed(workspace, copy.root, fetch=True))
        try:
            return NamedGate.load(title, copy.bundle, read_build(copy.root, origin), *certificates)
        except InputError as error:
            raise InputError(str(error).replace(f"{copy.root}/", f"{name}:")) from None


def _copy(files: DVCFileSystem, root: Path, targets: Collection[Path]) -> None:
    """Those of the files that git, the cache or the remote has."""
    for target in targets:
        try:
            content = files.read_bytes(f"/{target.relative_to(root).as_posix()}")
        except Exception:  # each kind of remote has errors of its own
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
