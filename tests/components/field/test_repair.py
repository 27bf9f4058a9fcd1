from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from softgate.components.field.repair import Repair, _answer, check_repair
from softgate.edge import Fault, InputError, Suspect
from tests.bellows import bellows_episode
from tests.remounting import moved, on_a_rig

pytestmark = pytest.mark.slow

LEAK, STIFF = Fault("leak", "a"), Fault("stiffness", "a")


@pytest.mark.parametrize(
    ("repair", "fault", "severity", "gain", "answer"),
    [
        (Repair(LEAK), None, 0, 1, "restored"),
        (Repair(LEAK), LEAK, 0.4, 1, "still faulty"),
        (Repair(LEAK, replaced=True), LEAK, 2.0, 1, "still faulty"),
        (Repair(LEAK), Fault("leak", "b"), 0.6, 1, "still faulty"),
        (Repair(STIFF), STIFF, 0.6, 1, "still faulty"),
        (Repair(LEAK, replaced=True), STIFF, -0.6, 1, "changed"),
        (Repair(None, replaced=True), STIFF, -0.6, 1, "still faulty"),
        (Repair(LEAK), None, 0, -1, "changed"),
    ],
)
def test_a_remounted_robot_is_judged_by_what_is_left(bellows, repair, fault, severity, gain, answer):
    log = moved(bellows_episode(50, 1500, fault, severity), (0.2, 0.1), gain)
    assert check_repair(on_a_rig(bellows), [log], repair, {}).answer == answer


def test_the_mended_fault_is_found_within_the_margin_that_other_faults_get(bellows):
    bundle, log = deepcopy(on_a_rig(bellows)), bellows_episode(50, 1500, LEAK, 0.45)
    bundle.thresholds.faults.margin[:], bundle.thresholds.faults.run_margin[:] = 0.55, 0.55
    bundle.thresholds.charts.charts.gain[:] = 0.0
    assert check_repair(bundle, [log], Repair(LEAK), {}).answer == "still faulty"
    with pytest.raises(InputError, match="finds no lasting change, but trusts only"):
        check_repair(bundle, [log], Repair(None), {})


def test_a_log_in_which_wear_could_not_show_gets_no_answer(bellows):
    usual = bellows_episode(51, 1500).commands
    for commands, cause in (
        (usual[:900], "takes 120 s"),
        (np.c_[np.full(1500, 50.0), usual[:, 1]], "command a hardly moves"),
        (usual + 120, "cannot judge"),
    ):
        log = bellows_episode(51, len(commands), commands=commands)
        with pytest.raises(InputError, match=cause):
            check_repair(on_a_rig(bellows), [log], Repair(LEAK), {})


def test_only_some_kinds_are_put_down_to_a_new_part():
    assert _answer(Suspect(*STIFF), Repair(STIFF, replaced=True)) == "changed"
    assert _answer(Suspect("backlash", "a"), Repair(Fault("backlash", "a"), replaced=True)) == "still faulty"
    assert _answer(Suspect("dry", None), Repair(Fault("dry", None), replaced=True)) == "still faulty"


@pytest.mark.parametrize(("severity", "answer"), [(0.6, "still faulty"), (-0.6, "changed")])
def test_a_new_part_is_no_excuse_for_what_raised_the_alarm(bellows, severity, answer):
    repair = Repair(STIFF, replaced=True, recording=[bellows_episode(52, 1500, STIFF, 0.8)])
    log = bellows_episode(50, 1500, STIFF, severity)
    assert check_repair(on_a_rig(bellows), [log], repair, {}).answer == answer


@pytest.mark.parametrize(("gain", "answer"), [(1.2, "still faulty"), (0.8, "changed")])
def test_a_fault_of_no_known_kind_is_known_by_its_recording(bellows, gain, answer):
    def scaled(seed, gain):
        episode = bellows_episode(seed, 1500)
        return replace(episode, sensors=episode.sensors * [gain, 1, 1, 1])

    bundle = on_a_rig(bellows)
    unnamed = replace(bundle, thresholds=replace(bundle.thresholds, claims={}))
    found = check_repair(unnamed, [scaled(50, gain)], Repair(None, recording=[scaled(52, 1.3)]), {})
    assert (found.suspect.kind, found.answer) == (None, answer)


def test_a_restored_robot_is_told_the_faintest_wear_that_would_have_shown(bellows):
    def check(severity, augmenter=bellows.augmenter):
        return check_repair(
            on_a_rig(bellows), [bellows_episode(50, 1500, LEAK, severity)], Repair(LEAK), {}, augmenter
        )

    of, size = check(0.0).faintest
    assert (of, check(0.0, None).faintest.of) == ("fault", "gain")
    assert [check(factor * size).answer for factor in (0.25, 2.0)] == ["restored", "still faulty"]
