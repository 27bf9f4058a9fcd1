"""Writing `gate.bin`: a bundle and its test vectors as the native library reads them, the same for every target."""

import struct
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from softgate.components.native import layout
from softgate.components.native.layout import ALIGNMENT, CONSTANT, MACHINE_LEAVES, SHELL_LEAVES, Leaf
from softgate.components.native.shapes import DIMENSIONS, Description, Shell
from softgate.edge.delivery.vectors import AHEAD, vectors_of
from softgate.edge.faults import SENSOR_FAULT, SETUP_CHANGED
from softgate.edge.monitor.sensor_faults import SYMPTOMS
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import Engine
from softgate.edge.runtime.packed_state import padded, sealed, terminated

GATE_FILE = "gate.bin"
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def _texts(engine: Engine) -> bytes:
    bundle, naming = engine.bundle, engine.naming
    texts: list[str | None] = [bundle.digest, bundle.model.zero, SENSOR_FAULT, SETUP_CHANGED, *SYMPTOMS]
    texts += [*bundle.sensors, *bundle.commands, *naming.cells]
    for kind, part in naming.faults:
        claims = naming.claims.get(kind)
        texts += [kind, part, *(claims[:2] if claims else (None, None))]
    return terminated(texts)


def _describe(engine: Engine, folder: Path) -> Description:
    bundle, naming = engine.bundle, engine.naming
    linear, sensors, vectors = bundle.model.linear, len(bundle.sensors), vectors_of(folder, bundle)
    rows = (np.c_[vectors["sensors"], vectors["commands"]] - linear.centre) / linear.spread
    mean = vectors["mean"] - (linear.centre / linear.spread)[:sensors]
    return Description(
        rate_hz=bundle.rate_hz,
        block_s=naming.block_s,
        steered=engine.steered,
        centre=linear.centre,
        command_range=np.array(engine.command_range),
        text=np.frombuffer(_texts(engine), np.uint8),
        claims=np.reshape([naming.claim(fault) for fault in range(len(naming.faults))], (-1, 4)),
        movable=np.array([name in naming.movable for name in bundle.sensors]),
        poses=np.array([name in bundle.model.poses for name in bundle.sensors]),
        vector_rows=rows,
        vector_decisions=np.c_[vectors["confidence"], vectors["weight"]],
        vector_forecasts=np.reshape([mean, vectors["std"]], (2, -1, AHEAD, sensors))[:, :, [0, -1]],
    )


def pack_gate(folder: Path) -> bytes:
    """The `gate.bin` of a bundle's or a release's folder.

    Raises:
        BundleError: The bundle is missing, damaged, or in a newer format.
    """
    engine = Engine(Bundle.load(folder), recalibrate=True)
    shell = Shell(_describe(engine, folder), layout.BLANK_SHELL.session)

    def value_of(leaf: Leaf) -> Any:
        if leaf in SHELL_LEAVES:
            return attrgetter(leaf.path)(shell) if leaf.flags & CONSTANT else None
        value = attrgetter(leaf.path)(engine.machine)
        return value[: 1 + bool(engine.bundle.model.poses)] if "mountings" in leaf.axes else value

    dimensions = layout.measure(value_of)[: len(DIMENSIONS)].astype("<u4").tobytes()
    arrays = bytes(-layout.HEAD_BYTES % ALIGNMENT)
    for leaf in SHELL_LEAVES + MACHINE_LEAVES:
        if leaf.flags & CONSTANT:
            value = np.asarray(value_of(leaf))
            value = value.clip(-_LARGEST_FLOAT32, _LARGEST_FLOAT32) if leaf.dtype == "f4" else value
            arrays += padded(value.astype(f"<{leaf.dtype}").tobytes(), ALIGNMENT)
    head = struct.pack("<2I", layout.HEAD_BYTES + len(arrays), layout.SIGNATURE)
    return sealed(layout.MAGIC, layout.FORMAT, head + dimensions + arrays)
