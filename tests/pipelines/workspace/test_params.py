from itertools import pairwise

import pytest
from dvc.utils.serialize import load_yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from softgate.components.logs.settings import IngestSettings, SplitSettings
from softgate.edge.errors import InputError
from softgate.pipelines.workspace.params import load_settings, render_params
from softgate.pipelines.workspace.settings import Settings
from tests.sources import ROOT

LEAST = "ingest:\n  sensors: [x]\n"


@pytest.fixture
def params(tmp_path):
    return tmp_path / "params.yaml"


def test_what_is_left_out_takes_its_default(params):
    params.write_text(LEAST + "teacher:\nstudent:\n  steps: 7\n")
    expected = Settings(ingest=IngestSettings(sensors=["x"]))
    loaded = load_settings(params)
    assert loaded.student.steps == 7
    assert loaded.student.learning_rate == expected.student.learning_rate
    assert loaded.model_copy(update={"student": expected.student}) == expected


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("teacher:\n  stepz: 3\n", 4, "teacher.stepz is not a setting. Did you mean steps?"),
        ("teachr:\n  steps: 3\n", 3, "Did you mean teacher?"),
        ("validation: {}\n", 3, "Did you mean validate?"),
        ("flow_steps: 3\n", 3, "Indent flow_steps under teacher"),
        ("teacher:\n  steps: many\n", 4, "teacher.steps is 'many', but it should be a valid integer"),
        ("teacher:\n  steps: 0\n", 4, "greater than or equal to 1"),
        ("teacher:\n  steps: true\n", 4, "should be a number"),
        ("seed:\n", 3, "seed is empty"),
        ("teacher:\n  learning_rate: .nan\n", 4, "teacher.learning_rate is nan"),
        ("teacher:\n  learning_rate: 0,01\n", 4, "'0,01'"),
        ("teacher: 5\n", 3, "teacher is a section"),
        ("teacher:\n  steps: 3\n  steps: 4\n", 5, "teacher.steps is already set on line 4"),
        ("ingest:\n  sensors: [y]\n", 3, "ingest is already set on line 1"),
        ("  commands: u*\n", 3, "square brackets"),
        ("  commands:\n    - u\n    - 7\n", 5, "ingest.commands[1] is 7"),
        ("  commands: [*u]\n", 3, "not valid YAML"),
        ("teacher:\n\tsteps: 3\n", 4, "Indent with spaces"),
        ("teacher:\n  steps:\xa03\n", 4, "no-break space"),
        ("```\n", 3, "code fence"),
        ("registry:\n  name:\n", 4, "registry.name is empty. Give it a value"),
        ('format: "99"\n', 3, "Upgrade Softgate"),
        ("split:\n  block_s: 2\n  guard_s: 2\n", 3, "raise block_s"),
        ("registry:\n  name: a'b\n", 4, "not allowed"),
        ("format: 99\nsomething_new: 1\n", 3, "Upgrade Softgate"),
    ],
)
def test_a_mistake_gets_its_line_and_its_cause(params, text, line, words):
    params.write_text(LEAST + text, encoding="utf-8")
    with pytest.raises(InputError) as caught:
        load_settings(params)
    assert str(caught.value).startswith(f"{params}, line {line}: ")
    assert words in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "holds no settings"),
        (b"- a\n", "holds no settings"),
        (b"seed: 1\n", "ingest.sensors is missing"),
        (b"ingest:\n  sensor: [x]\n", "Did you mean sensors?"),
        (LEAST.encode("utf-16"), "Save it as UTF-8"),
        ("ingest:\n  sensors: [é]\n".encode("cp1252"), "line 2: the text is not UTF-8"),
    ],
)
def test_a_file_that_cannot_serve_says_why(params, content, words):
    params.write_bytes(content)
    with pytest.raises(InputError, match=words):
        load_settings(params)


def test_released_shares_of_calibration_and_validation_are_passed_over(params, capsys):
    text = LEAST + "split:\n  calibration: 0.15\n  validation: 0.1\n  sealed: 0.2\n"
    params.write_text(text)
    loaded = load_settings(params)
    assert loaded.split == SplitSettings(sealed=0.2)
    assert (params.read_text(), *capsys.readouterr()) == (text, "", "")
    params.write_text(render_params(loaded))
    assert load_yaml(params)["split"].keys().isdisjoint({"calibration", "validation"})


def test_a_file_saved_on_windows_reads_the_same(params):
    params.write_bytes(
        b"\xef\xbb\xbf" + (LEAST + "teacher:\n  learning_rate: 1e-3\n").replace("\n", "\r\n").encode()
    )
    assert load_settings(params).teacher.learning_rate == 0.001


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None, max_examples=30)
@given(st.lists(st.text(min_size=1), max_size=3))
def test_any_column_name_comes_back_as_text_here_and_in_dvc(params, names):
    names = [*names, "no", "1e3", "*", "${seed}", "a: #b", "2020-01-01", "\x85\u2028"]
    written = Settings(ingest=IngestSettings(sensors=names))
    params.write_text(render_params(written), encoding="utf-8")
    assert load_settings(params) == written
    assert load_yaml(params)["ingest"]["sensors"] == names


def test_every_setting_is_written_under_a_comment():
    lines = render_params(Settings(ingest=IngestSettings(sensors=["x"]))).splitlines()
    bare = [
        line
        for before, line in pairwise(lines)
        if line and not line.lstrip().startswith("#") and not before.lstrip().startswith("#")
    ]
    assert bare == []


def test_the_repositorys_own_settings_load():
    assert load_settings(ROOT / "params.yaml").registry.name == "demo"


@pytest.mark.parametrize(
    ("level", "last", "words"),
    [
        ("[{0}]", "", "aliases"),
        ("{{<<: [{0}]}}", "", "aliases"),
        ("[{0}]", "? *a2\n: 1\n", "plain name"),
    ],
    ids=["lists", "merges", "a key"],
)
def test_nested_aliases_are_refused_before_they_are_written_out(params, level, last, words):
    """Twelve levels of nine would never end."""
    levels = [
        f"a{n}: &a{n} " + level.format(", ".join([f"*a{n - 1}"] * 9)) + "\n"
        for n in range(1, 3 if last else 13)
    ]
    params.write_text(LEAST + "a0: &a0 {b: 1}\n" + "".join(levels) + last)
    with pytest.raises(InputError, match=words):
        load_settings(params)


@pytest.mark.parametrize("length", [1000, 60_000])
def test_a_long_text_that_aliases_repeat_gives_a_short_message(params, length):
    params.write_text(f"{LEAST}seed: [&a {'x' * length}{', *a' * 5000}]\n")
    with pytest.raises(InputError) as refusal:
        load_settings(params)
    assert len(str(refusal.value)) < 1000
