import pytest

from softgate.components.twin.loading.user_code import digest_of_code


@pytest.mark.parametrize("name", ["sim/arm.py:respond", ["python", "sim/arm.py"], "lab.arm:respond"])
def test_an_edit_to_a_module_that_the_simulator_imports_is_noticed(tmp_path, name):
    top = tmp_path if name == "lab.arm:respond" else tmp_path / "sim"
    files = {
        tmp_path / "sim/arm.py": "import numpy\nfrom parts import valve",
        tmp_path / "lab/arm.py": "def respond():\n    import parts.valve",
        top / "parts/valve.py": "from . import valve\nfrom .constants import FLOW",
        top / "parts/constants.py": "FLOW = 1",
        top / "plots.py": "",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    before = digest_of_code(name, tmp_path)
    (top / "plots.py").write_text("import matplotlib")
    assert digest_of_code(name, tmp_path) == before
    (top / "parts/constants.py").write_text("FLOW = 2")
    assert digest_of_code(name, tmp_path) != before
