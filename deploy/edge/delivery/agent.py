"""Keeping a running control loop on the release that its workspace announces."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from softgate.edge.delivery.courier import Courier
from softgate.edge.delivery.device import Device
from softgate.edge.delivery.fetching import Fetcher, check_poll
from softgate.edge.delivery.keeper import Keeper, Status
from softgate.edge.delivery.sources import Source
from softgate.edge.delivery.store import Store
from softgate.edge.errors import ReleaseError
from softgate.edge.gate import Gate
from softgate.edge.pacing import leave_the_loops_processor
from softgate.edge.state_file import StateFile

_LOOK_S = 0.5


class Agent:
    """`agent.gate` is used as any gate is. Its bundle changes between two cycles, when a new release is ready."""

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
        """It waits for the source only if the store holds nothing that it may run, and then may raise `ReleaseError`.

        Args:
            store: this robot's folder of releases. The alarm and the tare are kept there too, for the next start.
            key: a copy of the workspace's `releases/key.pub`.
            source: that `releases/`, as a folder or an address. Leave it out if `softgate-edge fetch` fills the store.
            model, sensors, commands, context, rate_hz: what a release must be for. By default, as in the first one.
            budget_ms, recalibrate: as for `Gate.load`.
        """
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
            self._keeper = Keeper(kept, recalibrate)
        except ReleaseError:
            if origin is None:
                raise
            Fetcher(origin, kept).fetch()
            self._keeper = Keeper(kept, recalibrate)
        self.gate: Gate = self._keeper.relay
        self._state = StateFile(self.gate, kept.root / "state.json")
        self._courier = Courier(origin.address, kept, poll_s) if origin else None
        self._closed, self._poll_s = threading.Event(), poll_s
        self._thread = threading.Thread(target=self._keep, name="softgate-agent", daemon=True)
        self._thread.start()

    @property
    def status(self) -> Status:
        """As of half a second ago at most, unless a release is being loaded. `gate.digest` is never behind."""
        status = self._keeper.status
        return replace(status, problem=self._state.problem or status.problem)

    def _keep(self) -> None:
        leave_the_loops_processor()
        while not self._closed.wait(min(self._poll_s, _LOOK_S)):
            self._keeper.look()
            if self._courier:
                with suppress(OSError):  # no memory for a process now; the next look tries again
                    self._courier.revive()

    def close(self) -> None:
        """Stop following the source, and save the state. The gate goes on working, with the bundle that it has."""
        self._closed.set()
        self._thread.join()
        if self._courier:
            self._courier.close()
        self._keeper.close()
        self._state.close()

    def __enter__(self) -> "Agent":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
