"""Showing a training's progress: a bar on a terminal, and a line for each point in a log file."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress

Point = tuple[int, float, float]
"""The step, the loss, and the loss on held-out logs or NaN."""


def _losses(loss: float, held_out: float) -> str:
    return f"loss {loss:6.3f}" + ("" if math.isnan(held_out) else f"   held out {held_out:6.3f}")


@contextmanager
def training_progress(
    words: Callable[[float, float], str] = _losses,
) -> Iterator[Callable[[Point, int], None]]:
    """Yield a function that takes a point of the curve, and the number of steps in all."""
    # No thread refreshes it, since training forks.
    bar = Progress(
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        speed_estimate_period=3600,
    )
    bar.disable = not bar.console.is_terminal
    task = bar.add_task("starting", total=None)

    def show(point: Point, steps: int) -> None:
        line = f"step {point[0]:>{len(str(steps))}} of {steps}   {words(*point[1:])}"
        bar.update(task, description=line, completed=point[0], total=steps, refresh=True)
        if bar.disable:
            print(line, flush=True)

    with bar:
        yield show
