# What the docs, the READMEs and the examples of commit 4f6084a show. A line marked "later" was first shown after it.
# Users' programs hold these names. Add to this file, and never edit a line to follow the code.

# By the module that a name is imported from. Each call is written with its documented arguments and defaults.
# Arguments before a "/" are shown only by position.
python:
  softgate.edge:
    - Gate.load(bundle, *, budget_ms=None, recalibrate=True) # the docs call the first `folder`, which it never took
    - Gate.step(sensors, last_command=None, elapsed_ms=0.0, skipped=0, *, context=None)
    - Gate.forecast(commands, *, wear=None)
    - Gate.forecast(commands, *, wear=None, covariance=False) # later
    - Gate.reset()
    - Gate.acknowledge()
    - Gate.tare(sensors, commands, *, context=None)
    - Gate.save_state(path)
    - Gate.save_state(path, *, native=False) # later
    - Gate.restore_state(path)
    - Decision
    - Suspect
    - Notice # later
    - Fault(kind, part)
    - StateFile(gate, path) # later
    - StateFile.__enter__ # later
    - claim_processor(*, cpu=None, priority=None)
    - SoftgateError
    - InputError
    - BundleError
    - ReleaseError
    - Hedge(gate, model_based, conservative, limits=(-inf, inf), *, transfer_s=0.2)
    - Hedge.__call__(weight, sensors, targets=None)
    - Tracker(gate, tracked, limits, *, smoothness=0.03)
    - Tracker(gate, tracked, limits, *, smoothness=0.03, correct=True) # later
    - PID(gate, tracked, limits, *, gain=1.0) # later
    - PID.sent(command) # later
    - Tracker.spend(weight, /)
    - PD(gate, tracked, limits, *, kp=0.2, kd_s=0.0, lead_s=0.0)
    - Recorder(gate, folder, *, max_mb=1000, before_s=300, after_s=60)
    - Recorder.record(decision, elapsed_ms=0.0)
    - Recorder.close()
    - Recorder.__enter__
    - Agent(store, *, key, source=None, allow_provisional=False, poll_s=30, budget_ms=None, recalibrate=True)
    - Agent(store, *, key, model=None, sensors=None, commands=None, context=None, rate_hz=None)
    - Agent.close()
    - Agent.__enter__
  softgate.components.asbi:
    - Experiment(simulate, low, high, actions, seed=0, *, simulations=10_000, min_gain=0.1, method="asbi", mapper=None)
    - Experiment(simulate, low, high, actions, *, lookahead=1, log=None, nuisance=None, workers=None) # later
    - Experiment(simulate, low, high, actions, *, batch=None, timeout_s=None, journal=None, progress=True) # later
    - Experiment.close() # later
    - Experiment.ask()
    - Experiment.tell(action, observation)
    - Experiment.finished()
    - Experiment.sample(count)
    - Experiment.log_prob(theta)
    - Experiment.rounds
    - Experiment.save(path)
    - Experiment.restore(path)
    - Round
    - MismatchWarning
    - SimulatorWarning # later
    - Progress # later
  softgate.components.scenes.gate:
    - SceneModel.load(folder, /)
    - SceneGate(model, joints, shots)
    - SceneGate.step(joints, shots)
    - Footage(rgb, object, robot, depth=None)
    - drawing_on(accelerator, /)
  softgate.components.scenes.markers: # later
    - simulate_markers(model, markers, /)
  softgate.components.scenes.planning.planner: # later
    - Goal.read(model, path, /)
    - Goal.of_points(model, points, /)
    - Goal.of_pictures(model, shots, /)
    - ScenePlanner(model, goal, joints, shots, *, seconds=3.0, tolerance=0.02)
    - ScenePlanner.step(joints, shots=None)
    - ScenePlanner.command
    - ScenePlanner.finished
    - ScenePlanner.reached
    - ScenePlanner.distance
    - ScenePlanner.plan
    - Plan
  softgate.components.scenes.planning.environment: # later
    - SceneEnv(model, goals, joints, *, start=None, seconds=10.0, tolerance=0.02, render_mode=None)
    - SceneVectorEnv(model, goals, joints, num_envs)
  softgate.components.twin.demo:
    - demo_episode(seed, seconds, wear, /)
    - write_demo_logs(folder, /)
  softgate.components.twin.interface: # later
    - Twin
    - Twin.rollout(theta, commands, wear, rng)
    - Twin.start(theta, rng)
    - Robots
    - Robots.read()
    - Robots.step(commands, wear)
    - Parameter(*, low, high, unit="", part=None, nominal=None, log=False, nuisance=False)
  softgate.components.twin.operation:
    - Operation(*, seed)
    - Operation.take(ticks, /)
  softgate.components.twin.robot:
    - Robot
    - NOMINAL
    - STAND_IN
  softgate.components.twin.simulator:
    - Simulator(robot, /, *, seeds)
    - Simulator.run(commands, /)
    - Simulator.step(command, /)
    - Simulator.step(command, wear, /)
    - Wear(*, leak)
    - Wear(*, occlusion)
    - HEALTHY
  softgate.components.twin.tasks:
    - make_task(*, seed)
  softgate.components.logs.store:
    - load_corpus
  softgate.components.augmentation.recorded:
    - load_worn_runs

# Each error is a kind of those before it.
errors: [SoftgateError, InputError, BundleError]

# By the object that has them.
attributes:
  gate: [sensors, commands, context, poses, rate_hz, digest, faults, offsets, capabilities, notices] # the last two later
  decision: [mode, reason, confidence, weight, alarm, suspect, notice] # the last later
  suspect:
    [kind, part, severity, time_left, time_left_interval, validated_on, time_left_validated_on, symptom,
     sensors, operating_points] # the last two later
  notice: [kind, sensor] # later
  fault: [kind, part]
  agent: [gate, status]
  status: [running, incoming, waiting, problem]
  release: [model, version, digest, verdict]
  round: [action, asked, explained, strangeness, learnt, gains, simulations, failed]
  robot:
    [supply, valve_band, valve_lag, valve_flow, swelling, length, mass, actuation, stiffness, hardening, relaxation,
     relaxation_time, damping, friction, friction_bend, coupling, pressure_noise, pressure_drift, camera_noise,
     camera_drift, camera_latency, valve_overlap, supply_sag, lens_distortion]
  simulator: [sensors]
  trace: [sensors, truth]
  task: [targets]

codes:
  modes: [trust, hedge, fallback]
  reasons:
    [ok, surprise, warming_up, stale_sensor, jump, bad_input, late, slow, unfamiliar_operation,
     poor_forecast] # the last later
  notices: [glitch, noise, dropout, unfamiliar_operation, not_listening] # later

make: [setup, run, scenes, chromium, test, quick, extended, shared-servers, params, lock, demo-data]

# Each with its options.
commands:
  softgate: []
  softgate init: [--demo, --hours, --logs, --sensors, --commands, --time, --time-unit, --rate, --episode, --decimal,
    --poses, --context, --sentinel]
  softgate run: []
  softgate serve: [--mlflow-port, --prefect-port, --releases-port]
  softgate promote: [--reason]
  softgate rollback: [--reason]
  softgate fleet: [--scheduler]
  softgate status: []
  softgate inspect: [--sensors, --commands, --time, --time-unit, --rate, --episode, --decimal, --plot, --json]
  softgate add: []
  softgate replay: [--bundle, --time, --episode, --json, --html, --tare]
  softgate watch: [--bundle, --time, --episode, --once]
  softgate whatif: [--severity, --log, --at, --bundle, --time, --episode, --json, --html]
  softgate recalibrate: [--log, --restart, --accept]
  softgate ui: [--port, --no-browser]
  softgate stage: []
  softgate qubo: []
  softgate qubo export: []
  softgate qubo read: []
  softgate scene: []
  softgate scene init: [--data, --demo, --sequences, --seed]
  softgate scene import: [--out, --urdf, --meshes, --calibration, --masks, --camera, --gripper, --width] # later
  softgate scene run: []
  softgate scene simulate: [--out, --start, --model, --accelerator]
  softgate scene plan: [--start, --joints, --out, --preview, --seconds, --tolerance, --model, --json, --accelerator] # later
  softgate scene replay: [--model, --json, --accelerator]
  softgate scene render: [--cameras, --out, --accelerator]
  softgate maintenance: [--json]
  softgate maintenance outcome: [--kind, --part, --severity, --note]
  softgate maintenance check: [--bundle, --time, --episode, --json]
  softgate maintenance accept: [--note]
  softgate maintenance vouch: []
  softgate maintenance answer: [] # later
  softgate twin check: [--json, --html] # later
  softgate export c: [--out, --bundle, --target] # later
  softgate maintenance collect: []
  softgate-edge: []
  softgate-edge fetch: [--key, --source, --allow-provisional, --watch, --poll, --model, --sensors, --commands,
    --context, --rate, --budget-ms]
  softgate-edge status: [--key, --json]
  softgate-edge bench: [--cycles, --paced, --budget-ms, --json]

# Every key of a `params.yaml`, with the value that the demo gave it.
params:
  robot:
    format: 1
    seed: 0
    ingest.sensors: ["p1", "p2", "p3", "p4", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"]
    ingest.commands: ["u1", "u2", "u3", "u4"]
    ingest.context: []
    ingest.poses: ["x*", "y*"]
    ingest.mounting: "auto"
    ingest.time: "time"
    ingest.time_unit: null
    ingest.rate_hz: 200.0
    ingest.episode: null
    ingest.decimal: null
    ingest.hole_s: 0.5
    ingest.sentinels: []
    degraded.runs: []
    degraded.column: null
    degraded.codes: {}
    validate.ranges: {}
    validate.max_gap_s: 10.0
    validate.max_stuck_s: 20.0
    validate.may_be_constant: []
    validate.max_scale_ratio: 30.0
    split.calibration: 0.15
    split.validation: 0.1
    split.sealed: 0.1
    split.reserve: 0.15
    split.new_seal_s: 300.0
    split.min_runs: 10
    split.block_s: 10.0
    split.guard_s: 1.0
    split.seed: 0
    wear.parts: {"segment1": {"command": "u1", "pressure": "p1"}}
    wear.limits.leak: 0.1
    wear.limits.stiffness: 0.25
    wear.limits.occlusion: 0.5
    wear.limits.delay_s: null
    twin.simulator: "sim.py:Finger" # later, as are the next five
    twin.arguments: {"segments": 3}
    twin.files: ["meshes"]
    twin.settling_s: null
    twin.budget_s: 3600.0
    twin.timeout_s: null
    augment.twin: "tentacle"
    augment.copies: null
    model.history_s: null
    model.horizon_s: null
    model.hidden: 64
    model.width: 32
    teacher.steps: null
    teacher.batch_ticks: 4096
    teacher.learning_rate: 0.02
    teacher.weight_decay: null
    teacher.flow_steps: 40
    teacher.accelerator: "auto"
    teacher.devices: 1
    teacher.strategy: "auto"
    student.steps: 150
    student.batch_ticks: 4096
    student.learning_rate: 0.0005
    student.accelerator: "auto"
    student.devices: 1
    student.strategy: "auto"
    condition.steps: null
    condition.accelerator: "auto"
    condition.devices: 1
    condition.strategy: "auto"
    thresholds.hedge_share: 0.02
    thresholds.fallback_share: 0.002
    thresholds.false_alarms_per_hour: 0.2
    search.max_false_fallbacks_per_hour: null
    search.max_delay_s: null
    search.min_throughput: null
    search.choice.hedge_share: 0.01
    search.choice.band: 6.0
    search.choice.release: 0.8
    search.choice.hold_s: 0.2
    search.method: "annealing"
    search.evaluations: 819
    supervisor.learn: false
    supervisor.steps: 200000
    benchmark.forecasts: null
    benchmark.draws: 128
    benchmark.latency_cycles: 100000
    closed_loop.episodes: 20
    release.max_error_ratio: 1.25
    release.min_coverage: 0.8
    release.max_coverage: 0.97
    release.max_calibration_error: 0.1
    release.max_joint_calibration_error: 0.3
    release.max_tail_share: 0.02
    release.max_distance: 0.05
    release.max_energy_ratio: 1.1
    release.min_trust_share: 0.85
    release.max_false_alarms_per_hour: 0.5
    release.max_alarm_delay_s: null
    release.max_step_share: 0.2
    release.max_learned_wear: 0.05
    release.wear.min_caught_share: 0.7
    release.wear.max_delay_ratio: 1.25
    release.wear.min_named_share: 0.7
    release.wear.min_time_left_coverage: 0.7
    release.wear.max_interval_score_ratio: 1.25
    release.wear.min_cosine: 0.5
    release.wear.max_size_factor: 2.5
    release.wear.max_realism_auc: 0.6
    seal.max_looks: 20
    seal.max_days: 91
    field.collect: false
    field.clear_s: 300.0
    field.max_hours: 2.0
    field.start_from: null
    field.steps: 300
    field.learning_rate: 0.003
    compute.scheduler: null
    compute.wait_s: 60.0
    recalibrate.simulator: "tentacle"
    recalibrate.parameters: {}
    recalibrate.robot: "stand-in"
    recalibrate.stand_in_wear: []
    recalibrate.workers: null # later
    recalibrate.timeout_s: null # later
    recalibrate.safe: {}
    recalibrate.max_slew: null
    recalibrate.probe_s: null
    recalibrate.max_probes: 5
    recalibrate.min_gain: 0.5
    recalibrate.simulations: 10000
    recalibrate.tolerance: 0.05
    registry.name: "demo"
    promotion.mode: "automatic"
    serve.retrain: "0 2 * * *"
    serve.rotate: "0 1 * * *"
    serve.timezone: "UTC"
    serve.quiet_s: 60.0
    serve.retries: 3
    serve.retry_delay_s: 60.0
    serve.max_job_hours: 24.0
    serve.poll_s: 5.0
    ingest.order: ["p1", "p2", "p3", "p4", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4", "u1", "u2", "u3", "u4"] # later
    wear.limits.friction: 0.2 # later
    wear.limits.backlash: 0.05 # later
  scene:
    format: 1
    seed: 0
    accelerator: "cpu"
    frames.width: 160
    splats.count: 1000
    splats.steps: 120
    hierarchy.fine: 48
    hierarchy.coarse: 8
    hierarchy.neighbours: 8
    network.width: 48
    network.layers: 2
    network.substep_ms: 0.8
    training.stride: 5
    training.coarse_steps: 200
    training.steps: 200
    training.window: 20
    training.batch: 7
    training.pictures: 4
    training.momentum: 0.1
    training.restraint: 0.05
    training.learning_rate: 0.003
    trust.hedge_share: 0.02
    seal.max_looks: 20
    seal.max_days: 91
    registry.name: "robot"

# Accepted, and of no effect.
retired_params: [split.calibration, split.validation]

# The docs' examples of settings, for the keys within lists and mappings.
examples:
  - compute: {scheduler: "tcp://127.0.0.1:8786", wait_s: 60}
  - degraded:
      runs:
        - {files: "leak_*.csv", kind: leak, part: wrist, onset_s: 40, limit_s: 310}
        - {files: old_sleeve/, kind: stiffness, part: elbow, severity: -0.5, end_s: 90}
        - {files: "dry_*.csv", kind: dry} # later
      column: state
      codes: {1: {kind: leak, part: wrist}, 2: {kind: delay}, 9: null}
  - recalibrate:
      stand_in_wear: [{kind: stiffness, part: segment2, severity: 1}]
  - recalibrate:
      simulator: "sim.py:respond"
      parameters:
        stiffness: {low: 0.1, high: 0.6, unit: "N m/rad", part: wrist}
      safe: {u1: {low: 0, high: 80}}
  - search:
      choice: {hedge_share: 0.01, band: 2.0, release: 0.8, hold_s: 0.2}
  - wear:
      parts:
        wrist: {command: u1, pressure: p1}
        elbow: {command: u2}
  - wear: # later
      parts:
        elbow: {command: u2, pressure: [p2, p3]}
        thumb: {command: u3, drive: motor}
