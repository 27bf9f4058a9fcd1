"""The student as plain arrays, and how they are stored."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.edge.atomic import atomic_file, atomic_folder
from softgate.edge.faults import Fault
from softgate.edge.json_file import JsonFormat
from softgate.edge.model.correlation import rank_of
from softgate.edge.model.envelope import Envelope
from softgate.edge.model.linear import LinearModel, input_count
from softgate.edge.model.network import Network
from softgate.edge.model.rotations import check_table
from softgate.edge.model.tare import MeanPoses
from softgate.edge.model.wear_heads import CLOCK_INPUTS, Effects, Signatures

FORMAT = JsonFormat(1)

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class WearModel:
    """What each fault would do once it has set in, and as it sets in."""

    faults: tuple[Fault, ...]
    signatures: Signatures
    effects: Effects

    def check(self, features: int, sensors: int) -> None:
        faults, near, far = len(self.faults), len(self.signatures.hidden_bias), len(self.effects.first_bias)
        check_shapes(
            self.signatures,
            hidden_weights=(features, near),
            hidden_bias=(near,),
            out_weights=(sensors, faults, near),
            out_bias=(sensors, faults),
        )
        check_shapes(
            self.effects,
            first_weights=(features + CLOCK_INPUTS, far),
            first_bias=(far,),
            second_weights=(far, far),
            second_bias=(far,),
            out_weights=(far, faults, 2, sensors),
            out_bias=(faults, 2, sensors),
            doubt=(faults,),
        )


@dataclass(frozen=True)
class Model:
    sensors: tuple[str, ...]
    commands: tuple[str, ...]
    """The inputs that the model does not predict: the robot's commands, and then the context."""
    rate_hz: float
    linear: LinearModel
    network: Network
    wear: WearModel | None = None
    """None where there was no wear to learn from, as on a robot without commands."""
    context: tuple[str, ...] = ()
    poses: tuple[str, ...] = ()
    """The sensors that a tare may shift."""
    envelope: Envelope | None = None
    zero: str = ""
    """Identifies the mounting that the poses are measured from. A tare is valid for every model that shares it."""
    mean_poses: MeanPoses | None = None

    def __post_init__(self) -> None:
        """The kernels check no bounds, so every shape is checked here."""
        linear, network = self.linear, self.network
        sensors, channels = len(self.sensors), len(self.sensors) + len(self.commands)
        inputs, hidden = input_count(linear), len(network.state_weights)
        width, by_age = len(network.head_bias) // 2, (max(len(linear.error), 2), sensors)
        check_shapes(
            linear,
            centre=(channels,),
            spread=(channels,),
            sentinels=(sensors, linear.sentinels.shape[-1]),
            interval=(sensors,),
            hold=(sensors,),
            rests=(sensors,),
            lags=(max(len(linear.lags), 1),),
            weights=(sensors, len(linear.lags) * channels),
            bias=(sensors,),
            error=by_age,
        )
        check_shapes(
            network,
            input_weights=(inputs, 3 * hidden),
            input_bias=(3 * hidden,),
            state_weights=(hidden, 3 * hidden),
            state_bias=(3 * hidden,),
            head_weights=(inputs + hidden, 2 * width),
            head_bias=(2 * width,),
            out_weights=(hidden + width, 4 * sensors),
            out_bias=(4 * sensors,),
            far_share=by_age,
            widening=by_age,
            freedom=by_age,
            loading_weights=(hidden + width, 2 * sensors * rank_of(network)),
            loading_bias=(2 * sensors * rank_of(network),),
        )
        check_table(linear.rotations, sensors, channels)
        if self.wear:
            self.wear.check(inputs + hidden, sensors)
        steered = len(self.commands) - len(self.context)
        if self.commands[steered:] != self.context or not set(self.poses) <= set(self.sensors):
            raise ValueError("the context or the poses are not among the channels")
        if self.envelope:
            axes = (len(self.envelope.low),)
            check_shapes(
                self.envelope,
                axes=(*axes, len(self.commands)),
                low=axes,
                high=axes,
                fade=axes,
                stir=(2, steered),
                hold=(1,),
            )
        if self.mean_poses:
            poses = len(self.poses)
            check_shapes(self.mean_poses, weights=(len(self.commands) + 1, poses), precision=(poses, poses))

    @property
    def faults(self) -> tuple[Fault, ...]:
        return self.wear.faults if self.wear else ()

    def describe(self) -> dict[str, Any]:
        return {
            "sensors": list(self.sensors),
            "commands": list(self.commands[: len(self.commands) - len(self.context)]),
            "context": list(self.context),
            "poses": list(self.poses),
            **({"zero": self.zero} if self.zero else {}),
            "rate_hz": float(self.rate_hz),
            "faults": [fault._asdict() for fault in self.faults],
        }

    def arrays(self) -> Arrays:
        arrays = to_arrays("prior", self.linear) | to_arrays("network", self.network)
        if not len(self.linear.rotations):
            del arrays["prior.rotations"]
        if self.wear:
            arrays |= to_arrays("signatures", self.wear.signatures) | to_arrays("effects", self.wear.effects)
        if self.mean_poses:
            arrays |= to_arrays("stance", self.mean_poses)
        return arrays | to_arrays("envelope", self.envelope) if self.envelope else arrays

    @classmethod
    def assemble(cls, description: Mapping[str, Any], arrays: Arrays) -> "Model":
        """The inverse of `describe` and `arrays`."""
        wear = None
        if faults := tuple(Fault(**each) for each in description.get("faults", ())):
            signatures, effects = from_arrays("signatures", arrays), from_arrays("effects", arrays)
            wear = WearModel(faults, Signatures(**signatures), Effects(**effects))
        return cls(
            tuple(description["sensors"]),
            (*description["commands"], *description["context"]),
            float(description["rate_hz"]),
            LinearModel(**from_arrays("prior", arrays)),
            Network(**from_arrays("network", arrays)),
            wear,
            tuple(description["context"]),
            tuple(description["poses"]),
            Envelope(**covered) if (covered := from_arrays("envelope", arrays)) else None,
            str(description.get("zero", "")),
            MeanPoses(**mean_poses) if (mean_poses := from_arrays("stance", arrays)) else None,
        )

    def save(self, folder: Path) -> None:
        with atomic_folder(folder) as scratch:
            FORMAT.write(scratch / "model.json", self.describe())
            save_arrays(scratch / "weights.npz", self.arrays())

    @classmethod
    def load(cls, folder: Path) -> "Model":
        with FORMAT.reading(folder / "model.json") as description:
            return cls.assemble(description, load_arrays(folder / "weights.npz"))


def check_shapes(record: Any, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        array = getattr(record, name)
        if array.shape != shape:
            raise ValueError(f"{name} has the shape {array.shape}, not {shape}")
        if name not in ("sentinels", "classes", "level_by_place") and not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")


def to_arrays(prefix: str, record: Any) -> dict[str, NDArray[Any]]:
    """A record's arrays under the stored keys `prefix.field`. `from_arrays` is the inverse."""
    return {f"{prefix}.{name}": array for name, array in record._asdict().items()}


def from_arrays(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(f"{prefix}."): a for name, a in arrays.items() if name.startswith(f"{prefix}.")}


def save_arrays(path: Path, arrays: Arrays) -> None:
    """Write an `.npz` file whose bytes depend on the arrays alone."""
    with atomic_file(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name in sorted(arrays):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as file:
                np.save(file, arrays[name], allow_pickle=False)


def load_arrays(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        return {name: np.require(archive[name], None, ["C", "W"]) for name in archive.files}
