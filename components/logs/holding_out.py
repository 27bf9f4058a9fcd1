"""Keeping whole mountings out of training, so that thresholds and scores meet a mounting as the robot's gate will."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.balancing import TRAIN, Sizes, share_out
from softgate.components.logs.episodes import Episode
from softgate.components.logs.ledger import PARTS, Method
from softgate.components.logs.regimes import Regimes
from softgate.components.logs.settings import SplitSettings

Parts = list[NDArray[np.int8]]

CALIBRATION, VALIDATION, SEALED = (PARTS.index(name) for name in ("calibration", "validation", "sealed"))
_MOST_HELD_OUT = 0.6  # of all the logs
_MOST_MISMATCH = 0.35  # beyond it, the folders or days are kinds of operation, and training needs them all
_DRAWS = 200


def draw(key: str, settings: SplitSettings) -> float:
    """Uniform from 0 to 1, and the same whatever other logs there are."""
    return int.from_bytes(hashlib.sha256(f"{settings.seed} {key}".encode()).digest()[:6]) / 2**48


def share_first(
    runs: Sequence[Episode], rate_hz: float, settings: SplitSettings, frame: str
) -> tuple[Method, Parts]:
    """As `share_out`, but by mountings where they allow it. The mounting `frame` is trained on."""
    lengths: Counter[str] = Counter()
    for run in runs:
        lengths[run.mounting] += len(run)
    if len(lengths) == 1:
        return share_out(runs, rate_hz, settings)
    sizes, total, regimes = Sizes.of(settings, rate_hz), lengths.total(), Regimes(runs, rate_hz)
    ends = np.cumsum([len(run) for run in runs])
    sampled = np.array([run.mounting for run in runs])[np.searchsorted(ends, regimes.ticks, side="right")]

    def choose(among: Mapping[str, int], share: float, least: float, most: float) -> set[str]:
        def mismatch(chosen: set[str]) -> float:
            return regimes.mismatch(np.isin(sampled, list(chosen)).astype(np.int64))

        return _choose(among, share * total, (max(least, share * total / 2), most), mismatch, settings.seed)

    others = {name: ticks for name, ticks in lengths.items() if name != frame}
    held = choose(others, 1 - settings.train, sizes.needed, _MOST_HELD_OUT * total)
    if not held:
        return share_out(runs, rate_hz, settings)
    # A seal retires into training, so it should take no rows of a mounting that sets thresholds.
    held_ticks = sum(lengths[name] for name in held)
    room = min(held_ticks - sizes.needed, held_ticks / 2)
    sealed = choose({name: lengths[name] for name in held}, settings.sealed, sizes.block, room)
    shared = [run for run in runs if run.mounting in held - sealed]
    method, own = share_held_out(shared, rate_hz, settings, with_seal=not sealed)
    remaining = iter(own)
    return method, [
        next(remaining)
        if run.mounting in held - sealed
        else np.full(len(run), SEALED if run.mounting in sealed else TRAIN, np.int8)
        for run in runs
    ]


def _choose(
    lengths: Mapping[str, int],
    wanted: float,
    bounds: tuple[float, float],
    mismatch: Callable[[set[str]], float],
    seed: int,
) -> set[str]:
    """The mountings that come nearest to `wanted` ticks and to the whole's regimes; none if none will do."""
    names, random, costs = sorted(lengths), np.random.default_rng(seed), {}
    for _ in range(_DRAWS):
        order = [names[i] for i in random.permutation(len(names))]
        totals = np.cumsum([lengths[name] for name in order])
        errors = np.where((bounds[0] <= totals) & (totals <= bounds[1]), np.abs(totals / wanted - 1), np.inf)
        chosen = tuple(sorted(order[: errors.argmin() + 1]))
        if np.isfinite(errors.min()) and chosen not in costs:
            apart = mismatch(set(chosen))
            costs[chosen] = errors.min() + apart if apart <= _MOST_MISMATCH else np.inf
    best = min(costs, key=lambda each: costs[each], default=())
    return set(best) if best and np.isfinite(costs[best]) else set()


def share_held_out(
    runs: Sequence[Episode], rate_hz: float, settings: SplitSettings, with_seal: bool = True
) -> tuple[Method, Parts]:
    """Among the parts that are not trained on. Too little to be cut goes run by run."""
    shares = np.array([settings.calibration, settings.validation, settings.sealed * with_seal])
    calibration, validation, sealed = shares / shares.sum()
    if sum(map(len, runs)) < Sizes.of(settings, rate_hz).needed:
        return "runs", [
            np.minimum(by_lot(run, settings), SEALED if with_seal else VALIDATION) for run in runs
        ]
    # Four shares are cut, of which two or more are then given one name.
    four = {"calibration": calibration / 2, "validation": validation, "sealed": sealed}
    if not with_seal:
        four |= {"validation": validation / 2, "sealed": validation / 2}
    method, parts = share_out(runs, rate_hz, settings.model_copy(update=four))
    for ticks in parts:
        ticks[ticks == TRAIN] = CALIBRATION
        ticks[ticks == SEALED] = SEALED if with_seal else VALIDATION
    return method, parts


def by_lot(run: Episode, settings: SplitSettings, key: str = "") -> NDArray[np.int8]:
    """The whole run goes to calibration, validation or the seal."""
    assert run.origin
    shares = np.cumsum([settings.calibration, settings.validation, settings.sealed])
    lot = draw(key or f"{run.origin.digest} {run.origin.start}", settings) * shares[-1]
    return np.full(len(run), CALIBRATION + np.searchsorted(shares[:-1], lot), np.int8)
