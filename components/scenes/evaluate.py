"""Scoring a scene's model against what was recorded, and the checks that it must pass."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from softgate.components.benchmark.certificate import Check, Outcome
from softgate.components.benchmark.statistics import t_margin
from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.marker_baselines import Baselines
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.monitor import decisions, gaps_along
from softgate.components.scenes.predicting import predict
from softgate.components.scenes.rig import Action
from softgate.components.scenes.sequences import Motion, PreparedSequence, track_error
from softgate.components.scenes.simulator.hierarchy import Skin, body_of_markers
from softgate.components.scenes.simulator.integrator import rotations_along
from softgate.components.scenes.splatting.losses import Photo, psnr, ssim
from softgate.components.scenes.splatting.rendering import render

SIMULATOR = "simulator"
Figures = dict[str, float]
_FRAMES_DRAWN = 10
_LONGER = 5
_LEAST_TRUST, _LEAST_CAUGHT = 0.8, 0.75
_FEWEST = 4


@dataclass(frozen=True)
class Card:
    """Each list has an entry for each sequence."""

    sequences: list[str]
    methods: dict[str, list[Figures]]
    trust: list[float]
    """The share of frames."""
    caught: list[bool]
    """Whether trust ends if the object is left behind."""
    stable: list[bool]
    """Whether a rollout five times as long stays finite, and on or above the table."""
    frames_per_second: float

    def means(self) -> dict[str, Figures]:
        return means_of(self.methods)

    def joined(self, other: "Card") -> "Card":
        methods = {name: rows + other.methods[name] for name, rows in self.methods.items()}
        lists = self.trust + other.trust, self.caught + other.caught, self.stable + other.stable
        return Card(self.sequences + other.sequences, methods, *lists, self.frames_per_second)


def means_of(methods: Mapping[str, Sequence[Figures]]) -> dict[str, Figures]:
    return {
        method: {key: float(np.mean([row[key] for row in rows if key in row])) for key in rows[0]}
        for method, rows in methods.items()
    }


@torch.no_grad()
def figures_of(model: SceneModel, take: PreparedSequence, motion: Motion) -> Figures:
    found = {"track_mm": 1000 * track_error(take, motion)}
    if not take.rig.filmed:
        misses = np.delete(motion.positions.numpy() - take.sightings, take.rig.held, axis=1)
        found["coordinate_mm"] = 1000 * float(np.nanmean(np.abs(misses)))
    if (truth := take.rig.truth(take.folder, len(take))) is not None:
        particles = _particles(take, motion, truth[0])
        found["error_mm"] = 1000 * float(np.linalg.norm(particles - truth, axis=2)[1:].mean())
    seen: dict[str, list[float]] = defaultdict(list)
    for each in pictures(model, take, motion, _FRAMES_DRAWN) if take.splats else ():
        for key, value in _compared(*each).items():
            seen[key] += [value] * bool(np.isfinite(value))
    return found | {key: float(np.mean(values)) for key, values in seen.items() if values}


def _particles(take: PreparedSequence, motion: Motion, first: Floats) -> Floats:
    """Where the motion takes those points. A skin keeps above z = 0, so a rope is first lifted clear of that."""
    if take.rig.filmed:
        return Skin.of(torch.tensor(first), take.body.fine).move(*motion)[0].numpy()
    lift = np.array([0, 0, 1 - np.nanmin(take.sightings[..., 2])]) * bool(take.rig.chain)
    level, x = (
        body_of_markers(take.sightings[0] + lift, take.hierarchy).fine,
        motion.positions + torch.tensor(lift).float(),
    )
    return Skin.of(torch.tensor(first + lift), level).move(x, rotations_along(level, x))[0].numpy() - lift


def pictures(
    model: SceneModel, take: PreparedSequence, motion: Motion, frames: int
) -> Iterator[tuple[Photo, torch.Tensor, torch.Tensor]]:
    """What each camera filmed, and the predicted colour and depth, in so many evenly spaced frames."""
    for frame in np.unique(np.linspace(0, len(take) - 1, frames + 1, dtype=int)[1:]):
        cloud = take.skin.carry(take.cloud, motion.positions[frame], motion.deformations[frame])
        for camera, footage, backdrop in zip(take.rig.cameras, take.footage, model.backdrops, strict=True):
            yield Photo.of(camera, footage[frame]), *backdrop.behind(render(cloud, camera))


def _compared(photo: Photo, rgb: torch.Tensor, depth: torch.Tensor) -> Figures:
    """The robot's pixels are left out."""
    clear, squared = photo.clear > 0, (rgb - photo.rgb).square().mean(2)
    found = {
        "psnr": psnr(float(squared[clear].mean())),
        "psnr_in_mask": psnr(float(squared[photo.object > 0].mean())),
        "ssim": float(ssim(torch.where(clear[..., None], rgb, photo.rgb), photo.rgb)),
    }
    if photo.depth is not None:
        known = clear & (photo.depth > 0)
        misses = (depth - photo.depth)[known]
        found["depth_absrel"] = float((misses.abs() / photo.depth[known]).mean())
        found["depth_rmse_mm"] = 1000 * float(misses.square().mean().sqrt())
    return found


def rollouts(model: SceneModel, takes: Sequence[PreparedSequence]) -> list[Motion]:
    if model.rod:
        return [Motion.of_markers(model.rod.predict(each.sightings)) for each in takes]
    return predict(model.simulator, [each.body for each in takes], [each.action for each in takes])


def motions_of(
    model: SceneModel, baselines: Baselines, takes: Sequence[PreparedSequence]
) -> dict[str, list[Motion]]:
    return {
        **{name: predictor(takes) for name, predictor in baselines.predictors(model.simulator.h).items()},
        SIMULATOR: rollouts(model, takes),
    }


def compare(
    model: SceneModel, baselines: Baselines, takes: Sequence[PreparedSequence]
) -> dict[str, list[Figures]]:
    """Each method's figures for each sequence. All methods move the same splats, and are rendered alike."""
    return {
        name: [figures_of(model, *each) for each in zip(takes, own, strict=True)]
        for name, own in motions_of(model, baselines, takes).items()
    }


@torch.no_grad()
def score(model: SceneModel, baselines: Baselines, takes: Sequence[PreparedSequence]) -> Card:
    """Score the model and the baselines on those sequences."""

    def trusted(take: PreparedSequence, motion: Motion, left_behind: bool) -> list[bool]:
        gaps = gaps_along(take, motion, left_behind)
        return [each.mode == "trust" for each in decisions(model.limits, model.rig.description.rate_hz, gaps)]

    pairs = list(zip(takes, rollouts(model, takes), strict=True))
    return Card(
        [each.folder.name for each in takes],
        compare(model, baselines, takes),
        [float(np.mean(trusted(*each, False))) for each in pairs],
        [not all(trusted(*each, True)) for each in pairs],
        _stable(model, takes),
        frames_per_second(model, takes[0]),
    )


def _stable(model: SceneModel, takes: Sequence[PreparedSequence]) -> list[bool]:
    """When each action is played to and fro."""
    rows = [np.pad(np.arange(len(each)), (0, (_LONGER - 1) * len(each)), mode="reflect") for each in takes]
    if rod := model.rod:
        return [rod.is_whole(rod.predict(take.sightings[own])) for take, own in zip(takes, rows, strict=True)]
    actions = [Action._make(each[own] for each in take.action) for take, own in zip(takes, rows, strict=True)]
    return list(map(_is_stable, takes, predict(model.simulator, [each.body for each in takes], actions)))


def _is_stable(take: PreparedSequence, motion: Motion) -> bool:
    """Nor may it fly apart. A cluster or a held marker may have been measured just under the table."""
    size = (motion.positions.amax(1) - motion.positions.amin(1)).norm(dim=1)
    held = 0.0 if take.driven is None else take.action.points[..., 2].min()
    lowest = min(float(take.body.floor.min()), held, 0.0) - 1e-6
    finite = all(each.isfinite().all() for each in motion)
    return bool(finite and motion.positions[..., 2].min() >= lowest and size.max() < 3 * size[0])


def frames_per_second(model: SceneModel, take: PreparedSequence) -> float:
    """Of one rollout that moves every splat, and draws none. It is by processor time, so other work does not count."""
    start = time.process_time()
    for now in zip(*rollouts(model, [take])[0], strict=True):
        if take.splats:
            take.skin.carry(take.cloud, *now)
    return len(take) / (time.process_time() - start)


def checks_of(validation: Card, sealed: Card | None, rate_hz: float) -> tuple[Check, ...]:
    """The release checks, which use observations alone and never the true positions.

    The thresholds were fitted on the validation sequences, so only the sealed ones can show how often it trusts.
    """
    card = validation.joined(sealed) if sealed else validation
    count, caught, speed = len(card.sequences), sum(card.caught), card.frames_per_second
    return (
        _beats_baselines(card),
        Check(
            "stable_rollouts",
            _outcome(all(card.stable)),
            f"{sum(card.stable)} of {count} rollouts of five times the length stay finite, whole and above the table.",
        ),
        Check(
            "missed_grasp_caught",
            _outcome(caught >= _LEAST_CAUGHT * count),
            f"With the object left behind, trust ends in {caught} of {count} sequences; {_LEAST_CAUGHT:.0%} must.",
        ),
        _healthy_trust(sealed),
        Check(
            "keeps_pace",
            _outcome(speed >= rate_hz),
            f"It simulates {speed:.0f} frames a second on one core, and the scene has {rate_hz:g}.",
        ),
    )


def _outcome(passed: bool) -> Outcome:
    return "passed" if passed else "failed"


def _beats_baselines(card: Card) -> Check:
    errors = {name: np.array([row["track_mm"] for row in rows]) for name, rows in card.methods.items()}
    own = errors.pop(SIMULATOR)
    rival = min(errors, key=lambda name: errors[name].mean())
    gains = errors[rival] - own
    margin = t_margin(gains.std(ddof=1) / np.sqrt(len(gains)), len(gains)) if len(gains) > 1 else np.inf
    detail = (
        f"On {len(own)} unseen sequences it is {own.mean():.1f} mm from the tracks. The best baseline, {rival}, is "
        f"{errors[rival].mean():.1f} mm from them."
    )
    if abs(gains.mean()) > margin or not own.mean() < errors["standing still"].mean():
        return Check("beats_baselines", _outcome(gains.mean() > 0), detail)
    return Check("beats_baselines", "not_enough_data", f"{detail} That may be chance: add sequences.")


def _healthy_trust(sealed: Card | None) -> Check:
    if sealed is None:
        return Check("healthy_trust", "not_enough_data", "It is measured on the sealed sequences.")
    share = float(np.mean(sealed.trust))
    detail = f"It trusts {share:.0%} of the frames of {len(sealed.trust)} sealed sequences"
    detail += f", where the least is {_LEAST_TRUST:.0%}."
    if len(sealed.trust) < _FEWEST and share > 0.5:
        return Check("healthy_trust", "not_enough_data", f"{detail} The check needs {_FEWEST} sequences.")
    return Check("healthy_trust", _outcome(share >= _LEAST_TRUST), detail)
