"""Simulators that misbehave, each in a process of the test's own."""

import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from softgate.components.twin import guard
from softgate.components.twin.guard import TwinError, guarded
from softgate.components.twin.interface import Parameter, Twin

SOUND, RAISES, EXITS, DIES, HANGS, MISSHAPEN, DIVERGES, TELLS_ID = range(8)


def faulty():
    """A sum of the commands, with noise. Its parameter says how it misbehaves. Local classes are pickled whole."""

    class Sums:
        def __init__(self, theta, rng):
            self.mode, self.rng, self.total = theta[:, :1], rng, np.zeros((len(theta), 1))

        def read(self):
            if self.mode.max() == MISSHAPEN:
                return self.total[:, 0]
            return np.where(self.mode == TELLS_ID, os.getpid(), self.total)

        def step(self, commands, wear):
            print("stepping")
            if (mode := self.mode.max()) == RAISES:
                raise KeyError("no mesh")
            if mode == EXITS:
                sys.exit("out of licences")
            if mode == DIES:
                os.kill(os.getpid(), signal.SIGKILL)
            if mode == HANGS:
                time.sleep(600)
            self.total += commands + self.rng.normal(size=self.total.shape) + self.rng.spawn(1)[0].normal()
            self.total[self.mode == DIVERGES] = np.inf

    class Faulty(Twin):
        rate_hz, commands, sensors = 10.0, ("u",), ("x",)

        def __init__(self):
            self.parameters = {"mode": Parameter(low=0, high=9)}

        def start(self, theta, rng):
            return Sums(theta, rng)

        def rollout(self, theta, commands, wear, rng):
            return (
                np.zeros((len(commands), 1))
                if theta.max() == MISSHAPEN
                else super().rollout(theta, commands, wear, rng)
            )

    return Faulty()


def run(twin, *modes, rng=None, stepped=False):
    rollout = Twin.rollout if stepped else type(twin).rollout
    theta, rng = np.array(modes, float)[:, None], rng or np.random.default_rng(0)
    return rollout(twin, theta, np.ones((4, 1)), np.zeros((4, 0)), rng)


def process_of(twin):
    return psutil.Process(int(run(twin, TELLS_ID)[0, 0, 0]))


@pytest.fixture(scope="module")
def twin():
    return guarded(faulty(), timeout_s=20)


def test_it_gives_the_same_results_and_uses_up_the_same_chance(twin, capfd):
    ours, theirs = np.random.default_rng(3), np.random.default_rng(3)
    results = [run(twin, SOUND, SOUND, rng=ours) for _ in range(2)] + [run(twin, SOUND, stepped=True)]
    assert capfd.readouterr() == ("", "")
    expected = [run(faulty(), SOUND, SOUND, rng=theirs) for _ in range(2)] + [run(faulty(), SOUND)]
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, wanted)


@pytest.mark.parametrize(
    ("mode", "stepped", "message"),
    [
        (RAISES, False, r"failed in `rollout` \(KeyError: 'no mesh'\)"),
        (RAISES, True, "failed in `step`"),
        (EXITS, False, "process ended in `rollout` .exit status 1; it last printed 'out of licences'"),
        (DIES, True, "process ended in `step` .Killed, signal 9"),
        (MISSHAPEN, False, r"returned the shape \(4, 1\). Return \(robots, ticks, sensors\) = \(2, 4, 1\)"),
        (MISSHAPEN, True, r"`read` returned the shape \(2,\). Return \(robots, sensors\) = \(2, 1\)"),
        (DIVERGES, False, "gave inf for x at 0.1 s, with mode = 6"),
        (DIVERGES, True, "gave inf for x at 0.1 s, with mode = 6"),
    ],
)
def test_a_failure_is_one_clear_error_and_the_next_call_works(twin, mode, stepped, message):
    with pytest.raises(TwinError, match=message):
        run(twin, SOUND, mode, stepped=stepped)
    np.testing.assert_array_equal(run(twin, SOUND), run(faulty(), SOUND))


def test_a_hang_is_told_from_the_speed_so_far_and_is_not_waited_for_again_and_again(monkeypatch):
    monkeypatch.setattr(guard, "_LEAST_S", 1.0)
    monkeypatch.setattr(guard, "_LOADING_S", 60.0)
    monkeypatch.setattr(guard, "_STRIKES", guard._HANG)
    twin = guarded(faulty())
    process = process_of(twin)
    for _ in range(2):
        with pytest.raises(TwinError, match=r"no answer in `rollout` within \d(\.\d+)? s.*twin.timeout_s"):
            run(twin, HANGS)
    assert not process.is_running()
    assert not twin.keeper.process.usable


def test_robots_that_were_lost_with_the_process_say_so(twin):
    robots = twin.start(np.zeros((1, 1)), np.random.default_rng(0))
    with pytest.raises(TwinError):
        run(twin, DIES)
    with pytest.raises(TwinError, match="Start them again"):
        robots.step(np.ones((1, 1)), np.zeros((1, 0)))


def test_gaps_are_passed_on_if_they_are_allowed():
    sound, gapped = run(guarded(faulty(), gaps=True), SOUND, DIVERGES)
    assert np.isfinite(sound).all()
    assert np.isnan(gapped[1:]).all()


def test_a_worker_starts_one_process_for_all_the_copies_that_it_is_sent(twin):
    assert len({process_of(pickle.loads(pickle.dumps(twin))).pid for _ in range(3)}) == 1


def test_the_process_ends_with_the_twin():
    twin = guarded(faulty())
    process = process_of(twin)
    del twin
    assert not process.is_running()


def test_a_hung_simulator_does_not_outlive_a_killed_softgate(tmp_path):
    (tmp_path / "twin.pickle").write_bytes(pickle.dumps(guarded(faulty())))
    code = f"""if True:
        import os, pickle, threading, numpy as np
        twin = pickle.loads(open("twin.pickle", "rb").read())
        run = lambda mode: twin.rollout(np.array([[mode]]), np.ones((2, 1)), np.ones((2, 0)), np.random.default_rng())
        print(int(run({TELLS_ID})[0, 0, 0]), flush=True)
        threading.Timer(0.2, os._exit, [0]).start()
        run({HANGS})"""
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    ).stdout
    deadline = time.monotonic() + 20
    with pytest.raises(psutil.NoSuchProcess):  # noqa: PT012
        while (status := psutil.Process(int(printed)).status()) and time.monotonic() < deadline:
            if status == psutil.STATUS_ZOMBIE:  # in a container, nobody may collect it
                raise psutil.NoSuchProcess(int(printed))
            time.sleep(0.05)


def test_it_steps_only_if_the_twin_does_and_refuses_what_cannot_be_sent():
    plain = Twin()
    plain.rate_hz, plain.commands, plain.sensors = 10.0, ("u",), ("x",)
    assert guarded(faulty()).steps
    assert not guarded(plain).steps
    plain.lock = threading.Lock()
    with pytest.raises(TwinError, match="cannot be sent to another process"):
        guarded(plain)


def test_an_error_names_the_line_of_the_users_file(tmp_path, monkeypatch):
    (tmp_path / "own_rod.py").write_text(
        "import numpy as np\n"
        "from softgate.components.twin.interface import Twin\n"
        "class Rod(Twin):\n"
        "    rate_hz, commands, sensors = 10.0, ['u'], ['x']\n"
        "    def rollout(self, *given): return np.linalg.inv(np.zeros((2, 2)))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(TwinError, match=r"LinAlgError: Singular matrix, at line 5 of own_rod\.py"):
        run(guarded(importlib.import_module("own_rod").Rod()), SOUND)
