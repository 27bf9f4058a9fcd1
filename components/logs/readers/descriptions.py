"""What attributes and small variables say of the arrays beside them: the columns' names, the units and the rate."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from softgate.components.logs.column_names import is_time_name, words
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.frames import steady_stamps
from softgate.components.logs.readers.table import Table, numbered_apart
from softgate.components.logs.readers.tree import Array, Node, Rate, is_series, texts_of

# Each is matched against a key's words, run together. A bare "frequency" is as often that of an excitation.
_PER_SECOND = (
    r"(?:fs|fps|hz|s?rate|sfreq|(?:sampl(?:e|ing)|frame|control|log(?:ging)?|data)(?:rate|freq(?:uency)?))"
)
_is_rate = re.compile(rf"{_PER_SECOND}(?:hz)?|freq(?:uency)?hz").fullmatch
_is_period = re.compile(
    r"(?:dt|ts|deltat|timestep|sampl(?:e|ing)(?:time|period|interval))(?:s|(?P<ms>ms))?"
).fullmatch
_NAMES = re.compile(r"(.*?)(?:names?|labels|columns|headers?|channels|fields)").fullmatch
_UNITS = re.compile(r"(.*?)units?").fullmatch
_OF_COLUMNS = ("", "col", "column", "channel", "chan", "ch", "field", "signal", "var", "variable", "feature")
_SETTINGS = ("meta", "metadata", "info", "params", "parameters", "config", "cfg", "settings", "header")
_LONGEST_PERIOD_S = 1.0  # a longer one is more likely in another unit

_Texts = dict[str, list[str]]
"""Lists of names or of units, by what their key says they are of."""


def _plain(key: str) -> str:
    return "".join(words(key))


def is_description(key: str) -> bool:
    return any(fits(_plain(key)) for fits in (_is_rate, _is_period, _NAMES, _UNITS))


def rate_among(values: Mapping[str, object]) -> Rate | None:
    """None too if they disagree, as a simulator's step and a logger's rate may. The user is then asked for it."""
    rates = []
    for key, value in values.items():
        if isinstance(value, Array) and value.values.size == 1 and value.values.dtype.kind in "fiu":
            value = value.values.item()
        with suppress(ValueError):
            number = float(str(value).removesuffix("Hz")) if isinstance(value, str | int | float) else 0.0
            if 0 < number < float("inf") and _is_rate(_plain(key)):
                rates.append(Rate(key, number))
            elif (period := _is_period(_plain(key))) and 0 < (
                seconds := number / (1000 if period["ms"] else 1)
            ) <= _LONGEST_PERIOD_S:
                rates.append(Rate(key, 1 / seconds))
    return rates[0] if rates and all(abs(each.hz / rates[0].hz - 1) < 0.01 for each in rates) else None


def timed(table: Table, rate: Rate | None) -> Table:
    """With stamps at the stated rate, unless a column gives the time."""
    dated = any(pa.types.is_temporal(column.type) for column in table.columns)
    if rate is None or dated or any(is_time_name(name) and name != "T" for name in table.names):
        return table
    return replace(table, stamps=steady_stamps(f"the file's {rate.source}", len(table), rate.hz))


def described(file: LogFile, node: Node, rate: Rate | None = None, names: _Texts | None = None) -> Node:
    """Each array with its unit and rate, and a matrix whose columns are named as a struct of them."""
    if isinstance(node, Array):
        return replace(node, shared_rate=rate)
    if isinstance(node, list):
        return [described(file, each, rate, names) for each in node]
    if not isinstance(node, dict):
        return node
    settings = [own for key, own in node.items() if isinstance(own, dict) and _plain(key) in _SETTINGS]
    said = {key: value for own in (*settings, node) for key, value in own.items()}
    rate = rate_among(said) or rate
    names, units = (names or {}) | _texts(said, "names"), _texts(said, "units")
    series = {key: own for key, own in node.items() if isinstance(own, Array) and is_series(own)}
    widths = [_width(own) for key, own in series.items() if not is_time_name(key)]
    result: dict[str, Node] = {}
    for key, child in node.items():
        if array := series.get(key):
            array = replace(array, rate=rate_among(array.attributes), shared_rate=rate)
            alone = widths.count(_width(array)) == 1 and not is_time_name(key)
            result[key] = _labelled(file, key, array, alone, names, units)
        elif not (is_description(key) and (isinstance(child, Array) or texts_of(child))):
            result[key] = described(file, child, rate, names)
    return result


def _texts(values: Mapping[str, Node], kind: str) -> _Texts:
    """One text may list several, as "t,u,p" and '["t", "u", "p"]' do."""
    found = {}
    for key, value in values.items():
        if (stem := (_NAMES if kind == "names" else _UNITS)(_plain(key))) and (texts := texts_of(value)):
            if len(texts) == 1 and re.search(r"[,;\t]", texts[0]):
                texts = [each.strip(" '\"") for each in re.split(r"[,;\t]", texts[0].strip("[]"))]
            found["" if stem[1] in _OF_COLUMNS else stem[1]] = texts
    return found


def _width(array: Array) -> int:
    shape = array.values.squeeze().shape
    return min(shape) if len(shape) == 2 else 1


def _labelled(file: LogFile, key: str, array: Array, alone: bool, names: _Texts, units: _Texts) -> Node:
    """`alone` says that no array beside it has as many columns, so that any list of that length is its own."""
    width = _width(array)

    def fitting(own: _Texts, around: _Texts, counts: tuple[int, ...], general: bool) -> list[str]:
        near = [texts for stem, texts in around.items() if stem and _plain(key).startswith(stem)]
        loose = [texts for stem, texts in around.items() if (alone or not stem) and general]
        return next((each for each in (*own.values(), *near, *loose) if len(each) in counts), [])

    labels = fitting(_texts(array.attributes, "names"), names, (width,), True) if width > 1 else []
    unit = fitting(_texts(array.attributes, "units"), units, (1, width), bool(labels))
    # Settings that name its columns by number go on working.
    numbered = any(re.search(rf"(?:^|[.*]){re.escape(key)}(?:\[|\*$)", each) for each in file.patterns)
    if not labels or numbered:
        return replace(array, unit=unit[0]) if len(set(unit)) == 1 else array
    matrix = array.values.squeeze()
    columns = matrix.T if matrix.shape[1] == width else matrix
    labels = numbered_apart([label or f"column{k + 1}" for k, label in enumerate(labels)])
    return {
        label: replace(array, values=column, unit=unit[k % len(unit)] if unit else "", unpacked=True)
        for k, (label, column) in enumerate(zip(labels, columns, strict=True))
    }
