"""A download that is killed, fills the disk or loses its server."""

import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from softgate.edge import ReleaseError
from tests.releasing import Files, serving

# The trial only reads, so it is left out.
FETCH = """
import os, resource, signal, sys
from softgate.edge.delivery import cli, fetch

mishap, left = sys.argv[1], int(sys.argv[2])

def count(event, details):
    global left
    writes = event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir") or event == "open" and "w" in str(details[1])
    if writes and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)

fetch.try_apart, sys.dont_write_bytecode = lambda *_: None, True
if mishap == "kill":
    sys.addaudithook(count)
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (left, left))
sys.exit(cli.main(sys.argv[3:]))
"""


@pytest.fixture
def robot(publisher, fetcher, monkeypatch):
    """It holds versions 1 and 2, and version 3 is announced."""
    monkeypatch.setattr("softgate.edge.delivery.fetch.try_apart", lambda *_: None)
    for version in (1, 2):
        publisher.publish(version)
        fetcher().fetch()
    publisher.publish(3)
    return fetcher()


def fetch_with(robot, failure, number):
    arguments = ["fetch", robot.store.root, "--key", robot.store.device.key, "--source", robot.source.address]
    command = [sys.executable, "-c", FETCH, failure, str(number), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def versions_in(store):
    """Every entry must be whole."""
    assert len(store.entries()) == len(store.places())
    return [store.vouch(entry).version for entry in store.entries()]


def leftovers(store):
    return [path.name for path in store.accepted.iterdir() if not path.name.isdecimal()]


@pytest.mark.slow
def test_a_kill_before_any_write_leaves_the_store_whole(robot, tmp_path):
    store, spare, outcomes = robot.store, tmp_path / "spare", []
    shutil.copytree(store.root, spare)
    while (done := fetch_with(robot, "kill", len(outcomes))).returncode:
        assert done.returncode == -signal.SIGKILL, done.stderr
        outcomes.append(tuple(versions_in(store)))
        assert store.last_good()[1].version == outcomes[-1][0]
        assert robot.fetch().version == 3
        assert (versions_in(store), leftovers(store)) == ([3, 2], [])
        shutil.rmtree(store.root)
        shutil.copytree(spare, store.root)
    assert len(outcomes) >= 20
    assert list(dict.fromkeys(outcomes)) == [(2, 1), (3, 2, 1), (3, 2)]


def test_a_disk_without_room_keeps_what_it_has(robot):
    done = fetch_with(robot, "full", 5000)
    assert done.returncode == 2
    assert "v3-spring cannot be stored" in done.stderr
    assert (versions_in(robot.store), leftovers(robot.store)) == ([2, 1], [])
    assert robot.fetch().version == 3


def test_a_server_that_goes_in_the_middle_of_a_file_is_not_held_against_the_release(
    robot, publisher, fetcher
):
    cuts = ["weights.npz"]

    class Failing(Files):
        def copyfile(self, source, output):
            cut = Path(source.name).name in cuts and cuts.pop()
            output.write(source.read(100 if cut else -1))

    with serving(publisher.source, Failing) as address:
        outcomes = fetcher(address).watch(0.001)
        assert isinstance(error := next(outcomes), ReleaseError)
        assert "ended in the middle of v3-spring/weights.npz" in str(error)
        assert (versions_in(robot.store), leftovers(robot.store)) == ([2, 1], [])
        assert next(outcomes).version == 3


def test_several_fetchers_share_a_store(robot, fetcher):
    with ThreadPoolExecutor(4) as pool:
        assert {each.version for each in pool.map(lambda _: fetcher().fetch(), range(4))} == {3}
    assert (versions_in(robot.store), leftovers(robot.store)) == ([3, 2], [])
