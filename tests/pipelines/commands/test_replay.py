import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from softgate.components.benchmark.replay import replay
from softgate.components.report.page import render_replay
from softgate.components.report.replay_summary import findings, longest_lapses
from softgate.components.report.suspects import particulars
from softgate.edge import Gate, Suspect
from softgate.pipelines.commands.replay import describe
from tests.pipelines.logs import troubled
from tests.rigs import COMMANDS, SENSORS, spring_episode


def write(episode, path):
    pd.DataFrame(np.c_[episode.sensors, episode.commands], columns=[*SENSORS, *COMMANDS]).to_csv(
        path, index=False
    )
    return path


@pytest.mark.parametrize(("gain", "rows"), [(1, 3), (1, 1500), (2, 1500)])
def test_the_page_says_what_the_replay_found(softgate, spring_bundle, tmp_path, gain, rows):
    spring_bundle.save(tmp_path / "bundle", b"", {})
    log = write(spring_episode(20, rows, gain), tmp_path / "<b>log.csv")
    summary = json.loads(
        softgate("replay", log, "--bundle", "bundle", "--json", "--html", "out/page.html").out
    )
    page = (tmp_path / "out/page.html").read_text()
    assert (f"alarm at {summary['first_alarm_s']:.1f} s" if gain == 2 else "No maintenance alarm") in page
    assert "&lt;b&gt;log.csv" in page
    assert "<b>" not in page


def test_the_page_cannot_replace_a_log(softgate, tmp_path):
    log = write(spring_episode(20, 10), tmp_path / "log.csv")
    assert ".html" in softgate("replay", log, "--html", log, status=2).err
    assert log.read_text().startswith("force")


def test_a_lapse_gives_its_time_and_its_cause(gate):
    episode = spring_episode(20, 1000)
    episode.sensors[200:300, 1] = np.nan
    episode.sensors[700:760, 0] += np.random.default_rng(0).normal(0, 0.3, 60)
    lapses = [each for each in longest_lapses(replay(gate, [episode]), SENSORS) if each.duration_s > 1]
    assert [each.reason for each in lapses] == ["stale_sensor", "surprise"]
    assert [each.start_s for each in lapses] == pytest.approx([4, 14], abs=0.3)


def test_what_passes_is_counted_as_notices_and_raises_no_alarm(softgate, spring_bundle, tmp_path):
    spring_bundle.save(tmp_path / "bundle", b"", {})
    replayed = ("replay", "log.csv", "--bundle", "bundle")
    write(spring_episode(20, 1500), tmp_path / "log.csv")
    assert "Notices  none\n" in softgate(*replayed).out

    write(troubled(), tmp_path / "log.csv")
    assert "Notices  glitch 2, dropout 1\nAlarm    none" in softgate(*replayed).out
    summary = json.loads(softgate(*replayed, "--json", "--html", "page.html").out)
    assert summary["notices"] == {"glitch": 2, "dropout": 1}
    assert "cleared by themselves: <code>glitch</code> 2," in (tmp_path / "page.html").read_text()


def naming(gate, suspects):
    """A minute's replay whose alarm names these suspects, one every half second, up to the end."""
    cycles = 3000 - 25 * np.arange(len(suspects), 0, -1)
    return replace(
        replay(gate, [spring_episode(20, 3000)]),
        alarm=np.arange(3000) >= cycles[0],
        suspects=tuple(zip(cycles.tolist(), suspects, strict=True)),
    )


def leak(severity):
    left = 100 * (1 - severity)
    return Suspect("leak", "<i>wrist", severity, left, (left / 2, left * 2), "twin", "augmentation")


@pytest.mark.parametrize(
    ("last", "said", "unsaid"),
    [
        (
            leak(0.4),
            ["a leak in", "twin", "40% of its limit", "60 s, 90% between 30 s and 120 s", "synthetic"],
            "sensor fault",
        ),
        (
            Suspect("stiffness", "tip", -0.5),
            ["not validated", "50% of its limit, softer", "unknown"],
            "synthetic",
        ),
        (
            Suspect("sensor_fault", "camera", symptom="frozen"),
            ["sensor camera is frozen", "not wear"],
            "synthetic",
        ),
        (Suspect(part="force"), ["a change that fits no known kind, clearest in force"], "synthetic"),
        (
            Suspect(part="wrist", sensors=("camera", "force"), operating_points=("valve high", "at rest")),
            ["no known kind, clearest in camera", "camera, force", "valve high; at rest"],
            "synthetic",
        ),
    ],
    ids=["leak", "softening", "sensor", "unknown", "located"],
)
def test_the_terminal_and_the_page_describe_the_last_suspect_alike(gate, spring_bundle, last, said, unsaid):
    result = naming(gate, [leak(0.1), leak(0.2), last])
    page = render_replay(result, spring_bundle, "log.csv", None)
    for text in (describe(result), page[: page.index("</header>")]):
        assert [words for words in said if words not in text] == []
        assert unsaid not in text
    assert "<i>" not in page


CYCLE = " s into the 13 s cycle"


@pytest.mark.parametrize(
    ("points", "constant", "shown"),
    [
        (
            [f"9.96 to 10.1{CYCLE}", f"10.1 to 10.2{CYCLE}", f"9.84 to 9.96{CYCLE}"],
            [],
            f"9.84 to 10.2{CYCLE}",
        ),
        (
            [f"1 to 1.1{CYCLE}", f"0.88 to 1.76{CYCLE}", f"3 to 4{CYCLE}"],
            [],
            f"0.88 to 1.76{CYCLE}; 3 to 4{CYCLE}",
        ),
        (
            [f"1 to 2{CYCLE}, load 20", f"2 to 3{CYCLE}, load 40"],
            [],
            f"1 to 2{CYCLE}, load 20; 2 to 3{CYCLE}, load 40",
        ),
        ([f"1 to 2{CYCLE}, load -40", "u near 3, load near -40"], ["load"], f"1 to 2{CYCLE}; u near 3"),
        (["load near 20, load2 near 5", "load near 20"], ["load"], "load2 near 5; everywhere"),
    ],
)
def test_neighbouring_places_are_one_stretch_and_constant_context_is_not_named(points, constant, shown):
    assert particulars(Suspect(operating_points=tuple(points)), constant)["Shows at"] == shown


@pytest.mark.parametrize(
    ("loads", "constant"), [((1, 1), COMMANDS[-1:]), ((1, np.nan), COMMANDS[-1:]), ((1, 2), ())]
)
def test_context_is_constant_only_if_no_run_changes_it(spring_bundle, loads, constant):
    gate, episode = Gate(spring_bundle), spring_episode(20, 50)
    gate.commands, gate.context = COMMANDS[:-1], COMMANDS[-1:]
    runs = [replace(episode, commands=np.full_like(episode.commands, load)) for load in loads]
    assert replay(gate, runs).constant_context == tuple(constant)


def test_a_suspect_that_is_named_again_and_again_is_one_stretch(gate):
    result = naming(gate, [Suspect(part="force")] * 4 + [leak(each) for each in np.linspace(0.1, 0.5, 40)])
    first, second = json.loads(json.dumps(findings(result)))["suspects"]
    assert (first["start_s"], first["end_s"], first["kind"]) == (38, 40, None)
    assert (second["start_s"], second["end_s"], second["severity"]) == (40, 60, 0.5)


def test_a_wavering_alarm_does_not_flood_the_terminal(gate):
    result = naming(gate, [Suspect("leak", f"part {i % 9}") for i in range(100)])
    assert len(findings(result)["suspects"]) == 100
    assert len(describe(result).splitlines()) < 20
