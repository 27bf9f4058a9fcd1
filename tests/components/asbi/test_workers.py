"""Where simulations run, and what is left when a simulator crashes, hangs or is interrupted."""

import importlib
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from softgate.components.asbi import SimulatorWarning, progress, workers
from softgate.components.asbi.beliefs import Box
from softgate.components.asbi.journal import Journal
from softgate.components.asbi.progress import Meter, Progress, lines
from softgate.components.asbi.simulation import BlackBox, Runner
from softgate.components.asbi.workers import Workers
from softgate.edge.errors import InputError

BOX = Box.checked([0, 0, 1], [1, 1, 100], [False, False, True], [False, False, True])
Z = BOX.prior.sample(64, np.random.default_rng(1))
FIRST = BOX.theta(Z)[:, 0]


def run(runner, meter=None):
    runner.begin_step()
    black_box = BlackBox(runner, BOX, np.random.default_rng(0), meter=meter)
    return black_box.run(Z, np.ones(1)), black_box


def noisy(theta, action, rng):
    return rng.normal(theta, 0.1)


def befalling(fate, above):
    return lambda theta, action, rng: fate() if (theta[:, 0] > above).any() else theta


def test_the_simulations_are_the_same_here_by_a_mapper_and_on_any_number_of_workers(monkeypatch):
    def slow(theta, action, rng):
        time.sleep(0.3)
        return np.c_[rng.normal(theta, 0.1), np.full(len(theta), os.getpid())]

    def backwards(work, pieces):
        return list(map(work, pieces[::-1]))[::-1]

    monkeypatch.setattr(workers, "_WORTH_STARTING", 0)
    here, _ = run(Runner(noisy))
    np.testing.assert_array_equal(run(Runner(noisy, backwards))[0].x, here.x)
    for count in (1, 2):
        runner, used = Runner(slow, workers=Workers(count, None)), set()
        for _ in range(20):  # until the second worker has started, however busy the machine is
            runner.journal.settle()
            found, _ = run(runner)
            np.testing.assert_array_equal(found.x[:, :-1], here.x)
            if len(used := set(found.x[:, -1])) == count:
                break
        assert len(used - {os.getpid()}) == count


@pytest.mark.parametrize(
    ("fate", "words"),
    [
        (lambda: os._exit(3), "crashed with status 3"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "crashed with SIGKILL"),
        (lambda: time.sleep(600), "hung for 1 s"),
    ],
)
def test_a_row_that_crashes_or_hangs_is_named_and_costs_no_other(fate, words):
    runner = Runner(befalling(fate, np.sort(FIRST)[-2]), workers=Workers(1, 1.0))
    with pytest.warns(SimulatorWarning, match=rf"{words} with the parameters \[{FIRST.max():.6g}, "):
        kept, black_box = run(runner)
    assert black_box.failed == 1
    np.testing.assert_array_equal(kept.x[:, 0], np.delete(FIRST, FIRST.argmax()))


def test_a_hang_is_found_with_no_timeout_given(monkeypatch):
    monkeypatch.setattr(workers, "_LEAST_LIMIT_S", 0.5)
    runner = Runner(befalling(lambda: time.sleep(600), np.sort(FIRST)[-2]), workers=Workers(1, None))
    with pytest.warns(SimulatorWarning, match="hung"):
        assert run(runner)[1].failed == 1


def test_a_worker_that_is_killed_once_changes_nothing(tmp_path):
    def unlucky(theta, action, rng):
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return rng.normal(theta, 0.1)

    np.testing.assert_array_equal(
        run(Runner(unlucky, workers=Workers(1, None)))[0].x, run(Runner(noisy))[0].x
    )


@pytest.mark.filterwarnings("ignore::softgate.components.asbi.SimulatorWarning")
def test_after_too_many_crashes_it_stops_and_a_restart_repeats_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_MOST_CRASHES", 2)
    crashing = befalling(lambda: os._exit(1), np.sort(FIRST)[-3])
    with pytest.raises(InputError, match=r"has crashed 2 times.*parameters \[0\.9.*Mend it"):
        run(Runner(crashing, workers=Workers(1, None), journal=Journal(tmp_path)))
    repeated = []

    def mended(theta, action, rng):
        repeated.extend(theta[:, 0])
        return theta

    kept, _ = run(Runner(mended, journal=Journal(tmp_path)))
    dropped, last = np.sort(np.argsort(FIRST)[-2:])
    np.testing.assert_array_equal(kept.x[:, 0], np.delete(FIRST, dropped))
    assert FIRST[last] in repeated
    assert not set(repeated) & set(FIRST[: max(last - 16, dropped + 1)])


def test_a_damaged_file_of_the_journal_is_simulated_again(tmp_path):
    first, _ = run(Runner(noisy, journal=Journal(tmp_path)))
    min(tmp_path.iterdir()).write_bytes(b"PK\x03\x04 cut short")
    np.testing.assert_array_equal(run(Runner(noisy, journal=Journal(tmp_path)))[0].x, first.x)


def test_a_worker_sees_a_global_of_the_simulators_module_as_it_is_now(tmp_path, monkeypatch):
    (tmp_path / "own_rig.py").write_text("GAIN = 1\ndef simulate(theta, action, rng): return GAIN * theta")
    monkeypatch.syspath_prepend(tmp_path)
    rig = importlib.import_module("own_rig")
    runner = Runner(rig.simulate, workers=Workers(1, None))
    for rig.GAIN in (2, 3):
        runner.journal.settle()
        np.testing.assert_array_equal(run(runner)[0].x[:, 0], rig.GAIN * FIRST)


def test_what_cannot_be_pickled_runs_here_with_a_warning():
    lock = threading.Lock()

    def locked(theta, action, rng):
        with lock:
            return noisy(theta, action, rng)

    with pytest.warns(SimulatorWarning, match="cannot be sent to a worker.*lock"):
        found, _ = run(Runner(locked, workers=Workers(None, None)))
    np.testing.assert_array_equal(found.x, run(Runner(noisy))[0].x)


def test_a_wrong_shape_in_a_worker_is_the_same_error():
    with pytest.raises(InputError, match="returned the shape"):
        run(Runner(lambda theta, *_: theta.T, workers=Workers(1, None)))


def test_a_script_needs_no_main_guard_and_its_hung_worker_ends_with_it(tmp_path):
    (tmp_path / "script.py").write_text("""
import os, sys, time
import numpy as np
from softgate.components.asbi.batches import Batch
from softgate.components.asbi.simulation import Runner
from softgate.components.asbi.workers import Workers

def simulate(theta, action, rng):
    print(os.getpid(), "torch" in sys.modules, flush=True)
    time.sleep(600)

runner = Runner(simulate, workers=Workers(1, None))
runner.begin_step()
runner.run([Batch(np.ones((1, 1)), np.ones(1), (0,))], None)
""")
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as script:
        pid, heavy = script.stdout.readline().split()
        worker = psutil.Process(int(pid))
        script.kill()
    assert heavy == "False"
    for _ in range(100):
        try:
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    worker.kill()
    pytest.fail("The worker outlived its script.")


def test_the_time_left_follows_the_pace_and_lines_are_few(monkeypatch):
    clock, told, said = [0.0], [], []
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])

    def second_a_row(theta, action, rng):
        clock[0] += len(theta)
        return theta

    run(Runner(second_a_row), Meter(told.append, 2, "learning", 200))
    assert [each.seconds_left for each in told[1:]] == pytest.approx([200 - each.done for each in told[1:]])
    assert str(told[-1]) == "Round 2, learning: 64 of 200 simulations, about 2 min left"
    report = lines(said.append)
    for done in range(60):
        clock[0] += 1
        report(Progress(1, "choosing", done, 60, 60.0 - done))
    assert said == [f"Round 1, choosing: {n} of 60 simulations, about {60 - n} s left" for n in (5, 25, 45)]
