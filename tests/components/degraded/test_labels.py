import pandas as pd
import pytest

from softgate.components.augmentation.settings import Part, WearSettings
from softgate.components.degraded.parts import with_known_parts
from softgate.edge.errors import InputError
from softgate.edge.faults import Fault
from softgate.pipelines.workspace.params import load_settings
from tests.components.degraded.projects import labelled, leak, rows_of, sources
from tests.components.logs.rigs import rig, save

WORN, GOOD = rig(10), rig(10, seed=1)
LOGS = {"worn": WORN, "good": GOOD}


def states(*stretches):
    """WORN with a column `state`, given as (first row, value), ..."""
    return WORN.assign(state=pd.Series(dict(stretches)).reindex(WORN.index, method="ffill"))


def test_a_labelled_file_is_a_run_up_to_its_end_and_none_of_it_is_healthy(tmp_path):
    corpus, (run,) = labelled(tmp_path, LOGS, leak("worn*", part="u1", onset_s=2, end_s=8, limit_s=12))
    assert (run.fault, run.onset, run.limit, run.severity) == (Fault("leak", "u1"), 100, 600, None)
    assert rows_of(run) == list(range(400))
    assert sources(corpus) == ["good.csv"]


def test_one_file_may_show_one_fault_after_another(tmp_path):
    later = {"files": "worn.csv", "kind": "Stiffness", "onset_s": 6, "severity": -0.5}
    _, (first, second) = labelled(tmp_path, LOGS, later, leak("worn.csv", onset_s=1, end_s=4))
    assert (rows_of(first), rows_of(second)) == (list(range(200)), list(range(200, 500)))
    assert (second.fault.kind, second.onset, second.severity, second.shape) == (
        "stiffness",
        100,
        -0.5,
        "steady",
    )


@pytest.mark.parametrize(
    ("frame", "rate_hz"),
    [
        pytest.param(WORN.assign(time=WORN.time + 1.7e9), None, id="since 1970"),
        pytest.param(WORN.drop(range(100, 200)), None, id="a hole"),
        pytest.param(WORN.assign(time=WORN.index % 125 / 50), None, id="restarts"),
        pytest.param(WORN.drop(columns="time"), 50, id="no clock"),
        pytest.param(WORN, 25, id="resampled"),
    ],
)
def test_the_onset_is_in_the_logs_own_time(tmp_path, frame, rate_hz):
    _, (run,) = labelled(
        tmp_path, LOGS | {"worn": frame}, leak("worn*", onset_s=6), ingest={"rate_hz": rate_hz}
    )
    assert rows_of(run)[run.onset] == 300


@pytest.mark.parametrize(
    "files", ["a.csv", "A.CSV", "bad", "bad/", "bad/*", "data/bad/a.csv", ".\\bad\\a.csv"]
)
def test_a_log_is_named_as_people_would(tmp_path, files):
    save(tmp_path / "data/bad", a=WORN)
    corpus, runs = labelled(tmp_path, {"good": GOOD}, leak(files))
    assert (sources(corpus), len(runs)) == (["good.csv"], 1)


@pytest.mark.parametrize(
    ("healthy", "worn"),
    [
        ("", "leak u1"),
        ("OK", " Leak in u1"),
        ("healthy", "leak:u1"),
        (0, 3),
        (0.0, 3.0),
        (False, True),
        (7, "3,0"),
    ],
)
def test_a_column_labels_rows_in_words_or_codes(tmp_path, healthy, worn):
    codes = {3: {"kind": "leak", "part": "u1"}, "1": {"kind": "leak", "part": "u1"}, 7: None}
    logs = LOGS | {"worn": states((0, healthy), (150, worn), (400, healthy))}
    corpus, (run,) = labelled(tmp_path, logs, column="State", codes=codes)
    assert (run.fault, run.onset, rows_of(run)) == (Fault("leak", "u1"), 150, list(range(400)))
    assert sources(corpus) == ["good.csv"]


def test_episodes_that_the_column_calls_healthy_stay_so_and_the_column_is_no_sensor(tmp_path):
    frame = states((0, ""), (150, "leak"), (250, "delay"), (300, "")).assign(trial=WORN.index // 100)
    ingest = {"episode": "trial", "sensors": ["*"], "commands": []}
    corpus, runs = labelled(tmp_path, {"log": frame}, ingest=ingest, column="state")
    assert "state" not in corpus.sensors
    assert rows_of(corpus) == [*range(100), *range(300, 500)]
    assert [(run.fault.kind, run.onset, rows_of(run)) for run in runs] == [
        ("leak", 50, list(range(100, 250))),
        ("delay", 0, list(range(250, 300))),
    ]


def test_labels_follow_their_rows_when_blank_rows_are_dropped_and_others_sorted(tmp_path):
    frame = states((0, ""), (150, "leak"))
    frame = frame.reindex([*range(50), -1, -2, -3, *range(50, 149), 150, 149, *range(151, 500)])
    _, (run,) = labelled(tmp_path, LOGS | {"worn": frame}, column="state")
    assert rows_of(run)[run.onset :] == list(range(150, 500))


def test_no_unlabelled_copy_of_a_degraded_run_is_healthy(tmp_path):
    longer = pd.concat([WORN[300:], rig(10, seed=2).assign(time=lambda frame: frame.time + 10)])
    logs = LOGS | {"same": WORN, "slice": WORN[50:200], "resaved": WORN.assign(note=1), "longer": longer}
    corpus, _ = labelled(tmp_path, logs | {"neighbour": longer[-300:]}, leak("worn*", end_s=2))
    assert sources(corpus) == ["good.csv", "neighbour.csv"]
    assert corpus.overlaps == ()
    assert "data/slice.csv: an episode that repeats a degraded run is left out" in corpus.notes


@pytest.mark.parametrize(
    ("logs", "runs", "column", "message"),
    [
        (
            {},
            [leak("wron*")],
            None,
            r"runs\[0\]: 'wron\*' matches no log in data/, which holds good.csv, worn.csv",
        ),
        ({}, [leak("worn*", onset_s=10)], None, r"onset_s is 10, past the end of data/worn.csv, .* 10.0 s"),
        ({}, [leak("worn*", onset_s=1, end_s=1.1)], None, "fewer than 10 ticks"),
        ({}, [leak("w*"), leak("worn*", onset_s=5)], None, r"runs\[0\] and degraded.runs\[1\] both label"),
        ({}, [leak("*")], None, "Every episode in the logs is labelled"),
        ({"worn2": WORN[100:]}, [leak("worn*")], None, "worn.csv and data/worn2.csv hold the same readings"),
        ({}, [], "state", "no log has a column 'state'"),
        (
            {"worn": states((0, "ok"), (40, "leaky"))},
            [],
            "state",
            "line 42, column 'state': 'leaky' is not a label",
        ),
        ({"worn": states((0, ""), (40, "leak"), (41, ""))}, [], "state", "line 42, .* Label every row"),
    ],
)
def test_a_label_that_does_not_fit_the_logs_says_why(tmp_path, logs, runs, column, message):
    with pytest.raises(InputError, match=message):
        labelled(tmp_path, LOGS | logs, *runs, column=column)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("kind: leek", "'leek' is not a kind of wear. Did you mean leak"),
        ("part: a", r"degraded.runs\[0\].kind is missing"),
        ("kind: leak, onset: 3", "Did you mean onset_s"),
        ("kind: leak, onset_s: 30, end_s: 20", "end_s is 20, which is not after onset_s"),
        ("kind: leak, limit_s: 30, severity: 1", "Keep one of the two"),
        ("kind: leak, severity: -1", "severity is -1"),
    ],
)
def test_a_mistake_in_a_label_gets_its_line(tmp_path, entry, message):
    (tmp_path / "params.yaml").write_text(
        f"ingest:\n  sensors: [x]\ndegraded:\n  runs:\n  - {{files: a, {entry}}}"
    )
    with pytest.raises(InputError, match=f"line 5: .*{message}"):
        load_settings(tmp_path / "params.yaml")


def test_a_part_is_one_of_the_robots(tmp_path):
    corpus, runs = labelled(tmp_path, LOGS, leak("worn*", part="U1"))
    for parts, name in [({}, "u1"), ({"wrist": Part(command="u1")}, "wrist")]:
        assert with_known_parts(runs, WearSettings(parts=parts), corpus.commands)[0].fault.part == name
    with pytest.raises(InputError, match=r"worn\.csv is labelled with the part 'U1'.*The parts are elbow"):
        with_known_parts(runs, WearSettings(parts={"elbow": Part(command="u2")}), corpus.commands)
