"""Imports run one way: pipelines, components, edge, and likewise between the packages within each."""

import sys
import tomllib
from collections import Counter, defaultdict
from graphlib import TopologicalSorter

import pytest

from tests.sources import FOLDERS, ROOT, file_of, imports_of, modules_in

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
        return (
            top in sys.stdlib_module_names
            or top in {"numpy", "numba", "llvmlite"}
            or within(name, "softgate.edge")
        )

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


def test_no_packages_import_each_other_in_a_cycle():
    needs = defaultdict(set)
    for package in FOLDERS:
        # The edge's own __init__ only hands on the public names of the packages below it.
        for path in set(modules_in(package)) - {FOLDERS["softgate.edge"] / "__init__.py"}:
            needs[path.parent] |= {file.parent for file in map(file_of, imports_of(path)) if file} - {
                path.parent
            }
    order = list(TopologicalSorter(needs).static_order())  # raises, and names the cycle, if there is one
    assert order.index(ROOT / "pipelines/workspace") < order.index(ROOT / "pipelines/commands")


def test_only_the_making_of_the_demo_knows_the_tentacle():
    twin, maker = ROOT / "components/twin", ROOT / "pipelines/project/create.py"
    names = ("demo", "kernel", "operation", "robot", "simulator", "tasks", "tentacle", "trials", "wear")
    own = [f"softgate.components.twin.{name}" for name in names]
    knowing = [
        path.relative_to(ROOT)
        for package in FOLDERS
        for path in modules_in(package)
        if not path.is_relative_to(twin)
        and path != maker
        and (
            "tentacle" in path.read_text(encoding="utf-8").lower()
            or any(within(name, each) for name in imports_of(path) for each in own)
        )
    ]
    assert knowing == []


def test_no_folder_but_the_readers_has_over_twenty_modules():
    sizes = Counter(path.parent for package in FOLDERS for path in modules_in(package))
    assert {folder.name for folder, size in sizes.items() if size > 20} <= {"readers"}


@pytest.mark.parametrize(
    ("project", "roots"), [("pyproject.toml", FOLDERS), ("deploy/pyproject.toml", ["softgate.edge"])]
)
def test_a_wheel_gets_every_package(project, roots):
    listed = tomllib.loads((ROOT / project).read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join([package, *path.parent.relative_to(FOLDERS[package]).parts])
        for package in roots
        for path in modules_in(package)
    }
    assert set(listed) == found
