"""Struct arrays in which each element is a signal with its own name, and not a trial: Simulink's and dSPACE's."""

from collections import Counter
from dataclasses import replace

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import numbered_apart
from softgate.components.logs.readers.tree import Array, Node, is_series, text_of
from softgate.components.logs.readers.trial_groups import trial_word
from softgate.edge.errors import InputError

_Struct = dict[str, Node]
_NAME, _VALUES, _UNIT = ("name", "label"), ("data", "values", "value", "samples"), ("unit", "units")


def with_named_signals(file: LogFile, node: Node) -> Node:
    if isinstance(node, list):
        return _listed(node) or [with_named_signals(file, each) for each in node]
    if not isinstance(node, dict):
        return node
    axes, signals = _structs(node.get("X"), "Data"), _structs(node.get("Y"), "Data", "Name")
    if axes and signals:
        return _dspace(file, axes, signals)
    if "time" in node and (signals := _structs(node.get("signals"), "values")):
        return _simulink(node, signals)
    return {key: with_named_signals(file, child) for key, child in node.items()}


def _structs(node: Node | None, *fields: str) -> list[_Struct]:
    """The elements, if all have these fields."""
    elements = node if isinstance(node, list) else [node]
    structs = [each for each in elements if isinstance(each, dict) and each.keys() >= set(fields)]
    return structs if len(structs) == len(elements) else []


def _field(struct: _Struct, keys: tuple[str, ...]) -> Node | None:
    return next((value for key, value in struct.items() if key.casefold() in keys), None)


def _signal(struct: _Struct, bare: bool = False) -> Node:
    values = _field(struct, _VALUES) or ""
    unit = text_of(_field(struct, _UNIT))
    return replace(values, unit=unit, bare=bare) if isinstance(values, Array) else values


def _simulink(scope: _Struct, signals: list[_Struct]) -> _Struct:
    """A bus puts its signals' labels in angle brackets."""
    places = [f"signals[{k}].values" for k in range(len(signals))] if signals[1:] else ["signals.values"]
    labels = [text_of(each.get("label")).strip("<>") or at for each, at in zip(signals, places, strict=True)]
    rest = {key: value for key, value in scope.items() if key != "signals"}
    names = numbered_apart([*rest, *labels])[len(rest) :]
    return rest | dict(zip(names, map(_signal, signals), strict=True))


def _dspace(file: LogFile, axes: list[_Struct], signals: list[_Struct]) -> _Struct:
    """A struct for each raster. Many blocks have an `Out1`, so a name that recurs gets its block's before it."""
    names = [text_of(each["Name"]) or f"Y[{k}]" for k, each in enumerate(signals)]
    uses, blocks = Counter(names), (text_of(each.get("Path")).rpartition("/")[2] for each in signals)
    names = [f"{b}/{name}" if b and uses[name] > 1 else name for b, name in zip(blocks, names, strict=True)]
    titles = [text_of(each.get("Name")) for each in axes]
    rasters: list[_Struct] = [{"time": _signal(each)} for each in axes]
    for name, signal in zip(numbered_apart(["time", *names])[1:], signals, strict=True):
        if isinstance(index := signal.get("XIndex"), Array) and index.values.size == 1:
            raster = int(index.values.item()) - 1
        elif titles.count(title := text_of(signal.get("Raster"))) == 1:
            raster = titles.index(title)
        else:
            raster = -1 if axes[1:] else 0
        if not 0 <= raster < len(axes):
            raise InputError(
                f"{file.name}: the signal {name!r} does not say which of the {len(axes)} time axes in X is its "
                "own. Export it from ControlDesk again, or give it an XIndex."
            )
        rasters[raster][name] = _signal(signal, bare=True)
    keys = numbered_apart([f"raster {title or k + 1}" for k, title in enumerate(titles)])
    return {key: raster for key, raster in zip(keys, rasters, strict=True) if len(raster) > 1}


def _listed(elements: list[Node]) -> _Struct:
    """Empty unless each element has a name that is no trial's, one vector of values, and at most its time besides."""
    structs = _structs(elements)
    names = [text_of(_field(each, _NAME)) for each in structs]
    if len(set(names)) < max(len(names), 2) or not all(names) or any(map(trial_word, names)):
        return {}
    signals: _Struct = {}
    for name, struct in zip(names, structs, strict=True):
        values, rest = (
            _field(struct, _VALUES),
            {k: v for k, v in struct.items() if k.casefold() not in _VALUES},
        )
        others = [key for key, value in rest.items() if is_series(value) or isinstance(value, dict)]
        if (
            not isinstance(values, Array)
            or values.values.squeeze().ndim != 1
            or not all(map(is_time_name, others))
        ):
            return {}
        signals[name] = rest | {name: _signal(struct, bare=True)}
    return signals
