# The logs in data/ are simulated: they come from Softgate's demo robot.
# Softgate's settings. A key that is left out takes its default.

# The version of this workspace's layout. Leave it as it is.
format: 1

# Seeds training and the benchmark. The same logs, settings and seed give the same bundle.
seed: 0

# Which columns of the logs are which.
ingest:
  # Names or patterns of the sensor columns, such as x*.
  sensors: ["p1", "p2", "p3", "p4", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"]
  # Names or patterns of the command columns; may be empty.
  commands: ["u1", "u2", "u3", "u4"]
  # Columns that are inputs to the model but are not monitored, such as a payload or the temperature.
  context: []
  # The order of the channels in the gate's arrays, which your controller relies on. Any not listed come last.
  order: ["p1", "p2", "p3", "p4", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4", "u1", "u2", "u3", "u4"]
  # The sensors whose zero moves when the robot is re-mounted, such as x*. A tare shifts these alone.
  poses: ["x*", "y*"]
  # How to tell one mounting of the robot from the next: day, folder, log, none, or labels by file pattern,
  # such as {"old_*": "spring"}. auto uses a log's day if its time stamps or its path give one, and else its
  # folder.
  mounting: "auto"
  # The time column; null finds one with an obvious name.
  time: "time"
  # s, ms, us, ns, or ticks for a counter at rate_hz; null reads it from the column's name or steps.
  time_unit: null
  # The control rate; null takes it from the time column.
  rate_hz: 200.0
  # A column whose value changes when a new episode starts.
  episode: null
  # In a table with one row for each signal or marker, the column that names it; null finds one that plainly
  # does.
  series: null
  # The decimal mark of text logs, "." or ","; null takes it from each file's numbers.
  decimal: null
  # A gap in time longer than this starts a new episode. A slow log may always skip three samples.
  hole_s: 0.5
  # Values logged in place of a reading: [-999] for all sensors, or by pattern, {"p*": [-1]}.
  sentinels: []
  # Rotations that are not found by themselves, by pattern: radians, degrees, the counts in one turn,
  # quaternion or rotation_vector, such as {"enc*": 4096}. none leaves a channel as it was logged.
  rotations: {}

# Which logs show a worn robot. They are trained on and scored as such, and never as healthy.
degraded:
  # Labels by file name, such as [{"files": "leak_*.csv", "kind": "leak", "part": "wrist", "onset_s": 40}].
  # Each may add end_s, and limit_s (when the wear reached its limit) or a steady severity. A kind may be your
  # own.
  runs: []
  # A column that labels each row: blank, 0 or healthy; or a kind and a part, such as "leak wrist".
  column: null
  # What the column's other values mean: {1: {"kind": "leak", "part": "wrist"}}; null is healthy.
  codes: {}

# What the logs must satisfy before anything is trained on them.
validate:
  # Lowest and highest possible value by channel pattern, {"p*": [0, 300]}; null leaves a side open.
  ranges: {}
  # The longest that a sensor may go without a reading; raise it for long occlusions.
  max_gap_s: 10.0
  # The longest that a sensor may hold one value while the robot moves.
  max_stuck_s: 20.0
  # Patterns of sensors that may hold one value for any time, such as a limit switch.
  may_be_constant: []
  # How many times larger a sensor's values may be in some logs than in the rest.
  max_scale_ratio: 30.0

# How new logs are split into training and test sets. Logs that splits.json already lists never move.
split:
  # The share of the data that is kept back as the seal, the final test set. The rest is for training.
  sealed: 0.1
  # The share of later logs' training data that is instead kept unused, to become the next seal.
  reserve: 0.15
  # If the reserve was too small, a new seal fills from new logs, up to this length or that of the last seal.
  new_seal_s: 300.0
  # With at least this many runs, whole runs are sealed. With fewer, the runs are cut into blocks.
  min_runs: 10
  # The shortest block that a run should be cut into. The logs must add up to four times this.
  block_s: 10.0
  # The time left unused on each side of a sealed block; raise it for a robot that settles slowly.
  guard_s: 1.0
  # The random seed that chooses among equally good splits.
  seed: 0

# What can wear out, and when it counts as worn out.
wear:
  # The parts that can wear, such as {"wrist": {"command": "u1", "pressure": "p1"}}; empty makes one for each
  # command. A pressure may be a list. Set a part's drive to "pneumatic" or "motor" if the guess is wrong.
  parts:
    "segment1": {"command": "u1", "pressure": "p1", "drive": null}
    "segment2": {"command": "u2", "pressure": "p2", "drive": null}
    "segment3": {"command": "u3", "pressure": "p3", "drive": null}
    "segment4": {"command": "u4", "pressure": "p4", "drive": null}
  # How much of each kind of wear counts as worn out. Severity is a share of this, and time left runs until
  # it.
  limits:
    # The share of the pressure that is lost at the highest command.
    leak: 0.1
    # The relative change of a part's stiffness, up or down.
    stiffness: 0.25
    # The share of a valve's flow that is lost.
    occlusion: 0.5
    # Added to the time that commands take to act; null means 0.05 s or 3 ticks, whichever is longer.
    delay_s: null
    # The share of a moving part's load that is lost to added friction.
    friction: 0.2
    # The added play, as a share of the range of a part's command.
    backlash: 0.05

# A simulator of the robot, if you have one: for worn examples, the closed loop and recalibration.
twin:
  # A `Twin` class, or a function that returns one, as "sim.py:MyTwin"; or "tentacle", the demo robot's.
  simulator: "tentacle"
  # The keyword arguments of that class or function.
  arguments: {}
  # A MuJoCo model, in place of `simulator`: its `file`, `actuators`, `sensors`, `parameters` and `wear`.
  mjcf: null
  # Other files or folders that it reads, so that an edit is noticed. Imports and includes need no listing.
  files: []
  # How long it takes to forget that it started from rest; null means 2 s or 40 ticks, whichever is longer.
  settling_s: null
  # The robot's time that may be simulated for each set of worn examples. Lower it for a slow simulator.
  budget_s: 3600.0
  # After how long one call counts as hung; null goes by the simulator's speed so far.
  timeout_s: null

# The worn copies of the healthy logs, from which the models learn what wear looks like.
augment:
  # Names the demo robot's twin, if the `twin` section names none.
  twin: null
  # Worn copies for each fault; null grows with the data. Raise it if what-if forecasts are withdrawn.
  copies: null

# What the teacher and the student have in common.
model:
  # How far back the model's linear first stage looks, in seconds; null picks the best by cross-validation.
  history_s: null
  # The longest forecast that is trained; null means 2 s or 10 ticks, whichever is longer.
  horizon_s: null
  # Units in the GRU. More fit a complex robot better, and slow every step.
  hidden: 64
  # Units in the head.
  width: 32

# The full flow-matching model, from which the student learns.
teacher:
  # Optimiser steps; null grows with the data. Raise it if the folds' held-out loss is still falling at the
  # end.
  steps: null
  # Ticks in one step's batch. Raise it on a GPU.
  batch_ticks: 4096
  # The peak learning rate, scaled down for runs of over 2,500 steps. Lower it if the loss jumps about.
  learning_rate: 0.02
  # Null uses less as the data grows. Raise it if the held-out loss turns upwards.
  weight_decay: null
  # Integration steps from noise to one sample.
  flow_steps: 40
  # Where to train; auto takes a GPU when there is one.
  accelerator: "auto"
  # How many GPUs, or processes on the CPU, share each batch.
  devices: 1
  # Lightning's strategy for several devices: auto, ddp, ddp_spawn, or ddp_fork (CPU only; starts sooner).
  strategy: "auto"

# The one-step model that runs on the robot.
student:
  # Optimiser steps. Raise it if the student's energy score trails the teacher's.
  steps: 150
  # Ticks in one step's batch.
  batch_ticks: 4096
  # The peak learning rate.
  learning_rate: 0.0005
  # Where to train; auto takes a GPU when there is one.
  accelerator: "auto"
  # How many GPUs, or processes on the CPU, share each batch.
  devices: 1
  # Lightning's strategy for several devices: auto, ddp, ddp_spawn, or ddp_fork (CPU only; starts sooner).
  strategy: "auto"

# Teaching both models what wear looks like.
condition:
  # Optimiser steps for each of the two networks that learn wear; null grows with the number of worn copies.
  steps: null
  # Where to train; auto takes a GPU when there is one.
  accelerator: "auto"
  # How many GPUs, or processes on the CPU, share each batch.
  devices: 1
  # Lightning's strategy for several devices: auto, ddp, ddp_spawn, or ddp_fork (CPU only; starts sooner).
  strategy: "auto"

# The budgets that the gate's thresholds are fitted to.
thresholds:
  # The share of a healthy robot's cycles that may be spent in hedge or fallback because of surprise
  # (unusually large prediction errors). Lower it if the gate hedges needlessly.
  hedge_share: 0.02
  # The share of a healthy robot's cycles that may be spent in fallback because of surprise.
  fallback_share: 0.002
  # How often the maintenance alarm may go off on a healthy robot. A larger value warns of real wear sooner.
  false_alarms_per_hour: 0.2

# The trade-off of false fallbacks, delay and throughput. With no limit or choice here, `thresholds` decides.
search:
  # The most fallbacks an hour on a healthy robot. If you set any of these three limits, the best thresholds
  # that meet them are shipped.
  max_false_fallbacks_per_hour: null
  # The longest mean time from sudden wear until the weight is 0.5 or less.
  max_delay_s: null
  # The lowest mean weight on a healthy robot.
  min_throughput: null
  # Thresholds to ship whatever the limits, copied from the report or from `softgate qubo read`.
  choice:
    # The share of healthy cycles whose surprise is over the hedge threshold.
    hedge_share: 0.01
    # The fallback threshold divided by the hedge threshold.
    band: 24.0
    # Hysteresis. While the weight is rising, both thresholds are multiplied by this, so surprise must fall
    # further.
    release: 0.8
    # How long the cause of a lowered weight must have been gone before the weight rises.
    hold_s: 0.2
  # The search method. A simple sweep of hedge_share, which moves both thresholds together, is always run too.
  method: "annealing"
  # How many of the 4,096 possible combinations of thresholds the search tries.
  evaluations: 819

# A learned policy in place of the thresholds on surprise.
supervisor:
  # Whether to learn a policy for the weight by reinforcement learning, which needs the `supervisor` extra.
  # The policy ships only if it beats the thresholds.
  learn: false
  # Training steps. Raise it if the policy loses narrowly to the thresholds.
  steps: 200000

# How the exported bundle is measured.
benchmark:
  # The most forecasts that are scored; null grows with the logs, from 150 to 1,000.
  forecasts: null
  # Samples from each model for one energy score.
  draws: 128
  # Cycles to time. The 99.9th percentile needs at least 10,000.
  latency_cycles: 100000

# The test of the gate in a control loop with the twin, if there is one, against simpler policies.
closed_loop:
  # The most episodes that each policy runs. With a twin of your own, `twin.budget_s` limits them too.
  episodes: 20
  # The sensors that must follow a path. Empty means the pose sensors, or all if there are none.
  tracked: []
  # The error at which an episode fails, in percent of the tracked sensors' motion. The demo robot has its
  # own.
  tolerance: 25.0

# The checks that a candidate must not fail if it is to become champion.
release:
  # Forecast error divided by the baseline's: for each sensor, the better of ARX and holding the last reading.
  max_error_ratio: 1.25
  # The least share of readings inside the forecasts' 90% intervals.
  min_coverage: 0.8
  # The largest such share.
  max_coverage: 0.97
  # The mean gap between promised and observed coverage. At 0.1, the predicted σ is wrong by about a third.
  max_calibration_error: 0.1
  # The same for all sensors at once, by the correlations that the gate predicts.
  max_joint_calibration_error: 0.3
  # The share of readings outside their 99.9% intervals.
  max_tail_share: 0.02
  # The distance of simulated from real trajectories, in shape and network state: 0 is alike, 1 wholly apart.
  max_distance: 0.05
  # The student's energy score divided by the teacher's.
  max_energy_ratio: 1.1
  # The least share of healthy cycles spent in trust.
  min_trust_share: 0.85
  # The logs must show, at 95% confidence, that false alarms are no more frequent than this.
  max_false_alarms_per_hour: 0.5
  # Time to notice a robot that moves twice as far as it should; null means 120 s, more for slow sensors.
  max_alarm_delay_s: null
  # The share of a control period that a step's CPU time may take, at the 99.9th percentile.
  max_step_share: 0.2
  # How much wear later logs may teach the model to take for normal, as a share of that wear's limit.
  max_learned_wear: 0.05
  # The limits on the maintenance monitor. Failing one on naming, time left or what-if withdraws only that
  # claim.
  wear:
    # The least share of worn runs with no alarm before the onset, and one before the limit.
    min_caught_share: 0.7
    # The most for the alarm's delay divided by a tuned ARX CUSUM's, or a plain chart's, at equal false
    # alarms.
    max_delay_ratio: 1.25
    # The least share of named faults whose part and kind are right, 30 s after the alarm.
    min_named_share: 0.7
    # The least share of true times left that lie inside their 90% intervals.
    min_time_left_coverage: 0.7
    # The most for those intervals' score (width plus misses), divided by that of the best fixed interval.
    max_interval_score_ratio: 1.25
    # The least cosine between the forecast and the true effect of wear, for each kind.
    min_cosine: 0.5
    # The most by which the forecast effect may be too large or too small, for each kind.
    max_size_factor: 2.5
    # The highest AUC of a classifier that tells real logs from synthetic copies with zero wear.
    max_realism_auc: 0.6

# When the sealed logs retire into training, and fresh ones take their place.
seal:
  # How many different bundles one seal may score. Each scoring (a look) makes it a little less of a blind
  # test.
  max_looks: 20
  # How long a seal lasts from its first look.
  max_days: 91

# Learning from what the robot has recorded in service.
field:
  # Whether scheduled retraining first takes data from recordings/, as `softgate maintenance collect` does.
  collect: false
  # How far from any alarm a recorded stretch must be if it is to be trained on.
  clear_s: 300.0
  # The most hours of such stretches that data/ holds. The oldest are removed to make room.
  max_hours: 2.0
  # The digest, in quotes, of a bundle in releases/ to fine-tune on the energy score; null trains from
  # scratch.
  start_from: null
  # Optimiser steps of that fine-tuning.
  steps: 300
  # Its peak learning rate. Raise it if the robot's work has changed much.
  learning_rate: 0.003

# Distributing the work over other machines. It does not change the results.
compute:
  # A Dask scheduler's address, as tcp://host:8786; null does everything on this machine.
  scheduler: null
  # How long to wait while the scheduler has no worker. Raise it if workers start on demand.
  wait_s: 60.0

# For `softgate recalibrate`: fitting a simulator to the robot from a few probes.
recalibrate:
  # Null fits the twin. To fit another simulator: a function as "sim.py:respond", or a program as ["./sim",
  # "-f"].
  simulator: null
  # That simulator's parameters, such as {"k": {"low": 1, "high": 5, "unit": "N/m", "part": "wrist"}}; or
  # other ranges for some of the twin's.
  parameters: {}
  # What runs a probe: a function as "rig.py:run", or "stand-in"; null hands out a file and waits for its log.
  robot: "stand-in"
  # Such as [{"kind": "stiffness", "part": "segment2", "severity": 1}], in shares of the limits under `wear`.
  stand_in_wear: []
  # What probes may command, such as {"u1": {"low": 0, "high": 80}}. Others keep to the training logs' range.
  safe: {}
  # The fastest that a probe may move a command, in its units a second; null is the fastest in the training
  # logs.
  max_slew: null
  # How long a probe lasts; null means 4 s or 100 ticks, whichever is longer.
  probe_s: null
  # A recalibration stops after this many probes.
  max_probes: 5
  # It stops sooner if the best probe would give less information than this, in nats.
  min_gain: 0.5
  # The simulations for each probe. Lower it for a slow simulator.
  simulations: 10000
  # The most processes that simulate; null is one for each core, and 0 simulates in Softgate's own process.
  workers: null
  # After how long a batch of simulations counts as hung; null is twenty times the longest so far.
  timeout_s: null
  # How far the simulator may be off, in each sensor's standard deviations. Raise it if good logs go
  # unexplained.
  tolerance: 0.05

# Where runs and versions are recorded.
registry:
  # The MLflow experiment and registered model. Robots that share a server need different names.
  name: "demo"

# Who makes a challenger champion. Nobody can promote a refused candidate.
promotion:
  # With "automatic", a run promotes a challenger that is no worse than the champion. With "manual", a person
  # sets the alias `champion` in MLflow, or types `softgate promote`.
  mode: "automatic"

# For `softgate serve`, which takes up changes while it runs. A webhook's address goes in SOFTGATE_WEBHOOK.
serve:
  # When to look for new logs, settings or code, and run the flow if there are any. A cron line; null for
  # never.
  retrain: "0 2 * * *"
  # When to check whether the seal is used up, and retire it if the next is ready. A cron line; null for
  # never.
  rotate: "0 1 * * *"
  # Whether `retrain` also brings reports/trend.html up to date, as `softgate trend` does.
  trend: false
  # The time zone of `retrain` and `rotate`, such as "Europe/Zurich".
  timezone: "UTC"
  # A scheduled run waits until data/ has not changed for this many seconds, so that it takes no half-copied
  # log.
  quiet_s: 60.0
  # How often a job is retried after a failure such as a server that is down. Bad input is never retried.
  retries: 3
  # The seconds before the first retry. Each later wait is four times the last.
  retry_delay_s: 60.0
  # A job that takes longer is stopped and reported, so that a hang blocks no other job. Null for no limit.
  max_job_hours: 24.0
  # The seconds between checks of MLflow's `champion` alias, the schedules and recordings/.
  poll_s: 5.0
