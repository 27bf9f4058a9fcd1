"""Keeping a running control loop on the release that its workspace announces."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from softgate.edge.delivery.downloader import Downloader
from softgate.edge.delivery.fetch import Fetcher, Source, check_poll
from softgate.edge.delivery.hot_swap import ShadowDeployment, SwappableGate
from softgate.edge.delivery.store import FETCH, LOOP, Device, Release, Store, StoredRelease
from softgate.edge.errors import InputError, ReleaseError
from softgate.edge.realtime import in_slices, leave_the_loops_processor
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate
from softgate.edge.runtime.state_file import StateFile

_RETRY_S = 60.0
_log = logging.getLogger("softgate.edge")
_LOOK_S = 0.5


@dataclass(frozen=True)
class Status:
    """What an agent is doing. Read its fields by name, since later releases may add more."""

    running: Release
    """The release that makes the decisions."""
    incoming: Release | None = None
    """A new release that runs beside it on the same inputs, before it takes over."""
    waiting: str | None = None
    """Why the incoming release has not taken over: "shadow", "wear_rising" or "less_trusted"."""
    problem: str | None = None
    """A sentence that says why the state cannot be saved, or why the announced release cannot be installed."""


@dataclass(frozen=True)
class _Verified:
    entry: StoredRelease
    release: Release


class UpdateThread:
    """The work of the agent's thread: it offers the newest release in the store to the running gate."""

    def __init__(self, store: Store, recalibrate: bool) -> None:
        self._store, self._recalibrate = store, recalibrate
        self._running = _Verified(*store.last_good())
        self.relay = SwappableGate(
            Bundle.load(self._running.entry.folder), store.device.budget_ms, recalibrate
        )
        self._offers: WeakKeyDictionary[ShadowDeployment, _Verified] = WeakKeyDictionary()
        self._seen: object = None
        self._refusal: str | None = None
        self._retry = 0.0
        self.status = Status(self._running.release)
        self._report()

    def look(self) -> None:
        """Check the store once. No error may end the thread, or the robot would never take another release."""
        try:
            self._notice_swap()
            places = self._store.places()[:1]
            if places != self._seen or (self._refusal and time.monotonic() > self._retry):
                self._seen, self._refusal = places, None
                with in_slices():
                    self._offer_newest()
            if (offered := self.relay.offered) and offered.prepared < len(self.relay.followers):
                with in_slices():
                    self.relay.prepare_followers(offered)
        except Exception as error:
            self.relay.offered, self._retry = None, time.monotonic() + _RETRY_S
            known = isinstance(error, InputError)
            self._refusal = str(error) if known else f"The newest release cannot take over: {error}"
        self._report()

    def close(self) -> None:
        self._notice_swap()
        self.relay.offered = None
        self._report()

    def _notice_swap(self) -> None:
        installed = self.relay.installed
        if installed and installed in self._offers:
            self._running, installed.retired = self._offers.pop(installed), None
            _log.info("Now running %s.", self._running.release)
            if self.relay.offered is installed:
                self.relay.offered = None
            else:  # it took over just as it was withdrawn
                self._seen = None

    def _offer_newest(self) -> None:
        self.relay.offered = None
        self._notice_swap()
        entries, running = self._store.entries(), self._running
        if not entries or entries[0].announcement.sequence <= running.entry.announcement.sequence:
            return
        verified = _Verified(entries[0], self._store.vouch(entries[0]))
        if verified.release.digest == self.relay.digest:  # only its metadata is new, so the evidence can stay
            self._running = verified
            return
        gate = Gate(Bundle.load(verified.entry.folder), self._store.device.budget_ms, self._recalibrate)
        self._check_fits(gate, verified.release)
        shadow = ShadowDeployment(gate, verified.entry.announcement.withdraws(running.entry.announcement))
        self.relay.prepare_followers(shadow)
        self._offers[shadow], self.relay.offered = verified, shadow

    def _check_fits(self, gate: Gate, release: Release) -> None:
        """The process that fetched the release may have been given other channels than this loop uses."""
        for name in ("sensors", "commands", "context", "rate_hz"):
            if getattr(gate, name) != getattr(self.relay, name):
                raise ReleaseError(f"{release} has other {name} than the gate that is running.")
        if release.model != self._running.release.model:
            raise ReleaseError(f"{release} is for another robot than {self._running.release.model}.")

    def _report(self) -> None:
        offered, before = self.relay.offered, self.status
        incoming = self._offers[offered].release if offered else None
        problem = self._refusal or self._store.note(FETCH).get("problem")
        self.status = Status(self._running.release, incoming, offered.waiting if offered else None, problem)
        if problem and problem != before.problem:
            _log.warning("%s Still running %s.", problem, self._running.release)
        self._store.leave_note(
            LOOP,
            running=self._running.entry.place.name,
            incoming=str(incoming) if incoming else None,
            waiting=self.status.waiting,
            problem=self._refusal,
        )


class Agent:
    """Keeps a robot on the release that its workspace announces. Use it in a `with` block, or call `close`.

    It starts on the release that it ran last, and waits for the source only if the store has nothing that it may run.
    A release must match `model`, `sensors`, `commands`, `context` and `rate_hz`. Each that is left out must be as in
    the newest intact release in the store, so an empty store accepts any value.

    Args:
        store: This robot's folder of releases. It also keeps the alarm and the tare over a restart.
        key: The path of a copy of the workspace's `releases/key.pub`.
        source: That `releases/`, as a folder or a URL. Leave it out if `softgate-edge fetch` fills the store.
        allow_provisional: Whether to accept provisional releases as well as certified ones.
        poll_s: The seconds between checks of the source.
        model: The robot's name in the registry.
        sensors: The sensors' names, in the loop's order.
        commands: The commands' names, in the loop's order.
        context: The context channels' names, in the loop's order.
        rate_hz: The control rate.
        budget_ms: As for `Gate.load`. A release whose `step` needs over a fifth of it is refused when it is fetched.
        recalibrate: As for `Gate.load`.

    Raises:
        ReleaseError: Neither the store nor the source has a release that this robot may run.
        InputError: The key cannot be read, the source is malformed, or a number is out of range.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        *,
        key: str | os.PathLike[str],
        source: str | os.PathLike[str] | None = None,
        allow_provisional: bool = False,
        poll_s: float = 30.0,
        model: str | None = None,
        sensors: Sequence[str] | None = None,
        commands: Sequence[str] | None = None,
        context: Sequence[str] | None = None,
        rate_hz: float | None = None,
        budget_ms: float | None = None,
        recalibrate: bool = True,
    ) -> None:
        check_poll(poll_s)
        device = Device(
            key=str(Path(key).expanduser().absolute()),
            allow_provisional=allow_provisional,
            budget_ms=budget_ms,
            model=model,
            sensors=None if sensors is None else list(sensors),
            commands=None if commands is None else list(commands),
            context=None if context is None else list(context),
            rate_hz=rate_hz,
        )
        kept = Store(Path(store).expanduser().absolute(), device)
        origin = None if source is None else Source(os.fspath(source))
        try:
            self._update_thread = UpdateThread(kept, recalibrate)
        except ReleaseError:
            if origin is None:
                raise
            Fetcher(origin, kept).fetch()
            self._update_thread = UpdateThread(kept, recalibrate)
        self.gate: Gate = self._update_thread.relay
        """Use it as any `Gate`. Its bundle changes between two cycles, when a new release is ready."""
        self._state = StateFile(self.gate, kept.root / "state.json")
        self._downloader = Downloader(origin.address, kept, poll_s) if origin else None
        self._closed, self._poll_s = threading.Event(), poll_s
        self._thread = threading.Thread(target=self._keep, name="softgate-agent", daemon=True)
        self._thread.start()

    @property
    def status(self) -> Status:
        """The `Status`. It is at most 0.5 s old, unless a release is being loaded. `gate.digest` is always current."""
        status = self._update_thread.status
        return replace(status, problem=self._state.problem or status.problem)

    def _keep(self) -> None:
        leave_the_loops_processor()
        while not self._closed.wait(min(self._poll_s, _LOOK_S)):
            self._update_thread.look()
            if self._downloader:
                with suppress(OSError):  # no memory for a process now; the next pass tries again
                    self._downloader.revive()

    def close(self) -> None:
        """Stop following the source, and save the state. The gate goes on working, with the bundle that it has."""
        self._closed.set()
        self._thread.join()
        if self._downloader:
            self._downloader.close()
        self._update_thread.close()
        self._state.close()

    def __enter__(self) -> "Agent":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
