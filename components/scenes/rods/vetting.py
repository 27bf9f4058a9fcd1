"""Whether a table's markers fit a rod. Real ones glitch, so only what is plainly wrong is refused."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy import ndimage

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.rods.layout import Layout, unit
from softgate.components.scenes.rods.runs import bridged, held_path
from softgate.edge.errors import InputError

Place = Callable[[int], str]
"""How a message names a row."""

_OTHER_ROPE, _OTHER_LENGTH = (0.7, 1.2), 0.08  # against the trained gaps: refused, and doubted
_OTHER_UNITS, _FEWEST_ROWS = 2.0, 10
_JUMP_M, _JUMP_M_S = 0.08, 8.0  # both are passed; twice both can be refused


class Vetting:
    """Of (frames, markers, 3) in metres, in order along the rod. It raises `InputError` for what is plainly wrong."""

    def __init__(self, layout: Layout, tracks: Floats, names: list[str], place: Place) -> None:
        self._layout, self._names, self._place = layout, names, place
        self.tracks = tracks.copy()
        """With a grip's swapped markers put back, and NaN for a stray one in the start."""
        self.doubts: list[str] = []
        """For the user."""
        self._mend_swaps()
        self._check_start()
        self._check_grips()
        self._check_reach()
        self._check_jumps()

    def _mend_swaps(self) -> None:
        """Swapped, a grip points back at the rope, and the rope has too far to reach."""
        own, gaps, last = self.tracks, self._layout.gaps, len(self._names) - 1
        for k in self._layout.grips:
            inner, outer, beside = (k + 1, k, k + 2) if k + 2 <= last else (k, k + 1, k - 1)
            grip, link = own[:2, inner] - own[:2, outer], own[:2, beside] - own[:2, inner]
            excess = np.linalg.norm(link, axis=1) - gaps[min(inner, beside)]
            mended = np.linalg.norm(link + grip, axis=1) - gaps[min(inner, beside)]
            if not np.all((np.vecdot(unit(grip), unit(link)) < -0.5) & (np.abs(mended) < 0.5 * excess)):
                continue
            edges = own[:, k + 1] - own[:, k]
            rows = np.flatnonzero(np.abs(np.linalg.norm(edges, axis=1) / gaps[k] - 1) < 0.5)
            if len(rows):  # the names may come right later, which shows as a sudden half turn
                signs = np.r_[1, np.where(np.vecdot(edges[rows[1:]], edges[rows[:-1]]) < 0, -1, 1).cumprod()]
                swapped = signs[(rows.searchsorted(np.arange(len(own)), "right") - 1).clip(0)] > 0
                own[swapped, k : k + 2] = own[swapped, k : k + 2][:, ::-1]
                self.doubts.append(
                    f"{self._place(0)}: {self._names[k]} and {self._names[k + 1]} lie in each other's places, so they "
                    "were simulated the other way round. Check their names."
                )

    def _check_start(self) -> None:
        gaps, names = self._layout.gaps, self._names
        links = np.linalg.norm(np.diff(self.tracks[:2], axis=1), axis=2)
        for row, wrong in enumerate(np.abs(links - gaps) > 0.6 * gaps + 0.005):
            if not len(odd := np.flatnonzero(wrong)):
                continue
            k = odd[0]
            said = (
                f"{self._place(row)}: {names[k]} and {names[k + 1]} are {links[row, k]:.3g} m apart, and on the "
                f"scene's rope {gaps[k]:.3g} m."
            )
            if len(odd) > max(len(gaps) / 3, 2):
                raise InputError(f"{said} Check the units and the markers' names.")
            self.doubts.append(f"{said} It is taken for a glitch. Check that row, and the markers' names.")
            strays = np.r_[odd, odd + 1] if odd[-1] - k > 1 else np.array([self._stray(links[row], odd)])
            self.tracks[row, strays[~self._layout.held[strays]]] = np.nan
        low, usual, high = np.quantile(links / gaps, (0.25, 0.5, 0.75))
        said = f"{self._place(0)}: the markers are {usual:.0%} as far apart as on the scene's rope."
        if high < _OTHER_ROPE[0] or low > _OTHER_ROPE[1]:
            raise InputError(f"{said} Check the units. Another rope needs a scene of its own.")
        if abs(usual - 1) > _OTHER_LENGTH:
            self.doubts.append(f"{said} Check that it is the same rope.")

    def _stray(self, links: Floats, odd: np.ndarray) -> int:
        """The marker to blame for one wrong link, or for two in a row."""
        misses = np.pad(np.abs(links / self._layout.gaps - 1), 1, constant_values=0.3)
        return int(odd[0] + (len(odd) > 1 or misses[odd[0] + 2] > misses[odd[0]]))

    def _check_grips(self) -> None:
        grips, gaps, later = self._layout.grips, self._layout.gaps, self.tracks[2:]
        apart = np.linalg.norm(later[:, grips + 1] - later[:, grips], axis=2)
        wrong = (apart > _OTHER_UNITS * gaps[grips]) | (apart < gaps[grips] / _OTHER_UNITS)
        if len(later) < _FEWEST_ROWS or not (mostly := wrong.mean(axis=0) > 0.5).any():
            return
        grip = mostly.argmax()
        k, row = grips[grip], wrong[:, grip].argmax()
        said = (
            f"{self._place(row + 2)}: {self._names[k]} and {self._names[k + 1]} are {apart[row, grip]:.3g} m apart, "
            f"and on the scene's rope {gaps[k]:.3g} m. Most rows are as wrong. Check the held markers' units."
        )
        if mostly.all():
            raise InputError(said)
        self.doubts.append(said)

    def _check_reach(self) -> None:
        layout, path = self._layout, held_path(self._layout, self.tracks)
        along = np.r_[0, layout.gaps.cumsum()]
        for k, (one, other) in enumerate(pairwise(np.flatnonzero(layout.held))):
            apart, reach = np.linalg.norm(path[:, k + 1] - path[:, k], axis=1), along[other] - along[one]
            if (beyond := apart > 1.1 * reach + 0.02).sum() > 0.2 * layout.rate_hz:
                said = (
                    f"{self._place(beyond.argmax())}: {self._names[one]} and {self._names[other]} are "
                    f"{np.median(apart[beyond]):.3g} m apart, with {reach:.3g} m of rope between them. Keep them "
                    "within its reach."
                )
                if beyond.mean() > 0.2:
                    raise InputError(said)
                self.doubts.append(said)

    def _check_jumps(self) -> None:
        """A recording may skip frames anywhere. All jumping just after the start is two tables in different frames."""
        held = np.flatnonzero(self._layout.held)
        path = ndimage.median_filter(bridged(self.tracks[:, held]), (5, 1, 1), mode="nearest")
        steps = np.linalg.norm(np.diff(path, axis=0), axis=2)
        most = max(_JUMP_M, _JUMP_M_S / self._layout.rate_hz)
        if not len(jumps := np.argwhere(steps > most)):
            return
        row, k = jumps[0]
        said = f"{self._place(row + 1)}: {self._names[held[k]]} is held, and jumps by {steps[row, k]:.3g} m."
        if row == 1 and len(path) >= _FEWEST_ROWS and steps[1].min() > 2 * most:
            raise InputError(
                f"{said} So do the others. Give them in the frame and units of the first two rows."
            )
        self.doubts.append(f"{said} The prediction is unsure from there. Check that row.")
