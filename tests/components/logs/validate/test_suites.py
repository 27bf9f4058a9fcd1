import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.corpus import ingest_logs
from softgate.components.logs.settings import IngestSettings, ValidateSettings
from softgate.components.logs.validate import statistics
from softgate.components.logs.validate.suites import validate_corpus
from softgate.edge.errors import InputError
from tests.components.logs.rigs import ingest, rig, save, shared

pytestmark = pytest.mark.slow


def validate(folder, logs, ingesting=None, **settings):
    save(folder / "data", **logs)
    corpus = ingest(folder / "data", **(ingesting or {}))
    return validate_corpus(corpus, ValidateSettings(**settings), folder / "docs")


def edited(frame, rows, columns, value):
    frame = frame.copy()
    frame.loc[rows, columns] = value
    return frame


GOOD, LOG = rig(60, seed=1), rig(60)
FAULTS = {
    "no readings": (LOG.assign(p2=np.nan), "'p2': there are no readings"),
    "only sentinels": (LOG.assign(p2=-999), "'p2': there are no readings"),
    "no commands": (LOG.assign(u1=np.nan), "'u1': there are no readings"),
    "gap": (edited(LOG, slice(500, 1749), "x", np.nan), "'x': there is a gap of 25.0 s .* from 10.0 s"),
    "infinity": (edited(LOG, 100, "p1", -np.inf), "'p1', 2.00 s in: -inf is infinite"),
    "range": (edited(LOG, 150, "p2", 40), "'p2', 3.00 s in: 40 is above 2 "),
    "stuck": (edited(LOG, slice(1500, None), "p1", 0.5), "'p1': the sensor is stuck .* 30.0 s while"),
    "millimetres": (LOG.assign(x=1000 * LOG.x), r"'x': values reach .* in good\.csv, .* another unit"),
    "kilometres": (LOG.assign(x=LOG.x / 1000), "'x': values reach .* another unit"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_with_its_log_and_channel_and_nothing_else_is(tmp_path, fault):
    frame, message = FAULTS[fault]
    logs = {"good": GOOD, "faulty": frame, "fine": rig(60, seed=2).assign(x=lambda f: 0.9 * f.x)}
    with pytest.raises(InputError, match=rf"faulty\.csv, channel {message}") as caught:
        validate(tmp_path, logs, {"sentinels": [-999]}, ranges={"p*": (None, 2)})
    assert str(caught.value).count(", channel ") == 1
    assert (tmp_path / "docs" / "index.html").is_file()


@pytest.mark.parametrize(("value", "message"), [(40, "40 is above 2"), (-np.inf, "-inf is infinite")])
def test_one_bad_reading_is_found_among_more_than_are_checked_singly(tmp_path, monkeypatch, value, message):
    monkeypatch.setattr(statistics, "_MOST_VALUES", 700)
    logs = {"a": GOOD, "b": edited(edited(LOG, slice(2800, 2990), "p2", np.nan), 2998, "p2", value)}
    with pytest.raises(InputError, match=rf"b\.csv, channel 'p2', 59\.96 s in: {message}"):
        validate(tmp_path, logs, ranges={"p*": (None, 2)})
    assert statistics.profile_corpus(ingest(tmp_path / "data"), 1000).readings.size <= 700


def test_a_constant_sensor_fails_unless_it_is_declared(tmp_path):
    logs = {"log": rig(10).assign(p2=3)}
    with pytest.raises(InputError, match=r"'p2': the sensor is stuck at 3 throughout.*may_be_constant"):
        validate(tmp_path, logs)
    assert validate(tmp_path, logs, may_be_constant=["p2"]).ticks == 500


def test_a_stuck_sensor_is_found_without_commands_and_across_episodes(tmp_path):
    frame = edited(LOG, slice(1500, None), "p1", 0.5).assign(time=LOG.index % 50 / 50)
    with pytest.raises(InputError, match="'p1': the sensor is stuck"):
        validate(tmp_path, {"log": frame}, {"commands": []})


def test_a_sensor_that_is_dead_in_most_logs_is_not_taken_for_a_coarse_one(tmp_path):
    dead = {f"dead{seed}": rig(120, seed=seed) for seed in (2, 3, 4)}
    dead = {name: each.assign(p1=0.5 + 0.01 * (each.index % 1500 == 9)) for name, each in dead.items()}
    with pytest.raises(InputError, match="'p1': the sensor is stuck"):
        validate(tmp_path, {"good": GOOD} | dead)


def ordinary_rigs():
    slow = rig(60, rate_hz=98)
    slow["p1"] = slow.p1.where(slow.index % 33 == 0).ffill()
    slow["p2"] = slow.p2.where(slow.index % 33 == 0)
    yield "slow channels", {"log": slow}
    warming = rig(120)
    yield (
        "a coarse thermometer",
        {"a": warming.assign(x=20 + warming.index // 1400 / 10), "b": LOG.assign(x=21.0)},
    )
    yield (
        "a warm-up that settles",
        {"log": warming.assign(x=np.round(35 - 15 * np.exp(-warming.index / 700), 1))},
    )
    yield "a switch", {"log": warming.assign(x=1.0 + (warming.index % 1500 < 100))}
    yield "constant command", {"log": LOG.assign(u2=1.0)}
    yield "rest", {"log": edited(rig(120), slice(1000, 4000), ["u1", "u2", "p1", "p2"], 0.5)}
    yield "one chamber vented", {"log": edited(rig(120), slice(1000, 4000), ["u1", "p1"], 0.0)}
    noise = np.random.default_rng(0).normal(0, 0.002, (len(LOG), 3))
    quiet = edited(edited(LOG, slice(None), ["p1", "p2", "x"], noise), slice(None), ["u1", "u2"], 0.0)
    yield "a whole log at rest", {"a": LOG, "b": GOOD, "quiet": quiet}
    yield "placeholders", {"log": edited(LOG + 1, slice(0, 20), ["p1", "p2", "x"], 0.0)}
    episodes = {f"e{seed}": rig(1, seed=seed) for seed in range(200)}
    yield "one-second files", episodes | {"occluded": rig(1, seed=200).assign(x=np.nan)}
    yield "1 Hz with dropouts", {"log": edited(rig(600, rate_hz=1), slice(100, 112), "x", np.nan)}


@pytest.mark.parametrize("logs", [pytest.param(logs, id=name) for name, logs in ordinary_rigs()])
def test_ordinary_rigs_pass(tmp_path, logs):
    assert validate(tmp_path, logs).ticks == len(pd.concat(logs.values()))


def test_placeholders_and_sentinels_are_not_out_of_range(tmp_path):
    frame = edited(edited(LOG + 5, slice(0, 20), ["p1", "p2", "x"], 0.0), 99, "p1", -1)
    assert validate(tmp_path, {"log": frame}, {"sentinels": [-1]}, ranges={"p*": (4, 7)}).logs == 1


def test_a_range_for_no_channel_is_a_mistake(tmp_path):
    with pytest.raises(InputError, match=r"validate\.ranges: 'q\*' matches none"):
        validate(tmp_path, {"log": LOG}, ranges={"q*": (0, 1)})


def test_data_docs_name_the_fault_and_keep_names_as_text(tmp_path):
    save(tmp_path / "data", log=FAULTS["gap"][0])
    corpus = ingest(tmp_path / "data")
    episodes = (replace(corpus.episodes[0], source="<u>monday</u>"),)
    corpus = replace(corpus, sensors=("p1", "p2", "<blink>$tip"), episodes=episodes)
    with pytest.raises(InputError):
        validate_corpus(corpus, ValidateSettings(), tmp_path / "docs")
    pages = "".join(page.read_text(encoding="utf-8") for page in (tmp_path / "docs").rglob("*.html"))
    assert "＜u＞monday" in pages
    assert "<u>monday" not in pages
    assert "<blink>" not in pages
    assert "<script" not in pages
    assert not re.search(r"""(src=|<link[^>]*href=|url\()["']?(https?:)?//""", pages)
    (failed,) = re.findall(r'href="([^"]+)">Failed', (tmp_path / "docs/index.html").read_text())
    assert "＜u＞monday" in (tmp_path / "docs" / failed).read_text(encoding="utf-8")


def test_the_trunk_passes(tmp_path):
    settings = IngestSettings(sensors=["x*", "y*", "z*", "phi*"], commands=["u*"], rate_hz=100)
    corpus = ingest_logs([shared("trunk/healthy_a.csv")], settings)
    assert validate_corpus(corpus, ValidateSettings(), tmp_path / "docs").ticks == 15001


def test_an_angle_that_keeps_turning_passes_in_the_range_that_it_was_logged_in(tmp_path):
    logs = {
        f"log{seed}": rig(9, seed=seed).assign(
            x=lambda frame, speed=speed: (speed * frame.time + frame.x) % 360
        )
        for seed, speed in enumerate((1, 2, 1500))
    }
    assert validate(tmp_path, logs, ranges={"x": (0, 360)}).logs == 3
