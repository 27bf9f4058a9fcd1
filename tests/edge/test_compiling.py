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


@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0.0), ("nbc", 0.5)])
def test_a_damaged_cache_file_is_compiled_and_stored_again(tmp_path, monkeypatch, suffix, kept):
    def run():
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], text=True).split()

    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    (tmp_path / "program.py").write_text(PROGRAM)
    assert run() == ["42", "0"]
    (file,) = tmp_path.rglob(f"*.{suffix}")
    whole = file.read_bytes()
    file.write_bytes(whole[: round(kept * len(whole))])
    assert run() == ["42", "0"]
    assert run() == ["42", "1"]
