"""A gate beside a 200 Hz loop. The simulated tentacle springs a leak after 30 s.

make run && .venv/bin/python examples/monitor.py releases/champion

The alarm is kept in gate-state.json, so the next start has it at once. Add --acknowledge to clear it.
"""

import sys
import time

from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import STAND_IN
from softgate.components.twin.simulator import HEALTHY, Simulator, Wear
from softgate.edge import Gate, StateFile

gate = Gate.load(sys.argv[1])
robot, leak = Simulator(STAND_IN, seeds=[1]), Wear(leak=[0.0, 0.3, 0.0, 0.0])
last_command, elapsed_ms, mode = None, 0.0, None

with StateFile(gate, "gate-state.json"):
    if "--acknowledge" in sys.argv:
        gate.acknowledge()
    for tick, command in enumerate(Operation(seed=1).take(60 * 200)):
        started, now = time.perf_counter(), tick / gate.rate_hz
        decision = gate.step(robot.sensors[0], last_command, elapsed_ms)
        if decision.mode != mode:
            mode = decision.mode
            print(f"{now:6.2f} s  {mode} ({decision.reason})")
        if suspect := decision.suspect:
            print(f"{now:6.2f} s  maintenance alarm: {suspect.kind or 'a change'} in {suspect.part}")
            break
        # A controller would blend here: decision.weight * model_based + (1 - decision.weight) * conservative.
        robot.step(command, leak if now >= 30 else HEALTHY)
        last_command, elapsed_ms = command, 1000 * (time.perf_counter() - started)
