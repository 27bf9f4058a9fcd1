"""`softgate replay`"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from softgate.components.benchmark.replay import replay as replay_episodes
from softgate.components.logs.episodes import Episode
from softgate.components.logs.ingest import read_episodes
from softgate.components.logs.readers.formats import read_table
from softgate.edge import Gate
from softgate.edge.atomic import write_text
from softgate.edge.bundle import Bundle
from softgate.edge.errors import InputError
from softgate.pipelines.commands.whereabouts import shown
from softgate.pipelines.project.locating import find_workspace, workspace_around
from softgate.pipelines.registry.releases import champion_folder, read_release, short
from softgate.pipelines.workspace import Workspace


def replay(
    log: Path, folder: Path | None, time: str | None, episode: str | None, as_json: bool, page: Path | None
) -> None:
    if page and page.suffix.lower() not in (".html", ".htm"):  # which also keeps it from replacing a log
        raise InputError(f"--html is {page}, which is not the name of a web page. End it with .html.")
    role = "bundle"
    if folder is None:
        role, folder = _default_bundle(find_workspace(Path.cwd()))
    bundle = Bundle.load(folder)  # a mistake in the log should not wait for the kernels to compile
    episodes = _read(log, bundle, workspace_around(folder.resolve()), time, episode)
    release = read_release(folder)
    which = release or f"digest {short(bundle.digest)}"
    remarks = sys.stderr if as_json else sys.stdout
    print(f"Using the {role} in {shown(folder)} ({which})", file=remarks)
    result = replay_episodes(Gate(bundle), episodes)
    if page:
        from softgate.components.report.page import render_replay  # Matplotlib is slow to load

        write_text(page, render_replay(result, bundle, log.name, str(release) if release else None))
        print(f"Wrote {page}", file=remarks)
    summary = result.summary()
    print(json.dumps(summary, indent=2, allow_nan=False) if as_json else _describe(summary))


def _default_bundle(workspace: Workspace | None) -> tuple[str, Path]:
    if workspace is None:
        raise InputError(f"{Path.cwd()} is not in a Softgate workspace. Name a bundle with --bundle DIR.")
    if champion_folder(workspace).exists():
        return "champion", champion_folder(workspace)
    if workspace.bundle.exists():
        return "candidate", workspace.bundle
    raise InputError(f"{workspace.root} has no bundle yet. Type `softgate run`, or give --bundle DIR.")


def _read(
    log: Path, bundle: Bundle, home: Workspace | None, time: str | None, episode: str | None
) -> list[Episode]:
    """Read the log as the bundle's own workspace reads its logs, as far as this one has the same columns."""
    channels = (bundle.sensors, bundle.commands, bundle.rate_hz)
    if home is None:
        return read_episodes(log, *channels, time, episode)
    ingest = home.settings.ingest
    if ingest.time or ingest.episode:
        columns = read_table(log, str(log)).names
        time = time or (ingest.time if ingest.time in columns else None)
        episode = episode or (ingest.episode if ingest.episode in columns else None)
    unit = ingest.time_unit if time == ingest.time else None
    return read_episodes(log, *channels, time, episode, time_unit=unit, hole_s=ingest.hole_s)


def _describe(summary: Mapping[str, Any]) -> str:
    alarm = f"raised at {summary['first_alarm_s']:,.2f} s" if summary["alarm"] else "none"
    if known := [f"{key} {value}" for key, value in (summary["suspect"] or {}).items() if value is not None]:
        alarm += f" (suspect: {', '.join(known)})"
    reasons = {code: share for code, share in summary["reasons"].items() if share}
    return "\n".join(
        [
            f"Cycles   {summary['cycles']:,} in {summary['duration_s']:,.1f} s",
            f"Modes    {_shares(summary['modes'])}",
            f"Reasons  {_shares(reasons)}",
            f"Alarm    {alarm}",
        ]
    )


def _shares(shares: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
