"""The CSV files behind `dvc plots`."""

import csv
from collections.abc import Iterable, Sequence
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
