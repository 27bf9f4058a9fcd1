"""Writing `params.yaml` from the settings, with each one's docstring as its comment."""

import json
import textwrap
from collections.abc import Collection, Iterator

from pydantic import BaseModel

from softgate.pipelines.settings import fields_by_key

_HEADER = "# Softgate's settings. A key that is left out takes its default.\n\n"
_WIDTH = 110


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
