"""The whole robot of a URDF: where each link is, and what it looks like."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.urdf import Joint, mounts_in, parse_urdf
from softgate.components.scenes.importing.shapes import Shape, shapes_of
from softgate.edge.errors import InputError

_FURNITURE_M = 0.5


class Robot:
    """`source` is what messages call the URDF, and `folders` are where its meshes are looked for."""

    def __init__(self, urdf: bytes, source: str, folders: Sequence[Path]) -> None:
        self.urdf, self.source, self._folders = urdf, source, folders
        self.element = parse_urdf(urdf, source)
        self.mounts = mounts_in(self.element)
        self._links = {each.get("name", ""): each for each in self.element.findall("link")}
        if len(roots := [name for name in self._links if name not in self.mounts]) != 1:
            raise InputError(
                f"{source} has {len(roots)} links with no parent, and a URDF has one. Correct it."
            )
        self.base = roots[0]
        self.chains: dict[str, list[Joint]] = {self.base: []}
        """From the base to each link that can be placed, with parents before their children."""
        for link in (links := [self.base]):
            for child, mount in self.mounts.items():
                if mount.parent == link and mount.joint and child in self._links:
                    self.chains[child] = [*self.chains[link], mount.joint]
                    links.append(child)

    def drivers(self, link: str) -> list[str]:
        """The joints that must be logged to place it."""
        return list(dict.fromkeys(each.driver for each in self.chains[link] if each.driver))

    def ancestry(self, link: str) -> list[str]:
        """From itself to the base."""
        return [link] if link == self.base else [link, *self.ancestry(self.mounts[link].parent)]

    def body_of(self, link: str) -> str:
        """The link nearest the base that it is fixed to."""
        return next(each for each in self.ancestry(link) if each == self.base or self.chains[each][-1].driver)

    def poses(self, values: Mapping[str, Floats], links: Collection[str]) -> Floats:
        """(times, links, 4, 4) in the base's frame, from each joint's (times,) values. One not given is at zero."""
        zero = np.zeros(max(map(len, values.values()), default=1))
        placed = {self.base: np.tile(np.eye(4), (len(zero), 1, 1))}
        for link in links:
            for each in reversed(self.ancestry(link)):
                if each not in placed:
                    joint = self.chains[each][-1]
                    own = joint.transforms(values.get(joint.driver, zero)) if joint.driver else joint.origin
                    placed[each] = placed[self.mounts[each].parent] @ own
        return np.stack([placed[link] for link in links], 1)

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """Of the links that have any. A table or a wall that the URDF describes is no part of the robot."""
        found = {}
        for link in self.chains:
            own = shapes_of(self._links[link], self._folders, self.source)
            if not self.drivers(link):
                own = [each for each in own if np.median(np.ptp(each.vertices, axis=0)) < _FURNITURE_M]
            if own:
                starts = np.cumsum([0, *(len(each.vertices) for each in own)])
                faces = np.concatenate([each.faces + k for each, k in zip(own, starts, strict=False)])
                found[link] = Shape(np.concatenate([each.vertices for each in own]), faces)
        if not found:
            raise InputError(
                f"{self.source} gives no link a shape, so the robot cannot be masked. Give the URDF that RViz "
                "shows, with its <visual> elements."
            )
        return found
