"""The agent's thread: it offers the running gate whatever is newest in the store."""

import logging
import time
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from softgate.edge.bundle import Bundle
from softgate.edge.delivery.arrival import Arrival
from softgate.edge.delivery.papers import Release
from softgate.edge.delivery.relay import Relay
from softgate.edge.delivery.store import FETCH, LOOP, Entry, Store
from softgate.edge.errors import InputError, ReleaseError
from softgate.edge.gate import Gate
from softgate.edge.pacing import in_slices

_RETRY_S = 60.0
_log = logging.getLogger("softgate.edge")


@dataclass(frozen=True)
class Status:
    """Read it by name: later releases may add fields."""

    running: Release
    incoming: Release | None = None
    """In its shadow."""
    waiting: str | None = None
    """Why it has not taken over: "shadow", "wear_rising" or "less_trusted"."""
    problem: str | None = None
    """Why the state cannot be kept, or the release that is announced is not on its way, as a sentence."""


@dataclass(frozen=True)
class _Held:
    entry: Entry
    release: Release


class Keeper:
    def __init__(self, store: Store, recalibrate: bool) -> None:
        self._store, self._recalibrate = store, recalibrate
        self._running = _Held(*store.last_good())
        self.relay = Relay(Bundle.load(self._running.entry.folder), store.device.budget_ms, recalibrate)
        self._offers: WeakKeyDictionary[Arrival, _Held] = WeakKeyDictionary()
        self._seen: object = None
        self._refusal: str | None = None
        self._retry = 0.0
        self.status = Status(self._running.release)
        self._report()

    def look(self) -> None:
        """Nothing that goes wrong here may end the thread, or the robot would never take another release."""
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
        held = _Held(entries[0], self._store.vouch(entries[0]))
        if held.release.digest == self.relay.digest:  # only its papers are new, so the evidence can stay
            self._running = held
            return
        gate = Gate(Bundle.load(held.entry.folder), self._store.device.budget_ms, self._recalibrate)
        self._check_fits(gate, held.release)
        arrival = Arrival(gate, held.entry.announcement.withdraws(running.entry.announcement))
        self.relay.prepare_followers(arrival)
        self._offers[arrival], self.relay.offered = held, arrival

    def _check_fits(self, gate: Gate, release: Release) -> None:
        """Whoever fetched it may have been told of other channels than this loop passes."""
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
