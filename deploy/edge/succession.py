"""How a controller or a recorder goes on when a new release takes over its gate."""

import weakref
from collections.abc import Callable
from typing import Protocol

from softgate.edge.gate import Gate

Change = Callable[[], None]


class Follower(Protocol):
    def prepare(self, incoming: Gate) -> Change:
        """Called off the control thread, where it may take its time and must leave both gates as they are.

        The change that it returns is made between two cycles. By then `incoming` has the old gate's clock and episode.
        """


def follow(gate: Gate, follower: Follower) -> None:
    """Call it last in a constructor. A gate whose bundle never changes keeps no followers."""
    if (followers := getattr(gate, "followers", None)) is not None:
        followers.append(weakref.ref(follower))
