"""A gate that was named, with what is on record of how it was built."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from softgate.components.benchmark.certificate import Certificate
from softgate.components.compare.changes import Build
from softgate.components.compare.results import Identity
from softgate.components.logs.split.ledger import Ledger, SealStock, read_ledger
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import CERTIFICATE, FORMAT, MANIFEST, Bundle
from softgate.pipelines.registry.dvc_lock import LOCK, Lock, read_yaml
from softgate.pipelines.registry.origin import Origin
from softgate.pipelines.workspace.failures import without_password
from softgate.pipelines.workspace.paths import Workspace


@dataclass(frozen=True)
class NamedGate:
    name: str
    bundle: Bundle
    format: int
    lineage: Mapping[str, Any]
    verdict: str | None
    build: Build

    @classmethod
    def load(cls, name: str, folder: Path, build: Build, *certificates: Path) -> "NamedGate":
        """The verdict is that of the first certificate, in the folder or among those given, that names the bundle."""
        bundle = Bundle.load(folder)
        with FORMAT.reading(folder / MANIFEST, with_version=True) as manifest:
            form, lineage = manifest["format"], dict(manifest.get("lineage", {}))
        return cls(name, bundle, form, lineage, _verdict(bundle, folder / CERTIFICATE, *certificates), build)

    @property
    def identity(self) -> Identity:
        release, training_s = self.lineage.get("softgate"), self.lineage.get("training_s")
        build = self.build
        records = {"logs": build.logs or build.ledger, "settings": build.settings, "code": build.code}
        return Identity(
            name=self.name,
            digest=self.bundle.digest,
            verdict=self.verdict,
            withdrawn=list(self.bundle.thresholds.withdrawn),
            softgate=release if isinstance(release, str) else None,
            commit=build.commit,
            uncommitted=build.uncommitted,
            training_s=training_s if isinstance(training_s, int | float) else None,
            rate_hz=self.bundle.rate_hz,
            sensors=list(self.bundle.sensors),
            commands=list(self.bundle.commands),
            not_on_record=[name for name, record in records.items() if record is None],
        )


def read_build(folder: Path, origin: Origin) -> Build:
    """From a folder that has `params.yaml`, `dvc.lock` and `splits.json` as a workspace does, or some of them."""
    place, lock, notes = Workspace(folder), Lock.read(folder), []
    written = read_yaml(place.params)
    settings = None if written is None else dict(_flat(written))
    if lock and settings is not None:
        built = {key: value for key, value in settings.items() if not _is_under(key, lock.settings)}
        built |= _flat(lock.settings)
        if built != settings:
            notes.append(
                "params.yaml differs from what it was built with, so its settings are those in dvc.lock."
            )
        settings = {key: built[key] for key in {**settings, **built} if key in built}
    if lock and lock.unfinished:
        notes.append(
            "some stages have run again since it was built, so its data, settings and code may be shown wrongly."
        )
    ledger = None
    with suppress(InputError):
        ledger = ledger_in_use(place)
    code = lock.code if lock and lock.code else None
    return Build(origin.logs, ledger, settings, code, origin.commit, origin.uncommitted, tuple(notes))


def is_locked(workspace: Workspace) -> bool:
    """Whether `dvc.lock` is the record of the bundle that is in the workspace."""
    from dvc_data.hashfile.hash import file_md5
    from dvc_data.hashfile.hash_info import HashInfo
    from dvc_data.hashfile.tree import Tree

    tree, path = Tree(), workspace.bundle.relative_to(workspace.root).as_posix()
    for file in filter(Path.is_file, workspace.bundle.iterdir()):
        if not file.name.startswith("."):
            tree.add((file.name,), None, HashInfo("md5", file_md5(str(file))))
    tree.digest()
    try:
        stages = (read_yaml(workspace.root / LOCK) or {})["stages"].values()
        outs = [out for stage in stages for out in stage.get("outs", ())]
        return any(out["path"] == path and out["md5"] == tree.oid for out in outs)
    except (LookupError, TypeError, AttributeError):  # it is missing or damaged
        return False


def ledger_in_use(workspace: Workspace) -> Ledger | None:
    """With the logs that `dvc repro` has split, and that no run has recorded yet."""
    ledger, stock = read_ledger(workspace.ledger), SealStock.load(workspace.seal_stock)
    return ledger.adopting(stock.unrecorded) if ledger and stock else ledger


def with_note(build: Build, note: str) -> Build:
    return replace(build, notes=(*build.notes, note))


def concealed(value: Any) -> Any:
    """Text, or a JSON value, without the password of any address in it."""
    if isinstance(value, str):
        return re.sub(r"\w+://\S+", lambda found: without_password(found[0]), value)
    if isinstance(value, dict):
        return {concealed(key): concealed(each) for key, each in value.items()}
    return list(map(concealed, value)) if isinstance(value, list) else value


def _verdict(bundle: Bundle, *paths: Path) -> str | None:
    for path in paths:
        with suppress(InputError):
            if (certificate := Certificate.load(path)).digest == bundle.digest:
                return certificate.verdict
    return None


def _is_under(key: str, sections: Mapping[str, Any]) -> bool:
    return any(key == each or key.startswith(f"{each}.") for each in sections)


def _flat(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value as JSON can hold it, by its dotted key."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield (
                f"{prefix}{key}",
                json.loads(json.dumps(value, default=str, skipkeys=True), parse_constant=str),
            )
