"""A damaged `gate.bin` or state is refused, and no input crashes the library."""

import os
import struct
import subprocess
from ctypes import c_size_t

import numpy as np
import pytest

from softgate.components.logs.episodes import Episode
from softgate.components.native import layout, memory
from softgate.components.native.gate_file import pack_gate
from softgate.components.native.shapes import DIMENSIONS
from softgate.edge import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.packed_state import SEAL, sealed
from tests.components.native.c_gate import CGate, buffer
from tests.components.native.players import build, write_rows
from tests.components.native.test_library import recorded, run
from tests.released.playing import HERE, gate_for

pytestmark = pytest.mark.slow


def status_of(library, content):
    own, room = buffer(content), buffer(bytes(1 << 17))
    status = library.softgate_check(own.ctypes, len(own))
    opened = library.softgate_open(own.ctypes, len(own), room.ctypes, len(room))
    assert bool(opened) == bool(library.softgate_memory(own.ctypes, len(own))) == (status == memory.OK)
    return status


def resealed(content, at, value):
    return sealed(
        layout.MAGIC, layout.FORMAT, (content[:at] + value + content[at + len(value) :])[SEAL.size :]
    )


def weights_at(gate_file):
    return gate_file.index(Bundle.load(HERE / "bellows/bundle").model.network.state_weights.tobytes())


@pytest.fixture(scope="module")
def state(library, gate_file):
    run(gate := CGate(library, gate_file), *recorded("leak"))
    return gate.save()


def test_every_truncation_is_refused(library, gate_file):
    own = buffer(gate_file + bytes(64))
    accepted = [size for size in range(len(own)) if library.softgate_memory(own.ctypes, size)]
    assert accepted == [len(gate_file)]


def test_an_altered_bit_is_refused(library, gate_file):
    """Every bit of the head, and one in each 29 bytes. benchmarks/native.py alters every byte."""
    own = buffer(gate_file)
    for bit in (*range(8 * layout.HEAD_BYTES), *range(0, 8 * len(own), 8 * 29 + 1)):
        own[bit // 8] ^= 1 << bit % 8
        assert library.softgate_memory(own.ctypes, len(own)) == 0, bit
        own[bit // 8] ^= 1 << bit % 8


def test_each_refusal_names_its_cause(library, gate_file, state):
    hidden_at = layout.DIMENSIONS_AT + 4 * DIMENSIONS.index("hidden")
    cases = {
        memory.OK: resealed(gate_file, 0, b""),
        memory.WRONG_FILE: state,
        memory.OTHER_FORMAT: sealed(layout.MAGIC, layout.FORMAT + 1, gate_file[SEAL.size :]),
        memory.WRONG_SIZE: gate_file[:-64],
        memory.ALTERED: gate_file[:-1] + b"x",
        memory.BAD_SHAPE: resealed(gate_file, hidden_at, struct.pack("<I", 25)),
        memory.BAD_VALUE: resealed(gate_file, weights_at(gate_file), struct.pack("<f", np.nan)),
    }
    assert [status_of(library, each) for each in cases.values()] == list(cases)


def test_buffers_that_are_misaligned_short_or_missing_are_refused(library, gate_file):
    own, size = buffer(gate_file), len(gate_file)
    room = buffer(bytes(needed := library.softgate_memory(own.ctypes, size)))
    for bundle, gate, gate_size in (
        (buffer(gate_file, 8).ctypes, room.ctypes, needed),
        (None, room.ctypes, needed),
        (own.ctypes, buffer(bytes(needed), 8).ctypes, needed),
        (own.ctypes, room.ctypes, needed - 1),
        (own.ctypes, None, needed),
        (own.ctypes, own.ctypes, size),
    ):
        assert library.softgate_open(bundle, size, gate, gate_size) is None
    assert not room.any()
    assert library.softgate_open(own.ctypes, size, room.ctypes, c_size_t(-1))


def test_the_test_vectors_catch_other_weights(library, gate_file):
    def self_test(content):
        room = buffer(bytes(1 << 17))
        return library.softgate_self_test(buffer(content).ctypes, len(content), room.ctypes, len(room))

    assert self_test(gate_file) == memory.OK
    assert self_test(resealed(gate_file, weights_at(gate_file), bytes(2000))) == memory.VECTORS_DIFFER


def test_a_bundle_without_recorded_vectors_gets_them(library, spring_bundle, tmp_path):
    spring_bundle.save(tmp_path / "bundle")
    gate = CGate(library, pack_gate(tmp_path / "bundle"))
    arguments = gate.bundle.ctypes, len(gate.bundle), gate.memory.ctypes, len(gate.memory)
    assert library.softgate_self_test(*arguments) == memory.OK


def test_a_damaged_state_is_refused_and_changes_nothing(library, gate_file, state, tmp_path):
    gate, python = CGate(library, gate_file), gate_for("bellows")
    before = gate.memory.tobytes()
    for at in (*range(64), *range(64, len(state), 997)):
        for damaged in (state[:at], state[:at] + bytes([state[at] ^ 4]) + state[at + 1 :]):
            assert gate.restore(damaged)[0] != memory.OK
            (tmp_path / "state").write_bytes(damaged)
            with pytest.raises(InputError):
                python.restore_state(tmp_path / "state")
    assert gate.memory.tobytes() == before
    assert gate.call("save", buffer(state), 100) == 0


def test_a_seeded_fuzzer_finds_no_crash(export, state, tmp_path):
    (tmp_path / "state.bin").write_bytes(state)
    write_rows(tmp_path / "rows.bin", [Episode("leak", *recorded("leak"))])
    files = {f"SOFTGATE_{name.upper()}": tmp_path / f"{name}.bin" for name in ("state", "rows")}
    files["SOFTGATE_GATE"] = export / "gate.bin"
    command = [build(export, "fuzz", None, "-DSEEDED"), "1", "5000"]
    printed = subprocess.run(
        command, env=os.environ | files, capture_output=True, text=True, check=True
    ).stdout
    reached = [
        memory.OK,
        memory.WRONG_FILE,
        memory.WRONG_SIZE,
        memory.ALTERED,
        memory.BAD_SHAPE,
        memory.BAD_VALUE,
    ]
    assert np.loadtxt(printed.splitlines())[:, reached].all()
