"""Write the reference pages that come from the code: the commands, the settings and the Python interface.

python docs/generate.py [FOLDER]

`make docs` runs it. To change one of these pages, change the help text or the docstring that it quotes.
"""

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import argparse
import inspect
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import griffe
import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML

from softgate.edge.delivery import cli as edge_cli
from softgate.pipelines.cli import app
from softgate.pipelines.scenes.settings import SceneSettings
from softgate.pipelines.workspace.settings import Settings, fields_by_key, section_of

DOCS = Path(__file__).parent
DOCUMENTED = DOCS.parent / "tests/released/documented.yaml"
NOTICE = "<!-- Generated from the code by `make docs`. Edit the code, and not this page. -->"

Blocks = Iterator[str]
"""Headings, paragraphs and tables of Markdown."""


def prose(text: str | None) -> str:
    """Text on one line. Outside code spans and *emphasis*, the signs that Markdown would act on are escaped."""
    pieces = re.split(r"(`[^`]*`|(?<= )\*\w[\w ]*\*)", " ".join((text or "").split()))
    pieces[::2] = [each.replace("*", "\\*").replace("<", "&lt;") for each in pieces[::2]]
    return "".join(pieces)


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> Blocks:
    """A table, or nothing if it has no rows."""
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (head, *rows)]
    if len(lines) > 1:
        yield "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def link(heading: str) -> str:
    """A link to a heading on the same page. GitHub and MkDocs agree on its anchor."""
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[`{heading}`](#{anchor})"


# The commands


def commands_page() -> Blocks:
    yield "# Commands"
    yield (
        "`softgate` builds and manages gates, and `softgate-edge` runs on the robot. Every command takes `--help`.\n"
        "[Output and environment](output.md) lists what they print, their exit statuses and the make targets."
    )
    commands = [*typer_commands("softgate", typer.main.get_command(app)), *edge_commands()]
    yield from table(
        ["Command", "What it does"],
        ([link(name), prose(summary).split(". ")[0].rstrip(".") + "."] for name, summary, _, _ in commands),
    )
    for name, summary, usage, arguments in commands:
        yield f"## {name}"
        yield prose(summary)
        yield "```text\n" + f"{name} {usage}".strip() + "\n```"
        yield from table(["Argument or option", "Meaning"], arguments)


Command = tuple[str, str, str, list[list[str]]]
"""The name, the summary, the usage, and a row for each argument and option."""


def argument_row(spellings: Iterable[str], value: str | None, meaning: str, default: object) -> list[str]:
    """`default` is left out if it is empty, or if `meaning` gives its own."""
    meaning = re.sub(r"\s*[\[(]?default: ([^])]*)[])]?", r". Default: \1.", meaning).replace("..", ".")
    meaning = meaning.lstrip(". ")
    if default not in (None, "") and not isinstance(default, bool) and "Default:" not in meaning:
        meaning += f" Default: {default}."
    meaning = meaning[:1].upper() + meaning[1:].rstrip(".") + "."
    return [", ".join(f"`{' '.join(filter(None, [each, value]))}`" for each in spellings), prose(meaning)]


def typer_commands(name: str, command: Any) -> Iterator[Command]:
    """A command, and then those below it. The hidden ones are internal."""
    usage, rows = [], []
    for each in command.params:
        if each.param_type_name == "argument":
            shown = (each.metavar or each.name.upper()).strip("[]")
            usage.append(shown if each.required else f"[{shown}]")
            rows.append(argument_row(shown.split("|"), None, each.help, each.default))
        elif not each.hidden:
            value = None if each.is_flag else each.metavar or each.name.upper()
            if each.required:
                usage.append(f"{each.opts[0]} {value}")
            rows.append(argument_row([*each.opts, *each.secondary_opts], value, each.help, each.default))
    below = getattr(command, "commands", {})
    usage += ["[OPTIONS]"] * (len(rows) > len(usage))
    if below:
        usage.append("[COMMAND]" if command.invoke_without_command else "COMMAND")
    yield name, command.help, " ".join(usage), rows
    for word, each in below.items():
        if not each.hidden:
            yield from typer_commands(f"{name} {word}", each)


def edge_commands(parser: argparse.ArgumentParser | None = None) -> Iterator[Command]:
    """The same for `softgate-edge`. Argparse has no public way to list a parser's arguments."""
    parser = parser or edge_cli._parser()
    usage, rows, below = [], [], {}
    for each in parser._actions:
        if isinstance(each, argparse._SubParsersAction):
            below = each.choices
        elif each.dest != "help":
            value = None if each.nargs == 0 else each.metavar or each.dest.upper()
            if each.required:
                usage.append(" ".join([*each.option_strings, value]))
            rows.append(argument_row(each.option_strings or [""], value, each.help, None))
    usage += ["[OPTIONS]"] * (len(rows) > len(usage)) + ["COMMAND"] * bool(below)
    yield parser.prog, parser.description, " ".join(usage), rows
    for each in below.values():
        yield from edge_commands(each)


# The settings


def settings_page() -> Blocks:
    yield "# Settings"
    yield (
        "A workspace's settings are in its `params.yaml`. A key that is left out takes its default, and a dotted key\n"
        "stands for nesting. So `promotion.mode` is written:"
    )
    yield "```yaml\npromotion:\n  mode: manual\n```"
    yield "In a key, `NAME` is a name that you choose, and `[]` is each entry of a list."
    for title, prefix, schema in (("A robot", "", Settings), ("A scene", "A scene's ", SceneSettings)):
        fields = fields_by_key(schema)
        yield f"## {title}"
        yield from settings_table({key: field for key, field in fields.items() if not section_of(field)})
        for key, field in fields.items():
            if section_of(field):
                yield f"### {prefix}{key}"
                yield prose(field.description)
                yield from settings_table({key: field})


def settings_table(fields: dict[str, FieldInfo]) -> Blocks:
    rows = (row for key, field in fields.items() for row in setting_rows(key, field))
    yield from table(["Key", "Default", "Description"], rows)


def setting_rows(key: str, field: FieldInfo) -> Iterator[list[str]]:
    """The row of a setting, and those of the settings within it."""
    if not section_of(field):
        default = "Required"
        if not field.is_required():
            value = to_jsonable_python(field.get_default(call_default_factory=True))
            default = f"`{json.dumps(value)}`"
        yield [f"`{key}`", default, f"{prose(field.description)} {choices(field.annotation)}".strip()]
    elif "." in key and field.description:
        yield [f"`{key}`", "", prose(field.description)]
    for path, section in sections_within(field.annotation):
        for inner, each in fields_by_key(section).items():
            yield from setting_rows(f"{key}{path}.{inner}", each)


def choices(annotation: Any) -> str:
    values = get_args(annotation) if get_origin(annotation) is Literal else ()
    return f"One of {', '.join(f'`{each}`' for each in values)}." if values else ""


def sections_within(annotation: Any, path: str = "") -> Iterator[tuple[str, type[BaseModel]]]:
    """Each section that a type holds, and the way to it through lists and mappings."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield path, annotation
    step = {dict: ".NAME", list: "[]", tuple: "[]"}.get(get_origin(annotation), "")
    for each in get_args(annotation):
        yield from sections_within(each, path + step)


# The Python interface

RETURNED = {
    "softgate.edge": ["softgate.edge.delivery.agent.Status", "softgate.edge.delivery.store.Release"],
    "softgate.components.twin.simulator": ["softgate.components.twin.simulator.Trace"],
    "softgate.components.twin.tasks": ["softgate.components.twin.tasks.Task"],
}
"""The classes whose attributes are public, though programs only receive them and never import them."""


def python_page() -> Blocks:
    documented = YAML(typ="safe").load(DOCUMENTED)
    modules = {module: public_names(module, shown) for module, shown in documented["python"].items()}
    yield "# Python"
    yield (
        "These names [stay compatible](../architecture.md#what-stays-compatible) in later releases. A robot's control\n"
        "loop needs only `softgate.edge`. An array's shape is given in brackets, such as (ticks, sensors)."
    )
    yield from table(
        ["Import from", "Names"],
        ([link(module), ", ".join(map(link, names))] for module, names in modules.items()),
    )
    for module, names in modules.items():
        yield f"## {module}"
        for name, members in names.items():
            home = getattr(import_module(module), name)
            place = home.__module__ if inspect.isclass(home) or inspect.isfunction(home) else module
            yield from describe(source(place)[name], members, documented["attributes"].get(name.lower(), []))
        for place, _, name in (each.rpartition(".") for each in RETURNED.get(module, [])):
            yield from describe(source(place)[name], [], documented["attributes"][name.lower()])


def public_names(module: str, shown: list[str]) -> dict[str, list[str]]:
    """Each name that is imported from a module, with its public members."""
    names: dict[str, list[str]] = {}
    for line in shown:
        name, *member = line.partition("(")[0].split(".")
        names[name] = list(dict.fromkeys([*names.get(name, []), *member]))
    return names


@cache
def source(module: str) -> griffe.Module:
    path = Path(inspect.getfile(import_module(module)))
    return griffe.visit(module, path, path.read_text(encoding="utf-8"), docstring_parser="google")


def describe(thing: Any, members: list[str], attributes: list[str]) -> Blocks:
    """A class, a function or a constant. `members` and `attributes` are the public ones of a class."""
    yield f"### {thing.name}"
    if not thing.is_class:
        yield from signature(thing.name, thing)
        yield from docstring(thing)
        return

    constructor = thing.members.get("__init__")
    if constructor and "load" not in members:
        yield from signature(thing.name, constructor)
    yield from docstring(thing)
    if bases := [f"`{each}`" for each in thing.bases if str(each) != "NamedTuple"]:
        yield f"It is a kind of {' and '.join(bases)}."

    methods = [thing[name] for name in members if thing[name].is_function and name != "__enter__"]
    is_record = not constructor and not methods
    described = {
        each.name: each.description
        for section in sections(thing)
        if section.kind.value == "attributes"
        for each in section.value
    }
    for name, each in thing.attributes.items():
        if not name.startswith("_") and ((is_record and each.docstring) or name in (*attributes, *members)):
            described.setdefault(name, each.docstring.value if each.docstring else "")
    yield from table(
        ["Attribute", "Meaning"], ([f"`{name}`", prose(text)] for name, text in described.items())
    )
    for method in methods:
        name = f"{thing.name}.{method.name}"
        yield f"#### `{name}`"
        yield from signature(name, method)
        yield from docstring(method)


def signature(name: str, function: Any) -> Blocks:
    if not function.is_function:
        return
    arguments: list[str] = []
    for each in function.parameters:
        if each.name in ("self", "cls"):
            continue
        if each.kind is griffe.ParameterKind.keyword_only and "*" not in arguments:
            arguments.append("*")
        typed = f"{each.name}: {each.annotation}" if each.annotation else each.name
        arguments.append(typed if each.default is None else f"{typed} = {each.default}")
    returns = "" if function.name == "__init__" else f" -> {function.returns}"
    line = f"{name}({', '.join(arguments)}){returns}"
    if len(line) > 90:
        line = f"{name}(\n" + "".join(f"    {each},\n" for each in arguments) + f"){returns}"
    yield f"```text\n{line}\n```"


def sections(thing: Any) -> list[Any]:
    options = {"returns_multiple_items": False, "returns_named_value": False, "warnings": False}
    return thing.docstring.parse(**options) if thing.docstring else []


def docstring(thing: Any) -> Blocks:
    """All but the attributes, which `describe` lists."""
    for section in sections(thing):
        kind = section.kind.value
        if kind == "text":
            for paragraph in section.value.split("\n\n"):
                yield paragraph if paragraph.startswith("    ") else prose(paragraph)
        elif kind == "parameters":
            rows = ([f"`{each.name}`", prose(each.description)] for each in section.value)
            yield from table(["Argument", "Meaning"], rows)
        elif kind in ("raises", "warns"):
            rows = ([f"`{each.annotation}`", prose(each.description)] for each in section.value)
            yield from table([kind.capitalize(), "When"], rows)
        elif kind in ("returns", "yields"):
            yield f"**{kind.capitalize()}:** " + " ".join(prose(each.description) for each in section.value)
        elif kind != "attributes":
            raise ValueError(f"The docstring of {thing.path} has a section of {kind}, which cannot be shown.")


PAGES = {"commands.md": commands_page, "settings.md": settings_page, "python.md": python_page}


def main(folder: Path) -> None:
    for name, page in PAGES.items():
        (folder / name).write_text("\n\n".join([NOTICE, *page()]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DOCS / "reference")
