"""Reading `params.yaml`, with one exact message for its first mistake, and writing it, with docstrings as comments."""

import codecs
import difflib
import json
import re
import reprlib
import textwrap
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from softgate.edge.errors import InputError
from softgate.pipelines.workspace.settings import FORMAT, Settings, fields_by_key, section_of

_HEADER = "# Softgate's settings. A key that is left out takes its default.\n\n"
_WIDTH = 110
Place = tuple[str | int, ...]
Schema = TypeVar("Schema", bound=BaseModel)
_MOST_VALUES, _MOST_CHARACTERS = 50_000, 2000
_PASTED = {
    r"^ *(\w+:)?\xa0": "there is a no-break space. Type an ordinary one instead.",  # YAML takes it for part of the key
    r"^```": "``` is a code fence from Markdown. Delete each such line.",
}


def render_params(settings: BaseModel) -> str:
    return _HEADER + render_keys(settings, fields_by_key(type(settings)))


def render_keys(settings: BaseModel, keys: Collection[str]) -> str:
    """Some of the top-level keys, in the file's order."""
    return "\n".join(text for key, text in _entries(settings, indent="") if key in keys)


def _entries(model: BaseModel, indent: str) -> Iterator[tuple[str, str]]:
    plain = model.model_dump(mode="json", by_alias=True)
    margin = f"{indent}# "
    for name, field in type(model).model_fields.items():
        key, value = field.alias or name, getattr(model, name)
        words = " ".join((field.description or "").split())
        lines = textwrap.wrap(words, _WIDTH, initial_indent=margin, subsequent_indent=margin)
        if isinstance(value, BaseModel):
            body = ":\n" + "".join(text for _, text in _entries(value, indent + "  "))
        elif isinstance(value, dict) and any(isinstance(each, BaseModel) for each in value.values()):
            body = ":\n" + "".join(f"{indent}  {_literal(k)}: {_literal(v)}\n" for k, v in plain[key].items())
        else:
            body = f": {_literal(plain[key])}\n"
        yield key, "".join(f"{line}\n" for line in lines) + indent + key + body


def _literal(value: object) -> str:
    """JSON is YAML with all text in quotes, so a column called `*`, `no` or `1e3` stays text."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return "".join(sign if sign.isprintable() else f"\\U{ord(sign):08x}" for sign in text)


class NewerFormatError(InputError):
    """A later release made the workspace, so this one must not change it."""


def load_settings(path: Path) -> Settings:
    return load_as(Settings, path)


def load_as(schema: type[Schema], path: Path) -> Schema:
    """The settings in `path`. A key or a section that is left out takes its default."""
    values, lines = _parse(path)

    def mistake(place: Place, cause: str) -> InputError:
        while place and place not in lines:
            place = place[:-1]
        return InputError(f"{path}, line {lines[place]}: {cause}" if place else f"{path}: {cause}")

    if (written := str(values.get("format"))).isdecimal() and int(written) > FORMAT:
        cause = (
            f"this workspace has format {written}, and this release reads up to {FORMAT}. Upgrade Softgate."
        )
        raise NewerFormatError(str(mistake(("format",), cause)))
    for key, field in fields_by_key(schema).items():
        if section_of(field) and values.get(key) is None:
            values[key] = {}
    try:
        settings = schema.model_validate(values)
    except ValidationError as failure:
        # A mistyped key also shows up as a missing one, and the typing is the cause.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise mistake(error["loc"], _explain(schema, error, lines)) from None
    if place := _switch_for_number(values, settings):
        raise mistake(place, f"{_dotted(place)} is true or false, but it should be a number. Write one.")
    return settings


def written_keys(path: Path) -> set[str]:
    """The top-level keys that the file spells out."""
    return set(_parse(path)[0])


def _parse(path: Path) -> tuple[dict[str, Any], dict[Place, int]]:
    """The values, and the line of each key. DVC reads YAML 1.2 with this library, so the two agree."""
    text = _read(path)
    for pattern, cause in _PASTED.items():
        if found := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, found.end()) + 1
            raise InputError(f"{path}, line {line}: {cause}")
    lines: dict[Place, int] = {}
    try:
        tree = YAML(typ="safe", pure=True).compose(text)
        if not isinstance(tree, MappingNode):
            raise InputError(f"{path} holds no settings. It needs `key: value` lines: restore it.")
        _note_lines(path, tree, (), lines)
        return YAML(typ="safe", pure=True).load(text), lines
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if problem.startswith("expected <block end>"):  # the context is then the start of the whole section
            mark = getattr(error, "problem_mark", mark)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        raise InputError(
            f"{place}: this is not valid YAML ({problem}). Indent with spaces, put a space after each colon, "
            "and quote text that starts with a sign such as *."
        ) from None


def _read(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Restore it.") from None
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in raw:
        raise InputError(f"{path} is saved as UTF-16, which DVC cannot read. Save it as UTF-8.")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None


def _note_lines(path: Path, node: Node, place: Place, lines: dict[Place, int]) -> None:
    if len(lines) > _MOST_VALUES:
        raise InputError(
            f"{path}, line {lines[place[:1]]}: with its aliases (*name) written out, the file would hold over "
            f"{_MOST_VALUES:,} values. Remove the aliases that repeat other aliases."
        )
    if isinstance(node, ScalarNode) and len(node.value) > _MOST_CHARACTERS:
        raise InputError(
            f"{path}, line {node.start_mark.line + 1}: a value has over {_MOST_CHARACTERS:,} characters. Shorten it."
        )
    if isinstance(node, MappingNode):
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise InputError(f"{path}, line {value.start_mark.line + 1}: a key must be a plain name.")
            child, line = (*place, str(key.value)), key.start_mark.line + 1
            if child in lines:
                raise InputError(
                    f"{path}, line {line}: {_dotted(child)} is already set on line {lines[child]}. "
                    "Keep one of the two."
                )
            lines[child] = line
            _note_lines(path, value, child, lines)
    elif isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            lines[*place, index] = item.start_mark.line + 1
            _note_lines(path, item, (*place, index), lines)


def _explain(schema: type[BaseModel], error: ErrorDetails, lines: dict[Place, int]) -> str:
    place, kind = error["loc"], error["type"]
    if kind in ("extra_forbidden", "invalid_key"):
        return _unknown_key(schema, place)
    if kind == "missing":
        return f"{_dotted(place)} is missing, and has no default. Add it."
    while place and place not in lines:  # pydantic appends the member of a union that it tried
        place = place[:-1]
    name, value = _dotted(place), error["input"]
    shown = (
        "empty" if value is None else reprlib.repr(value) if isinstance(value, list | dict) else repr(value)
    )
    if kind == "value_error":
        return f"{name}: {str(error['ctx']['error']).rstrip('.')}."
    if kind == "model_type":
        return f"{name} is a section, but it is set to {shown}. Indent its settings on the lines below it."
    if kind in ("tuple_type", "list_type"):
        return f"{name} is {shown}, but it should be a list. Put it in square brackets."
    if kind == "string_pattern_mismatch":
        return f"{name} is {shown}, which is not allowed. Use letters, digits, dots, dashes and spaces."
    if value is None:
        return f"{name} is empty. Give it a value, or delete the line for the default."
    rule = re.sub(r"^\w+ should", "it should", error["msg"]).partition(", unable to parse")[0]
    remedy = "Put it in quotes" if kind == "string_type" else "Correct it, or delete the line for the default"
    return f"{name} is {shown}, but {rule}. {remedy}."


def _unknown_key(schema: type[BaseModel], place: Place) -> str:
    *parents, key = map(str, place)
    model = schema
    for parent in parents:
        field = fields_by_key(model).get(parent)
        model = (field and _section_within(field.annotation)) or model
    valid = list(fields_by_key(model))
    homes = [
        name
        for name, field in fields_by_key(schema).items()
        if (section := section_of(field)) and key in fields_by_key(section)
    ]
    close = difflib.get_close_matches(key.lower(), valid, n=1)
    if not close and homes:
        return f"{_dotted(place)} is not a setting. Indent {key} under {' or '.join(homes)}."
    nearest = difflib.get_close_matches(key.lower(), valid, n=1, cutoff=0)[0]
    advice = f"Did you mean {nearest}?" if close else f"The nearest is {nearest}."
    return f"{_dotted(place)} is not a setting. {advice} Valid here: {', '.join(valid)}."


def _section_within(annotation: object) -> type[BaseModel] | None:
    """The section that a field holds, be it alone, in a list or in a mapping."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_within, get_args(annotation))), None)


def _switch_for_number(written: dict[str, Any], loaded: BaseModel, place: Place = ()) -> Place | None:
    """Pydantic would take `steps: true` for one step."""
    for key, value in loaded.model_dump(by_alias=True).items():
        if isinstance(written.get(key), bool) and not isinstance(value, bool):
            return (*place, key)
    for key, (_, section) in zip(fields_by_key(type(loaded)), loaded, strict=True):
        if isinstance(section, BaseModel) and isinstance(written.get(key), dict):
            found = _switch_for_number(written[key], section, (*place, key))
            if found:
                return found
    return None


def _dotted(place: Sequence[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
