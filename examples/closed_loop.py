"""A whole 200 Hz loop. The simulated tentacle follows a path, and its processor overheats part of the way along.

make run && .venv/bin/python examples/closed_loop.py releases/champion
"""

import sys
import time

from softgate.components.twin.robot import STAND_IN
from softgate.components.twin.simulator import Simulator
from softgate.components.twin.tasks import make_task
from softgate.edge import PID, Gate, Hedge, Tracker, claim_processor

gate = Gate.load(sys.argv[1])
markers, limits = gate.sensors[4:], (0.0, 128.0)
# Either controller may be your own: any function from (sensors, targets) to a command.
hedge = Hedge(gate, Tracker(gate, markers, limits), PID(gate, markers, limits), limits)
robot, path = Simulator(STAND_IN, seeds=[1]), make_task(seed=0).targets
command, elapsed_ms, mode = [0.0] * 4, 0.0, None
robot.step(command)
claim_processor(cpu=0)  # add priority=50 where that is allowed
began = time.perf_counter()

for tick in range(len(path) - 1):
    time.sleep(max(began + tick / gate.rate_hz - time.perf_counter(), 0))
    started, sensors = time.perf_counter(), robot.sensors[0]
    decision = gate.step(sensors, command, elapsed_ms)
    command = hedge(decision.weight, sensors, path[tick + 1 :])
    elapsed_ms = 1000 * (time.perf_counter() - started) + (4.0 if 800 <= tick < 1000 else 0.0)
    robot.step(command)
    if decision.mode != mode:
        mode = decision.mode
        print(f"{tick / gate.rate_hz:5.2f} s  {mode} ({decision.reason})")
