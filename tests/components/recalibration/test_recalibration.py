import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.settings import WearSettings
from softgate.components.logs.episodes import Corpus, Episode, Origin
from softgate.components.recalibration.carry_over import Carrier
from softgate.components.recalibration.findings import changed_parts, compare
from softgate.components.recalibration.probes import SafeLimits, find_probe, make_probes
from softgate.components.recalibration.rig import Rig
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.recalibration.simulators import load_simulator, parameters_of
from softgate.components.recalibration.study import Study, take_sample
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.fit_file import Acceptance, Fit, FitFile
from softgate.components.twin.interface import Parameter
from softgate.components.twin.loading.fitted import fit_twin
from softgate.components.twin.loading.settings import TwinSettings
from softgate.components.twin.robot import STAND_IN
from softgate.components.twin.simulator import Wear
from softgate.edge.errors import InputError
from softgate.edge.faults import Fault
from softgate.edge.model.freshness import fresh_readings
from tests import lagging, pulleys

TESTS = Path(lagging.__file__).parent
LAGGING = Corpus(("x1", "x2"), ("u",), 20.0, ((), ()), ())
PARAMETERS = {name: Parameter(**each) for name, each in lagging.PARAMETERS.items()}


@pytest.fixture(scope="module")
def tentacle():
    return Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * len(SENSORS), (demo_episode(0, 30.0),))


def like_the_stand_in(**changes):
    values = {name: (each.low + each.high) / 2 for name, each in parameters_of("tentacle", {}).items()}
    for n in range(4):
        values[f"segment{n + 1}.stiffness"] = STAND_IN.stiffness[n]
        values[f"segment{n + 1}.valve_flow"] = STAND_IN.valve_flow[n]
        values[f"segment{n + 1}.leak"] = 0.0
    return values | {"payload": 0.003} | changes


@pytest.mark.parametrize("slew", [None, 400.0, 15.0])
def test_every_probe_keeps_to_the_safe_limits_from_rest_to_rest(tentacle, slew):
    settings = RecalibrateSettings(safe={"u2": {"low": 10, "high": 60}}, max_slew=slew)
    probes = np.array(list(make_probes(COMMANDS, SafeLimits.of(tentacle, settings), 800).values()))
    logged = tentacle.episodes[0].commands
    assert len(probes) > 10
    assert 10 <= probes[..., 1].min() < probes[..., 1].max() <= 60
    assert (probes.max(axis=(0, 1)) <= logged.max(axis=0)).all()
    assert (
        np.abs(np.diff(probes, axis=1)).max()
        <= (slew / RATE_HZ if slew else np.abs(np.diff(logged, axis=0)).max()) + 1e-9
    )
    np.testing.assert_allclose(
        probes[:, [0, -1]], np.broadcast_to(probes[0, 0], (len(probes), 2, 4)), atol=1e-9
    )


def test_a_probe_is_found_in_a_longer_log_and_another_is_refused(tentacle):
    first, second, *_ = make_probes(COMMANDS, SafeLimits.of(tentacle, RecalibrateSettings()), 800).values()
    commands = np.pad(first, ((137, 50), (0, 0)), "edge").round()
    log = Episode("log", np.arange(len(commands), dtype=float)[:, None], commands)
    assert find_probe([log.cut(0, 300), log], first, "log", "probe").sensors[[0, -1], 0].tolist() == [
        137,
        936,
    ]
    with pytest.raises(InputError, match="does not hold probe"):
        find_probe([log], second, "log", "probe")
    with pytest.raises(InputError, match="Record all of the probe"):
        find_probe([log.cut(0, 700)], first, "log", "probe")
    warm = replace(log, commands=np.c_[commands, np.full(len(commands), 900.0)])
    assert find_probe([warm], first, "log", "probe").sensors[0, 0] == 137


def test_a_dropout_is_unknown_and_a_slow_sensor_is_held():
    rising = np.arange(1.0, 241.0)
    sensors = np.c_[rising, np.where(rising % 20 == 1, rising, np.nan)]
    sensors[100:130, 0] = np.nan
    log = Episode("log", sensors, np.ones((240, 1)))
    simulator = load_simulator("lagging.py:respond", PARAMETERS, LAGGING, TESTS)
    rig = Rig(simulator, replace(LAGGING, episodes=(log,)), {"still": log.commands}, 0.05)
    assert np.argwhere(np.isnan(rig.observe(log)[1])).tolist() == [[10, 0], [11, 0], [12, 0]]


def test_logs_that_only_the_gate_has_judged_are_not_the_healthy_robot():
    logs = [
        Episode(name, np.ones((50, 2)), np.ones((50, 1))) for name in ("data/a.csv", "data/gate-judged/b.csv")
    ]
    sample = take_sample(replace(LAGGING, episodes=tuple(logs)), RecalibrateSettings())
    assert [each.source for each in sample.episodes] == ["data/a.csv"]


@pytest.mark.parametrize(
    "name", ["lagging.py:respond", "tests.lagging:respond", [sys.executable, "lagging.py"]]
)
def test_a_function_and_a_program_give_the_same_readings(name):
    theta, commands, rng = np.array([[1.0, 0.2], [0.5, 0.4]]), np.ones((30, 1)), np.random.default_rng(0)
    found = load_simulator(name, PARAMETERS, LAGGING, TESTS)(theta, commands, rng)
    np.testing.assert_allclose(found, lagging.respond(theta, commands, rng), atol=0.07)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lagging.py", "Name a function as"),
        ("absent.py:respond", "does not load"),
        ("lagging.py:absent", "has no function absent"),
        ("lagging.py:weakened", "TypeError"),
        ([sys.executable, "-c", "raise SystemExit('no licence')"], "status 1: no licence"),
        ([sys.executable, "-c", "pass"], "left neither"),
        ("tentacle", "names gain"),
    ],
)
def test_a_simulator_that_cannot_work_is_explained(name, words):
    with pytest.raises(InputError, match=words):
        load_simulator(name, PARAMETERS, LAGGING, TESTS).checked(np.array([1.0, 0.2]), np.ones((5, 1)))


def test_a_change_must_be_beyond_chance_and_large_enough_to_matter():
    parameters = {name: Parameter(low=0, high=1, part=name) for name in ("tiny", "vague", "clear")}
    rng, spread = np.random.default_rng(0), [0.001, 0.2, 0.02]
    changes = compare(
        parameters, rng.normal(0.5, spread, (9000, 3)), rng.normal([0.52, 0.7, 0.7], spread, (9000, 3))
    )
    assert changed_parts(changes) == ["clear"]
    assert "from 0.5 to 0.7, +40%" in str(changes[0])


def test_carried_logs_are_near_the_changed_robots_and_later_logs_are_left_alone(tentacle):
    logged = replace(tentacle.episodes[0], origin=Origin("ab" * 32, 0, 6000, np.arange(6000)))
    stiffer = like_the_stand_in(**{"segment2.stiffness": 1.25 * STAND_IN.stiffness[1]})
    change = Acceptance(
        recalibration=1, simulator="tentacle", before=like_the_stand_in(), after=stiffer, logs=["ab" * 32]
    )
    carrier, truth = (
        Carrier([change], tentacle, TESTS),
        demo_episode(0, 30.0, Wear(stiffness=[1, 1.25, 1, 1])).sensors,
    )
    carried = carrier(logged).sensors
    assert np.nanstd((carried - truth)[600:, -2]) < 0.2 * np.nanstd((logged.sensors - truth)[600:, -2])
    was_read, is_read = (
        fresh_readings(each, tentacle.sentinels)[:, 4:] for each in (logged.sensors, carried)
    )
    assert is_read.sum() == pytest.approx(was_read.sum(), rel=0.05)
    later = replace(logged, origin=replace(logged.origin, digest="cd" * 32))
    assert carrier(later) is later


def test_augmentation_wears_the_fitted_twin(tentacle):
    def effect(**changes):
        fit = Fit(recalibration=1, simulator="tentacle", draws=[like_the_stand_in(**changes)])
        fitted = fit_twin(TwinSettings(simulator="tentacle"), tentacle, TESTS, fit)
        twin, episode = (
            make_augmenter(tentacle, WearSettings(), fitted).twin,
            tentacle.episodes[0].cut(0, 2000),
        )
        return twin.shift(episode, Fault("occlusion", "u1"), np.ones(2000), 0.5, np.random.default_rng(0))[
            :, 0
        ].std()

    assert effect(**{"segment1.valve_flow": 130.0}) > 1.3 * effect()


@pytest.mark.parametrize(
    ("text", "words"), [('{"format": 2}', "later release"), ("[]", "damaged"), ("", "damaged")]
)
def test_a_twin_file_that_cannot_be_read_is_refused(tmp_path, text, words):
    (tmp_path / "twin.json").write_text(text)
    with pytest.raises(InputError, match=words):
        FitFile.load(tmp_path / "twin.json")


def test_probes_combine_commands_only_as_the_logs_did_unless_their_ranges_are_stated():
    """Two antagonists, which never pull together."""
    pull = np.sin(np.arange(4000) / 7)
    commands = np.c_[pull.clip(min=0), (-pull).clip(min=0)]
    sample = Corpus(("x",), ("a", "b"), 20.0, ((),), (Episode("", pull[:, None], commands),))

    def most_together(**safe):
        limits = SafeLimits.of(sample, RecalibrateSettings(safe=safe))
        return max(each.sum(axis=1).max() for each in make_probes(sample.commands, limits, 200).values())

    assert 0.9 < most_together() <= 1.1
    assert most_together(a={"low": 0, "high": 1}) > 1.9


@pytest.mark.parametrize("gain", [1, 1000])
def test_a_function_in_the_wrong_units_is_not_used(gain, tmp_path):
    (tmp_path / "sim.py").write_text(
        "from tests.pulleys import np, robot\n"
        f"def respond(theta, commands, rng): return {gain} * theta[:, :1, None] * robot(commands)"
    )
    commands = pulleys.work(0, 3000)
    logs = Corpus(
        ("x", "y"), ("a", "b"), 20.0, ((), ()), (Episode("log", pulleys.robot(commands), commands),)
    )
    settings = RecalibrateSettings(simulator="sim.py:respond", parameters={"k": {"low": 0.9, "high": 1.1}})
    study = Study(settings, take_sample(logs, settings), tmp_path, 0)
    with pytest.raises(InputError, match=r"multiplied by 0\.00") if gain > 1 else nullcontext():
        study.require_fit(logs)
