"""The CSV files behind `dvc plots`, and the lines that show training's progress."""

import csv
import math
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from softgate.edge.atomic import atomic_file


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[float | None]]) -> None:
    """Rows with a missing value are left out."""
    with atomic_file(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(row for row in rows if None not in row)


def read_table(path: Path) -> dict[str, list[float]]:
    with path.open(newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    return {name: [float(row[i]) for row in rows] for i, name in enumerate(names)}


def progress_printer() -> Callable[[tuple[int, float, float], int], None]:
    """Print each point of a training curve, with the time left judged from the pace since the first."""
    first: list[tuple[int, float]] = []

    def show(point: tuple[int, float, float], steps: int) -> None:
        step, loss, held_out_loss = point
        line = f"step {step:>{len(str(steps))}} of {steps}   loss {loss:6.3f}"
        line += "" if math.isnan(held_out_loss) else f"   held out {held_out_loss:6.3f}"
        if not first:
            first.append((step, time.monotonic()))
        elif step < steps:
            line += (
                f"   {(time.monotonic() - first[0][1]) * (steps - step) / (step - first[0][0]):.0f} s left"
            )
        print(line, flush=True)

    return show
