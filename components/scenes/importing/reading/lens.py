"""A real camera's lens, and its pictures as a pinhole camera would have taken them.

As in ROS, OpenCV and `Camera`, the first pixel's centre is at (0, 0). Only `cameras.json` has it at (0.5, 0.5).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.edge.errors import InputError

_LENGTHS = {"plumb_bob": (4, 5, 8, 12, 14), "rational_polynomial": (5, 8, 12, 14), "equidistant": (4,)}
_ALIASES = {"": "plumb_bob", "radtan": "plumb_bob", "fisheye": "equidistant", "kannala_brandt": "equidistant"}
_SAME_SURFACE_M = 0.015


@dataclass(frozen=True, eq=False)
class Lens:
    size: tuple[int, int]
    intrinsics: Floats
    model: str
    distortion: Floats
    mount: Floats = field(default_factory=lambda: np.eye(4))
    """(4, 4) from the pictures' frame to the camera's. They differ for rectified stereo pairs."""

    @classmethod
    def of(
        cls, size: tuple[int, int], matrix: Floats, model: str, distortion: Sequence[float], place: str
    ) -> "Lens":
        matrix, terms = np.array(matrix, np.float64), np.array(distortion, np.float64).ravel()
        if matrix.size != 9 or not np.isfinite(matrix).all() or min(*matrix.flat[[0, 4]], *size) <= 0:
            raise InputError(f"{place} has no focal length or no size. Calibrate the camera.")
        model = _ALIASES.get(model, model)
        if not terms.any() and model != "equidistant":
            model, terms = "plumb_bob", np.zeros(5)
        if model == "equidistant" and not terms[4:].any():  # some drivers pad it
            terms = terms[:4]
        if len(terms) not in _LENGTHS.get(model, ()) or not np.isfinite(terms).all():
            raise InputError(
                f"{place} has the distortion model {model!r} with {len(terms)} coefficients. Give plumb_bob with "
                "5, rational_polynomial with 8, or equidistant with 4."
            )
        fx, cx, fy, cy = matrix.flat[[0, 2, 4, 5]]
        return cls(size, np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), model, terms)

    @classmethod
    def of_camera_info(cls, info: Any, rectified: bool, place: str) -> "Lens":
        k, d, r, p = (getattr(info, key if hasattr(info, key) else key.upper()) for key in "kdrp")
        size, p = (info.width, info.height), p.reshape(3, 4)
        if rectified and p[0, 0] > 0:
            lens = replace(cls.of(size, p[:, :3], "", (), place), mount=mount_of(r, p))
        else:
            lens = cls.of(size, k, info.distortion_model, () if rectified else d, place)
        if (part := info.roi).width and part.height:
            view = lens._pinhole.cropped(part.x_offset, part.y_offset, part.width, part.height)
            lens = replace(lens, size=(view.width, view.height), intrinsics=view.intrinsics)
        return lens

    @property
    def _pinhole(self) -> Camera:
        return Camera("", *self.size, self.intrinsics, np.eye(4))

    def fitted(self, size: tuple[int, int], place: str) -> "Lens":
        """For pictures that were binned or scaled after the calibration."""
        if abs(size[0] * self.size[1] / self.size[0] - size[1]) > 1:
            raise InputError(
                f"{place} has pictures of {size[0]}×{size[1]}, and its calibration is for "
                f"{self.size[0]}×{self.size[1]}. Calibrate it at the size that it records."
            )
        return replace(self, size=size, intrinsics=self._pinhole.resized(*size).intrinsics)

    def pinhole(self, name: str, pose: Floats, most_width: int) -> Camera:
        """With the same focal length and centre, as `cv2.undistort` keeps them."""
        width = min(most_width, self.size[0])
        view = replace(self._pinhole, name=name, pose=pose)
        return view.resized(width, max(round(self.size[1] * width / self.size[0]), 1))

    def sources(self, view: Camera) -> tuple[NDArray, NDArray]:
        """For each pixel of a pinhole camera in the same place, its column and its row in this one's pictures."""
        library = cv2.fisheye if self.model == "equidistant" else cv2
        return library.initUndistortRectifyMap(
            self.intrinsics,
            self.distortion,
            np.eye(3),
            view.intrinsics,
            (view.width, view.height),
            cv2.CV_32FC1,
        )


def mount_of(rectification: Floats, projection: Floats) -> Floats:
    """A rectified lens's, from camera_info's R and its (3, 4) P."""
    mount, p = np.eye(4), projection
    mount[:3, :3] = rectification.reshape(3, 3).T if rectification.any() else np.eye(3)
    mount[:3, 3] = mount[:3, :3] @ (-p[0, 3] / p[0, 0], -p[1, 3] / p[1, 1], 0)
    return mount


def _rays(view: Camera) -> NDArray:
    """(height, width, 3) in its own frame."""
    return replace(view, pose=np.eye(4)).rays(np.indices((view.width, view.height)).T).astype(np.float32)


class Straightener:
    """Brings one camera's colour, masks and depth into `view`. `offset` is from the depth's frame to the colour's."""

    def __init__(self, view: Camera, colour: Lens, depth: Lens | None, offset: Floats) -> None:
        self._size, self._view = (view.width, view.height), replace(view, pose=np.eye(4))
        self._colour_size, self._colour = colour.size, colour.sources(view.resized(*colour.size))
        self.blank = self.colour(np.full(colour.size[::-1], 255, np.uint8)) < 250
        """Where the lens saw nothing."""
        self._beside: Camera | None = None
        if depth is None:
            return
        if not np.allclose(offset, np.eye(4), atol=1e-4):
            view = self._beside = depth.pinhole(
                "", offset, round(depth.size[0] * view.focal / depth.intrinsics[0, 0])
            )
            self._own_rays, self._rays = _rays(view) @ np.float32(offset[:3, :3].T), _rays(self._view)
        self._depth = depth.sources(view)

    def colour(self, pixels: NDArray) -> NDArray:
        straight = cv2.remap(pixels, *self._colour, cv2.INTER_LINEAR)
        return cv2.resize(straight, self._size, interpolation=cv2.INTER_AREA)

    def mask(self, pixels: NDArray) -> NDArray[np.bool_]:
        """It lies on the colour picture, at any scale."""
        return self.colour(cv2.resize(255 * pixels, self._colour_size)) > 127

    def depth(self, metres: NDArray) -> NDArray:
        """The nearest pixel's, since a mean would float between object and table."""
        metres = np.asarray(cv2.remap(metres, *self._depth, cv2.INTER_NEAREST), np.float32)
        if (beside := self._beside) is None:
            return metres
        # Throwing the points into the colour camera fattens whatever is in front, and leaves cracks. So that gives
        # only a guess, by which each pixel then looks up its own depth.
        points = self._own_rays * metres[..., None] + np.float32(beside.position)
        depths = np.where(metres > 0, points[..., 2], 0)
        y, x, inside = self._view.pixels(points[depths > 0])
        guess = np.full(self._size[::-1], np.inf, np.float32)
        np.minimum.at(guess, (y[inside], x[inside]), depths[depths > 0][inside])
        guess = np.where(np.isinf(guess), cv2.erode(guess, np.ones((3, 3))), guess)
        guess[guess > 1e3] = 0
        y, x, inside = beside.pixels(self._rays * guess[..., None])
        found = depths[y, x]
        return np.where(
            inside & (np.abs(found - guess) < _SAME_SURFACE_M * guess.clip(1)), found, np.float32(0)
        )
