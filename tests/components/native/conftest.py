import pytest

from softgate.components.native.export import export_c
from softgate.components.native.targets import find_target
from tests.components.native.c_gate import load_library
from tests.released.playing import HERE


@pytest.fixture(scope="session")
def export(tmp_path_factory):
    """Of a bundle in the first release's format."""
    export_c(HERE / "bellows/bundle", out := tmp_path_factory.mktemp("export"), find_target(None))
    return out


@pytest.fixture(scope="session")
def library(export):
    return load_library(export)


@pytest.fixture(scope="session")
def gate_file(export):
    return (export / "gate.bin").read_bytes()
