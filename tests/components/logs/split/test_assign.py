import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter, savgol_filter

from softgate.components.logs.settings import SplitSettings
from softgate.components.logs.split.ledger import read_ledger, write_ledger
from softgate.edge.errors import InputError
from tests.components.logs.projects import Project, assert_apart, runs
from tests.components.logs.rigs import rig


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def lengths(part):
    return [len(episode) for episode in part.episodes]


@pytest.mark.parametrize("seed", range(3))
def test_one_log_gives_one_sealed_block_and_stays_in_one_piece(project, seed):
    parts = project.add(log=rig(150, seed=seed)).parts()
    assert {name: lengths(part) for name, part in parts.items()} == {
        "train": [134 * 50],
        "validation": [],
        "sealed": [15 * 50],
    }
    assert_apart(project.rows(), guard=50)


def test_a_log_that_rests_at_both_ends_is_sealed_in_between(project):
    frame = rig(150)
    frame.loc[(frame.time < 15) | (frame.time >= 135), ["u1", "u2"]] = 0.0
    (sealed,) = project.add(log=frame).parts()["sealed"].episodes
    assert sealed.commands.all()
    assert_apart(project.rows(), guard=50)


@pytest.mark.parametrize(("seconds", "rate_hz", "fewest"), [(60, 100, 600), (600, 1, 50), (40, 500, 2000)])
def test_short_and_slow_logs_still_split(project, seconds, rate_hz, fewest):
    parts = project.add(log=rig(seconds, rate_hz)).parts()
    assert min(len(episode) for part in parts.values() for episode in part.episodes) >= fewest
    assert parts["train"].duration_s > 0.5 * seconds
    assert_apart(project.rows(), guard=rate_hz)


def test_a_few_unequal_runs_leave_no_scraps(project):
    parts = project.add(a=rig(100), b=rig(47, seed=1), c=rig(63, seed=2)).parts()
    assert min(len(episode) for part in parts.values() for episode in part.episodes) >= 9 * 50
    assert_apart(project.rows(), guard=50)


@pytest.mark.parametrize(("seconds", "rate_hz", "needed"), [(3, 100, "4000 .40 s"), (300, 1, "500 .500 s")])
def test_too_little_data_says_how_much_is_needed(project, seconds, rate_hz, needed):
    with pytest.raises(InputError, match=rf"log\.csv: too little data.* 300 rows.*at least {needed}"):
        project.add(log=rig(seconds, rate_hz)).record()
    assert not project.ledger.exists()


def test_enough_runs_stay_whole(project):
    parts = project.add(**runs(20)).parts()
    assert (lengths(parts["train"]), lengths(parts["sealed"])) == ([1000] * 18, [1000] * 2)


@pytest.mark.parametrize("seconds", [1, 3])
def test_one_long_run_among_short_ones_is_cut(project, seconds):
    sealed = project.add(long=rig(300, seed=99), **runs(12, seconds)).parts()["sealed"]
    assert sealed.duration_s > 25
    assert min(lengths(sealed)) >= 10 * 50


@pytest.mark.parametrize("seed", range(3))
def test_motions_that_one_run_alone_has_are_trained_on(project, seed):
    odd = {f"odd{n}": rig(20, seed=50 + n).assign(u1=lambda f, n=n: f.u1 + 2 * n) for n in range(1, 5)}
    sealed = project.add(**runs(16), **odd).parts(SplitSettings(seed=seed))["sealed"]
    assert [episode.source[:3] for episode in sealed.episodes] == ["run", "run"]


def test_the_seal_is_not_left_with_rests_because_they_alone_repeat(project):
    works = {
        f"work{n}": rig(20, seed=n).assign(u1=lambda f, n=n: f.u1 + n % 4, u2=lambda f, n=n: f.u2 + n // 4)
        for n in range(16)
    }
    rests = {f"rest{n}": rig(20, seed=50 + n).assign(u1=0.0, u2=0.0) for n in range(4)}
    sealed = project.add(**works, **rests).parts()["sealed"]
    assert any(episode.source.startswith("work") for episode in sealed.episodes)


def test_thousands_of_one_second_episodes_stay_whole(project):
    frame = rig(3000, rate_hz=10).assign(time=lambda f: f.index % 10 / 10)
    assert project.add(log=frame).record() == 3000
    parts = project.parts()
    assert [len(part.episodes) for part in parts.values()] == [2700, 0, 300]
    assert {len(episode) for part in parts.values() for episode in part.episodes} == {10}


@pytest.mark.parametrize("seed", range(3))
def test_each_part_sees_both_regimes(project, seed):
    frame = rig(600)
    frame.loc[15_000:, ["u1", "u2"]] += 5
    parts = project.add(log=frame).parts(SplitSettings(seed=seed))
    for part in (parts["train"], parts["sealed"]):
        assert 0.25 < np.mean(np.concatenate([e.commands[:, 0] for e in part.episodes]) > 3) < 0.75


def test_a_block_starts_with_the_command_in_force(project):
    frame = rig(100).assign(u1=lambda f: np.where(f.index == 0, 7.0, np.nan))
    parts = project.add(log=frame).parts()
    assert {episode.commands[0, 0] for part in parts.values() for episode in part.episodes} == {7}


@pytest.mark.parametrize("count", [2, 12])
def test_names_channels_rate_and_settings_move_nothing(project, count):
    project.add(**runs(count, seconds=40)).record()
    before, written = project.rows(), project.ledger.stat().st_mtime_ns
    (project.data / "run0.csv").rename(project.data / "z.csv")
    assert project.rows(SplitSettings(seed=5, sealed=0.3), sensors=["x", "row"], commands=[]) == before
    for name, rows in project.rows(rate_hz=20).items():
        assert set(rows) <= set(before[name])
        assert len(rows) == pytest.approx(0.4 * len(before[name]), rel=0.02)
    assert project.record(rate_hz=20) == 0
    assert project.ledger.stat().st_mtime_ns == written


def test_rows_skipped_at_a_low_rate_have_a_place_at_a_higher_one(project):
    project.add(**runs(12)).record(rate_hz=10)
    assert sum(map(len, project.rows().values())) == 12 * 1000


@pytest.mark.parametrize("first", [{"log": rig(100)}, runs(12)], ids=["blocks", "runs"])
def test_a_new_log_is_placed_by_itself_and_recorded_there(project, first):
    project.add(**first).record()
    old = project.rows()
    alone = project.add(new=rig(120, seed=50)).rows()
    together = project.add(**runs(30, seconds=2, first=60)).rows()
    assert project.record() == 31
    assert project.rows() == together
    assert not together["validation"]
    for name in ("train", "sealed"):
        assert set(old[name]) <= set(alone[name]) < set(together[name])
    assert_apart(together, guard=50)


def test_the_first_recording_agrees_with_the_stage(project):
    unrecorded = project.add(**runs(3, seconds=50)).rows()
    assert project.record() == 3
    assert project.rows() == unrecorded


LOG = rig(150)
COPIES = {
    "same bytes": LOG,
    "another column": LOG.assign(extra=1),
    "single precision": LOG.astype({"p1": "float32", "p2": "float32"}).astype("float64"),
    "slice": LOG[1001:6000],
    "longer export": pd.concat([LOG, rig(200, seed=1).assign(time=lambda f: f.time + 150)])[3001:],
}


@pytest.mark.parametrize("rate_hz", [50, 25])
@pytest.mark.parametrize("copy", COPIES)
def test_copies_and_slices_are_used_once(project, copy, rate_hz):
    rows = project.add(log=LOG, copy=COPIES[copy]).rows(rate_hz=rate_hz)
    used = [row for part in rows.values() for row in part]
    assert len(used) == len(set(used)) > 140 * rate_hz
    assert_apart(rows, guard=45)


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_keeps_its_originals_place_when_that_is_deleted(project, copy):
    project.add(log=LOG, other=rig(150, seed=7)).record()
    before = project.rows()
    project.add(copy=COPIES[copy]).record()
    (project.data / "log.csv").unlink()
    after = {log.digest: log.spans for log in read_ledger(project.ledger).logs}
    (episode,) = (e for e in project.corpus().episodes if e.source == "copy.csv")
    for start, stop, name in after[episode.origin.digest]:
        assert {row for row in episode.sensors[start:stop, -1] if row < 1e6} <= set(before.get(name, ()))
    assert after[episode.origin.digest]


def resampled(frame, rate_hz):
    time = np.arange(0.013, frame.time.max(), 1 / rate_hz)
    return pd.DataFrame({name: np.interp(time, frame.time, frame[name]) for name in frame})


NEAR_COPIES = {
    "a piece cut out": pd.concat([LOG[:1500], LOG[2500:]]).assign(time=lambda f: np.arange(len(f)) / 50),
    "rounded": LOG.round(5),
    "single rows dropped": LOG[(LOG.index % 97 != 50)].round(5).assign(time=lambda f: np.arange(len(f)) / 50),
    "smoothed": LOG.assign(**{name: savgol_filter(LOG[name], 11, 3) for name in ("p1", "p2")}),
    "rounded beyond the noise": LOG.round(2),
    "every other row": LOG[1::2],
    "at a lower rate": resampled(LOG, 40),
    "at a higher rate": resampled(LOG, 120),
    "means of two rows": LOG.groupby(LOG.index // 2).mean(),
    "tared": LOG[200:].assign(p1=lambda f: f.p1 + 0.03 * f.p2 + 0.4, p2=lambda f: f.p2 - 0.03 * f.p1),
}


@pytest.mark.parametrize("copy", NEAR_COPIES)
def test_a_near_copy_gives_nothing_fresh(project, copy):
    project.add(log=LOG).record()
    before = project.rows(rate_hz=50)
    assert project.add(copy=NEAR_COPIES[copy]).rows(rate_hz=50) == before


def test_a_repeated_task_is_no_copy(project):
    def again(seed):
        noise = np.random.default_rng(seed).normal(0, 0.002, (len(LOG), 2))
        clean = lfilter([0.2], [1, -0.8], LOG[["u1", "u2"]], axis=0)
        return LOG.assign(p1=clean[:, 0] + noise[:, 0], p2=clean[:, 1] + noise[:, 1])

    assert project.add(log=LOG, again=again(1)).corpus().overlaps == ()
    assert project.add(third=again(2), fourth=again(3), fifth=again(4)).corpus().overlaps == ()


def test_a_smoothed_repeat_of_a_slow_task_is_no_copy_but_a_smoothed_log_is(project):
    def noisy(seed):
        noise = np.random.default_rng(seed).normal(0, 0.002, (len(LOG), 2))
        slow = lfilter([0.04], [1, -1.6, 0.64], LOG[["u1", "u2"]], axis=0) + noise
        return LOG.assign(p1=slow[:, 0], p2=slow[:, 1])

    def smoothed(frame):
        return frame.assign(**{name: savgol_filter(frame[name], 11, 3) for name in ("p1", "p2")})

    assert project.add(log=noisy(1), other=smoothed(noisy(2))).corpus().overlaps == ()
    assert project.add(other=smoothed(noisy(1))).corpus().overlaps


def test_repeated_episodes_in_one_file_are_used_once(project):
    frame = rig(100).assign(time=lambda f: f.index % 50 / 50)
    rows = project.add(log=pd.concat([frame, frame[:2000], frame[:1000]])).rows()
    assert sorted(row for part in rows.values() for row in part) == frame.row.tolist()


def test_runs_that_share_only_a_rest_are_not_copies(project):
    logs = runs(12)
    for frame in logs.values():
        frame.loc[(frame.index < 200) | (frame.index > 800), ["p1", "p2", "row"]] = 1.0
    assert project.add(**logs).corpus().overlaps == ()


def test_it_is_reported_when_no_training_log_is_left(project):
    project.add(**runs(10, seconds=50)).record()
    for episode in project.parts()["train"].episodes:
        (project.data / episode.source).unlink()
    with pytest.raises(InputError, match="no data for training"):
        project.parts()


RELEASED_SPANS = [
    [0, 2388, "train"],
    [2438, 3163, "sealed"],
    [3213, 3750, "calibration"],
    [3800, 6138, "train"],
    [6188, 6913, "validation"],
    [6963, 7500, "calibration"],
]


@pytest.fixture
def released(project):
    """LOG, as a release with four parts placed it."""
    digest = project.add(log=LOG).corpus().episodes[0].origin.digest
    logs = [{"digest": digest, "name": "log.csv", "spans": RELEASED_SPANS}]
    project.ledger.write_text(json.dumps({"version": 1, "method": "blocks", "logs": logs}))
    return project


def test_a_released_ledger_trains_on_all_but_its_seal_and_the_gaps_beside_that(released):
    assert {
        name: [(each.origin.start, each.origin.stop) for each in part.episodes]
        for name, part in released.parts().items()
    } == {"train": [(0, 2388), (3213, 7500)], "validation": [], "sealed": [(2438, 3163)]}


def test_a_released_ledger_keeps_its_spans_and_gains_none_like_them(released):
    assert released.add(new=rig(200, seed=1), copy=LOG[3000:7000]).record() == 2
    old, *new = json.loads(released.ledger.read_text())["logs"]
    assert old["spans"] == RELEASED_SPANS
    assert {name for log in new for _, _, name in log["spans"]} == {"train", "sealed", "reserve"}


def test_a_released_ledgers_run_is_whole_once_its_seal_retires(released):
    write_ledger(read_ledger(released.ledger).rotated(14.5), released.ledger)
    assert lengths(released.parts()["train"]) == [len(LOG)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format 2"),
        ('"sealed"', '"test"', "damaged at logs.0.spans"),
        ("[[0,", "[[999999,", "out of order"),
        ("{", "<<<<<<< HEAD", "damaged"),
    ],
)
def test_a_damaged_ledger_is_refused_and_left_alone(project, old, new, message):
    project.add(log=LOG).record()
    damaged = project.ledger.read_text().replace(old, new)
    project.ledger.write_text(damaged)
    with pytest.raises(InputError, match=message):
        project.add(new=rig(5, seed=1)).record()
    assert project.ledger.read_text() == damaged
