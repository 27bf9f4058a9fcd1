"""How a rotation is spelled changes neither the model nor a decision."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from softgate.components.dynamics.envelope import with_coverage
from softgate.components.logs.episodes import Rotation
from softgate.components.logs.split.references import as_the_model_sees, with_references
from softgate.edge import Gate
from softgate.edge.runtime.bundle import Bundle
from tests.components.logs.rigs import ingest, save
from tests.training import untrained_bundle
from tests.turntable import QUATERNIONS, respelled, turntable

CHANNELS = {"sensors": ["table*", "pan*", "camera*", "tool*"], "commands": ["target_angle", "u"]}


def training_logs(folder, spell):
    save(folder, **{f"run{seed}": spell(turntable(80, seed), seed) for seed in range(4)})
    corpus = ingest(folder, **CHANNELS)
    corpus = replace(corpus, rotations=with_references(corpus))
    return replace(corpus, episodes=tuple(as_the_model_sees(each, corpus) for each in corpus.episodes))


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return training_logs(tmp_path_factory.mktemp("logs"), respelled)


@pytest.fixture(scope="module")
def bundle(logs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "bundle"
    untrained_bundle(
        replace(logs, episodes=logs.episodes[:2]), replace(logs, episodes=logs.episodes[2:])
    ).save(folder)
    return Bundle.load(folder)


def step_through(gate, frame):
    commands = frame[list(gate.commands)].shift().to_numpy()
    return [gate.step(*each) for each in zip(frame[list(gate.sensors)].to_numpy(), commands, strict=True)]


def test_both_spellings_give_the_very_same_training_logs(logs, tmp_path):
    plain = training_logs(tmp_path, lambda frame, seed: frame)
    assert plain.rotations == logs.rotations
    assert [each.kind for each in logs.rotations] == ["angle"] * 2 + ["quaternion"] * 2 + [
        "rotation vector",
        "angle",
    ]
    assert logs.rotations[-1].follows == 0
    for one, other in zip(plain.episodes, logs.episodes, strict=True):
        assert (one.sensors.tobytes(), one.commands.tobytes()) == (
            other.sensors.tobytes(),
            other.commands.tobytes(),
        )


def test_both_give_the_same_decisions_and_many_turns_stay_trusted(bundle):
    frame = turntable(400, seed=9)
    plain, flipped = (step_through(Gate(bundle), each) for each in (frame, respelled(frame, 0)))
    assert plain == flipped
    assert np.ptp(frame.table_yaw) > 100 * 2 * np.pi
    assert np.mean([each.mode == "trust" for each in plain[-2000:]]) > 0.8
    assert not {each.reason for each in plain[100:]} & {"jump"}


@pytest.mark.parametrize("seen", [300, 333, 371, 410])
def test_a_forecast_goes_on_from_the_last_reading_as_it_was_spelled(bundle, seen):
    frame, gate = turntable(20, seed=9), Gate(bundle)
    given = respelled(frame, seen)
    step_through(gate, given[:seen])
    mean, _, covariance = gate.forecast(given[list(gate.commands)][seen - 1 : seen + 49], covariance=True)
    first = dict(zip(gate.sensors, mean[0], strict=True))
    np.testing.assert_allclose(list(first.values()), given[list(first)].iloc[seen - 1], atol=0.2)
    turned = frame.table_yaw[seen + 49] - frame.table_yaw[seen - 1]
    assert mean[-1, 0] - given.table_yaw[seen - 1] == pytest.approx(turned, abs=0.1)
    assert np.abs(np.diff(mean, axis=0)).max() < 0.3
    assert np.linalg.eigvalsh(covariance).min() > 0


def test_a_table_that_jams_or_races_is_no_unfamiliar_work(bundle, logs):
    gate = Gate(replace(bundle, model=with_coverage(bundle.model, logs)))
    for gain in (0, 2):
        frame = turntable(60, seed=9)
        frame.loc[200:, "table_yaw"] += (gain - 1) * (frame.table_yaw[200:] - frame.table_yaw[200])
        gate.reset()
        gate.acknowledge()
        assert step_through(gate, respelled(frame, 0))[-1].alarm
        assert gate.notices["unfamiliar_operation"] == 0
    frame["target_angle"] *= 4
    assert "unfamiliar_operation" in {
        each.reason for each in step_through(Gate(gate.engine.bundle), frame[:500])
    }


def test_placeholders_and_dropouts_are_not_respelled(bundle):
    frame, gate = respelled(turntable(40, seed=9), 0), Gate(bundle)
    frame.loc[:4, list(gate.sensors)], frame.loc[300:305, QUATERNIONS[1]] = 0.0, np.nan
    decisions = step_through(gate, frame)
    assert "jump" not in {each.reason for each in decisions}
    assert np.mean([each.mode == "trust" for each in decisions[500:]]) > 0.7


def test_a_bundle_whose_rotations_lie_outside_its_channels_is_refused(bundle):
    table = bundle.model.linear.rotations.copy()
    table[0, 0] = 99
    with pytest.raises(ValueError, match="not among the channels"):
        replace(bundle.model, linear=bundle.model.linear._replace(rotations=table))


K = np.arange(3000)
SWING = np.sin(K / 40) + np.sin(K / 7) / 20


def found(folder, rotations=None, **columns):
    save(folder, log=pd.DataFrame({"time": K / 100, **columns}))
    return ingest(folder, sensors=["[!u]*"], commands=["u"] * ("u" in columns), rotations=rotations or {})


@pytest.mark.parametrize(
    ("name", "period", "true"),
    [
        ("angle", 360, 3 * K),
        ("s", 2 * np.pi, 3 * SWING + 5),
        ("s", 360, 0.7 * K),
        ("encoder", 4096, np.rint(900 * SWING + 4000)),
    ],
)
def test_a_sensor_that_wraps_is_found_by_its_jumps(tmp_path, name, period, true):
    corpus = found(tmp_path, **{name: true % period})
    assert corpus.rotations == (Rotation("angle", (0,), period),)
    np.testing.assert_allclose(corpus.episodes[0].sensors[:, 0], true, atol=1e-9)


@pytest.mark.parametrize(
    "columns",
    [
        {"s": SWING, "u": K % 360},
        {"s": 360.0 * (SWING > 0)},
        {"s": 3.1 * np.sign(SWING) + SWING / 100},
        {"pressure": 0.7 * K % 360},
        {"bend_angle": 3.3 + 4.5 * (K % 55)},
        {"Fx": 1.9 * np.sign(SWING) + SWING / 99, "Fy": 2.5 * np.sign(SWING)},
        {"yaw_rate": 3 * SWING},
        {"servo_angle": 270.0 * (SWING > 0) + SWING},
        {"adc": K * 7 % 4096},
        {f"valve{n}": 1.0 * (n == K // 50 % 4) for n in range(4)},
    ],
    ids=lambda columns: list(columns)[-1],
)
def test_other_jumps_are_left_alone(tmp_path, columns):
    logged = np.transpose(list(columns.values()))
    (episode,) = found(tmp_path, **columns).episodes
    np.testing.assert_array_equal(np.c_[episode.sensors, episode.commands], logged)


def test_a_quaternion_in_a_chips_raw_counts(tmp_path):
    true = np.rint(16384 * np.c_[np.cos(K / 99), 0 * K, 0.6 * np.sin(K / 99), 0.8 * np.sin(K / 99)])
    logged = true * np.where(true[:, :1] < 0, -1, 1)
    corpus = found(tmp_path, **dict(zip(["qw", "qx", "qy", "qz"], logged.T, strict=True)))
    np.testing.assert_array_equal(corpus.episodes[0].sensors, true)


def test_the_setting_has_the_last_word(tmp_path):
    corpus = found(tmp_path, {"a": 1000, "yaw": "none"}, a=7 * K % 1000, yaw=0.7 * K % 360)
    np.testing.assert_allclose(corpus.episodes[0].sensors.T, [7 * K, 0.7 * K % 360])


def test_a_spool_keeps_its_turns(tmp_path):
    corpus = found(tmp_path, **{"angle (rad)": 9 * SWING + 20})
    corpus = replace(corpus, rotations=with_references(corpus))
    (logged,) = corpus.episodes
    gap = replace(logged, sensors=np.where((K[:, None] > 100) & (K[:, None] < 160), np.nan, logged.sensors))
    np.testing.assert_allclose(as_the_model_sees(gap, corpus).sensors, gap.sensors, atol=1e-7)
