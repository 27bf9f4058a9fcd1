"""Folders of frames with a joint log, as a recording; and folders of masks that another tool made."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from softgate.components.logs.folders import natural_order
from softgate.components.logs.ingest.clocks import find_clock
from softgate.components.logs.ingest.streams import open_log
from softgate.components.logs.readers.table import holds_numbers
from softgate.components.logs.settings import Hints
from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.importing.reading.pictures import SUFFIXES, Kind, read_picture
from softgate.components.scenes.importing.reading.recording import Device, Feed, Recording, Signal
from softgate.edge.errors import InputError

_FOLDERS: dict[Kind, tuple[str, ...]] = {
    "colour": ("rgb", "color", "colour"),
    "depth": ("depth",),
    "mask": ("mask", "masks", "object"),
}
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_LISTED = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_PER_SECOND = (1.0, 1e3, 1e6, 1e9)


def joint_log(folder: Path) -> Path | None:
    return min([*folder.glob("joints.*"), *folder.glob("joint_states.*")], default=None)


def open_folder(folder: Path, log: Path) -> Recording:
    table = max(open_log([log], Hints()).streams, key=len)
    if (clock := find_clock(table, Hints())) is None:
        raise InputError(
            f"{log} has no time column. Add one called time, in seconds, on the pictures' clock."
        )
    times = clock.origin_s + clock.seconds
    names = [name for name in table.names if name != clock.column and holds_numbers(table.column(name))]
    signals = {name: Signal.of(times, table.numbers(name)) for name in names}
    devices: dict[str, Device] = {}
    for camera in sorted(path for path in folder.glob("[!.]*") if path.is_dir()):
        found = {
            kind: _feed(camera / name, kind, times, str(log))
            for kind, own in _FOLDERS.items()
            for name in own
            if (camera / name).is_dir()
        }
        devices |= {camera.name: Device(**{str(kind): feed for kind, feed in found.items()})} if found else {}
    return Recording(str(folder), devices, {name: each for name, each in signals.items() if len(each.times)})


def with_masks(recording: Recording, folder: Path) -> Recording:
    """From `folder/CAMERA/`. A camera with no such folder keeps what it has."""
    devices = dict(recording.devices)
    for name, device in recording.devices.items():
        if device.colour and (folder / name).is_dir():
            mask = _feed(folder / name, "mask", device.colour.times, device.colour.name)
            devices[name] = device._replace(mask=mask)
    return replace(recording, devices=devices)


def _feed(folder: Path, kind: Kind, known: Floats, known_name: str) -> Feed:
    """`known` are times on the same clock."""
    files = [each for each in folder.glob("[!.]*") if each.suffix.lower() in SUFFIXES]
    files.sort(key=lambda path: natural_order(path.name))
    if len(files) < 3:
        raise InputError(f"{folder} holds {len(files)} pictures. Give one for each frame, as PNG or JPEG.")
    times, rows = np.unique(_times(folder, files, known, known_name), return_index=True)
    height, width = read_picture(files[0], kind).shape[:2]
    return Feed(str(folder), kind, times, (width, height), files=[files[k] for k in rows])


def _times(folder: Path, files: list[Path], known: Floats, known_name: str) -> Floats:
    lists = folder.with_name(f"{folder.name}.txt"), folder.with_name("times.txt")
    if listed := next((each for each in lists if each.is_file()), None):
        lines = listed.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        numbers = np.array([float(found[0]) for line in lines if (found := _LISTED.match(line.strip()))])
        if len(numbers) != len(files):
            raise InputError(
                f"{listed} has {len(numbers)} times, and {folder} has {len(files)} pictures. Give one for each."
            )
    else:
        numbers = np.array([float(max(_NUMBER.findall(each.stem), key=len, default=0)) for each in files])
        if (np.diff(numbers) == 1).all():  # they are counted
            if len(files) == len(known):
                return known
            raise InputError(
                f"{folder} has {len(files)} numbered pictures, and {known_name} has {len(known)} times. Name each "
                f"picture by its time, or list their times in {lists[0]}."
            )
    start, end = np.nanmin(known), np.nanmax(known)
    for times in (numbers / unit for unit in _PER_SECOND):
        steps = np.diff(np.unique(times))
        if len(steps) > 1 and 0.002 < np.median(steps) < 1 and ((times >= start) & (times <= end)).any():
            return times
    raise InputError(
        f"{folder} has pictures from {numbers.min():.6f} to {numbers.max():.6f}, and {known_name} runs from "
        f"{start:.3f} to {end:.3f} s. Name each picture by its time on that clock, in s, ms, µs or ns."
    )
