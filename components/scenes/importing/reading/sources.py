"""The recordings behind the paths that the user gave."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from softgate.components.logs.folders import natural_order
from softgate.components.logs.readers.bag_parts import group_parts
from softgate.components.logs.readers.table import listing
from softgate.components.scenes.importing.reading.bags import SUFFIXES, open_bag
from softgate.components.scenes.importing.reading.folders import joint_log, open_folder, with_masks
from softgate.components.scenes.importing.reading.recording import Recording
from softgate.edge.errors import InputError


def open_recordings(
    paths: Sequence[Path],
    cameras: Sequence[str],
    masks: Path | None,
    stack: ExitStack,
    joint_topics: Sequence[str] = (),
) -> list[Recording]:
    """Each has the same cameras: those that are named, or else all."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Give a ROS bag, or a folder of frames with a joint log."
            )
        if not (own := list(_within(path.parent if path.name == "metadata.yaml" else path, 2))):
            raise InputError(
                f"{path} holds no ROS bag, and no folder of frames with a joints.csv beside them. Give one of those."
            )
        found |= {each.resolve(): each for each in own}
    groups: list[tuple[Path, ...]] = [(each,) for each in found.values() if each.is_dir()]
    groups += group_parts([each for each in found.values() if not each.is_dir()])
    recordings = []
    for parts in sorted(groups, key=lambda parts: natural_order(str(parts[0]))):
        log = None if _is_bag(parts[0]) else joint_log(parts[0])
        recordings.append(open_folder(parts[0], log) if log else open_bag(parts, stack, joint_topics))
    if joint_topics and not any(each.from_bag for each in recordings):
        raise InputError(f"--joints names a bag's topics, and {recordings[0].name} is no bag. Leave it out.")
    for each in recordings[1:]:
        each.transforms.borrow(recordings[0].transforms)
    names = sorted({name for each in recordings for name in each.devices})
    if not names:
        raise InputError(
            f"{recordings[0].name} has no pictures. Record each camera's colour, depth and camera_info topics, or "
            "put its frames in CAMERA/rgb and CAMERA/depth."
        )
    if unknown := [name for name in cameras if name not in names]:
        raise InputError(f"There is no camera called {unknown[0]!r}. The cameras are {listing(names)}.")
    names = list(dict.fromkeys(cameras)) or names
    for each in recordings:
        if missing := [name for name in names if name not in each.devices]:
            raise InputError(
                f"{each.name} has no pictures from the camera {missing[0]}. Leave that recording out, or name the "
                "cameras to use with --camera."
            )
    if masks and not any((masks / name).is_dir() for name in names):
        raise InputError(f"{masks} has no folder of masks for any camera. Call them {listing(names)}.")
    chosen = [replace(each, devices={name: each.devices[name] for name in names}) for each in recordings]
    return [with_masks(each, masks) for each in chosen] if masks else chosen


def _is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file() and any(
            set(each.suffixes) & set(SUFFIXES) for each in path.iterdir()
        )
    return path.suffix in SUFFIXES


def _within(path: Path, levels: int) -> Iterator[Path]:
    if _is_bag(path) or (path.is_dir() and (log := joint_log(path)) and not _is_bag(log)):
        yield path
    elif path.is_dir() and levels:
        for each in path.glob("[!.]*"):
            yield from _within(each, levels - 1)
