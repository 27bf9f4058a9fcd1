"""The `.ply` layout of 3D Gaussian Splatting. The usual library for the format is under the GPL, so it is not used."""

import io
from pathlib import Path

import numpy as np
import torch

from softgate.components.scenes.splatting.splats import Splats
from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError

_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
_TYPES = dict(
    zip(
        "char uchar short ushort int uint float double int8 uint8 int16 uint16 int32 uint32 float32 float64".split(),  # noqa: SIM905
        ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"] * 2,
        strict=True,
    )
)
_MEANS, _DC, _SCALES = ["x", "y", "z"], [f"f_dc_{k}" for k in range(3)], [f"scale_{k}" for k in range(3)]
_ROTATION = [f"rot_{k}" for k in range(4)]


def read_ply(path: Path) -> Splats:
    try:
        vertices = _vertices(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, KeyError, IndexError) as error:
        raise InputError(f"{path} is not a readable PLY file ({error}). Export it again.") from error
    names = vertices.dtype.names or ()
    rest = [f"f_rest_{k}" for k in range(sum(name.startswith("f_rest_") for name in names))]
    if missing := [
        name for name in (*_MEANS, *_DC, *rest, "opacity", *_SCALES, *_ROTATION) if name not in names
    ]:
        raise InputError(f"{path} holds points, not Gaussian splats: it lacks {', '.join(missing)}.")
    if len(rest) not in (0, 9, 24, 45):
        raise InputError(f"{path} has {len(rest)} f_rest values, where degrees 1 to 3 have 9, 24 or 45.")

    def columns(wanted: list[str]) -> torch.Tensor:
        values = np.array([vertices[name] for name in wanted], np.float32).reshape(len(wanted), len(vertices))
        if len(bad := np.argwhere(np.isnan(values) | (np.isinf(values) & (wanted != ["opacity"])))):
            raise InputError(
                f"{path}: {wanted[bad[0, 0]]} of splat {bad[0, 1] + 1} is not finite. Remove that splat."
            )
        return torch.from_numpy(values.T.copy())

    harmonics = torch.cat([columns(_DC)[:, None], columns(rest).view(len(vertices), 3, len(rest) // 3).mT], 1)
    return Splats(
        columns(_MEANS), columns(_SCALES), columns(_ROTATION), columns(["opacity"])[:, 0], harmonics
    )


def write_ply(splats: Splats, path: Path) -> None:
    means, scales, rotations, logits, harmonics = (each.detach().cpu() for each in splats)
    rest = harmonics[:, 1:].mT.flatten(1)
    names = [*_MEANS, "nx", "ny", "nz", *_DC, *(f"f_rest_{k}" for k in range(rest.shape[1])), "opacity"]
    values = torch.cat([means, 0 * means, harmonics[:, 0], rest, logits[:, None], scales, rotations], 1)
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(means)}"]
    header += [*(f"property float {name}" for name in (*names, *_SCALES, *_ROTATION)), "end_header", ""]
    with atomic_file(path) as scratch:
        scratch.write_bytes("\n".join(header).encode() + values.numpy().astype("<f4").tobytes())


def _vertices(content: bytes) -> np.ndarray:
    end = content.find(b"end_header")
    if not content.startswith(b"ply") or end < 0:
        raise ValueError("it has no PLY header")
    lines = [line.split() for line in content[:end].decode(errors="replace").splitlines() if line.strip()]
    form = next((words[1] for words in lines if words[0] == "format"), "")
    elements = [k for k, words in enumerate(lines) if words[0] == "element"]
    if lines[elements[0]][1] != "vertex":
        raise ValueError("its first element is not vertex")
    own = lines[elements[0] : (elements[1:] or [len(lines)])[0]]
    dtype = np.dtype(
        [(words[2], _ORDERS[form] + _TYPES[words[1]]) for words in own if words[0] == "property"]
    )
    count, body = int(own[0][2]), content[content.index(b"\n", end) + 1 :]
    if not 0 <= count * (1 if form == "ascii" else dtype.itemsize) <= len(body):
        raise ValueError(f"it is cut short of its {count:,} splats")
    vertices = (
        np.loadtxt(io.BytesIO(body), dtype, max_rows=count, ndmin=1) if form == "ascii" and count else None
    )
    if vertices is not None and len(vertices) < count:
        raise ValueError(f"it is cut short of its {count:,} splats")
    return np.frombuffer(body, dtype, count) if vertices is None else vertices
