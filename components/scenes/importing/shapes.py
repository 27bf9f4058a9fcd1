"""The shapes of a URDF's links, as triangles."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np
import trimesh
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.urdf import origin_of
from softgate.edge.errors import InputError

_MOST_FACES, _GRAIN_M = 2000, 0.002


class Shape(NamedTuple):
    vertices: Floats
    """(V, 3) in its link's frame"""
    faces: NDArray[np.intp]
    """(F, 3)"""


class _NoMesh(InputError):
    pass


def shapes_of(link: Element, folders: Sequence[Path], source: str) -> list[Shape]:
    """What it looks like. Collision shapes are often fatter, so they serve only where those cannot be had."""
    place, failure = f"{source}, link {link.get('name')!r}", None
    for tag in ("visual", "collision"):
        try:
            if shapes := [_shape(each, folders, place) for each in link.findall(f"{tag}[geometry]")]:
                return shapes
        except _NoMesh as error:
            failure = failure or error
    if failure:
        raise InputError(str(failure)) from failure
    return []


def _shape(element: Element, folders: Sequence[Path], place: str) -> Shape:
    try:
        (form,) = element.findall("geometry/*")
        sizes = {key: np.array(text.split(), np.float64) for key, text in form.items() if key != "filename"}
        if form.tag == "mesh":
            mesh = _load(form.attrib["filename"], folders, place)
        elif form.tag == "box":
            mesh = trimesh.creation.box(sizes["size"])
        elif form.tag == "sphere":
            mesh = trimesh.creation.icosphere(2, sizes["radius"].item())
        else:
            make: Any = {"cylinder": trimesh.creation.cylinder, "capsule": trimesh.creation.capsule}[form.tag]
            mesh = make(radius=sizes["radius"].item(), height=sizes["length"].item())
        origin = origin_of(element)
        vertices = (np.asarray(mesh.vertices) * sizes.get("scale", 1.0)) @ origin[:3, :3].T + origin[:3, 3]
    except (KeyError, ValueError) as error:
        raise InputError(f"{place} has a shape that cannot be read ({error}). Correct it.") from error
    return _coarsened(Shape(vertices, np.asarray(mesh.faces, np.intp)))


def _coarsened(shape: Shape) -> Shape:
    """A maker's mesh has far more triangles than the robot has pixels."""
    if len(shape.faces) <= _MOST_FACES:
        return shape
    _, cell, counts = np.unique(
        np.floor(shape.vertices / _GRAIN_M), axis=0, return_inverse=True, return_counts=True
    )
    vertices = np.array([np.bincount(cell, each) / counts for each in shape.vertices.T]).T
    faces = np.unique(np.sort(cell[shape.faces]), axis=0)
    return Shape(vertices, faces[(np.diff(faces) > 0).all(axis=1)])


def _load(address: str, folders: Sequence[Path], place: str) -> trimesh.Trimesh:
    if (path := next((each for each in _places(address, folders) if each.is_file()), None)) is None:
        raise _NoMesh(
            f"{place} has the mesh {address}, which is not found. Give the folder that holds it, or its package, "
            "with --meshes."
        )
    try:
        scene = trimesh.load_scene(path, skip_materials=True, ignore_broken=True)
        mesh = scene.to_mesh()
        if not len(mesh.faces) or not np.isfinite(mesh.vertices).all():
            raise ValueError("it has no triangles")
    except Exception as error:  # each format's parser fails in its own way
        raise _NoMesh(f"{path}, a mesh of {place}, cannot be read ({error}). Convert it to STL.") from error
    if path.suffix.lower() == ".dae":  # it states its unit, and ROS heeds that
        units = next(iter(scene.geometry.values())).units
        mesh.apply_scale(trimesh.units.unit_conversion(units or "meters", "meters"))
    return mesh


def _places(address: str, folders: Sequence[Path]) -> Iterator[Path]:
    """Where a mesh may be. The recording may be from another machine, so less and less of its path is trusted."""
    scheme, _, rest = address.rpartition("://")
    path = PurePosixPath(unquote(rest))
    if scheme != "package":
        yield from (folder / path for folder in folders)
    installed = [
        Path(each, below)
        for variable, below in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", ""))
        for each in os.environ.get(variable, "").split(os.pathsep)
        if each
    ]
    parts = [each for each in path.parts if each not in ("/", "..")]
    above = [each for folder in folders for each in (folder, *folder.resolve().parents)]
    yield from (folder.joinpath(*parts) for folder in (*folders, *installed, *above))
    near = [each for folder in folders for each in (folder, folder.resolve().parent)]
    for start in range(1, len(parts)):
        yield from (folder.joinpath(*parts[start:]) for folder in near)
