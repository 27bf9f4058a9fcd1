"""Everything that is fitted for the control charts, as one record."""

from typing import Any, NamedTuple

import numpy as np

from softgate.edge.model.student import Arrays, check_shapes, from_arrays, to_arrays
from softgate.edge.monitor.control_charts import ROWS, SHORTEST, Charts
from softgate.edge.monitor.duty_cycle import MOVES, DutyCycle
from softgate.edge.monitor.frames import SIZE, VIEWS
from softgate.edge.monitor.isolation import Patterns, Remounting
from softgate.edge.monitor.operating_points import BANDS, OperatingPoints


class ChartLimits(NamedTuple):
    points: OperatingPoints
    cycle: DutyCycle
    charts: Charts
    patterns: Patterns
    remounting: Remounting

    def arrays(self) -> dict[str, Any]:
        return {
            key: each
            for name, record in self._asdict().items()
            for key, each in to_arrays(name, record).items()
        }

    @classmethod
    def assemble(cls, arrays: Arrays) -> "ChartLimits":
        return cls(*(kind(**from_arrays(name, arrays)) for name, kind in cls.__annotations__.items()))

    def check(self, sensors: int, commands: int, faults: int) -> None:
        """The kernels check no bounds, so every shape and index is checked here."""
        points, cycle, charts, patterns, remounting = self
        cells, places, memory = len(charts.visit), len(cycle.usual), len(points.lags) * commands
        axes, clusters, rows = len(points.axes), len(points.centroids), len(points.classes) * places
        check_shapes(
            points,
            lags=(len(points.lags),),
            axes=(axes, memory),
            edges=(axes, 2),
            metric=(len(points.metric), memory),
            centroids=(clusters, len(points.metric)),
            reach=(clusters,),
            settings=(len(points.settings), commands),
            spans=(len(points.settings),),
            classes=(max(len(points.classes), 1), commands),
            place_cells=(rows, 2),
            level_by_place=(rows, sensors),
            level_hidden=(len(points.level_bias), memory),
            level_bias=(len(points.level_bias),),
            level_weights=(sensors, memory + len(points.level_bias)),
            level_settling=(sensors,),
            slowest=(1,),
        )
        channels, table = (places, sensors + commands), (cells, 2, ROWS, sensors)
        check_shapes(
            cycle, step=(1,), usual=channels, precision=channels, moves=(places, MOVES), first=(places,)
        )
        check_shapes(
            charts,
            visit=(cells,),
            memory=(cells,),
            usual=(cells,),
            fewest=(cells,),
            centre=(cells, len(VIEWS), sensors),
            stride=(cells, len(VIEWS), sensors),
            unmixing=(2, SIZE, sensors, sensors),
            gain=table,
            slack=(2, *table),
            band=(cells, ROWS, sensors),
            caution=table,
            tests=(len(charts.tests), SHORTEST + 1),
        )
        examples = len(patterns.faults)
        check_shapes(patterns, examples=(examples, cells, ROWS, sensors), faults=(examples,), least=(1,))
        check_shapes(remounting, precision=(sensors,), shifts=(len(remounting.shifts), sensors))
        within = (
            (not cells or cells > BANDS * axes + clusters)
            and np.isin(points.place_cells, range(cells)).all()
            and np.isin(patterns.faults, range(faults)).all()
            and places not in range(1, MOVES)
        )
        if not within:
            raise ValueError("the charts name a cell or a fault that is not there")


def no_patterns(cells: int, sensors: int) -> Patterns:
    return Patterns(np.zeros((0, cells, ROWS, sensors)), np.zeros(0, np.int64), np.ones(1))


def no_cycle(channels: int) -> DutyCycle:
    none = np.zeros((0, channels))
    return DutyCycle(np.ones(1, np.int64), none, none, np.zeros((0, MOVES)), np.zeros(0))


def blank_charts(visit: np.ndarray, sensors: int) -> Charts:
    """Charts that test nothing."""
    cells = len(visit)
    table = (cells, 2, ROWS, sensors)
    centre, unmixing = np.zeros((cells, len(VIEWS), sensors)), np.zeros((2, SIZE, sensors, sensors))
    return Charts(
        visit,
        np.ones(cells),
        np.ones(cells),
        np.ones(cells, np.int64),
        centre,
        centre.copy(),
        unmixing,
        np.zeros(table),
        np.zeros((2, *table)),
        np.zeros((cells, ROWS, sensors)),
        np.ones(table),
        np.zeros((0, SHORTEST + 1)),
    )


def no_points(sensors: int, commands: int) -> OperatingPoints:
    """Only the cell that holds every frame."""
    none = np.zeros((0, commands))
    return OperatingPoints(
        lags=np.zeros(1),
        axes=none,
        edges=np.zeros((0, 2)),
        metric=none,
        centroids=np.zeros((0, 0)),
        reach=np.zeros(0),
        settings=none,
        spans=np.zeros(0),
        classes=np.full((1, commands), np.nan),
        place_cells=np.zeros((0, 2), np.int64),
        level_by_place=np.zeros((0, sensors)),
        level_hidden=none,
        level_bias=np.zeros(0),
        level_weights=np.zeros((sensors, commands)),
        level_settling=np.zeros(sensors, np.int64),
        slowest=np.zeros(1),
    )


def no_charts(sensors: int, commands: int, cells: int = 0) -> ChartLimits:
    """Empty limits. With one cell, the monitor computes frames but tests none. With no cell, it computes none."""
    return ChartLimits(
        no_points(sensors, commands),
        no_cycle(sensors + commands),
        blank_charts(np.ones(cells, np.int64), sensors),
        no_patterns(cells, sensors),
        Remounting(np.ones(sensors), np.zeros((0, sensors))),
    )
