"""The library on other processors, under QEMU. `make emulated` installs what these need."""

import numpy as np
import pytest

from softgate.components.benchmark.replay import replay
from softgate.components.logs.episodes import Episode
from softgate.components.native.export import export_c
from softgate.components.native.targets import AARCH64, CORTEX_M7, X86_64
from softgate.edge import Gate
from tests.components.native.players import agreement, build, play
from tests.edge import robots
from tests.released.playing import HERE, gate_for
from tests.released.test_released_gates import RECORDS, rows_of

pytestmark = pytest.mark.extended
PROCESSORS = [(AARCH64, "cortex-a53"), (CORTEX_M7, None), (X86_64, "qemu64"), (X86_64, "Haswell")]


@pytest.mark.parametrize(("target", "cpu"), PROCESSORS)
@pytest.mark.parametrize("robot", RECORDS)
def test_the_vectors_pass_and_each_cycle_is_as_in_python(robot, target, cpu, tmp_path):
    export_c(HERE / robot / "bundle", tmp_path, target)
    build(tmp_path, "player", target)
    assert len(play(tmp_path, [], target, cpu=cpu).cycles) == 0
    for name, case in RECORDS[robot]["cases"].items():
        gate, episodes = gate_for(robot, case["state"]), [Episode(name, *rows_of(robot, case))]
        played = play(tmp_path, episodes, target, case["state"] and gate, cpu)
        assert agreement(played, replay(gate, episodes)) == (len(episodes[0]), True), name


@pytest.mark.parametrize(("target", "cpu"), PROCESSORS)
def test_the_charts_find_the_same_change(target, cpu, tmp_path):
    robots.bundle_for(robots.press, ("a", "b", "c")).save(tmp_path / "bundle")
    export_c(tmp_path / "bundle", tmp_path, target)
    build(tmp_path, "player", target)
    episode = robots.press(30, 1800)
    episode.sensors[600:, 2] += np.linspace(0, 2 * episode.sensors[:, 2].std(), 1200)
    played = play(tmp_path, [episode], target, cpu=cpu)
    assert agreement(played, replay(Gate.load(tmp_path / "bundle"), [episode])) == (1800, True)
    assert played.suspects
