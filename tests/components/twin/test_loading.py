"""From the `twin` section to a twin with the logs' channels, and from there to worn logs."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.samples import draw_pairs, draw_ramps, make_copies
from softgate.components.augmentation.sensor_noise import SensorNoise
from softgate.components.augmentation.settings import WearSettings
from softgate.components.logs.episodes import Corpus, Episode, Origin
from softgate.components.recalibration.carry_over import Carrier
from softgate.components.twin.fit_file import Acceptance, Fit
from softgate.components.twin.interface import Twin
from softgate.components.twin.loading.fitted import fit_twin
from softgate.components.twin.loading.matched import Matched
from softgate.components.twin.loading.settings import TwinSettings
from softgate.components.twin.loading.sources import digest_of, files_of, load_twin
from softgate.components.twin.loading.verdict import judge
from softgate.components.twin.loading.wear_check import StatedWear
from softgate.edge.errors import InputError
from softgate.edge.faults import Fault
from tests import pulleys

RNG = np.random.default_rng
TESTS = Path(pulleys.__file__).parent
NAMED = TwinSettings(simulator="pulleys.py:Pulleys")
PARTS = WearSettings(parts={"left": {"command": "tendon_a"}, "right": {"command": "tendon_b"}})
COMMANDS = pulleys.work(0, 6000)
STATED = StatedWear({"left": "tendon_a", "right": "tendon_b"}, {"stiffness": 0.25})
HEALTHY = Episode("log", pulleys.robot(COMMANDS), COMMANDS)
LOGS = Corpus(("x", "y"), ("tendon_a", "tendon_b"), pulleys.RATE_HZ, ((), ()), (HEALTHY,))


def fit_of(*rows):
    draws = [dict(zip(pulleys.Pulleys.parameters, row[:3], strict=False)) for row in rows]
    return Fit(recalibration=2, simulator=NAMED.name, draws=draws)


@pytest.fixture(scope="module")
def fitted():
    return fit_twin(NAMED, LOGS, TESTS, fit_of(pulleys.TRUTH))


class Counted(Twin):
    """Adds up the ticks that it simulates."""

    def __init__(self):
        self.inner, self.ticks = load_twin(NAMED, LOGS, TESTS, guard=False), 0
        vars(self).update(
            {
                key: getattr(self.inner, key)
                for key in ("rate_hz", "commands", "sensors", "parameters", "faults")
            }
        )

    def rollout(self, theta, commands, wear, rng):
        self.ticks += len(commands)
        return self.inner.rollout(theta, commands, wear, rng)


def test_it_has_the_logs_channels_whether_rolled_out_stepped_or_pickled(fitted):
    theta, commands, wear = np.array([pulleys.TRUTH]), COMMANDS[:40], np.zeros((40, 2))
    (readings,) = fitted.twin.rollout(theta, commands, wear, RNG(0))
    np.testing.assert_allclose(readings, HEALTHY.sensors[:40], atol=0.06)
    copy = pickle.loads(pickle.dumps(load_twin(NAMED, LOGS, TESTS, guard=False)))
    for twin in (fitted.twin, copy):
        robots = twin.start(theta, RNG(0))
        for tick in range(39):
            robots.step(commands[tick : tick + 1], wear[:1])
        np.testing.assert_array_equal(robots.read()[0], readings[-1])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("rate_hz = 50.0", "runs at 50 Hz, and the control rate is 20 Hz"),
        ("rate_hz = None", "no `rate_hz`"),
        ("commands = ['pull']", "takes pull, and the logs' commands are tendon_a, tendon_b"),
        ("sensors = ['x']", "does not give y"),
        ("sensors = 'xy'", "not a list of distinct names"),
        ("parameters = {'k': (0, 1)}", "should be like"),
        ("faults = [Fault('rust', 'left')]", "the kinds under wear.limits are leak"),
        ("faults = [Fault('delay', 'left')]", "delay is of the whole robot"),
        ("start = Twin.start", "neither `rollout` nor `start`"),
        ("def __init__(self, size): ...", "calling it with twin.arguments fails .TypeError"),
        ("def __new__(cls): return 3", "Make it a subclass"),
        ("1 / 0", "does not load .ZeroDivisionError"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, body, words):
    (tmp_path / "sim.py").write_text(f"from tests.pulleys import *\nclass Mine(Pulleys):\n    {body}\n")
    with pytest.raises(InputError, match=f"params.yaml: twin.simulator is sim.py:Mine, but .*{words}"):
        load_twin(TwinSettings(simulator="sim.py:Mine"), LOGS, tmp_path)


@pytest.mark.parametrize(
    ("section", "words"),
    [
        (
            {
                "simulator": "a.py:A",
                "mjcf": {"file": "a.xml", "actuators": {"u": "u"}, "sensors": {"x": "x"}},
            },
            "both",
        ),
        ({"simulator": "arm.xml"}, "goes under mjcf"),
        ({"arguments": {"size": 1}}, "of your own"),
    ],
)
def test_the_section_names_one_twin(section, words):
    with pytest.raises(ValidationError, match=words):
        TwinSettings(**section)


def test_its_digest_follows_its_code_its_data_and_its_arguments_and_nothing_else(tmp_path):
    shutil.copy(pulleys.__file__, tmp_path)
    (tmp_path / "meshes").mkdir()
    for name, text in {
        "sim.py": "from pulleys import Pulleys",
        "meshes/tip.obj": "v",
        "plots.py": "",
    }.items():
        (tmp_path / name).write_text(text)
    named = TwinSettings(simulator="sim.py:Pulleys", files=["meshes"])
    assert [path.name for path in files_of(named, tmp_path)] == ["sim.py", "pulleys.py", "meshes"]
    digests = [digest_of(named, tmp_path)]
    for name in ("plots.py", "pulleys.py", "meshes/tip.obj"):
        (tmp_path / name).write_text("# edited")
        digests.append(digest_of(named, tmp_path))
    digests += [
        digest_of(named.model_copy(update=each), tmp_path)
        for each in ({"budget_s": 9}, {"arguments": {"gain": 2}})
    ]
    assert [digests.index(each) for each in digests] == [0, 0, 2, 3, 3, 5]


def test_a_package_outside_the_workspace_is_watched_too(tmp_path, monkeypatch):
    texts = {
        "__init__.py": "",
        "finger.py": "import numpy, json\nfrom . import skin",
        "skin.py": "",
        "plots.py": "",
    }
    (lab := tmp_path / "elsewhere" / "own_lab").mkdir(parents=True)
    for name, text in texts.items():
        (lab / name).write_text(text)
    (root := tmp_path / "workspace").mkdir()
    (root / "sim.py").write_text("from own_lab.finger import make")
    monkeypatch.syspath_prepend(lab.parent)
    for name in ("own_lab.finger:make", "sim.py:make"):
        found = {path.name for path in files_of(TwinSettings(simulator=name), root)}
        assert found - {"sim.py"} == {"__init__.py", "finger.py", "skin.py"}


def test_draws_come_from_its_own_posterior_or_else_lie_around_the_guesses(fitted):
    two = replace(fitted, fit=fit_of([0.5, 1, 0.2], [2, 1, 0.4], [2.1, 1, 0.4]))
    theta = two.draw(500, RNG(0))
    assert set(theta[:, 0]) == {0.5, 2, 2.1}
    assert np.ptp(theta[:, 3]) > 0.035
    assert two.typical.tolist() == [2, 1, 0.4, 0]
    theta = fit_twin(NAMED, LOGS, TESTS, two.fit.model_copy(update={"simulator": "other.py:Twin"})).draw(
        2000, RNG(0)
    )
    np.testing.assert_allclose(np.median(theta[:, :3], axis=0), [1, 1, 0.3], rtol=0.02)
    assert 0.1 < np.log(theta[:, 0]).std() < 0.2


def test_the_posterior_is_judged_and_gives_way_to_guesses_that_fit_better(fitted):
    assert (judge(fitted, LOGS, "", STATED).fits, judge(fitted, LOGS, "", STATED).recalibration) == (True, 2)
    stale = judge(replace(fitted, fit=fit_of([4, 4, 0.1])), LOGS, "", STATED)
    assert (stale.fits, stale.recalibration) == (True, None)
    wrong = judge(
        fit_twin(NAMED.model_copy(update={"arguments": {"gain": 1000}}), LOGS, TESTS), LOGS, "", STATED
    )
    assert not wrong.fits
    assert "nothing is claimed" in str(wrong)


@pytest.mark.parametrize(("part", "worn"), [("left", [1, 0]), ("right", [0, 1]), (None, [1, 1])])
@pytest.mark.parametrize("onset", [0, 100])
def test_wear_from_the_twin_is_near_the_robots_own(fitted, part, worn, onset):
    healthy, severity = HEALTHY.cut(0, 300), 1.0 * (np.arange(300) >= onset)
    copy = make_augmenter(LOGS, PARTS, fitted).wear(healthy, Fault("stiffness", part), severity, RNG(0))
    wear = np.outer(np.pad(severity, (0, 5700)), worn) * PARTS.limits.stiffness
    truth = pulleys.robot(COMMANDS, wear)[:300]
    assert np.std((copy.sensors - truth)[20:]) < 0.1 * np.std((healthy.sensors - truth)[20:])
    np.testing.assert_array_equal(copy.sensors[: onset + bool(onset)], healthy.sensors[: onset + bool(onset)])
    np.testing.assert_array_equal(copy.commands, healthy.commands)


def test_what_the_twin_cannot_show_comes_from_the_logs(fitted):
    with_twin, without = make_augmenter(LOGS, PARTS, fitted), make_augmenter(LOGS, PARTS)
    assert with_twin.faults == without.faults
    assert {each.kind for each in with_twin.faults if with_twin.truth_of(each) == "twin"} == {"stiffness"}
    one, other = (
        each.wear(HEALTHY, Fault("backlash", "left"), np.ones(6000), RNG(0)) for each in (with_twin, without)
    )
    assert one.made_up
    np.testing.assert_array_equal(one.commands, other.commands)


def test_a_kind_is_validated_on_the_twin_only_if_it_shows_it_in_every_part(fitted):
    assert make_augmenter(LOGS, PARTS, fitted).truth_of_kind("stiffness") == "twin"
    twin = Counted()
    twin.faults = twin.faults[:1]
    assert (
        make_augmenter(LOGS, PARTS, replace(fitted, twin=twin)).truth_of_kind("stiffness") == "augmentation"
    )


def test_wear_that_the_twin_lists_and_ignores_is_refused(fitted):
    class Forgetful(Counted):
        def rollout(self, theta, commands, wear, rng):
            return super().rollout(theta, commands, wear * [1, 0], rng)

    with pytest.raises(InputError, match="lists stiffness in right, but that changed no reading"):
        list(make_copies(make_augmenter(LOGS, PARTS, replace(fitted, twin=Forgetful())), LOGS, 10, 24, 0))


def test_its_parts_must_be_known(fitted):
    with pytest.raises(InputError, match="left is neither a command nor under wear"):
        make_augmenter(LOGS, WearSettings(), fitted)
    twin = Counted()
    twin.parts, twin.faults = {"left": "tendon_a"}, (Fault("leak", "left"), Fault("delay", None))
    augmenter = make_augmenter(LOGS, WearSettings(), replace(fitted, twin=twin))
    shown = [each for each in augmenter.faults if augmenter.truth_of(each) == "twin"]
    assert shown == [Fault("leak", "tendon_a"), Fault("delay", None)]


@pytest.mark.parametrize(
    "examples",
    [
        lambda augmenter, logs: make_copies(augmenter, logs, 10, None, 0),
        lambda augmenter, logs: draw_pairs(augmenter, logs, 2000, 10, RNG(0)),
        lambda augmenter, logs: draw_ramps(augmenter, logs, 12, RNG(0)),
    ],
    ids=["copies", "pairs", "ramps"],
)
def test_a_set_of_examples_keeps_to_the_budget_however_long_the_logs(fitted, examples):
    twin, settings = Counted(), NAMED.model_copy(update={"budget_s": 750})
    logs = replace(LOGS, episodes=(Episode("", np.tile(HEALTHY.sensors, (4, 1)), pulleys.work(1, 24_000)),))
    assert list(examples(make_augmenter(LOGS, PARTS, replace(fitted, twin=twin, settings=settings)), logs))
    assert 0.3 * 750 < twin.ticks / twin.rate_hz <= 750


def test_logs_are_carried_over_with_the_twin_as_it_was_accepted():
    before = dict(zip(pulleys.Pulleys.parameters, pulleys.TRUTH, strict=True))
    change = Acceptance(
        recalibration=1,
        simulator=NAMED.name,
        twin=NAMED.model_dump(),
        before=before,
        after=before | {"stiffness_b": 1.6 * 0.9},
        logs=["ab" * 32],
    )
    logged = replace(HEALTHY, origin=Origin("ab" * 32, 0, 6000, np.arange(6000)))
    carried, truth = Carrier([change], LOGS, TESTS)(logged).sensors, pulleys.robot(COMMANDS, (0, 0.6))
    assert np.std(carried - truth) < 0.1 * np.std(HEALTHY.sensors - truth)


def test_the_twins_readings_get_the_logs_noise_grid_and_holds(fitted):
    slow = np.sin(np.arange(6000)[:, None] / [40, 90])
    sensors = RNG(0).normal(slow, [0.02, 0.005])
    sensors[:, 0], sensors[:, 1] = np.round(sensors[:, 0], 2), sensors[::4, 1].repeat(4)
    noise = SensorNoise.of(replace(LOGS, episodes=(Episode("", sensors, COMMANDS),)))
    np.testing.assert_allclose(
        [noise.std, noise.step, noise.interval], [[0.02, 0.005], [0.01, 0], [1, 4]], rtol=0.1
    )
    robots, stepped = noise.on(fitted.twin.start(fitted.draw(50, RNG(0)), RNG(0)), RNG(0)), []
    for _ in range(40):
        stepped.append(robots.read() - robots.truth() * [1, 0])
        robots.step(np.zeros((50, 2)), np.zeros((50, 2)))
    for logged in (np.stack(stepped, axis=1), noise.added(np.zeros((50, 40, 2)), RNG(0))):
        assert logged[..., 0].std() == pytest.approx(0.02, rel=0.1)
        np.testing.assert_allclose(logged[..., 0], logged[..., 0].round(2), atol=1e-9)
        assert np.flatnonzero(np.diff(logged[0, :, 1])).tolist() == list(range(3, 39, 4))


def test_the_noise_is_measured_though_the_commands_jump(fitted):
    np.testing.assert_allclose(
        SensorNoise.of(LOGS, fitted.twin, fitted.typical).std, pulleys.NOISE, rtol=0.25
    )


@pytest.mark.parametrize(
    ("mixing", "words"),
    [
        ([[1, 0], [0, 1]], "fits the logs"),
        ([[0, 1], [1, 0]], "answers tendon_b"),
        ([[1, 0], [0, -1]], "move further"),
    ],
)
def test_wear_in_the_wrong_part_or_of_the_wrong_sign_does_not_pass(fitted, mixing, words):
    class Miswired(pulleys.Pulleys):
        def rollout(self, theta, commands, wear, rng):
            return super().rollout(theta, commands, wear @ mixing, rng)

    verdict = judge(replace(fitted, twin=Matched(Miswired(), {}, LOGS, "")), LOGS, "", STATED)
    assert words in verdict.why
    assert verdict.fits == (words == "fits the logs")
