"""What reaches the store, and what does not."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from softgate.edge import InputError, ReleaseError
from softgate.edge.delivery.fetch import UnreachableError
from softgate.edge.delivery.signatures import Announcement, sign_folder, verify_folder
from softgate.edge.model.student import load_arrays, save_arrays
from softgate.pipelines.registry import publish
from tests.releasing import Files, Publisher, serving

FILES = [
    "certificate.json",
    "gate.bin",
    "manifest.json",
    "model.onnx",
    "release.json",
    "report.html",
    "signature.json",
    "thresholds.json",
    "vectors.npz",
    "weights.npz",
]


@pytest.fixture
def refused(publisher, fetcher):
    """With version 1 in the store: check that a fetch is refused, and leaves the store as it was."""
    publisher.publish(1)
    fetcher().fetch()

    def check(why, **how):
        robot = fetcher(**how)
        before = sorted(robot.store.accepted.iterdir())
        with pytest.raises(ReleaseError, match=why) as caught:
            robot.fetch()
        assert sorted(robot.store.accepted.iterdir()) == before
        assert robot.store.note("fetch.json")["problem"] == str(caught.value)
        return fetcher().store.last_good()[1].version

    return check


def sign_regardless(publisher, folder, version):
    """As a faulty workspace might: the right key, and none of its checks."""
    key = publish._signing_key(publisher.workspace)
    sign_folder(folder, key)
    news = Announcement(1 << 60, 0, "spring", version, folder.name, verify_folder(folder, [key.public_key()]))
    (publisher.source / "latest.json").write_text(news.signed(key))


@pytest.mark.parametrize("over_http", [False, True])
def test_a_release_arrives_byte_for_byte(publisher, fetcher, over_http):
    folder = publisher.publish(1)
    with serving(publisher.source) as address:
        robot = fetcher(address if over_http else publisher.source)
        assert robot.fetch() == robot.fetch()
    (entry,) = robot.store.entries()
    assert sorted(path.name for path in entry.folder.iterdir()) == FILES
    assert all((entry.folder / name).read_bytes() == (folder / name).read_bytes() for name in FILES)


def test_every_file_is_covered(publisher, fetcher, refused):
    folder = publisher.publish(2)
    for path in (*(folder / name for name in FILES), publisher.source / "latest.json"):
        whole, signed = path.read_bytes(), path.name in ("signature.json", "latest.json")
        at = whole.index(b'"size": ' if "signature" in path.name else b'"version": ') + 11 if signed else 20
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert refused(f"{path.name} (has been altered|is truncated or damaged)") == 1
        path.write_bytes(whole[: len(whole) // 2])
        assert refused(f"{path.name} is truncated") == 1
        path.write_bytes(whole + b" " * 200_000 + b"more")
        assert refused(path.name) == 1
        path.unlink()
        assert refused(f"has no .*{path.name}") == 1
        path.write_bytes(whole)
    assert fetcher().fetch().version == 2


@pytest.mark.parametrize("name", ["latest.json", "v2-spring/signature.json"])
def test_a_statement_without_its_signature_is_refused(publisher, refused, name):
    publisher.publish(2)
    statement = json.loads((publisher.source / name).read_text())
    del statement["signature"]
    (publisher.source / name).write_text(json.dumps(statement))
    assert refused("is not signed") == 1


def test_another_workspaces_key_is_refused_until_it_is_pinned(publisher, fetcher, refused, tmp_path):
    other = Publisher(tmp_path / "other", publisher.bundle)
    other.publish(2)
    assert refused("the pinned key is", source=other.source) == 1
    publisher.key.write_text(publisher.key.read_text() + other.key.read_text())
    assert fetcher(other.source).fetch().version == 2


def test_one_signed_release_cannot_stand_in_for_another(publisher, refused):
    folder = publisher.publish(3)
    shutil.rmtree(folder)
    publisher.write(2).rename(folder)
    assert refused("not the release that was announced") == 1


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"sensors": ("position", "force", "camera")}, "sensors"),
        ({"commands": ("pump",)}, "commands"),
        ({"context": ("valve",)}, "commands"),
        ({"rate_hz": 100.0}, "rate_hz"),
    ],
)
def test_another_robots_channels_are_refused(publisher, refused, change, why):
    bundle = publisher.bundle
    publisher.publish(2, bundle=replace(bundle, model=replace(bundle.model, **change)))
    assert refused(f"for another robot: it has {why}") == 1


def test_a_twin_robots_release_is_refused_by_its_name(publisher, fetcher, refused):
    publisher.publish(2, model="left")
    assert refused("for another robot: it has model 'left'") == 1
    assert fetcher(model="left").fetch().model == "left"


def test_even_the_first_release_must_have_the_channels_that_are_declared(publisher, fetcher):
    publisher.publish(1)
    with pytest.raises(ReleaseError, match="for another robot"):
        fetcher(sensors=["force"]).fetch()
    assert fetcher(sensors=list(publisher.bundle.sensors)).fetch().version == 1


def test_a_provisional_release_needs_the_opt_in_at_every_start(publisher, fetcher, refused):
    publisher.publish(2, "provisional")
    assert refused("certified releases only") == 1
    assert fetcher(allow_provisional=True).fetch().verdict == "provisional"
    assert fetcher(allow_provisional=True).store.last_good()[1].version == 2
    assert fetcher().store.last_good()[1].version == 1


def test_a_robot_that_cannot_follow_a_rollback_says_so(publisher, fetcher):
    earlier = publisher.write(1, "provisional")
    publisher.publish(2)
    fetcher().fetch()
    publisher.announce(earlier, rollback=True)
    with pytest.raises(ReleaseError, match="left on version 2, which has been rolled back"):
        fetcher().fetch()


@pytest.mark.parametrize("flaw", ["failed", "unsealed", "no checks", "for another bundle"])
def test_a_refused_release_never_passes_whatever_it_calls_itself(publisher, refused, flaw):
    folder = publisher.write(2)
    certificate = json.loads((folder / "certificate.json").read_text())
    certificate |= {
        "failed": {"checks": [{"name": "coverage", "outcome": "failed", "detail": ""}]},
        "unsealed": {"seal": None},
        "no checks": {"checks": []},
        "for another bundle": {"digest": "0" * 64},
    }[flaw]
    assert certificate["verdict"] == "certified"
    (folder / "certificate.json").write_text(json.dumps(certificate))
    sign_regardless(publisher, folder, 2)
    assert refused("does not vouch", allow_provisional=True) == 1
    with pytest.raises(ReleaseError, match="cannot be announced"):
        publisher.announce(folder)


def test_weights_that_were_spoilt_before_signing_fail_their_digest(publisher, fetcher, refused):
    folder = publisher.write(2)
    arrays = load_arrays(folder / "weights.npz")
    arrays["network.out_bias"][0] += 0.001
    save_arrays(folder / "weights.npz", arrays)
    sign_regardless(publisher, folder, 2)
    assert refused("does not match its digest") == 1


@pytest.mark.parametrize("answer", ["mean", "std", "confidence", "weight"])
def test_a_gate_that_answers_differently_here_is_refused(publisher, refused, answer):
    folder = publisher.write(2)
    vectors = load_arrays(folder / "vectors.npz")
    assert np.ptp(vectors[answer]) > 0.1
    vectors[answer][-1] += 0.05
    save_arrays(folder / "vectors.npz", vectors)
    sign_regardless(publisher, folder, 2)
    assert refused(f"come out differently on this device: {answer}") == 1


def test_a_gate_that_is_too_slow_for_this_device_is_refused(publisher, refused):
    publisher.publish(2)
    assert refused("too slow on this device", budget_ms=0.0001) == 1


def test_an_older_release_needs_a_signed_rollback(publisher, fetcher, refused):
    publisher.publish(2)
    fetcher().fetch()
    stale = (publisher.source / "latest.json").read_text()
    publisher.announce(publisher.source / "v1-spring")
    assert refused("not signed as a rollback") == 2
    publisher.announce(publisher.source / "v1-spring", rollback=True)
    assert fetcher().fetch().version == 1
    (publisher.source / "latest.json").write_text(stale)
    assert refused("stale copy") == 1


def test_an_old_rollback_cannot_be_played_again_nor_excuse_a_later_step_back(publisher, fetcher, refused):
    publisher.announce(publisher.source / "v1-spring", rollback=True)
    rollback = (publisher.source / "latest.json").read_text()
    publisher.publish(3)
    fetcher().fetch()
    publisher.publish(2)
    assert refused("not signed as a rollback") == 3
    (publisher.source / "latest.json").write_text(rollback)
    assert refused("stale copy") == 3


def test_a_robot_that_missed_a_rollback_takes_what_came_after_it(publisher, fetcher):
    publisher.publish(3)
    fetcher().fetch()
    publisher.announce(publisher.write(1), rollback=True)
    publisher.publish(2)
    assert fetcher().fetch().version == 2


def test_a_decayed_release_gives_way_to_the_one_before_and_is_fetched_again(publisher, fetcher):
    for version in (1, 2, 3):
        publisher.publish(version)
        (robot := fetcher()).fetch()
    assert [entry.announcement.version for entry in robot.store.entries()] == [3, 2]
    (robot.store.entries()[0].folder / "weights.npz").write_bytes(b"")
    assert robot.store.last_good()[1].version == 2
    robot.fetch()
    assert robot.store.last_good()[1].version == 3


def test_a_release_that_was_rolled_back_is_never_fallen_back_on(publisher, fetcher):
    publisher.publish(2)
    (robot := fetcher()).fetch()
    publisher.announce(publisher.write(1), rollback=True)
    robot.fetch()
    (robot.store.entries()[0].folder / "weights.npz").write_bytes(b"")
    with pytest.raises(ReleaseError, match="truncated"):
        robot.store.last_good()


def test_a_refused_release_is_downloaded_ever_more_seldom_and_a_new_one_at_once(
    publisher, fetcher, monkeypatch
):
    asked, now = [], [0.0]

    class Counting(Files):
        def log_request(self, *_):
            asked.append(self.path)

    class Clock:
        monotonic = staticmethod(lambda: now[0])
        sleep = staticmethod(lambda seconds: now.__setitem__(0, now[0] + seconds))

    monkeypatch.setattr("softgate.edge.delivery.fetch.time", Clock)
    publisher.publish(1, "provisional")
    with serving(publisher.source, Counting) as address:
        outcomes = fetcher(address).watch(30.0)
        assert all("certified releases only" in str(next(outcomes)) for _ in range(20))
        assert asked.count("/v1-spring/weights.npz") == 4  # at polls 0, 2, 6 and 14
        publisher.publish(2)
        assert next(outcomes).version == 2


def test_a_password_is_sent_and_never_shown(publisher, fetcher, store):
    class Guarded(Files):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic cm9ib3Q6cEBzcw==":
                return super().do_GET()
            self.send_error(401)

    publisher.publish(1)
    with serving(publisher.source, Guarded) as address:
        with pytest.raises(UnreachableError, match="401") as caught:
            fetcher(address.replace("//", "//robot:wrong@")).fetch()
        assert "wrong" not in str(caught.value) + (store / "fetch.json").read_text().replace(str(store), "")
        assert fetcher(address.replace("//", "//robot:p%40ss@") + "/").fetch().version == 1


@pytest.mark.parametrize("source", ["ftp://127.0.0.1/releases", "http://", "http://127.0.0.1:port"])
def test_a_source_of_another_kind_is_named(publisher, fetcher, source):
    publisher.publish(1)
    with pytest.raises(InputError, match="must be a folder, or an http"):
        fetcher(source)
