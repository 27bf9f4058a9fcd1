"""The C library does what `Gate` does."""

import lzma
import math
from dataclasses import replace

import numpy as np
import pytest

from softgate.components.dynamics.envelope import with_coverage
from softgate.components.native import memory
from softgate.components.native.gate_file import pack_gate
from softgate.edge import Gate
from softgate.edge.runtime.bundle import Bundle
from tests.bellows import bellows_corpus, bellows_episode
from tests.components.native.c_gate import CGate
from tests.edge import robots
from tests.edge.model.test_rotations import training_logs
from tests.released.playing import HERE, gate_for
from tests.released.test_released_gates import CASES, RECORDS, rows_of
from tests.training import untrained_bundle
from tests.turntable import respelled, turntable

pytestmark = pytest.mark.slow


def run(gate, sensors, commands, **options):
    return [gate.step(row, commands[t - 1] if t else None, **options) for t, row in enumerate(sensors)]


def flat(decision):
    return [
        each
        for field in (*decision[:5], *(decision.suspect or ()), *(decision.notice or ()))
        for each in (field if isinstance(field, tuple) else [field])
    ]


def assert_alike(found, expected):
    for tick, (one, other) in enumerate(zip(found, expected, strict=True)):
        assert len(flat(one)) == len(flat(other)), (tick, one, other)
        for a, b in zip(flat(one), flat(other), strict=True):
            assert a == (pytest.approx(b, rel=2e-3, abs=1e-3) if isinstance(b, float) else b), (
                tick,
                one,
                other,
            )


def assert_both(gates, sensors, commands, **options):
    """Returns Python's decisions."""
    found, expected = (run(gate, sensors, commands, **options) for gate in gates)
    assert_alike(found, expected)
    return expected


def assert_same_forecast(gates, plan):
    (mean, std), expected = (gate.forecast(plan) for gate in gates)
    np.testing.assert_allclose((mean - expected[0]) / expected[1], 0, atol=2e-3)
    np.testing.assert_allclose(std, expected[1], rtol=1e-3)


def recorded(name):
    return rows_of("bellows", {"rows": name, "start": 0})


def state_of(gate, folder):
    gate.save_state(folder / "state.bin", native=True)
    return (folder / "state.bin").read_bytes()


@pytest.fixture
def gates(library, gate_file):
    return CGate(library, gate_file), gate_for("bellows")


@pytest.fixture
def gates_of(library, tmp_path):
    def both(bundle):
        bundle.save(tmp_path / "bundle")
        return CGate(library, pack_gate(tmp_path / "bundle")), Gate.load(tmp_path / "bundle")

    return both


@pytest.mark.parametrize(("robot", "name"), CASES)
def test_the_first_releases_bundles_and_states_decide_as_in_python(library, robot, name, tmp_path):
    case = RECORDS[robot]["cases"][name]
    gates = CGate(library, pack_gate(HERE / robot / "bundle")), gate_for(robot, case["state"])
    if case["state"]:
        assert gates[0].restore(state_of(gates[1], tmp_path)) == (memory.OK, 1)
    sensors, commands = rows_of(robot, case)
    assert_both(gates, sensors, commands)
    assert_same_forecast(gates, commands[:30])


def test_the_first_gate_file_and_packed_state_still_open(library, tmp_path):
    stored = {path.stem: lzma.decompress(path.read_bytes()) for path in (HERE / "bellows/native").iterdir()}
    gates = CGate(library, stored["gate.bin"]), gate_for("bellows")
    (tmp_path / "state").write_bytes(stored["latched.bin"])
    assert gates[0].restore(stored["latched.bin"]) == (memory.OK, 1)
    assert gates[1].restore_state(tmp_path / "state") is True
    assert assert_both(gates, *(each[1201:] for each in recorded("leak")))[0].suspect.kind == "leak"


@pytest.mark.parametrize(
    ("robot", "sensors", "commands"),
    [
        (robots.press, ("a", "b", "c"), ()),
        (robots.beam, ("a", "b", "c"), ()),
        (robots.arm, (*robots.MARKERS, "Druck ÷ 2"), ("u", "v")),
    ],
)
def test_the_charts_find_the_same_change(gates_of, robot, sensors, commands):
    gates, episode = gates_of(robots.bundle_for(robot, sensors, commands)), robot(30, 1800)
    episode.sensors[600:, -1] += np.linspace(0, 2 * episode.sensors[:, -1].std(), 1200)
    decisions = assert_both(gates, episode.sensors, episode.commands)
    assert (decisions[599].alarm, decisions[-1].alarm) == (False, True)
    assert decisions[-1].suspect.sensors
    assert gates[0].names(0) == sensors


def test_every_level_of_processor_that_runs_here_decides_alike(library, gate_file):
    expected = run(gate_for("bellows"), *recorded("leak"))
    for level in range(CGate(library, gate_file).level + 1):
        (gate := CGate(library, gate_file)).level = level
        assert_alike(run(gate, *recorded("leak")), expected)


def test_bad_readings_late_cycles_and_skipped_ticks(gates):
    (sensors, commands), rng, reasons = recorded("healthy"), np.random.default_rng(0), set()
    for t in range(1, len(sensors)):
        row, command, options = sensors[t].copy(), commands[t - 1].copy(), {}
        match t % 50 == 0 and rng.integers(6):
            case 1:
                row[rng.integers(4)] = rng.choice([math.nan, math.inf, -1e300, 400.0])
            case 2:
                command = (None, [math.nan, 5.0], [1e9, 5.0])[t // 50 % 3]
            case 3:
                options["elapsed_ms"] = rng.choice([60.0, 90.0, math.nan])
            case 4 | 5:
                options["skipped"] = int(rng.choice([1, 3, 500]))
        found, expected = (gate.step(row, command, **options) for gate in gates)
        assert_alike([found], [expected])
        reasons.add(expected.reason)
    assert {"late", "slow", "bad_input", "warming_up"} <= reasons


def test_a_budget_and_fixed_intervals(library, gate_file):
    gates = CGate(library, gate_file), Gate.load(HERE / "bellows/bundle", budget_ms=10, recalibrate=False)
    assert [gates[0].call("set_budget", each) for each in (10.0, 0.0, math.nan)] == [
        0,
        *[memory.BAD_VALUE] * 2,
    ]
    gates[0].call("set_recalibration", 0)
    sensors, commands = recorded("leak")
    assert {each.reason for each in assert_both(gates, sensors, commands, elapsed_ms=6.0)} >= {"slow"}
    assert_same_forecast(gates, commands[:20])


def test_a_reset_keeps_the_alarm_and_an_acknowledgement_clears_it(gates):
    assert assert_both(gates, *recorded("leak"))[-1].suspect.kind == "leak"
    for call, alarm in (("reset", True), ("acknowledge", False)):
        for gate in gates:
            getattr(gate, call)()
        assert assert_both(gates, *(each[:200] for each in recorded("healthy")))[0].alarm is alarm


def test_a_forecast_changes_no_later_decision(library, gate_file):
    (sensors, commands), (one, other) = recorded("leak"), (CGate(library, gate_file) for _ in range(2))
    for row, command in zip(sensors[1:], commands, strict=False):
        one.forecast(commands[:3])
        assert one.step(row, command) == other.step(row, command)


def test_gates_side_by_side_share_nothing(library, gate_file):
    logs = [[each[:900] for each in recorded(name)] for name in ("frozen", "healthy")]
    alone, both = (
        [run(CGate(library, gate_file), *log) for log in logs],
        [CGate(library, gate_file) for _ in logs],
    )
    for t in range(900):
        for gate, (sensors, commands), expected in zip(both, logs, alone, strict=True):
            assert gate.step(sensors[t], commands[t - 1] if t else None) == expected[t]
    assert [each[-1].alarm for each in alone] == [True, False]
    assert both[0].bundle.tobytes() == gate_file


def test_context_holds_until_it_is_given_again(gates_of):
    def logs(seeds):
        plain = bellows_corpus(seeds, 1500)
        episodes = [
            replace(e, commands=np.c_[e.commands, [i % 2] * len(e)]) for i, e in enumerate(plain.episodes)
        ]
        return replace(plain, commands=(*plain.commands, "kg"), context=("kg",), episodes=tuple(episodes))

    bundle = untrained_bundle(logs(range(4)), logs([10, 11]))
    gates = gates_of(replace(bundle, model=with_coverage(bundle.model, logs(range(4)))))
    assert [gates[0].names(kind) for kind in range(4)] == [gates[1].sensors, ("a", "b"), ("kg",), ()]
    episode, modes = bellows_episode(20, 300), []
    for context in (None, [1.0], None, [math.nan], [40.0]):
        for gate in gates:
            gate.reset()
            gate.step(episode.sensors[0], context=context)
        modes.append("trust" in {each.mode for each in assert_both(gates, episode.sensors, episode.commands)})
        assert_same_forecast(gates, episode.commands[:10])
    assert modes == [False, True, True, True, False]


def test_rotations_are_followed_however_they_are_spelled(gates_of, tmp_path_factory):
    logs = training_logs(tmp_path_factory.mktemp("logs"), respelled)
    halves = (replace(logs, episodes=each) for each in (logs.episodes[:2], logs.episodes[2:]))
    gates, frame = gates_of(untrained_bundle(*halves)), respelled(turntable(40, seed=9), 0)
    sensors, commands = (frame[list(names)].to_numpy() for names in (gates[1].sensors, gates[1].commands))
    assert assert_both(gates, sensors[:900], commands)[-1].mode == "trust"
    assert_same_forecast(gates, commands[899:950])


def test_offsets_tare_a_remounted_robot_and_clear_its_alarm(gates):
    (sensors, commands), (c_gate, _) = recorded("remounted"), gates
    assert run(c_gate, sensors, commands)[-1].suspect.kind == "setup_changed"
    for refused in ([1.0, 0, 0.4, -0.1], [0, 0, math.nan, 0]):
        assert c_gate.call("set_offsets", refused) == memory.BAD_VALUE
        assert c_gate.offsets == [0] * 4
    assert c_gate.call("set_offsets", c_gate.offsets) == memory.OK
    assert c_gate.step(sensors[-1], commands[-2]).alarm
    assert c_gate.call("set_offsets", [0, 0, 0.4, -0.1]) == memory.OK
    decisions = run(c_gate, sensors, commands)
    assert c_gate.offsets == [0, 0, 0.4, -0.1]
    assert not any(each.alarm for each in decisions)
    assert np.mean([each.mode == "trust" for each in decisions]) > 0.9


def test_offsets_do_not_clear_wear(gates):
    run(gates[0], *recorded("leak"))
    assert gates[0].call("set_offsets", [0, 0, 0.4, -0.1]) == memory.OK
    assert gates[0].step(recorded("leak")[0][0]).suspect.kind == "leak"


def test_a_tare_with_a_rotation_comes_with_a_state(gates_of, tmp_path):
    gates = gates_of(robots.bundle_for(robots.arm, (*robots.MARKERS, "p"), ("u", "v"), robots.MARKERS))
    episode, turn = robots.arm(30, 1500), np.array([[1, 0.05], [-0.05, 1]]) / math.hypot(1, 0.05)
    episode.sensors[:, :4] = (episode.sensors[:, :4].reshape(-1, 2) @ turn + [3, -2]).reshape(-1, 4)
    gates[1].tare(episode.sensors[:900], episode.commands[:900])
    assert abs(gates[1].engine.tare.turn[0, 1]) > 0.02
    assert gates[0].restore(state_of(gates[1], tmp_path)) == (memory.OK, 1)
    gates[1].restore_state(tmp_path / "state.bin")
    assert_both(gates, episode.sensors, episode.commands)
    assert_same_forecast(gates, episode.commands[:15])

    (tmp_path / "from_c.bin").write_bytes(gates[0].save())
    (fresh := Gate(gates[1].engine.bundle)).restore_state(tmp_path / "from_c.bin")
    np.testing.assert_allclose(fresh.engine.tare.turn, gates[1].engine.tare.turn, atol=1e-12)
    assert fresh.offsets == pytest.approx(gates[1].offsets)


@pytest.mark.parametrize(("log", "stop"), [("leak", 391), ("leak", 1201), ("frozen", 800)])
def test_python_and_c_go_on_from_what_c_saved(library, gate_file, gates, log, stop, tmp_path):
    sensors, commands = recorded(log)
    assert_both(gates, sensors[:stop], commands)
    (tmp_path / "state.bin").write_bytes(state := gates[0].save())
    gates[1].save_state(tmp_path / "state.json")
    from_c, from_python, c_gate = gate_for("bellows"), gate_for("bellows"), CGate(library, gate_file)
    assert from_c.restore_state(tmp_path / "state.bin") is True
    assert from_python.restore_state(tmp_path / "state.json") is True
    assert c_gate.restore(state) == (memory.OK, 1)
    expected = assert_both((c_gate, from_python), sensors[stop:], commands[stop:])
    assert_alike(run(from_c, sensors[stop:], commands[stop:]), expected)
    unrestored = run(gate_for("bellows"), sensors[stop:], commands[stop:])
    assert [each.alarm for each in unrestored] != [each.alarm for each in expected]


def test_another_bundle_takes_the_alarm_and_the_tare_alone(gates, gates_of):
    last = run(gates[0], *recorded("leak"))[-1]
    gates[0].call("set_offsets", [0, 0, 0.1, 0])
    old = Bundle.load(HERE / "bellows/bundle")
    new, _ = gates_of(replace(old, thresholds=old.thresholds.moved(7.0, 9.0, old.thresholds.easing)))
    assert new.restore(gates[0].save()) == (memory.OK, 0)
    assert new.step(recorded("leak")[0][0]).suspect == last.suspect
    assert new.offsets == [0, 0, 0.1, 0]


def test_an_alarm_on_another_robots_part_is_refused(library, gates):
    run(gates[0], *recorded("leak"))
    other = CGate(library, pack_gate(HERE / "uncommanded/bundle"))
    assert other.restore(gates[0].save())[0] == memory.UNKNOWN_PART


def test_an_alarm_can_be_raised_for_a_state_that_was_lost(gates, library, gate_file):
    gates[0].call("raise_alarm")
    (restarted := CGate(library, gate_file)).restore(gates[0].save())
    decision = restarted.step(recorded("healthy")[0][0])
    assert decision.alarm
    assert set(decision.suspect) == {None}
