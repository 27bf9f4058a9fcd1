"""The tutorial's own commands and Python, run in order, end as the page says."""

import os
import re
import subprocess
from itertools import pairwise

import pytest
from dvc.utils.serialize import modify_yaml

from tests.docs.blocks import DOCS, ROOT, blocks_of
from tests.pipelines.terminal import BIN, environment

INSTALL = "make setup"
TRAIN = "softgate run"


def steps():
    """Each block to run, and the output that the page shows for it.

    The advice for the reader's own logs stands in block quotes, and is left out. So are the install, and everything
    from the second training on: tests/pipelines/serving promotes a version in the browser.
    """
    blocks = [block for block in blocks_of(DOCS / "tutorial.md") if not block.quoted]
    trained = False
    for block, after in pairwise(blocks):
        if TRAIN in block.code and block.language == "sh":
            if trained:
                return
            trained = True
        if block.language in ("sh", "python") and INSTALL not in block.code:
            yield block, after.code if after.language == "text" else ""


class Reader:
    """Types each block into a shell that stays in the folder where the last one ended."""

    def __init__(self, home):
        self.home, self.folder = home, ROOT

    def type(self, block):
        script = block.code if block.language == "sh" else f"python - <<'END'\n{block.code}END\n"
        result = subprocess.run(
            ["bash", "-e", "-c", f"{script}pwd > ~/folder"],
            cwd=self.folder,
            env=environment(HOME=str(self.home), PATH=f"{BIN}:{os.defpath}", COLUMNS="100"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"{block}\n{result.stdout}{result.stderr}"
        self.folder = (self.home / "folder").read_text().strip()
        return result.stdout


@pytest.mark.slow
def test_the_tutorial_leads_to_a_champion_that_names_the_leak(tmp_path):
    reader = Reader(tmp_path)
    workspace, done = tmp_path / "softgate-tutorial/gripper", []
    for block, shown in steps():
        done.append((block.code, reader.type(block), shown))
        if "softgate init" in block.code:  # the test's one departure from the page, which saves two minutes
            with modify_yaml(workspace / "params.yaml") as params:
                params["teacher"]["steps"], params["student"]["steps"] = 80, 20

    def output(sign):
        """What the one block with this in its code printed, and what the page shows for it."""
        (found,) = [(printed, shown) for code, printed, shown in done if sign in code]
        return found

    for sign in ("softgate inspect", "softgate init"):  # the figures of later steps depend on the processor
        printed, shown = output(sign)
        assert printed.split() == shown.split()

    assert (workspace / "releases/champion/certificate.json").exists()
    for sign, expected in {
        "softgate run": r"Promoted",
        "replay ../later/2026-03-05.csv": r"Alarm +none",
        "replay ../later/leaking.csv": r"Suspect +a leak in u2",
        "Gate.load": r"alarm: leak in u2",
        "softgate add": r"Added",
    }.items():
        for text in output(sign):
            assert re.search(expected, text), text
    alarm_s = re.search(r"raised at ([\d.]+) s", output("replay ../later/leaking.csv")[0])[1]
    assert float(alarm_s) > 90  # when the leak starts
    assert "a leak in u2" in (workspace / "leaking.html").read_text(encoding="utf-8")
    assert (workspace / "data/2026-03-05.csv").exists()
