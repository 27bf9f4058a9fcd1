"""What a `dvc.lock` says of the run that wrote it: the data, the settings and the code."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

LOCK = "dvc.lock"
_BUNDLE, _DATA = "artifacts/bundle", "data"
_SOURCE = re.compile(r"(?:\./|\.softgate/code/)?((?:components|deploy/edge|pipelines)(?:/.*)?)")
_DAMAGE = (OSError, YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def read_yaml(path: Path) -> dict[Any, Any] | None:
    """None if the file is missing, or holds no mapping."""
    try:
        content = YAML(typ="safe").load(path.read_bytes())
    except _DAMAGE:
        return None
    return content if isinstance(content, dict) else None


@dataclass(frozen=True)
class _Stage:
    deps: dict[str, str | None]
    outs: dict[str, str | None]
    params: dict[str, Any]


@dataclass(frozen=True)
class Lock:
    """Where stages disagree, those that the bundle comes from have the last word."""

    data: str | None
    """DVC's hash of `data/`."""
    settings: dict[str, Any]
    """By the keys that the stages list, which may be dotted or stand for a section."""
    code: dict[str, str]
    """The hash of each source file, or of a folder that a stage uses whole, by its path in a checkout."""
    unfinished: bool
    """Whether a stage that the bundle comes from has run again since the bundle was built."""

    @classmethod
    def read(cls, folder: Path) -> "Lock | None":
        """None if it is missing or damaged."""
        try:
            stages = list(map(_stage, (read_yaml(folder / LOCK) or {})["stages"].values()))
        except _DAMAGE:
            return None
        makers = {path: stage for stage in stages for path in stage.outs}
        sources = [makers[_BUNDLE]] if _BUNDLE in makers else []
        for stage in sources:  # which grows
            for path in stage.deps:
                if path in makers and makers[path] not in sources:
                    sources.append(makers[path])
        deps = {path: md5 for stage in (*stages, *sources) for path, md5 in stage.deps.items()}
        return cls(
            deps.get(_DATA),
            {key: value for stage in (*stages, *sources) for key, value in stage.params.items()},
            {found[1]: md5 for path, md5 in deps.items() if md5 and (found := _SOURCE.fullmatch(path))},
            any(
                path in makers and makers[path].outs[path] != md5
                for stage in sources
                for path, md5 in stage.deps.items()
            ),
        )


def data_hash(folder: Path) -> str | None:
    """`data.dvc` may have moved on since the stages ran, so it only stands in for the lock."""
    if (lock := Lock.read(folder)) and lock.data:
        return lock.data
    try:
        return (read_yaml(folder / "data.dvc") or {})["outs"][0]["md5"]
    except _DAMAGE:
        return None


def _stage(entry: dict[str, Any]) -> _Stage:
    deps, outs = ({str(e["path"]): e.get("md5") for e in entry.get(key, ())} for key in ("deps", "outs"))
    return _Stage(deps, outs, dict(entry.get("params", {}).get("params.yaml", {})))
