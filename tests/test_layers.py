"""Imports run one way: pipelines, components, edge."""

import sys
import tomllib

import pytest

from tests.pipelines.sources import FOLDERS, ROOT, imports_of, modules_in

MACHINERY = {"prefect", "mlflow", "dvc", "typer", "click"}


def offences(package, allowed):
    modules = modules_in(package)
    assert modules
    return [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in modules
        for name in sorted(imports_of(path))
        if not allowed(name)
    ]


def within(name, package):
    return name == package or name.startswith(package + ".")


def test_the_edge_needs_only_numpy_and_numba_and_its_agent_cryptography():
    def allowed(name):
        top = name.partition(".")[0]
        return top in sys.stdlib_module_names or top in {"numpy", "numba"} or within(name, "softgate.edge")

    def excused(offence):
        return offence.startswith("deploy/edge/delivery/") and " imports cryptography." in offence

    assert [each for each in offences("softgate.edge", allowed) if not excused(each)] == []


def test_components_know_nothing_of_the_pipeline_or_its_machinery():
    def allowed(name):
        return not within(name, "softgate.pipelines") and name.partition(".")[0] not in MACHINERY

    assert offences("softgate.components", allowed) == []


@pytest.mark.parametrize("package", FOLDERS)
def test_no_module_is_imported_by_its_place_in_the_checkout(package):
    checkout = {"components", "deploy", "pipelines", "tests", "benchmarks", ""}
    assert offences(package, lambda name: name.partition(".")[0] not in checkout) == []


def test_a_wheel_gets_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join([package, *path.parent.relative_to(folder).parts])
        for package, folder in FOLDERS.items()
        for path in modules_in(package)
    }
    assert set(listed) == found
