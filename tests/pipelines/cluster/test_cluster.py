"""Work spread over real Dask worker processes, some of which are killed."""

import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from softgate.components.benchmark.closed_loop.results import THREE_WAY
from softgate.components.benchmark.closed_loop.simulate import compare, ruled_by
from softgate.components.compute.settings import ComputeSettings
from softgate.components.compute.workers import in_turn
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.recalibration.study import Study
from softgate.components.twin.course import TUNING
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.loading.user_code import Function
from softgate.components.twin.tasks import StandInCourse
from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.cluster import workers
from softgate.pipelines.cluster.mapper import spreading
from tests import lagging
from tests.cluster import Cluster, until
from tests.training import untrained_bundle

slow, extended = pytest.mark.slow, pytest.mark.extended


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as started:
        yield started


def on(cluster, folder=None, **settings):
    return spreading(ComputeSettings(scheduler=cluster.address, **settings), in_turn, folder)


@slow
@pytest.mark.extended
def test_a_users_simulator_gives_the_same_posterior_though_a_worker_is_killed(cluster, tmp_path):
    (tmp_path / "sim.py").write_text(
        "import os, lagging\n"
        "def respond(*given):\n"
        f"    open({str(tmp_path)!r} + f'/{{os.getpid()}}.pid', 'w').close()\n"
        "    return lagging.respond(*given)\n"
    )
    shutil.copy(lagging.__file__, tmp_path)
    commands = np.repeat(np.random.default_rng(0).uniform(-1, 1, (60, 1)), 10, axis=0)
    sample = Corpus(
        ("x1", "x2"), ("u",), 20.0, ((), ()), (Episode("", lagging.weakened(commands), commands),)
    )
    settings = RecalibrateSettings(
        simulator="sim.py:respond", parameters=lagging.PARAMETERS, simulations=1000
    )

    def learn(mapper):
        study = Study(settings, sample, tmp_path, 0, mapper)
        probe = study.rig.probes[study.rig.name_of(study.present.ask())]
        done = study.learn_probe(Episode("", lagging.weakened(probe), probe))
        return done, study.present.sample(100).tolist()

    cluster.have(2)
    both = {each.pid for each in cluster.workers.values()}

    def took_part():
        return {int(path.stem) for path in tmp_path.glob("*.pid")}

    with on(cluster, tmp_path) as mapper, cluster.losing_one(lambda: took_part() >= both):
        spread = learn(mapper)
    assert spread == learn(in_turn)
    assert spread[0].explained


@slow
@pytest.mark.extended
def test_a_worker_forgets_the_simulator_that_it_loaded_before(cluster, tmp_path):
    cluster.have(2)
    for robot, gain in (("a", 2), ("b", 3), ("a", 40)):
        (folder := tmp_path / robot).mkdir(exist_ok=True)
        (folder / "gains.py").write_text(f"GAIN = {gain}\n")
        (folder / "offset.txt").write_text("1")
        (folder / "sim.py").write_text(
            "import gains\nf = lambda x: gains.GAIN * x + int(open('offset.txt').read())"
        )
        with on(cluster, folder) as mapper:
            assert mapper(Function("sim.py:f", folder, ""), range(4)) == [gain * x + 1 for x in range(4)]


@slow
@extended
def test_episodes_go_as_they_do_here_though_one_of_two_workers_is_killed(cluster):
    def corpus(seed, seconds):
        return Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * len(SENSORS), (demo_episode(seed, seconds),))

    field = {THREE_WAY: ruled_by(untrained_bundle(corpus(0, 60), corpus(1, 60)), None)}
    seeds = range(TUNING, TUNING + 20)
    local = compare(StandInCourse(), field, seeds, in_turn)
    cluster.have(2)
    with on(cluster) as mapper, cluster.losing_one(cluster.all_busy):
        assert compare(StandInCourse(), field, seeds, mapper) == local
    assert len({each.error for each in local[THREE_WAY]}) == 20


@slow
def test_a_worker_that_cannot_see_the_workspace_is_named(cluster, tmp_path, monkeypatch):
    cluster.have(1)
    monkeypatch.chdir(tmp_path)  # a worker stands elsewhere, so for it this path leads nowhere
    with on(cluster) as mapper:
        connected = mapper.func.__self__
        connected.require_folder(tmp_path, "")
        with pytest.raises(InputError, match=f"{next(iter(cluster.workers))} cannot see"):
            connected.require_folder(Path("/proc/self/cwd"), "")


@slow
@extended
def test_a_worker_with_other_code_is_refused_whenever_it_joins(cluster, tmp_path):
    (tmp_path / "softgate-0.0.1.dist-info").mkdir()
    (tmp_path / "softgate-0.0.1.dist-info/METADATA").write_text("Name: softgate\nVersion: 0.0.1\n")
    for options, environment, words in (
        ((), {"PYTHONPATH": str(tmp_path)}, "has softgate 0.0.1, and this machine has"),
        (("--preload", "import sys; sys.modules['softgate'] = None"), {}, "ModuleNotFound|lacks"),
    ):
        cluster.have(1)
        with on(cluster) as mapper:
            (odd,) = cluster.add(1, *options, **environment)
            with pytest.raises(InputError, match=words):
                mapper(time.sleep, [0.2] * 6)
        with pytest.raises(InputError, match=f"{odd} .*({words})"), on(cluster):
            pass
        cluster.kill(odd)


@slow
def test_it_waits_only_so_long_once_the_last_worker_is_lost(cluster):
    cluster.have(1)
    with (
        on(cluster, wait_s=1) as mapper,
        cluster.losing_one(cluster.all_busy),
        pytest.raises(SoftgateError, match="no worker for 1 s"),
    ):
        mapper(time.sleep, [600])


@slow
def test_a_scheduler_that_dies_ends_the_work(tmp_path):
    def strike():
        if busy := cluster.all_busy():
            cluster.scheduler.kill()
        return busy

    with Cluster(tmp_path) as cluster, ThreadPoolExecutor(1) as pool:
        cluster.have(1)
        with pytest.raises(SoftgateError, match="has gone"), on(cluster) as mapper:  # noqa: PT012
            pool.submit(until, strike)
            mapper(time.sleep, [600])


def test_a_scheduler_that_is_down_is_named(monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_S", 0.2)
    with socket.socket() as held:  # bound, so that nobody else can answer there
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with (
            pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"),
            spreading(ComputeSettings(scheduler=address), in_turn),
        ):
            pass


@pytest.mark.parametrize("address", ["", "host", "http://host:8787", "tcp://host:99999", "tcp://host:8786 "])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(ValueError, match="Write it as tcp://host:8786"):
        ComputeSettings(scheduler=address)
