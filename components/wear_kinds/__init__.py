"""The built-in kinds of wear. Each is one module that defines `KIND`, a `WearKind`."""

from importlib import import_module

from softgate.components.wear_kinds.kind import WearKind

# A bundle lists its faults in this order, so add a new kind at the end.
_MODULES = ("leak", "stiffness", "occlusion", "delay", "friction", "backlash")

KINDS: dict[str, WearKind] = {name: import_module(f"{__package__}.{name}").KIND for name in _MODULES}
"""By name. A bundle also knows the kinds that its labelled runs name, so ask `is_wear` of an alarm's kind."""
