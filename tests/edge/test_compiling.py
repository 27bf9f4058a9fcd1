import subprocess
import sys

import pytest

PROGRAM = """
from softgate.edge.compiling import driver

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
