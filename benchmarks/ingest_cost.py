"""Time and memory from CSV to validated data: 16 channels at 200 Hz, through the ingest and validate stages.

    python benchmarks/ingest_cost.py FOLDER [--hours 6] [--files 1] [--shape wide|long|stamped]

FOLDER is made, and removed at the end. The logs are synthetic, with six decimals. Each stage is its own process, as
in a run, and its start counts. The kernels are compiled first, on a short log. A long table has a row
for each value, under time, name and value; "stamped" gives each of those a stamp of its own.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

RATE_HZ, PIECE = 200, 120_000


def write_log(path: Path, rows: int, seed: int, shape: str) -> None:
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv
    from scipy.signal import lfilter

    random = np.random.default_rng(seed)
    names = ["time", *(f"u{k}" for k in range(4)), *(f"x{k}" for k in range(12))]
    long = [("time", pa.float64()), ("name", pa.string()), ("value", pa.float64())]
    schema = pa.schema([(name, pa.float64()) for name in names] if shape == "wide" else long)
    with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none")) as writer:
        for start in range(0, rows, PIECE):
            commands = random.uniform(0, 100, (PIECE // 100, 4)).repeat(100, axis=0)
            sensors = np.tile(lfilter([0.05], [1, -0.95], commands, axis=0), 3) + random.normal(
                0, 0.1, (PIECE, 12)
            )
            values = np.c_[(start + np.arange(PIECE)) / RATE_HZ, commands, sensors][: rows - start].round(6)
            columns = list(values.T)
            if shape != "wide":
                times = (values[:, :1] + (shape == "stamped") * 5e-5 * np.arange(16)).round(6)
                signals = pa.array(names[1:]).take(np.tile(np.arange(16), len(values)))
                columns = [times.ravel(), signals, values[:, 1:].ravel()]
            writer.write_table(pa.table(columns, schema=schema))


def stage(folder: Path, name: str) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in GB."""
    start = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "softgate.pipelines", "stage", name], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The stage {name} failed.")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e9


def measure(folder: Path, hours: float, files: int, shape: str) -> str:
    (folder / "data").mkdir(parents=True)
    try:
        (folder / "params.yaml").write_text('ingest: {sensors: ["x*"], commands: ["u*"]}\n')
        paths = [folder / "data" / f"log_{k}.csv" for k in range(files)]
        with ProcessPoolExecutor(2) as pool:  # this process stays small, since a child starts with its peak
            rows = round(hours * 3600 * RATE_HZ / files)
            list(pool.map(write_log, paths, [rows] * files, range(files), [shape] * files))
        size = sum(path.stat().st_size for path in paths) / 1e9
        os.sync()
        (ingest_s, ingest_gb), (validate_s, validate_gb) = stage(folder, "ingest"), stage(folder, "validate")
    finally:
        shutil.rmtree(folder)
    return (
        f"{hours:g} h in {files} files, {size:.2f} GB: {ingest_s:.0f} s to ingest, {validate_s:.0f} s to validate; "
        f"peaks of {ingest_gb:.2f} and {validate_gb:.2f} GB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hours", type=float, default=6.0)
    parser.add_argument("--files", type=int, default=1)
    parser.add_argument("--shape", choices=("wide", "long", "stamped"), default="wide")
    given = parser.parse_args()
    if given.folder.exists():
        parser.error(f"{given.folder} exists. Name a new folder.")
    measure(given.folder, 0.01, 1, given.shape)
    print(measure(given.folder, given.hours, given.files, given.shape))


if __name__ == "__main__":
    main()
