"""`softgate watch`"""

import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from rich.live import Live
from rich.text import Text

from softgate.components.logs.folders import log_name
from softgate.components.logs.ingest.tail import LogTail
from softgate.components.report.live import LiveState, describe
from softgate.edge import Gate
from softgate.edge.decision import Notice, Suspect
from softgate.edge.errors import InputError
from softgate.edge.recorder.folder import RECORD_FORMAT, STATUS
from softgate.edge.runtime.engine import evidence_levels, evidence_names
from softgate.pipelines.commands.arguments import Chosen, choose_bundle, read_log

_REFRESH_S, _PIPED_S, _SILENT_S = 0.5, 5.0, 3.0
_TIMED_STEPS = 2000


def watch(path: Path, bundle: Path | None, time_column: str | None, episode: str | None, once: bool) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a recorder's folder, or a log.")
    look: Callable[[], LiveState] = (
        (lambda: _running(path))
        if path.is_dir()
        else _Replayed(path, choose_bundle(bundle), time_column, episode)
    )

    def shown() -> str:
        return "\n".join(describe(log_name(path), look()))

    if once:
        return print(shown())
    with suppress(KeyboardInterrupt):
        while not sys.stdout.isatty():
            print(shown(), end="\n\n", flush=True)
            time.sleep(_PIPED_S)
        with Live(auto_refresh=False) as live:
            while True:
                live.update(Text(shown()), refresh=True)
                time.sleep(_REFRESH_S)


def _running(folder: Path) -> LiveState:
    remedy = "Give the folder of a Recorder that has recorded a cycle, or a log."
    with RECORD_FORMAT._replace(remedy=remedy).reading(folder / STATUS) as status:
        silent_s = time.time() - status["written"]
        remarks = [status["problem"] and f"Recorder: {status['problem']}."]
        if status["stopped"] or silent_s > _SILENT_S:
            remarks.append(
                "The loop has stopped." if status["stopped"] else f"No update for {silent_s:,.0f} s."
            )
        suspect = None if status["suspect"] is None else Suspect(**status["suspect"])
        state = {
            key: status[key]
            for key in ("time_s", "mode", "reason", "confidence", "weight", "evidence", "latency_ms")
        }
        notice = status.get("notice")  # an earlier release's recorder gives none
        state |= {"notice": notice and Notice(*notice), "notices": status.get("notices")}
        return LiveState(**state, suspect=suspect, timed="Cycle", remark=" ".join(filter(None, remarks)))


class _Replayed:
    """Follows a growing log, and feeds each new row to a gate of its own."""

    def __init__(self, path: Path, chosen: Chosen, time_column: str | None, episode: str | None) -> None:
        self._follower = LogTail(path, lambda own: read_log(own, chosen, time_column, episode))
        self._gate, self._ticks, self._times = Gate(chosen.bundle), 0, deque[float](maxlen=_TIMED_STEPS)
        self._command: np.ndarray | None = None
        self._feed()
        if not self._ticks:
            raise InputError(f"{path} is empty. Watch it once its first rows are written.")

    def _feed(self) -> None:
        for starts, episode in self._follower.news():
            if starts:
                self._gate.reset()
                self._command = None
            for sensors, command in zip(episode.sensors, episode.commands, strict=True):
                started = time.perf_counter()
                self._decision, self._command = self._gate.step(sensors, self._command), command
                self._times.append(1000 * (time.perf_counter() - started))
            self._ticks, self._heard = self._ticks + len(episode), time.monotonic()

    def __call__(self) -> LiveState:
        remark = ""
        try:
            self._feed()
        except (InputError, OSError) as error:  # it may be caught in mid-write
            remark = f"Waiting: {error}"
        if not remark and (silent_s := time.monotonic() - self._heard) > _SILENT_S:
            remark = f"No new row for {silent_s:,.0f} s."
        engine, decision = self._gate.engine, self._decision
        evidence = dict(zip(evidence_names(engine), evidence_levels(engine).tolist(), strict=True))
        latency_ms = np.quantile(list(self._times), (0.5, 0.99, 1.0)).tolist()
        state = decision.mode, decision.reason, decision.confidence, decision.weight, decision.suspect
        time_s, notices = self._ticks / self._gate.rate_hz, (decision.notice, self._gate.notices)
        return LiveState(time_s, *state, evidence, "Gate's step", latency_ms, remark, *notices)
