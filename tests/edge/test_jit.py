import copy
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from softgate.edge.handle import Handle

PROGRAM = """
from softgate.edge.jit import driver

@driver
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


DAMAGE = {
    "an empty index": ("nbi", lambda whole: b""),
    "code cut short": ("nbc", lambda whole: whole[: len(whole) // 2]),
    "a block of code zeroed": ("nbc", lambda whole: whole[:200] + bytes(512) + whole[712:]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_file_is_compiled_and_stored_again(tmp_path, monkeypatch, damage):
    suffix, spoilt = DAMAGE[damage]

    def run():
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], text=True).split()

    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    (tmp_path / "program.py").write_text(PROGRAM)
    assert run() == ["42", "0"]
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(spoilt(file.read_bytes()))
    assert run() == ["42", "0"]
    assert run() == ["42", "1"]


def test_a_kernel_is_compiled_again_when_one_that_it_calls_changes(tmp_path, monkeypatch):
    """The three modules join the namespace `softgate`, as another package of Softgate's would."""
    sources = {
        "gain": "GAIN = 2",
        "inner": "from softgate.edge.jit import kernel\nfrom softgate.gain import GAIN\n"
        "@kernel\ndef scale(x): return GAIN * x",
        "outer": "from softgate.edge.jit import driver\nfrom softgate.inner import scale\n"
        "@driver\ndef call(x): return scale(x)",
    }
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    program = (
        f"import softgate; softgate.__path__ = [*softgate.__path__, {str(tmp_path)!r}]\n"
        "from softgate.outer import call; print(call(21), sum(call.stats.cache_hits.values()))"
    )

    def run():
        return subprocess.check_output([sys.executable, "-B", "-c", program], text=True).split()

    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert [run(), run()] == [["42", "0"], ["42", "1"]]
    (tmp_path / "gain.py").write_text("GAIN = 10")
    assert run() == ["210", "0"]


class Inner(NamedTuple):
    flag: bool
    table: np.ndarray
    share: np.float32


class Outer(NamedTuple):
    count: int
    inner: Inner
    total: np.ndarray


def test_a_handle_shows_compiled_code_every_field_and_a_copy_has_its_own():
    @numba.njit(_nrt=False)
    def add(m):
        m.total[0] += m.count + m.inner.flag + m.inner.table[1, 2] + m.inner.share + len(m.inner.table)

    record = Outer(100, Inner(True, 10.0 * np.arange(6).reshape(2, 3), np.float32(0.5)), np.zeros(1))
    handle = Handle(record)
    other, its_handle = copy.deepcopy((record, handle))
    for each in (handle, its_handle, its_handle):
        add(each)
    assert (record.total[0], other.total[0]) == (153.5, 307.0)
