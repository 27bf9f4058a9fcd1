"""A MuJoCo model as the twin, from its file and the settings alone."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from softgate.components.twin.interface import Floats, Parameter, Twin
from softgate.components.twin.mjcf_settings import Channel, MjcfParameter, MjcfSettings
from softgate.edge.errors import InputError
from softgate.edge.faults import Fault

if TYPE_CHECKING:
    from softgate.components.twin.mjcf_fields import Cells

_KEY = "params.yaml: twin.mjcf"
_VALUES_AT_ONCE = 2_000_000
_FEWEST_TICKS_AT_ONCE = 8  # fewer are quicker one by one
_LEAST_FACTOR = 0.02  # that wear leaves of a field


def _mujoco() -> Any:
    try:
        import mujoco
    except ModuleNotFoundError as error:
        raise InputError(
            f"{_KEY} needs the mujoco extra: pip install '.[mujoco]' in a clone of Softgate."
        ) from error
    logging = mujoco.MjLogConfig.get()
    logging.logto_file = False  # or it leaves MUJOCO_LOG.TXT in the workspace
    logging.set()
    return mujoco


def _path(settings: MjcfSettings, root: Path) -> Path:
    if not (path := root.absolute() / settings.file).is_file():
        raise InputError(f"{_KEY}.file is {settings.file}, and there is no such file in {root}.")
    return path


def _compiled(settings: MjcfSettings, root: Path) -> Any:
    mujoco, path = _mujoco(), _path(settings, root)
    try:
        return mujoco.MjModel.from_xml_path(str(path))
    except (ValueError, mujoco.FatalError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{settings.file}: MuJoCo cannot load it ({cause}). Mend the file.") from error


def files(settings: MjcfSettings, root: Path) -> list[Path]:
    """The MJCF file, and then the files that it includes and the assets that it names."""
    mujoco, path = _mujoco(), _path(settings, root)
    try:
        named = {Path(each) for each in mujoco.mju_getXMLDependencies(str(path))}
    except (ValueError, mujoco.FatalError):
        _compiled(settings, root)  # whose message says more
        raise
    return [path, *sorted(each for each in named if each.is_file() and not each.samefile(path))]


class _Wiring:
    """Some channels of the logs, and their places in `ctrl` or in `sensordata`."""

    def __init__(self, model: Any, element: str, channels: Sequence[tuple[str, Channel]]) -> None:
        from softgate.components.twin.mjcf_fields import address

        self.at = np.array(
            [address(model, element, each, f"{_KEY}.{element}s.{name}") for name, each in channels]
        )
        self.scale, self.offset = np.array([(each.scale, each.offset) for _, each in channels]).T


class MjcfTwin(Twin):
    """It takes a whole number of MuJoCo's steps in a tick, none longer than the file's timestep.

    A robot whose simulation diverges reads NaN from then on. If all of them do, that is an InputError.
    """

    def __init__(self, settings: MjcfSettings, root: Path, rate_hz: float) -> None:
        model = _compiled(settings, root)
        from softgate.components.twin.mjcf_fields import cells_of, find

        self.settings, self.model, self.rate_hz = settings, model, rate_hz
        self.commands, self.sensors = tuple(settings.actuators), tuple(settings.sensors)
        self.substeps = max(math.ceil(1 / rate_hz / model.opt.timestep - 1e-6), 1)
        model.opt.timestep = 1 / rate_hz / self.substeps

        driven = [(name, each) for name, some in settings.actuators.items() for each in some]
        self.inputs = _Wiring(model, "actuator", driven)
        self.drivers = np.array([self.commands.index(name) for name, _ in driven])
        for (first, at), (second, other) in combinations(zip(driven, self.inputs.at, strict=True), 2):
            if at == other:
                raise InputError(
                    f"{_KEY}.actuators gives {first[1].name} to both {first[0]} and {second[0]}. Give each its own."
                )
        self.outputs = _Wiring(model, "sensor", list(settings.sensors.items()))
        owners = np.searchsorted(model.sensor_adr, self.outputs.at, "right") - 1
        self.stage = int(model.sensor_needstage[owners].max())
        """How much of MuJoCo's pipeline the sensors need."""
        self.keyframe = -1
        if settings.keyframe:
            (self.keyframe,) = find(model, "keyframe", settings.keyframe, f"{_KEY}.keyframe", exact=True)

        self.parameter_cells = [
            cells_of(model, each, each.relative, f"{_KEY}.parameters.{name}")
            for name, each in settings.parameters.items()
        ]
        self._refuse_overlaps()
        self.parameters = {
            name: self._parameter(each, cells[0])
            for (name, each), cells in zip(settings.parameters.items(), self.parameter_cells, strict=True)
        }
        self.faults = tuple(dict.fromkeys(Fault(each.kind, each.part) for each in settings.wear))
        self.wear_cells = [
            cells_of(model, each, each.change != "add", f"{_KEY}.wear, in entry {number}")
            for number, each in enumerate(settings.wear, 1)
        ]

    def _refuse_overlaps(self) -> None:
        owners: dict[tuple[str, int], str] = {}
        for (name, each), some in zip(self.settings.parameters.items(), self.parameter_cells, strict=True):
            for place in () if each.relative else ((cells.array, at) for cells in some for at in cells.at):
                if owners.setdefault(place, name) != name:
                    raise InputError(
                        f"{_KEY}.parameters: {owners[place]} and {name} both set the same {each.field}. "
                        "Remove one, or make one a factor with `relative: true`."
                    )

    def _parameter(self, given: MjcfParameter, cells: "Cells") -> Parameter:
        """Without a nominal value, the best guess is what the file says."""
        from softgate.components.twin.mjcf_fields import array_of

        own = given.model_dump(include=set(Parameter.model_fields))
        stated = array_of(self.model, cells.array).flat[cells.at] / cells.weights
        in_file = 1.0 if given.relative else float(np.median(stated))
        if given.nominal is None and given.low <= in_file <= given.high:
            own["nominal"] = in_file
        return Parameter(**own)

    def start(self, theta: Floats, rng: np.random.Generator) -> "MjcfRobots":
        return MjcfRobots(self, np.asarray(theta, np.float64))

    def rollout(self, theta: Floats, commands: Floats, wear: Floats, rng: np.random.Generator) -> Floats:
        robots, readings = self.start(theta, rng), np.empty((len(theta), len(commands), len(self.sensors)))
        for start, stop in self._stretches(wear, len(theta)):
            readings[:, start] = robots.read()
            robots.run(commands[start:stop], wear[start], readings[:, start + 1 : stop])
        return readings

    def _stretches(self, wear: Floats, robots: int) -> Iterator[tuple[int, int]]:
        """The ticks, in stretches that have the same wear and that fit in memory."""
        most = max(
            _VALUES_AT_ONCE // (max(robots, 1) * self.substeps * (self.model.nsensordata + self.model.nu)), 1
        )
        changes = 1 + np.flatnonzero((wear[1:] != wear[:-1]).any(axis=1))
        return pairwise(np.unique(np.r_[changes, np.arange(0, len(wear), most), len(wear)]).tolist())


class MjcfRobots:
    """One simulation for each row of `theta`, all on the caller's thread."""

    def __init__(self, twin: MjcfTwin, theta: Floats) -> None:
        self._mujoco = _mujoco()
        from mujoco.batch import Batch

        self._twin, self._lost, self._cause = twin, np.zeros(len(theta), np.bool_), ""
        try:
            self._batch = Batch(twin.model, len(theta), nthread=1, persistent=bool(twin.model.nplugin))
        except ValueError:  # it has sleeping bodies or IPC contacts
            self._batch = Batch(twin.model, len(theta), nthread=1, persistent=True)
        self._controls, self._readings = self._batch.bind("ctrl"), self._batch.bind("sensordata")
        self._set_parameters(theta)
        worn = dict.fromkeys(cells.array for some in twin.wear_cells for cells in some)
        self._live = {array: self._field(array) for array in worn}
        self._healthy = {array: values.copy() for array, values in self._live.items()}
        self._needs_constants = any(
            each.startswith("opt.") or each in twin.model._setconst_inputs for each in worn
        )
        self._columns = [twin.faults.index(Fault(each.kind, each.part)) for each in twin.settings.wear]
        self._wear = np.zeros((1, len(twin.faults)))
        self._call(self._batch.set_const)
        self._call(self._batch.reset, keyframe=twin.keyframe)
        if steps := round(twin.settings.settle_s * twin.rate_hz) * twin.substeps:
            self._call(self._batch.step, nstep=steps, stage=twin.stage)

    def read(self) -> Floats:
        return self._logged(self._readings)

    def step(self, commands: Floats, wear: Floats) -> None:
        self._set_wear(wear)
        self._advance(self._as_controls(commands))

    def run(self, commands: Floats, wear: Floats, readings: Floats) -> None:
        """Apply `commands`, (ticks, commands), and fill `readings`, (robots, ticks - 1, sensors), between them."""
        self._set_wear(wear[None])
        twin, controls = self._twin, self._as_controls(commands)
        # A rollout records each step's forces under that step's own control, which is a tick too soon for a log.
        if len(commands) < _FEWEST_TICKS_AT_ONCE or twin.stage == self._mujoco.mjtStage.mjSTAGE_ACC:
            for tick, row in enumerate(controls):
                if tick:
                    readings[:, tick - 1] = self.read()
                self._advance(row)
            return
        every = np.tile(self._controls[0], (len(commands), 1))
        every[:, twin.inputs.at] = controls
        steps = len(commands) * twin.substeps
        recorded = {"sensordata": np.empty((len(self._lost), steps, twin.model.nsensordata))}
        control = every.repeat(twin.substeps, axis=0)
        self._call(self._batch.rollout, nstep=steps, control=control, record=tuple(recorded), out=recorded)
        readings[...] = self._logged(recorded["sensordata"][:, twin.substeps :: twin.substeps])
        self._call(self._batch.forward, stage=twin.stage)

    def _as_controls(self, commands: Floats) -> Floats:
        inputs = self._twin.inputs
        return (commands[..., self._twin.drivers] - inputs.offset) / inputs.scale

    def _advance(self, controls: Floats) -> None:
        """With `stage`, the sensors are of the new state. After `mj_step` alone they are one step old."""
        self._controls[:, self._twin.inputs.at] = controls
        self._call(self._batch.step, nstep=self._twin.substeps, stage=self._twin.stage)

    def _logged(self, values: Floats) -> Floats:
        outputs = self._twin.outputs
        readings = values[..., outputs.at] * outputs.scale + outputs.offset
        if self._cause:
            readings[self._lost] = np.nan
        return readings

    def _field(self, array: str) -> Floats:
        return self._batch.expand(array).reshape(len(self._lost), -1)

    def _set_parameters(self, theta: Floats) -> None:
        given = zip(self._twin.settings.parameters.values(), self._twin.parameter_cells, theta.T, strict=True)
        for parameter, some, values in sorted(given, key=lambda each: each[0].relative):
            for cells in some:
                if parameter.relative:
                    self._field(cells.array)[:, cells.at] *= values[:, None]
                else:
                    self._field(cells.array)[:, cells.at] = values[:, None] * cells.weights

    def _set_wear(self, wear: Floats) -> None:
        if not (changed := (wear != self._wear).any(axis=0)).any():
            return
        self._wear, twin = np.array(wear), self._twin
        for array, values in self._live.items():
            values[...] = self._healthy[array]
        active = changed | wear.any(axis=0)
        for entry, some, column in zip(twin.settings.wear, twin.wear_cells, self._columns, strict=True):
            for cells in some if active[column] else ():
                amount = entry.per * wear[:, column, None]
                if entry.change == "add":
                    self._live[cells.array][:, cells.at] += amount * cells.weights
                else:
                    factor = np.maximum(1 + amount, _LEAST_FACTOR)
                    self._live[cells.array][:, cells.at] *= (
                        factor if entry.change == "multiply" else 1 / factor
                    )
        if self._needs_constants:
            state = self._batch.state.copy()
            self._call(self._batch.set_const)
            if (
                self._batch.persistent
            ):  # where bodies may sleep, only a reset moves what is fixed to the world
                self._call(self._batch.reset)
            self._batch.state[...] = state
        if self._batch.persistent:  # it would go on from the stages that it computed with the old values
            self._call(self._batch.forward, stage=twin.stage)

    def _call(self, method: Any, **arguments: Any) -> None:
        """MuJoCo answers a divergence by starting afresh, and only its counts of warnings show that."""
        with suppress(self._mujoco.batch.SimulationError):
            method(**arguments)
        warnings, status = self._batch.warning[:, :, 1], self._batch.status
        if not (warnings.any() or status.any()):
            return
        self._lost |= warnings.any(axis=1) | (status != 0)
        if status.any():
            self._cause = self._batch.error(int(status.nonzero()[0][0]))
        else:
            robot, kind = np.argwhere(warnings)[0]
            self._cause = self._mujoco.mju_warningText(int(kind), int(self._batch.warning[robot, kind, 0]))
        if self._lost.all():
            raise InputError(
                f"{self._twin.settings.file}: MuJoCo's simulation failed ({self._cause.strip().rstrip('.')}). "
                'Check the scales under twin.mjcf.actuators, shorten the timestep, or set integrator="implicitfast".'
            )
