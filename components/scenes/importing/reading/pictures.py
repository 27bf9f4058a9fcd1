"""Pixels from ROS's messages and from files: 8-bit RGB, depth in metres with 0 for unknown, or masks of 0 and 1."""

import re
import struct
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from softgate.edge.errors import InputError

Kind = Literal["colour", "depth", "mask"]
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".npy")

_PNG = b"\x89PNG"
_FURTHEST_M, _NEAR_SHARE = 65.0, 0.1
# OpenCV names a Bayer pattern by its second row and column, and ROS by its first.
_TO_RGB = {
    "bgr": cv2.COLOR_BGR2RGB,
    "bgra": cv2.COLOR_BGRA2RGB,
    "rgba": cv2.COLOR_RGBA2RGB,
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
    "yuv422": cv2.COLOR_YUV2RGB_UYVY,
    "uyvy": cv2.COLOR_YUV2RGB_UYVY,
    "yuv422_yuy2": cv2.COLOR_YUV2RGB_YUY2,
    "yuyv": cv2.COLOR_YUV2RGB_YUY2,
}
_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "yuv422": 2, "uyvy": 2, "yuv422_yuy2": 2, "yuyv": 2}
_NAMED = re.compile(r"(rgba?|bgra?|mono|bayer_[rgb]{4})(8|16)").fullmatch
_GENERAL = re.compile(r"(8U|16U|32F|64F)C([134])").fullmatch
_TYPES = {"8": "u1", "16": "u2", "8U": "u1", "16U": "u2", "32F": "f4", "64F": "f8"}


def encoding_of(message: Any) -> str:
    """Of an Image, or of a CompressedImage before it was packed."""
    return message.encoding if hasattr(message, "encoding") else message.format.partition(";")[0].strip()


def decode(message: Any, kind: Kind, place: str) -> NDArray:
    try:
        return _as(kind, *(_raw(message) if hasattr(message, "encoding") else _unpacked(message)))
    except (ValueError, struct.error, cv2.error) as error:
        raise InputError(
            f"{place} cannot be read as {kind}: {str(error).strip()}. Record it raw, or as JPEG or PNG."
        ) from error


def read_picture(path: Path, kind: Kind) -> NDArray:
    try:
        if path.suffix.lower() == ".npy":
            return _as(kind, np.load(path, allow_pickle=False), "rgb")
        return _as(kind, _decoded(path.read_bytes()), "bgr")
    except (OSError, EOFError, ValueError, cv2.error) as error:
        raise InputError(f"{path} cannot be read as {kind}: {str(error).strip()}. Save it again.") from error


def _raw(message: Any) -> tuple[NDArray, str]:
    if named := _NAMED(message.encoding):
        order, size = named.groups()
    elif general := _GENERAL(message.encoding):
        order, size = {"1": "mono", "3": "bgr", "4": "bgra"}[general[2]], general[1]
    elif (order := message.encoding) in _CHANNELS:
        size = "8"
    else:
        raise ValueError(f"its encoding, {order!r}, is unknown")
    item, channels = np.dtype("<>"[bool(message.is_bigendian)] + _TYPES[size]), _CHANNELS.get(order, 1)
    rows = message.data.reshape(message.height, -1)[:, : message.width * channels * item.itemsize]
    pixels = np.ascontiguousarray(rows).view(item).astype(item.newbyteorder("="), copy=False)
    return pixels.reshape(message.height, message.width, channels), order


def _unpacked(message: Any) -> tuple[NDArray, str]:
    data, encoding = message.data.tobytes(), encoding_of(message)
    if "compressedDepth" not in message.format:
        pixels, named = _decoded(data), _NAMED(encoding)
        if named and named[1].startswith("bayer") and pixels.ndim == 2:
            return pixels, named[1]
        return pixels, "rgb" if "compressed rgb" in message.format else "bgr"
    if (start := data.find(_PNG, 0, 32)) < 0:
        raise ValueError(f"{message.format!r} holds no PNG")
    pixels = _decoded(data[start:])
    if encoding == "32FC1":  # its inverse is stored
        scale, offset = struct.unpack_from("<ff", data, 4)
        pixels = np.where(pixels > 0, scale / np.maximum(pixels - offset, 1e-6), 0.0)
    return pixels, "mono"


def _decoded(data: bytes) -> NDArray:
    if not data or (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        raise ValueError("it is damaged, or in an unknown format")
    return pixels


def _in_metres(depth: NDArray) -> bool:
    """In millimetres, next to nothing is nearer than 65. In metres the table is, however far the background."""
    if depth.dtype.kind != "f":
        return False
    known = np.count_nonzero(np.isfinite(depth) & (depth > 0))
    return bool(np.count_nonzero((depth > 0) & (depth < _FURTHEST_M)) >= _NEAR_SHARE * known)


def _as(kind: Kind, pixels: NDArray, order: str) -> NDArray:
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise ValueError(f"its shape is {pixels.shape}")
    pixels = np.atleast_3d(pixels)
    if kind == "mask":
        pixels = pixels[..., :3].max(axis=2)
        # Labels are small numbers, and a picture of 0 and 255 may have been through JPEG.
        return (pixels > (pixels.max() / 2 if pixels.max() > 127 or pixels.dtype.kind == "f" else 0)).astype(
            np.uint8
        )
    if kind == "depth":
        if pixels.shape[2] > 1 or pixels.dtype.itemsize == 1:
            raise ValueError("it is neither 16-bit millimetres nor floating-point")
        metres = pixels[..., 0].astype(np.float32) / (1 if _in_metres(pixels) else 1000)
        return np.where((metres > 0) & (metres < _FURTHEST_M), metres, np.float32(0))
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"it holds {pixels.dtype} values")
    pixels = (pixels >> 8).astype(np.uint8) if pixels.dtype == np.uint16 else pixels
    if pixels.shape[2] == 1 and not order.startswith("bayer"):
        return pixels.repeat(3, axis=2)
    return cv2.cvtColor(pixels, _TO_RGB[order]) if order in _TO_RGB else pixels[..., :3].copy()
