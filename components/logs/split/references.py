"""Each rotation's reference: the spelling in which the model learns it, whichever one the logs happen to use."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_angle_name
from softgate.components.logs.episodes import Corpus, Episode, Rotation, held_values, rotation_table, thinned
from softgate.edge.model.freshness import fresh_readings, sentinel_table
from softgate.edge.model.rotations import respelled

Floats = NDArray[np.float64]

_MOST_TICKS, _PIECE_TICKS = 1_000_000, 100_000
_SECTORS = 64
_SWINGS = 2  # each way. An angle that sweeps its range this often is bounded, as a spool's is, and its turns matter.
_REACH = 0.6  # of such an angle's range
_TOGETHER = 0.7  # the mean cosine of the difference between two angles that turn together
_DECIMALS = 3


def with_references(training: Corpus) -> tuple[Rotation, ...]:
    """The rotations of continuous training logs, with their references, and the commands that turn with them."""
    names, sensors = training.sensors + training.commands, len(training.sensors)
    episodes = thinned(training.episodes, _MOST_TICKS, _PIECE_TICKS) if training.rotations else []
    pieces = [
        held_values(
            np.c_[np.where(fresh_readings(e.sensors, training.sentinels), e.sensors, np.nan), e.commands]
        )
        for e in episodes
    ]

    def values(channels: tuple[int, ...]) -> list[Floats]:
        return [piece[np.isfinite(piece[:, channels]).all(axis=1)][:, channels] for piece in pieces]

    found, endless = [], list[Rotation]()
    for rotation in training.rotations:
        own = values(rotation.channels)
        if not sum(map(len, own)):
            found.append(rotation)
        elif rotation.kind != "angle":
            found.append(rotation._replace(reference=_mean(np.concatenate(own), rotation.period)))
        else:
            found.append(_angle(rotation, [each[:, 0] for each in own if len(each)]))
            if not found[-1].reach and max(np.ptp(each) for each in own if len(each)) > rotation.period:
                endless.append(found[-1])

    taken = {rotation.channels: at for at, rotation in enumerate(found)}
    commands = [(c,) for c in range(sensors, len(names)) if is_angle_name(names[c])]
    for channels in sorted({*(each.channels for each in endless), *commands}):
        for leader in (each for each in endless if each.channels < channels):
            apart = np.diff(np.concatenate(values(leader.channels + channels)))[:, 0] / leader.period
            if len(apart) and abs(mean := np.exp(2j * np.pi * apart).mean()) > _TOGETHER:
                ahead = round(float(np.angle(mean)) / (2 * np.pi) * leader.period, _DECIMALS)
                at = taken.get(channels, len(found))
                found[at : at + 1] = [
                    Rotation("angle", channels, leader.period, (ahead,), 0.0, leader.channels[0])
                ]
                break
    return tuple(sorted(found, key=lambda rotation: rotation.channels))


def _angle(rotation: Rotation, runs: list[Floats]) -> Rotation:
    period, whole = rotation.period, np.concatenate(runs)
    low, high = float(whole.min()), float(whole.max())
    # Each run was unwrapped from its own start, so runs may lie whole turns apart.
    if max(map(np.ptp, runs)) > period:
        bands = [np.digitize(run, low + (high - low) * np.array([1, 2]) / 3) for run in runs]
        swings = np.concatenate([np.diff(each[each != 1]) for each in bands])
        if min(np.sum(swings > 0), np.sum(swings < 0)) >= _SWINGS:
            centre, reach = (round(each, _DECIMALS) for each in ((low + high) / 2, _REACH * (high - low)))
            return rotation._replace(reference=(centre,), reach=reach)
    visited = np.unique(np.floor(whole / period * _SECTORS + 0.123).astype(np.int64) % _SECTORS)
    gaps = np.diff(visited, append=visited[0] + _SECTORS)
    opposite = (visited[gaps.argmax()] + (gaps.max() + 1) / 2) / _SECTORS % 1 - 0.5
    return rotation._replace(reference=(float(opposite * period) if gaps.max() > 1 else 0.0,))


def _mean(rows: Floats, period: float) -> tuple[float, ...]:
    """Of quaternions or rotation vectors, by a measure that no spelling changes. Its sign is positive where largest."""
    if period:
        half = np.linalg.norm(rows, axis=1, keepdims=True) * np.pi / period
        rows = np.c_[rows * np.sinc(half / np.pi) * np.pi / period, np.cos(half)]
    mean = np.linalg.eigh(rows.T @ rows)[1][:, -1].round(_DECIMALS)
    mean *= np.sign(mean[-1] if period and mean[-1] else mean[np.abs(mean).argmax()])
    if period:
        half = np.arctan2(np.linalg.norm(mean[:-1]), mean[-1])
        # Vectors are singular at a whole turn, so those that go far from their mean are kept around zero.
        roams = np.abs(rows @ mean).min() < 0.4
        mean = mean[:-1] / np.sinc(half / np.pi) * period / np.pi * (not roams)
    return tuple((mean + 0.0).tolist())


def as_the_model_sees(episode: Episode, corpus: Corpus) -> Episode:
    tables = rotation_table(corpus.rotations), sentinel_table(corpus.sentinels)
    sensors, commands = respelled(*tables, episode.sensors, episode.commands)
    return replace(episode, sensors=sensors + 0.0, commands=commands + 0.0)
