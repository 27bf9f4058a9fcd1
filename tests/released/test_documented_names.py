"""Every name, command, option and setting in `documented.yaml` is still where the docs showed it."""

import ast
import inspect
import math
import re
from functools import reduce
from importlib import import_module
from itertools import pairwise
from operator import getitem

import pytest
from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML

from softgate import edge
from softgate.edge.decision import MODES, NOTICES, REASONS
from softgate.pipelines.scenes.settings import SceneSettings
from softgate.pipelines.workspace.params import load_as
from softgate.pipelines.workspace.settings import Settings
from tests.released.archives import HERE
from tests.released.comparing import assert_whole

DOCUMENTED = YAML(typ="safe").load(HERE / "documented.yaml")
NAMES = [(module, shown) for module, names in DOCUMENTED["python"].items() for shown in names]
SCHEMAS = {"robot": Settings, "scene": SceneSettings}


def found(name):
    """By the module that the docs import it from."""
    (module,) = {module for module, shown in NAMES if re.match(rf"{name}\b", shown)}
    return getattr(import_module(module), name)


def assert_takes(function, arguments):
    """`arguments` are as in a `def`. Each name, place and default must hold, and nothing more may be needed."""
    shown = ast.parse(f"def _({arguments}: ...").body[0].args
    signature = inspect.signature(function)
    signature = signature.replace(parameters=[p for p in signature.parameters.values() if p.name != "self"])
    positional, named = ([each.arg for each in own] for own in (shown.args, shown.kwonlyargs))
    bound = signature.bind(*shown.posonlyargs, *positional, **dict.fromkeys(named)).arguments
    assert [bound.get(name) for name in positional] == positional
    defaults = zip(positional[::-1], shown.defaults[::-1], strict=False)
    for name, default in (*defaults, *zip(named, shown.kw_defaults, strict=True)):
        if default:
            assert signature.parameters[name].default == eval(ast.unparse(default), {"inf": math.inf}), name


@pytest.mark.parametrize(("module", "shown"), NAMES)
def test_a_name_is_at_its_import_path_and_takes_its_arguments(module, shown):
    name, called, arguments = shown.partition("(")
    thing = reduce(getattr, name.split("."), import_module(module))
    if called:
        assert_takes(thing, arguments)


def test_the_errors_are_caught_as_they_were():
    for general, special in pairwise(map(found, DOCUMENTED["errors"])):
        assert issubclass(special, general)


def test_the_objects_have_their_attributes(served):
    simulator = found("Simulator")(found("STAND_IN"), seeds=[1])
    fields = DOCUMENTED["attributes"]
    key = served / "releases/key.pub"
    with edge.Agent(served.parent / "store", key=key, allow_provisional=True) as agent:
        objects = {
            "gate": agent.gate,
            "decision": agent.gate.step([50, 50, 0.5, 0.5]),
            "suspect": edge.Suspect(),
            "notice": edge.Notice("glitch", "pa"),
            "fault": agent.gate.faults[0],
            "agent": agent,
            "status": agent.status,
            "release": agent.status.running,
            "round": found("Round")(**dict.fromkeys(fields["round"])),
            "robot": found("NOMINAL"),
            "simulator": simulator,
            "trace": simulator.run(found("Operation")(seed=0).take(3)),
            "task": found("make_task")(seed=0),
        }
        lost = [
            f"{own}.{name}"
            for own, names in fields.items()
            for name in names
            if not hasattr(objects[own], name)
        ]
    assert lost == []


def test_the_codes_are_kept():
    for kind, codes in {"modes": MODES, "reasons": REASONS, "notices": NOTICES}.items():
        assert set(DOCUMENTED["codes"][kind]) <= set(codes)


@pytest.mark.parametrize("shown", DOCUMENTED["commands"])
def test_a_command_has_its_options(shown, command, tmp_path):
    said = command(tmp_path, *shown.split(), "--help")
    assert f"usage: {shown} " in said.lower()
    listed = re.findall(r"^[ │*]{1,6}(-.*?)(?:  (?![ -])|$)", said, re.MULTILINE)  # and not merely mentioned
    assert set(DOCUMENTED["commands"][shown]) <= set(re.findall(r"--[a-z-]+", " ".join(listed)))


def test_the_makefile_has_its_targets():
    targets = re.findall(r"^([a-z-]+):", (HERE.parents[1] / "Makefile").read_text(), re.MULTILINE)
    assert set(DOCUMENTED["make"]) <= set(targets)


def nested(dotted):
    sections = {}
    for key, value in dotted.items():
        *above, last = key.split(".")
        reduce(lambda section, name: section.setdefault(name, {}), above, sections)[last] = value
    return sections


def loaded(schema, params, folder):
    YAML().dump(params, path := folder / "params.yaml")
    return load_as(schema, path).model_dump(mode="json", by_alias=True)


@pytest.mark.parametrize("kind", SCHEMAS)
def test_every_key_of_params_yaml_is_read(kind, tmp_path):
    written = DOCUMENTED["params"][kind]
    settings = loaded(SCHEMAS[kind], nested(written), tmp_path)
    for key in written.keys() - DOCUMENTED["retired_params"]:
        assert_whole({key: reduce(getitem, key.split("."), settings)}, {key: written[key]})


@pytest.mark.parametrize("example", DOCUMENTED["examples"], ids=lambda example: next(iter(example)))
def test_an_example_of_settings_is_read(example, tmp_path):
    settings = loaded(Settings, {"ingest": {"sensors": ["p*"], "commands": ["u*"]}} | example, tmp_path)
    assert_whole(settings, to_jsonable_python(example))
