"""What one camera saw through one sequence: as `<camera>.npz`, or as folders of pictures under `<camera>/`."""

import re
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from softgate.components.scenes.capture.cameras import Camera
from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError

_KINDS = ("rgb", "object", "robot", "depth")
_AROUND, _STRAY = 2, 0.02  # pixels, and a share of the depth
_RIM, _SAME_COLOUR = 0.012, 14  # a share of the picture's width, and levels of 255


@dataclass(frozen=True, eq=False)
class Footage:
    """One camera's pictures. Each array is (frames, height, width, ...), or (height, width, ...) for a single frame."""

    rgb: NDArray[np.uint8]
    """The colours, with a last axis of red, green and blue."""
    object: NDArray[np.bool_]
    """Where the object shows."""
    robot: NDArray[np.bool_]
    """Where the robot shows, and so may hide the object."""
    depth: NDArray[np.uint16] | None = None
    """Millimetres along the camera's axis; 0 where unknown."""

    def __getitem__(self, frames: int | slice | NDArray | tuple | None) -> "Footage":
        depth = None if self.depth is None else self.depth[frames]
        return Footage(self.rgb[frames], self.object[frames], self.robot[frames], depth)

    def depths_at(self, pixels: NDArray[np.intp]) -> NDArray[np.float64]:
        """Of one frame: the metres at (n, 2) rows and columns of the object, or 0 where they are unknown.

        A hole, or a pixel on the outline that has the depth of what is behind, takes its neighbours' median.
        """
        assert self.depth is not None
        known = np.pad(np.where(self.object, self.depth, 0), _AROUND)
        windows = sliding_window_view(known, (2 * _AROUND + 1,) * 2)[*pixels.T]
        around = np.sort(windows.reshape(len(pixels), (2 * _AROUND + 1) ** 2), axis=1)
        usual = around[np.arange(len(pixels)), -1 - np.count_nonzero(around, axis=1) // 2] / 1000
        own = self.depth[*pixels.T] / 1000
        stray = max(_STRAY, 2 * _AROUND / self.depth.shape[1])  # a slope crosses the window too
        return np.where(np.abs(own - usual) > stray * usual, usual, own)

    def trimmed(self) -> "Footage":
        """Of one frame, without the rim of the object's mask where that has the colour of the table around it."""
        width = max(round(_RIM * self.object.shape[1]), 1)
        rim = self.object & ~ndimage.minimum_filter(self.object, 2 * width + 1)
        around = ndimage.maximum_filter(self.object, 4 * width + 1) & ~self.object & ~self.robot
        if not rim.any() or not around.any():
            return self
        thing = self.object.copy()
        thing[rim] = np.abs(self.rgb[rim] - np.median(self.rgb[around], axis=0)).max(axis=1) > _SAME_COLOUR
        return replace(self, object=thing) if thing[rim].mean() > 0.4 else self  # else it is the object's too

    def resized(self, width: int, height: int) -> "Footage":
        """Of many frames. Depth takes the nearest pixel, since a mean would float between object and table."""
        if self.rgb.shape[1:3] == (height, width):
            return self

        def each(frames: NDArray, method: Image.Resampling) -> NDArray:
            return np.array([Image.fromarray(frame).resize((width, height), method) for frame in frames])

        mean, nearest = Image.Resampling.BOX, Image.Resampling.NEAREST
        thing, robot = (each(mask.astype(np.uint8) * 255, mean) > 127 for mask in (self.object, self.robot))
        return Footage(
            each(self.rgb, mean), thing, robot, None if self.depth is None else each(self.depth, nearest)
        )

    def save(self, path: Path) -> None:
        with atomic_file(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for kind in _KINDS:
                if (array := getattr(self, kind)) is not None:
                    entry = zipfile.ZipInfo(f"{kind}.npy")  # with no date, so equal frames give equal bytes
                    entry.compress_type, entry._compresslevel = zipfile.ZIP_DEFLATED, 1  # type: ignore[attr-defined]
                    with archive.open(entry, "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)


def load_footage(sequence: Path, camera: Camera, frames: int) -> Footage:
    packed, folder = sequence / f"{camera.name}.npz", sequence / camera.name
    source = packed if packed.exists() else folder
    try:
        if source is packed:
            with np.load(packed, allow_pickle=False) as stored:
                arrays = {kind: stored[kind] for kind in _KINDS if kind in stored}
        else:
            arrays = {kind: _pictures(folder / kind, kind) for kind in _KINDS if (folder / kind).is_dir()}
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source} cannot be read as frames ({error}). Save it again.") from error
    if missing := [kind for kind in _KINDS[:3] if kind not in arrays]:
        raise InputError(
            f"{source} lacks {' and '.join(missing)}. Each camera needs rgb, object and robot frames."
        )
    for kind, array in arrays.items():
        shape = (frames, camera.height, camera.width, 3)[: 4 if kind == "rgb" else 3]
        if array.shape != shape:
            raise InputError(
                f"{source}: {kind} has the shape {array.shape}, where joints.csv and cameras.json call for {shape}. "
                "Give one frame for each row, at the camera's size."
            )
        if (wanted := {"rgb": np.uint8, "depth": np.uint16}.get(kind)) and array.dtype != wanted:
            unit = "16-bit millimetres" if kind == "depth" else "8-bit values"
            raise InputError(f"{source}: {kind} holds {array.dtype} values. Save it as {unit}.")
    thing = arrays["object"] > 0
    return Footage(arrays["rgb"], thing, (arrays["robot"] > 0) & ~thing, arrays.get("depth"))


def _pictures(folder: Path, kind: str) -> NDArray:
    """In the order of the numbers in their names."""
    paths = [path for path in folder.iterdir() if path.suffix.lower() in (".png", ".jpg", ".jpeg")]
    frames = []
    for path in sorted(paths, key=lambda path: (list(map(int, re.findall(r"\d+", path.stem))), path.name)):
        with Image.open(path) as picture:
            frames.append(
                np.array(picture if kind == "depth" else picture.convert("RGB" if kind == "rgb" else "L"))
            )
    return np.array(frames)
