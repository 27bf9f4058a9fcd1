"""From the names in `params.yaml` to places in the arrays of a compiled MuJoCo model."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS
from numpy.typing import NDArray

from softgate.components.twin.interface import Floats
from softgate.components.twin.mjcf_settings import Channel, ModelField
from softgate.edge.errors import InputError

Indices = NDArray[np.intp]

_MOST_LISTED = 40
_ELEMENTS = {  # MuJoCo's type, the model's count of them, and the prefixes of their arrays
    "actuator": (mujoco.mjtObj.mjOBJ_ACTUATOR, "nactuator", ("actuator_",)),
    "body": (mujoco.mjtObj.mjOBJ_BODY, "nbody", ("body_",)),
    "equality": (mujoco.mjtObj.mjOBJ_EQUALITY, "neq", ("eq_",)),
    "flex": (mujoco.mjtObj.mjOBJ_FLEX, "nflex", ("flex_damping", "flex_edgestiffness", "flex_edgedamping")),
    "geom": (mujoco.mjtObj.mjOBJ_GEOM, "ngeom", ("geom_",)),
    "joint": (mujoco.mjtObj.mjOBJ_JOINT, "njnt", ("dof_", "jnt_")),
    "keyframe": (mujoco.mjtObj.mjOBJ_KEY, "nkey", ()),
    "pair": (mujoco.mjtObj.mjOBJ_PAIR, "npair", ("pair_",)),
    "sensor": (mujoco.mjtObj.mjOBJ_SENSOR, "nsensor", ()),
    "site": (mujoco.mjtObj.mjOBJ_SITE, "nsite", ("site_",)),
    "tendon": (mujoco.mjtObj.mjOBJ_TENDON, "ntendon", ("tendon_",)),
}
_OPTIONS = ("density", "gravity", "impratio", "magnetic", "viscosity", "wind")
_INERT = {
    "M0",
    "aabb",
    "acc0",
    "invweight0",
    "length",
    "length0",
    "rbound",
    "rgba",
    "subtreemass",
    "user",
    "width",
}
"""What `mj_setConst` would overwrite, and what is only drawn."""
# The attributes that are stored under other names: the array, and the column.
_ALIASES: dict[str, dict[str, tuple[str, int | None]]] = {
    "actuator": {
        "kp": ("actuator_gainprm", 0),
        "kv": ("actuator_biasprm", 2),
        "timeconst": ("actuator_dynprm", 0),
    },
    "joint": {"springref": ("qpos_spring", None)},
    "tendon": {"capstan": ("wrap_capstan", None), "springlength": ("tendon_lengthspring", None)},
}


class Cells(NamedTuple):
    """Some numbers in one of the model's arrays. Setting a field to x sets them to x times `weights`."""

    array: str
    at: Indices
    """In the flattened array."""
    weights: Floats


def array_of(model: Any, name: str) -> NDArray[Any]:
    return np.atleast_1d(getattr(model.opt, name[4:]) if name.startswith("opt.") else getattr(model, name))


def _listed(names: Iterable[str]) -> str:
    some = list(names)
    more = f" and {len(some) - _MOST_LISTED} more" * (len(some) > _MOST_LISTED)
    return ", ".join(some[:_MOST_LISTED]) + more


def find(model: Any, element: str, pattern: str, key: str, exact: bool = False) -> list[int]:
    """The ids of the elements with that name, or else of those that match it. `key` is its place in the settings."""
    kind, count, _ = _ELEMENTS[element]
    ids = {name: at for at in range(getattr(model, count)) if (name := mujoco.mj_id2name(model, kind, at))}
    if pattern in ids:
        return [ids[pattern]]
    if not exact and (found := [at for name, at in ids.items() if fnmatchcase(name, pattern)]):
        return found
    there = f"It has {_listed(ids)}." if ids else f"It has no named {element}. Add one to the file."
    raise InputError(f"{key}: the model has no {element} called {pattern!r}. {there}")


def address(model: Any, element: str, channel: Channel, key: str) -> int:
    """Where an actuator is in `ctrl`, or a sensor in `sensordata`."""
    (at,) = find(model, element, channel.name, key, exact=True)
    first, count = (
        (model.sensor_adr[at], model.sensor_dim[at])
        if element == "sensor"
        else (model.actuator_ctrladr[at], model.actuator_ctrlnum[at])
    )
    if not count:
        raise InputError(f"{key}: the {element} {channel.name} takes no control. Name another.")
    if (channel.index is None and count > 1) or (channel.index or 0) >= count:
        raise InputError(f"{key}: the {element} {channel.name} {_how_many(count)}")
    return int(first) + (channel.index or 0)


def _how_many(count: int) -> str:
    return (
        f"has {count} values. Set `index` to one of 0 to {count - 1}."
        if count > 1
        else "has one value. Remove `index`."
    )


def _fields(model: Any, element: str) -> dict[str, tuple[str, int | None]]:
    if element == "option":
        return {name: (f"opt.{name}", None) for name in _OPTIONS}
    found: dict[str, tuple[str, int | None]] = {
        array.partition("_")[2]: (array, None)
        for array in sorted(MODEL_FIELDS)
        if array.startswith(_ELEMENTS[element][2]) and array_of(model, array).dtype == np.float64
    }
    found |= _ALIASES.get(element, {})
    return {name: found[name] for name in sorted(found) if name not in _INERT}


def _rows(model: Any, array: str, at: int) -> Indices:
    """The rows that belong to one element. Most arrays have one for each."""
    if array.startswith("dof_"):
        return np.flatnonzero(model.dof_jntid == at)
    if array == "qpos_spring":
        return np.arange(*np.r_[model.jnt_qposadr, model.nq][at : at + 2])
    if (
        array == "wrap_capstan"
    ):  # the bends that the file gives friction, since the compiler allots them a constraint
        rows = model.tendon_adr[at] + np.arange(model.tendon_num[at])
        return rows[model.wrap_capstan[rows] > 0]
    if array == "actuator_ctrlrange":
        return model.actuator_ctrladr[at] + np.arange(model.actuator_ctrlnum[at])
    if array in ("actuator_gear", "actuator_lengthrange"):
        return model.actuator_outadr[at] + np.arange(model.actuator_outnum[at])
    return np.array([at])


def cells_of(model: Any, wanted: ModelField, as_factor: bool, key: str) -> list[Cells]:
    """The numbers that a field stands for. The first are the field's own, and the rest must move with them."""
    fields = _fields(model, wanted.element)
    if wanted.field not in fields:
        raise InputError(
            f"{key}: no {wanted.element} has a field {wanted.field!r} that can be changed. "
            f"The fields are {_listed(fields)}."
        )
    array, column = fields[wanted.field]
    values = array_of(model, array)
    places = np.arange(values.size).reshape(
        (1, -1) if wanted.element == "option" else (len(values), -1) if values.size else (0, 1)
    )
    ids = sorted({at for each in wanted.name for at in find(model, wanted.element, each, key)}) or [0]
    rows = np.concatenate([_rows(model, array, at) for at in ids])
    what = f"{wanted.field} of {', '.join(wanted.name) or 'the model'}"
    if not len(rows):
        raise InputError(f"{key}: the file sets no {what}. Give it a value above 0 there.")
    at = places[rows] if column is None else places[rows, column : column + 1]
    if array == "actuator_gear" and wanted.index is None and not values[rows, 1:].any():
        at = at[:, :1]
    if wanted.index is not None and wanted.index < at.shape[1]:
        at = at[:, wanted.index]
    elif wanted.index is not None or (at.shape[1] > 1 and not as_factor and array != "tendon_lengthspring"):
        raise InputError(f"{key}: the {what} {_how_many(at.shape[1])}")
    if as_factor and not values.flat[at].any():
        raise InputError(
            f"{key}: the {what} is 0 in the file, so no factor changes it. Give it a value there, or "
            "use `relative: false` for a parameter and `change: add` for wear."
        )
    _refuse_idle(model, array, rows, key)
    sign = -1.0 if wanted.field == "kv" else 1.0
    return [Cells(array, at.ravel(), np.full(at.size, sign)), *_companions(model, wanted.field, rows, key)]


def _companions(model: Any, field: str, rows: Indices, key: str) -> list[Cells]:
    """A body that is heavier is harder to turn too, and a servo's kp is stored twice."""
    if field == "mass":
        rows = rows[model.body_mass[rows] > 0]
        ratios = model.body_inertia[rows] / model.body_mass[rows, None]
        return [Cells("body_inertia", (3 * rows[:, None] + np.arange(3)).ravel(), ratios.ravel())]
    if field == "kp":
        if np.any(model.actuator_biasprm[rows, 1] != -model.actuator_gainprm[rows, 0]):
            raise InputError(
                f"{key}: only a position actuator has kp. For another kind, use gear or gainprm."
            )
        return [Cells("actuator_biasprm", rows * model.actuator_biasprm.shape[1] + 1, -np.ones(len(rows)))]
    return []


def _refuse_idle(model: Any, array: str, rows: Indices, key: str) -> None:
    """MuJoCo ignores some fields unless the file switches them on."""
    if array == "actuator_dynprm" and np.any(model.actuator_dyntype[rows] == mujoco.mjtDyn.mjDYN_NONE):
        raise InputError(f"{key}: that actuator has no lag in the file. Give it a timeconst, or a dyntype.")
    if array == "actuator_biasprm" and np.any(model.actuator_biastype[rows] == mujoco.mjtBias.mjBIAS_NONE):
        raise InputError(
            f"{key}: that actuator has no bias in the file. Make it a servo, or give it a biastype."
        )
    if array == "actuator_delay" and not model.actuator_history[rows, 0].all():
        raise InputError(
            f"{key}: that actuator keeps no history. Give it an nsample that covers the longest delay."
        )
    switch = array.removesuffix("range") + "limited"
    if hasattr(model, switch) and not getattr(model, switch)[rows].all():
        raise InputError(
            f"{key}: the file sets no {array.partition('_')[2]} there, so it has no effect. Set one."
        )
