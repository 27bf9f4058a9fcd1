"""A new kind of wear, or a new reader, is one new file and one line elsewhere. CONTRIBUTING.md shows both files."""

import re
import shutil
import subprocess
import sys

import pandas as pd

from tests.sources import FOLDERS, ROOT

GUIDE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")


def extended(folder, new_file, registry, old, new):
    """Runs a program on a copy of Softgate that has the guide's file, and one edited line."""
    shutil.copytree(
        ROOT / "components", folder / "softgate/components", ignore=shutil.ignore_patterns("__pycache__")
    )
    for package in ("edge", "pipelines"):
        (folder / "softgate" / package).symlink_to(FOLDERS[f"softgate.{package}"])
    source = re.search(rf"`components/{new_file}`.*?```python\n(.*?)```", GUIDE, re.DOTALL)[1]
    (folder / "softgate/components" / new_file).write_text(source, encoding="utf-8")
    edited = folder / "softgate/components" / registry
    assert edited.read_text().count(old) == 1
    edited.write_text(edited.read_text().replace(old, new))

    def run(program):
        path = f"import sys; sys.path[:0] = [{str(folder)!r}, {str(ROOT)!r}]\n"
        return subprocess.check_output([sys.executable, "-c", path + program], cwd=folder, text=True)

    return run


def test_a_new_kind_of_wear_is_set_simulated_labelled_and_named(tmp_path):
    run = extended(
        tmp_path, "wear_kinds/deadband.py", "wear_kinds/__init__.py", '"backlash")', '"backlash", "deadband")'
    )
    said = run("""
import numpy as np
from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.settings import WearSettings
from softgate.components.degraded.kinds import checked_kind
from softgate.components.report.suspects import name
from softgate.edge import Fault, Suspect
from softgate.pipelines.project.dvc_yaml import code_run_by
from tests.bellows import bellows_corpus

corpus = bellows_corpus([0], 2000)
augmenter = make_augmenter(corpus, WearSettings(limits={"deadband": 0.2}))
assert Fault("deadband", "a") in augmenter.faults
healthy = corpus.episodes[0]
worn = augmenter.wear(healthy, Fault("deadband", "a"), np.full(2000, 0.5), np.random.default_rng(0))
np.testing.assert_allclose(worn.commands - healthy.commands, [[0.1 * augmenter.parts[0].reach, 0]] * 2000)
assert "components/wear_kinds" in code_run_by("softgate.pipelines.stages.augment")
print(name(Suspect("deadband", "a")))
try:
    checked_kind("deadbnad")
except ValueError as error:
    print(error)
""")
    assert said.startswith("a dead band in a\n")
    assert "Did you mean deadband?" in said


def test_a_new_readers_files_are_inspected(tmp_path):
    run = extended(
        tmp_path, "logs/readers/feather.py", "logs/readers/formats.py", '"c3d")', '"c3d", "feather")'
    )
    pd.DataFrame([{"time": k / 50, "x": k % 7, "u": k % 5} for k in range(500)]).to_feather(tmp_path / "run")
    said = run("from softgate.pipelines.cli import main; main(['inspect', 'run', '--sensors', 'x'])")
    assert "Feather" in said
    assert "50 Hz" in said
