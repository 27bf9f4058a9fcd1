"""The exported folder, as a C or C++ project uses it."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from softgate.components.logs.episodes import Episode
from softgate.components.native import library, memory
from softgate.components.native.export import export_c
from softgate.components.native.interface import EXPORTED
from softgate.components.native.targets import AARCH64, CORTEX_M7, X86_64, find_target
from softgate.edge import InputError
from softgate.edge.decision import MODES, NOTICES, REASONS
from tests.components.native.players import PROGRAMS, STRICT, write_rows
from tests.components.native.test_library import recorded, run
from tests.pipelines.terminal import call
from tests.released.playing import HERE, gate_for
from tests.sources import ROOT

pytestmark = pytest.mark.slow
LIBM = {"exp", "expf", "hypot", "log", "logf", "pow", "rint"}


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_the_command_writes_a_package_whose_example_builds_with_cmake(export, tmp_path):
    said = call(
        tmp_path, "softgate", "export", "c", "--out", "my gate", "--bundle", HERE / "bellows/bundle"
    ).stdout
    assert "Wrote my gate" in said
    assert "no certificate that passed" in said
    for name in ("softgate.h", "libsoftgate.a", "gate.bin"):
        assert (tmp_path / "my gate" / name).read_bytes() == (export / name).read_bytes()
    output("cmake", "-S", tmp_path / "my gate/example", "-B", tmp_path / "build")
    output("cmake", "--build", tmp_path / "build")

    sensors, commands = recorded("leak")
    sensors[[20, 30], [0, 2]] = commands[40, 1] = np.nan
    rows = "\r\n".join(",".join(map(repr, row)) for row in np.c_[sensors, commands].tolist()).replace(
        "nan", ""
    )
    with pytest.raises(subprocess.CalledProcessError) as timed:
        output(tmp_path / "build/example", export / "gate.bin", input=f"0.0,{rows}")
    assert "Line 1 is not 6 numbers" in timed.value.stderr
    printed = output(tmp_path / "build/example", export / "gate.bin", input=rows)
    tick, first = next(
        each for each in enumerate(run(gate_for("bellows"), sensors, commands)) if each[1].alarm
    )
    assert "A row is: pa pb xa xb a b" in printed
    assert f"{tick / 10:.2f} s  ALARM: {first.suspect.kind or 'a change'} in {first.suspect.part}" in printed


@pytest.mark.parametrize("compiler", [("cc", *STRICT), ("c++", "-x", "c++", "-std=c++11", *STRICT[1:])])
def test_the_header_is_c99_and_cpp_and_has_pythons_names(export, compiler, tmp_path):
    kinds = {"mode": ("", MODES), "reason": ("REASON_", REASONS), "notice": ("NOTICE_", NOTICES)}
    lines = [
        f'printf("%d %s\\n", SOFTGATE_{prefix}{name.upper()}, softgate_{kind}_name(SOFTGATE_{prefix}{name.upper()}));'
        for kind, (prefix, names) in kinds.items()
        for name in names
    ]
    head = '#include <stdio.h>\n#include "softgate.h"\nint main(void) {'
    (tmp_path / "main.c").write_text("\n".join([head, *lines, "return (int)softgate_memory(NULL, 0); }\n"]))
    linked = "-x", "none", export / "libsoftgate.a", "-lm"
    output(*compiler, "-pedantic", "-I", export, "main.c", *linked, cwd=tmp_path)
    expected = [*enumerate(MODES), *enumerate(REASONS), *enumerate(NOTICES, 1)]
    assert output(tmp_path / "a.out").splitlines() == [f"{code} {name}" for code, name in expected]


def test_the_header_declares_each_function_and_status_as_it_is_built(export):
    header = re.sub(r"/\*.*?\*/", "", (export / "softgate.h").read_text(), flags=re.DOTALL)

    def kind(declared):
        return "pointer" if "*" in declared else declared.split()[0].removesuffix("_t")

    found = re.findall(r"^(?!static)(\w[\w *]*?)softgate_(\w+)\(([^)]*)\);", header, re.MULTILINE)
    declared = {
        name: (kind(returns), " ".join(map(kind, takes.split(",")))) for returns, name, takes in found
    }
    assert declared == {name: each[1:] for name, each in EXPORTED.items()}
    statuses = re.findall(r"SOFTGATE_(\w+)", re.search(r"\{\s*SOFTGATE_OK,[^}]*", header)[0])
    assert [getattr(memory, name) for name in statuses] == list(range(len(statuses)))


def test_the_library_needs_only_libm_and_has_no_variables(export):
    symbols = [
        line.split()[-2:] for line in output("nm", export / "libsoftgate.a").splitlines() if " " in line
    ]
    assert {name for kind, name in symbols if kind == "U" and not name.startswith("softgate_")} <= LIBM
    assert all(name.startswith("softgate_") for kind, name in symbols if kind.isupper() and kind != "U")
    sections = re.findall(r"^(\.\S+) +[1-9]", output("size", "-A", export / "libsoftgate.a"), re.MULTILINE)
    assert ".text" in sections
    assert not [each for each in sections if re.match(r"\.t?(bss|data)(?!\.rel\.ro)", each)]


def test_the_ros2_control_examples_loop_blends_by_the_weight_and_keeps_the_alarm(export, tmp_path):
    headers = "-I", export, "-I", ROOT / "examples/ros2_control/src"
    sources = PROGRAMS / "gated_loop.cpp", export / "libsoftgate.a"
    output("c++", "-std=c++17", *STRICT[2:], *headers, *sources, cwd=tmp_path)

    def loop(episode, *state):
        write_rows(tmp_path / "rows.bin", [episode])
        return output("./a.out", export / "gate.bin", "rows.bin", *state, cwd=tmp_path).splitlines()

    *commands, alarm = loop(episode := Episode("leak", *recorded("leak")))
    weights = [each.weight for each in run(gate_for("bellows"), *recorded("leak"))]
    np.testing.assert_allclose(np.array(commands, float) / 2, weights, atol=1e-3)
    assert alarm == loop(episode.cut(0, 1), "saved.bin")[-1] == "1 leak"
    assert loop(episode.cut(0, 1), "rows.bin")[-1] == "1 "


def test_exporting_again_keeps_the_users_files(export, tmp_path):
    (out := shutil.copytree(export, tmp_path / "out")).joinpath("example/main.c").write_text("mine")
    export_c(HERE / "uncommanded/bundle", out, find_target(None))
    assert (out / "example/main.c").read_text() == "mine"
    assert (out / "gate.bin").read_bytes() != (export / "gate.bin").read_bytes()


def test_a_damaged_cache_is_built_again(monkeypatch, tmp_path):
    monkeypatch.setattr(library, "user_cache_path", lambda _: tmp_path)
    made = iter([b"first", b"second"])
    monkeypatch.setattr(library, "_build", lambda _: next(made))
    assert [library.library_for(X86_64) for _ in range(2)] == [b"first"] * 2
    (kept,) = tmp_path.rglob("*.a")
    kept.write_bytes(b"F" + kept.read_bytes()[1:])
    assert library.library_for(X86_64) == b"second"


@pytest.mark.parametrize(
    ("target", "spellings"),
    [
        (X86_64, ("x86_64-linux-gnu", "x86_64-pc-linux-gnu", "x86-64", "amd64")),
        (AARCH64, ("aarch64-linux-gnu", "aarch64-unknown-linux-gnu", "arm64")),
        (CORTEX_M7, ("thumbv7em-none-eabihf", "thumbv7em-unknown-none-eabihf", "arm-none-eabi", "Cortex-M7")),
    ],
)
def test_a_target_may_be_spelled_as_its_compilers_do(target, spellings):
    assert {find_target(each) for each in spellings} == {target}


@pytest.mark.parametrize(
    "triple", ["x86_64-pc-windows-msvc", "arm64-apple-darwin", "arm-linux-gnueabihf", "riscv64"]
)
def test_other_targets_are_refused(triple):
    with pytest.raises(InputError, match=f"cannot be built for {triple}"):
        find_target(triple)
