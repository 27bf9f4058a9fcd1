# Written by `make stages` from pipelines/template/stages.yaml, with the code that each stage imports.
# No output is cached here, since the demo's remote holds only the logs, and `dvc pull` would fail on the rest.
vars:
  - code: .

stages:
  ingest:
    desc: Read the logs, and resample them to the control rate
    cmd: sh .dvc/stage.sh ingest
    deps:
      - data
      - ${code}/components/settings.py
      - ${code}/components/augmentation/recorded.py
      - ${code}/components/augmentation/worn_runs.py
      - ${code}/components/degraded/kinds.py
      - ${code}/components/degraded/labels.py
      - ${code}/components/degraded/settings.py
      - ${code}/components/degraded/split.py
      - ${code}/components/logs/column_names.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/periods.py
      - ${code}/components/logs/rounded_stamps.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/ingest/channels.py
      - ${code}/components/logs/ingest/clocks.py
      - ${code}/components/logs/ingest/corpus.py
      - ${code}/components/logs/ingest/dates.py
      - ${code}/components/logs/ingest/discovery.py
      - ${code}/components/logs/ingest/join.py
      - ${code}/components/logs/ingest/missing.py
      - ${code}/components/logs/ingest/mountings.py
      - ${code}/components/logs/ingest/rates.py
      - ${code}/components/logs/ingest/resample.py
      - ${code}/components/logs/ingest/rotations.py
      - ${code}/components/logs/ingest/runs.py
      - ${code}/components/logs/ingest/series.py
      - ${code}/components/logs/ingest/series_keys.py
      - ${code}/components/logs/ingest/streams.py
      - ${code}/components/logs/ingest/ticks.py
      - ${code}/components/logs/ingest/time_columns.py
      - ${code}/components/logs/readers
      - ${code}/components/logs/split/ledger.py
      - ${code}/components/logs/split/near_copies.py
      - ${code}/components/logs/split/overlaps.py
      - ${code}/components/logs/split/rows.py
      - ${code}/components/logs/split/similarity.py
      - ${code}/components/wear_kinds
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model/freshness.py
      - ${code}/deploy/edge/model/rotations.py
      - ${code}/deploy/edge/recorder/folder.py
      - ${code}/deploy/edge/recorder/ring.py
      - ${code}/pipelines/stages/ingest.py
    params: [ingest, degraded]
    outs:
      - artifacts/ingested: {cache: false}
      - artifacts/labelled: {cache: false}

  validate:
    desc: Check schema, gaps, ranges and stuck channels
    cmd: sh .dvc/stage.sh validate
    deps:
      - artifacts/ingested
      - ${code}/components/settings.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/ingest/channels.py
      - ${code}/components/logs/readers/cells.py
      - ${code}/components/logs/readers/files.py
      - ${code}/components/logs/readers/numbers.py
      - ${code}/components/logs/readers/table.py
      - ${code}/components/logs/validate
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model/freshness.py
      - ${code}/deploy/edge/model/rotations.py
      - ${code}/pipelines/stages/validate.py
    params: [validate]
    # reports/data_docs is no output: it holds generated ids, and must survive a failure.
    outs:
      - artifacts/validated.json: {cache: false}

  split:
    desc: Split the logs into training and test sets
    cmd: sh .dvc/stage.sh split
    deps:
      - artifacts/ingested
      - artifacts/labelled
      - artifacts/validated.json
      - splits.json
      - twin.json
      - ${code}/components/settings.py
      - ${code}/components/asbi/beliefs.py
      - ${code}/components/augmentation/pairing.py
      - ${code}/components/augmentation/recorded.py
      - ${code}/components/augmentation/sensor_response.py
      - ${code}/components/augmentation/settings.py
      - ${code}/components/augmentation/worn_runs.py
      - ${code}/components/degraded
      - ${code}/components/logs/column_names.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/periods.py
      - ${code}/components/logs/rounded_stamps.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/ingest/channels.py
      - ${code}/components/logs/ingest/clocks.py
      - ${code}/components/logs/ingest/corpus.py
      - ${code}/components/logs/ingest/dates.py
      - ${code}/components/logs/ingest/discovery.py
      - ${code}/components/logs/ingest/join.py
      - ${code}/components/logs/ingest/missing.py
      - ${code}/components/logs/ingest/mountings.py
      - ${code}/components/logs/ingest/rates.py
      - ${code}/components/logs/ingest/resample.py
      - ${code}/components/logs/ingest/rotations.py
      - ${code}/components/logs/ingest/runs.py
      - ${code}/components/logs/ingest/series.py
      - ${code}/components/logs/ingest/series_keys.py
      - ${code}/components/logs/ingest/streams.py
      - ${code}/components/logs/ingest/ticks.py
      - ${code}/components/logs/ingest/time_columns.py
      - ${code}/components/logs/readers
      - ${code}/components/logs/split
      - ${code}/components/recalibration/carry_over.py
      - ${code}/components/recalibration/settings.py
      - ${code}/components/recalibration/simulators.py
      - ${code}/components/recalibration/tentacle.py
      - ${code}/components/recalibration/user_code.py
      - ${code}/components/twin/demo.py
      - ${code}/components/twin/fit_file.py
      - ${code}/components/twin/fitted.py
      - ${code}/components/twin/kernel.py
      - ${code}/components/twin/operation.py
      - ${code}/components/twin/robot.py
      - ${code}/components/twin/simulator.py
      - ${code}/components/wear_kinds
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model/correlation.py
      - ${code}/deploy/edge/model/dense.py
      - ${code}/deploy/edge/model/envelope.py
      - ${code}/deploy/edge/model/freshness.py
      - ${code}/deploy/edge/model/linear.py
      - ${code}/deploy/edge/model/network.py
      - ${code}/deploy/edge/model/open_loop.py
      - ${code}/deploy/edge/model/rotations.py
      - ${code}/deploy/edge/model/student.py
      - ${code}/deploy/edge/model/tare.py
      - ${code}/deploy/edge/model/wear_heads.py
      - ${code}/deploy/edge/recorder/folder.py
      - ${code}/deploy/edge/recorder/ring.py
      - ${code}/pipelines/stages/split.py
    params: [split, wear]
    outs:
      - artifacts/split/train: {cache: false}
      - artifacts/split/validation: {cache: false}
      - artifacts/split/sealed: {cache: false}
      - artifacts/split/reference: {cache: false}
      - artifacts/degraded/train: {cache: false}
      - artifacts/degraded/sealed: {cache: false}
      - artifacts/split/stock.json: {cache: false}

  augment:
    desc: Add synthetic wear to copies of the training logs
    cmd: sh .dvc/stage.sh augment
    deps:
      - artifacts/split/train
      - twin.json
      - ${code}/components/settings.py
      - ${code}/components/augmentation/augmenter.py
      - ${code}/components/augmentation/from_twin.py
      - ${code}/components/augmentation/pairing.py
      - ${code}/components/augmentation/parts.py
      - ${code}/components/augmentation/samples.py
      - ${code}/components/augmentation/sensor_response.py
      - ${code}/components/augmentation/settings.py
      - ${code}/components/augmentation/worn_runs.py
      - ${code}/components/dynamics/channels.py
      - ${code}/components/logs/column_names.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/twin/demo.py
      - ${code}/components/twin/fit_file.py
      - ${code}/components/twin/fitted.py
      - ${code}/components/twin/kernel.py
      - ${code}/components/twin/operation.py
      - ${code}/components/twin/robot.py
      - ${code}/components/twin/simulator.py
      - ${code}/components/twin/wear.py
      - ${code}/components/wear_kinds
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model/freshness.py
      - ${code}/deploy/edge/model/rotations.py
      - ${code}/pipelines/artifacts/augmenter.py
      - ${code}/pipelines/stages/augment.py
    params: [seed, wear, augment, model.horizon_s]
    outs:
      - artifacts/augmented: {cache: false}

  teacher:
    desc: Train the full model (flow matching)
    cmd: sh .dvc/stage.sh teacher
    deps:
      - artifacts/split/train
      - ${code}/components/settings.py
      - ${code}/components/threads.py
      - ${code}/components/dynamics/channels.py
      - ${code}/components/dynamics/envelope.py
      - ${code}/components/dynamics/folds.py
      - ${code}/components/dynamics/linear.py
      - ${code}/components/dynamics/mean_poses.py
      - ${code}/components/dynamics/settings.py
      - ${code}/components/dynamics/streams.py
      - ${code}/components/dynamics/networks/backbone.py
      - ${code}/components/dynamics/networks/teacher.py
      - ${code}/components/dynamics/training/calibration.py
      - ${code}/components/dynamics/training/checkpoints.py
      - ${code}/components/dynamics/training/distributed.py
      - ${code}/components/dynamics/training/losses.py
      - ${code}/components/dynamics/training/muon.py
      - ${code}/components/dynamics/training/teacher.py
      - ${code}/components/dynamics/training/trainer.py
      - ${code}/components/dynamics/training/warm_start.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/split/balance.py
      - ${code}/components/logs/split/ledger.py
      - ${code}/components/logs/split/motions.py
      - ${code}/components/logs/split/rows.py
      - ${code}/components/supervisor/blocks.py
      - ${code}/deploy/edge/capabilities.py
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model
      - ${code}/deploy/edge/monitor
      - ${code}/deploy/edge/runtime/bundle.py
      - ${code}/deploy/edge/runtime/migration.py
      - ${code}/deploy/edge/trust/forecast_record.py
      - ${code}/deploy/edge/trust/policy.py
      - ${code}/deploy/edge/trust/residuals.py
      - ${code}/deploy/edge/trust/staleness.py
      - ${code}/deploy/edge/trust/temperature.py
      - ${code}/deploy/edge/trust/weight.py
      - ${code}/pipelines/artifacts/checkpoints.py
      - ${code}/pipelines/artifacts/progress.py
      - ${code}/pipelines/artifacts/tables.py
      - ${code}/pipelines/stages/teacher.py
      - ${code}/pipelines/workspace/code_links.py
    params: [seed, model, teacher, field.start_from, field.steps, field.learning_rate]
    outs:
      - artifacts/teacher: {cache: false}
      - artifacts/folds/teacher: {cache: false}
      - reports/curves/teacher.csv: {cache: false}

  student:
    desc: Distil it into the fast model that runs on the robot
    cmd: sh .dvc/stage.sh student
    deps:
      - artifacts/split/train
      - artifacts/teacher
      - ${code}/components/settings.py
      - ${code}/components/threads.py
      - ${code}/components/dynamics/channels.py
      - ${code}/components/dynamics/envelope.py
      - ${code}/components/dynamics/folds.py
      - ${code}/components/dynamics/linear.py
      - ${code}/components/dynamics/mean_poses.py
      - ${code}/components/dynamics/settings.py
      - ${code}/components/dynamics/streams.py
      - ${code}/components/dynamics/networks/backbone.py
      - ${code}/components/dynamics/networks/teacher.py
      - ${code}/components/dynamics/training/calibration.py
      - ${code}/components/dynamics/training/checkpoints.py
      - ${code}/components/dynamics/training/distributed.py
      - ${code}/components/dynamics/training/losses.py
      - ${code}/components/dynamics/training/muon.py
      - ${code}/components/dynamics/training/student.py
      - ${code}/components/dynamics/training/trainer.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/split/balance.py
      - ${code}/components/logs/split/ledger.py
      - ${code}/components/logs/split/motions.py
      - ${code}/components/logs/split/rows.py
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model
      - ${code}/deploy/edge/trust/residuals.py
      - ${code}/deploy/edge/trust/staleness.py
      - ${code}/pipelines/artifacts/checkpoints.py
      - ${code}/pipelines/artifacts/progress.py
      - ${code}/pipelines/artifacts/tables.py
      - ${code}/pipelines/stages/student.py
      - ${code}/pipelines/workspace/code_links.py
    params: [seed, student, field.start_from]
    outs:
      - artifacts/student: {cache: false}
      - reports/curves/student.csv: {cache: false}

  condition:
    desc: Teach the models what wear looks like
    cmd: sh .dvc/stage.sh condition
    deps:
      - artifacts/augmented
      - artifacts/degraded/train
      - artifacts/student
      - artifacts/folds/teacher
      - ${code}/components/settings.py
      - ${code}/components/threads.py
      - ${code}/components/augmentation
      - ${code}/components/dynamics/channels.py
      - ${code}/components/dynamics/envelope.py
      - ${code}/components/dynamics/folds.py
      - ${code}/components/dynamics/linear.py
      - ${code}/components/dynamics/mean_poses.py
      - ${code}/components/dynamics/settings.py
      - ${code}/components/dynamics/streams.py
      - ${code}/components/dynamics/networks/backbone.py
      - ${code}/components/dynamics/networks/wear_heads.py
      - ${code}/components/dynamics/training/calibration.py
      - ${code}/components/dynamics/training/checkpoints.py
      - ${code}/components/dynamics/training/distributed.py
      - ${code}/components/dynamics/training/losses.py
      - ${code}/components/dynamics/training/muon.py
      - ${code}/components/dynamics/training/trainer.py
      - ${code}/components/dynamics/training/wear.py
      - ${code}/components/logs/column_names.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/split/balance.py
      - ${code}/components/logs/split/ledger.py
      - ${code}/components/logs/split/motions.py
      - ${code}/components/logs/split/rows.py
      - ${code}/components/twin/demo.py
      - ${code}/components/twin/fitted.py
      - ${code}/components/twin/kernel.py
      - ${code}/components/twin/operation.py
      - ${code}/components/twin/robot.py
      - ${code}/components/twin/simulator.py
      - ${code}/components/twin/wear.py
      - ${code}/components/wear_kinds
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model
      - ${code}/deploy/edge/trust/residuals.py
      - ${code}/deploy/edge/trust/staleness.py
      - ${code}/pipelines/artifacts/checkpoints.py
      - ${code}/pipelines/artifacts/progress.py
      - ${code}/pipelines/stages/condition.py
      - ${code}/pipelines/workspace/code_links.py
    params: [seed, condition]
    outs:
      - artifacts/conditioned: {cache: false}
      - artifacts/folds/condition: {cache: false}

  thresholds:
    desc: Fit the thresholds for trust and for the alarm
    cmd: sh .dvc/stage.sh thresholds
    deps:
      - artifacts/split/train
      - artifacts/degraded/train
      - artifacts/conditioned
      - artifacts/folds/condition
      - twin.json
      - ${code}/components/settings.py
      - ${code}/components/augmentation
      - ${code}/components/benchmark/cases.py
      - ${code}/components/benchmark/certificate.py
      - ${code}/components/benchmark/held_out.py
      - ${code}/components/benchmark/replay.py
      - ${code}/components/benchmark/settings.py
      - ${code}/components/benchmark/statistics.py
      - ${code}/components/benchmark/tares.py
      - ${code}/components/benchmark/certification/comparison.py
      - ${code}/components/benchmark/wear/baseline_statistics.py
      - ${code}/components/benchmark/wear/baselines.py
      - ${code}/components/benchmark/wear/checks.py
      - ${code}/components/benchmark/wear/counterfactual.py
      - ${code}/components/benchmark/wear/evaluate.py
      - ${code}/components/benchmark/wear/outcomes.py
      - ${code}/components/benchmark/wear/realism.py
      - ${code}/components/benchmark/wear/results.py
      - ${code}/components/dynamics/channels.py
      - ${code}/components/dynamics/envelope.py
      - ${code}/components/dynamics/folds.py
      - ${code}/components/dynamics/mean_poses.py
      - ${code}/components/logs/column_names.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/periods.py
      - ${code}/components/logs/rounded_stamps.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/ingest/channels.py
      - ${code}/components/logs/ingest/clocks.py
      - ${code}/components/logs/ingest/dates.py
      - ${code}/components/logs/ingest/mountings.py
      - ${code}/components/logs/ingest/rates.py
      - ${code}/components/logs/ingest/runs.py
      - ${code}/components/logs/ingest/time_columns.py
      - ${code}/components/logs/readers/cells.py
      - ${code}/components/logs/readers/files.py
      - ${code}/components/logs/readers/numbers.py
      - ${code}/components/logs/readers/table.py
      - ${code}/components/logs/split/balance.py
      - ${code}/components/logs/split/ledger.py
      - ${code}/components/logs/split/motions.py
      - ${code}/components/logs/split/rows.py
      - ${code}/components/supervisor/blocks.py
      - ${code}/components/supervisor/settings.py
      - ${code}/components/supervisor/traces.py
      - ${code}/components/supervisor/units.py
      - ${code}/components/supervisor/charts
      - ${code}/components/supervisor/limits
      - ${code}/components/supervisor/search/choose.py
      - ${code}/components/supervisor/search/methods.py
      - ${code}/components/supervisor/search/problem.py
      - ${code}/components/supervisor/search/settings.py
      - ${code}/components/supervisor/search/trade_off.py
      - ${code}/components/twin/demo.py
      - ${code}/components/twin/fit_file.py
      - ${code}/components/twin/fitted.py
      - ${code}/components/twin/kernel.py
      - ${code}/components/twin/operation.py
      - ${code}/components/twin/robot.py
      - ${code}/components/twin/simulator.py
      - ${code}/components/twin/wear.py
      - ${code}/components/wear_kinds
      - ${code}/deploy/edge/capabilities.py
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/handle.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model
      - ${code}/deploy/edge/monitor
      - ${code}/deploy/edge/recorder/folder.py
      - ${code}/deploy/edge/recorder/ring.py
      - ${code}/deploy/edge/runtime/bundle.py
      - ${code}/deploy/edge/runtime/cycle.py
      - ${code}/deploy/edge/runtime/engine.py
      - ${code}/deploy/edge/runtime/gate.py
      - ${code}/deploy/edge/runtime/migration.py
      - ${code}/deploy/edge/runtime/packed_state.py
      - ${code}/deploy/edge/runtime/restarts.py
      - ${code}/deploy/edge/runtime/state.py
      - ${code}/deploy/edge/runtime/tare_fit.py
      - ${code}/deploy/edge/trust
      - ${code}/pipelines/artifacts/augmenter.py
      - ${code}/pipelines/artifacts/folds.py
      - ${code}/pipelines/stages/thresholds.py
    params: [seed, wear, augment, thresholds, search, release.wear]
    outs:
      - artifacts/fitted: {cache: false}
      - artifacts/folds/thresholds: {cache: false}
      - artifacts/search.json: {cache: false}

  supervisor:
    desc: Train a policy that may replace the thresholds
    cmd: sh .dvc/stage.sh supervisor
    deps:
      - artifacts/split/train
      - artifacts/degraded/train
      - artifacts/fitted
      - artifacts/folds/thresholds
      - twin.json
      - ${code}/components/settings.py
      - ${code}/components/threads.py
      - ${code}/components/augmentation
      - ${code}/components/benchmark/cases.py
      - ${code}/components/benchmark/certificate.py
      - ${code}/components/benchmark/held_out.py
      - ${code}/components/benchmark/replay.py
      - ${code}/components/benchmark/settings.py
      - ${code}/components/benchmark/statistics.py
      - ${code}/components/benchmark/tares.py
      - ${code}/components/benchmark/certification/comparison.py
      - ${code}/components/benchmark/closed_loop/evaluate.py
      - ${code}/components/benchmark/closed_loop/results.py
      - ${code}/components/benchmark/closed_loop/simulate.py
      - ${code}/components/benchmark/wear/baseline_statistics.py
      - ${code}/components/benchmark/wear/baselines.py
      - ${code}/components/benchmark/wear/counterfactual.py
      - ${code}/components/benchmark/wear/outcomes.py
      - ${code}/components/benchmark/wear/results.py
      - ${code}/components/dynamics/channels.py
      - ${code}/components/dynamics/envelope.py
      - ${code}/components/dynamics/folds.py
      - ${code}/components/dynamics/mean_poses.py
      - ${code}/components/logs/column_names.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/split/balance.py
      - ${code}/components/logs/split/ledger.py
      - ${code}/components/logs/split/motions.py
      - ${code}/components/logs/split/rows.py
      - ${code}/components/supervisor/blocks.py
      - ${code}/components/supervisor/settings.py
      - ${code}/components/supervisor/traces.py
      - ${code}/components/supervisor/units.py
      - ${code}/components/supervisor/charts
      - ${code}/components/supervisor/learning
      - ${code}/components/supervisor/limits/disturbance.py
      - ${code}/components/supervisor/limits/faults.py
      - ${code}/components/supervisor/limits/forecast.py
      - ${code}/components/supervisor/limits/replays.py
      - ${code}/components/supervisor/limits/surprise.py
      - ${code}/components/supervisor/limits/thresholds.py
      - ${code}/components/twin
      - ${code}/components/wear_kinds
      - ${code}/deploy/edge/capabilities.py
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/handle.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/control
      - ${code}/deploy/edge/model
      - ${code}/deploy/edge/monitor
      - ${code}/deploy/edge/runtime/bundle.py
      - ${code}/deploy/edge/runtime/cycle.py
      - ${code}/deploy/edge/runtime/engine.py
      - ${code}/deploy/edge/runtime/gate.py
      - ${code}/deploy/edge/runtime/migration.py
      - ${code}/deploy/edge/runtime/packed_state.py
      - ${code}/deploy/edge/runtime/restarts.py
      - ${code}/deploy/edge/runtime/state.py
      - ${code}/deploy/edge/runtime/tare_fit.py
      - ${code}/deploy/edge/trust
      - ${code}/pipelines/artifacts/augmenter.py
      - ${code}/pipelines/artifacts/folds.py
      - ${code}/pipelines/stages/supervisor.py
    params: [seed, wear, augment, thresholds.hedge_share, supervisor]
    outs:
      - artifacts/supervisor.json: {cache: false}

  bundle:
    desc: Export the new gate
    cmd: sh .dvc/stage.sh bundle
    deps:
      - artifacts/split/train
      - artifacts/fitted
      - artifacts/supervisor.json
      - ${code}/components/threads.py
      - ${code}/components/benchmark/certificate.py
      - ${code}/components/benchmark/statistics.py
      - ${code}/components/dynamics/streams.py
      - ${code}/components/dynamics/networks/backbone.py
      - ${code}/components/dynamics/networks/export.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/store.py
      - ${code}/components/supervisor/learning/comparison.py
      - ${code}/deploy/edge/capabilities.py
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model
      - ${code}/deploy/edge/monitor
      - ${code}/deploy/edge/runtime/bundle.py
      - ${code}/deploy/edge/runtime/migration.py
      - ${code}/deploy/edge/trust/forecast_record.py
      - ${code}/deploy/edge/trust/policy.py
      - ${code}/deploy/edge/trust/residuals.py
      - ${code}/deploy/edge/trust/staleness.py
      - ${code}/deploy/edge/trust/temperature.py
      - ${code}/deploy/edge/trust/weight.py
      - ${code}/pipelines/stages/bundle.py
    outs:
      - artifacts/bundle: {cache: false}

  benchmark:
    desc: Score the new gate on held-out logs
    cmd: sh .dvc/stage.sh benchmark
    deps:
      - artifacts/split/train
      - artifacts/split/validation
      - artifacts/split/reference
      - artifacts/degraded/train
      - artifacts/folds/thresholds
      - artifacts/teacher
      - artifacts/bundle
      - twin.json
      - ${code}/components/settings.py
      - ${code}/components/threads.py
      - ${code}/components/augmentation
      - ${code}/components/benchmark/arx.py
      - ${code}/components/benchmark/calibration.py
      - ${code}/components/benchmark/cases.py
      - ${code}/components/benchmark/certificate.py
      - ${code}/components/benchmark/held_out.py
      - ${code}/components/benchmark/replay.py
      - ${code}/components/benchmark/settings.py
      - ${code}/components/benchmark/statistics.py
      - ${code}/components/benchmark/tares.py
      - ${code}/components/benchmark/certification/behaviour.py
      - ${code}/components/benchmark/certification/checks.py
      - ${code}/components/benchmark/certification/comparison.py
      - ${code}/components/benchmark/certification/evaluate.py
      - ${code}/components/benchmark/certification/forecasts.py
      - ${code}/components/benchmark/certification/remedies.py
      - ${code}/components/benchmark/certification/scorecard.py
      - ${code}/components/benchmark/wear/baseline_statistics.py
      - ${code}/components/benchmark/wear/baselines.py
      - ${code}/components/benchmark/wear/checks.py
      - ${code}/components/benchmark/wear/counterfactual.py
      - ${code}/components/benchmark/wear/evaluate.py
      - ${code}/components/benchmark/wear/outcomes.py
      - ${code}/components/benchmark/wear/realism.py
      - ${code}/components/benchmark/wear/results.py
      - ${code}/components/dynamics/channels.py
      - ${code}/components/dynamics/envelope.py
      - ${code}/components/dynamics/folds.py
      - ${code}/components/dynamics/mean_poses.py
      - ${code}/components/dynamics/streams.py
      - ${code}/components/dynamics/networks/backbone.py
      - ${code}/components/dynamics/networks/teacher.py
      - ${code}/components/field/drift.py
      - ${code}/components/logs/column_names.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/split/balance.py
      - ${code}/components/logs/split/ledger.py
      - ${code}/components/logs/split/motions.py
      - ${code}/components/logs/split/rows.py
      - ${code}/components/supervisor/blocks.py
      - ${code}/components/supervisor/settings.py
      - ${code}/components/supervisor/units.py
      - ${code}/components/supervisor/charts
      - ${code}/components/supervisor/limits/disturbance.py
      - ${code}/components/supervisor/limits/faults.py
      - ${code}/components/supervisor/limits/forecast.py
      - ${code}/components/supervisor/limits/replays.py
      - ${code}/components/supervisor/limits/surprise.py
      - ${code}/components/supervisor/limits/thresholds.py
      - ${code}/components/twin/demo.py
      - ${code}/components/twin/fit_file.py
      - ${code}/components/twin/fitted.py
      - ${code}/components/twin/kernel.py
      - ${code}/components/twin/operation.py
      - ${code}/components/twin/robot.py
      - ${code}/components/twin/simulator.py
      - ${code}/components/twin/wear.py
      - ${code}/components/wear_kinds
      - ${code}/deploy/edge/capabilities.py
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/handle.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model
      - ${code}/deploy/edge/monitor
      - ${code}/deploy/edge/runtime/bundle.py
      - ${code}/deploy/edge/runtime/cycle.py
      - ${code}/deploy/edge/runtime/engine.py
      - ${code}/deploy/edge/runtime/gate.py
      - ${code}/deploy/edge/runtime/latency.py
      - ${code}/deploy/edge/runtime/migration.py
      - ${code}/deploy/edge/runtime/packed_state.py
      - ${code}/deploy/edge/runtime/restarts.py
      - ${code}/deploy/edge/runtime/state.py
      - ${code}/deploy/edge/runtime/tare_fit.py
      - ${code}/deploy/edge/trust
      - ${code}/pipelines/artifacts/augmenter.py
      - ${code}/pipelines/artifacts/folds.py
      - ${code}/pipelines/artifacts/scoring.py
      - ${code}/pipelines/artifacts/tables.py
      - ${code}/pipelines/stages/benchmark.py
    params: [seed, wear, augment, benchmark, release]
    outs:
      - artifacts/benchmark.json: {cache: false}
      - artifacts/certificate.json: {cache: false}
      - reports/plots/forecast.csv: {cache: false}
      - reports/plots/coverage.csv: {cache: false}
    metrics:
      - reports/metrics.json: {cache: false}

  closed_loop:
    desc: Test the gate in a control loop with the simulated robot
    cmd: sh .dvc/stage.sh closed_loop
    deps:
      - artifacts/bundle
      - artifacts/supervisor.json
      - ${code}/components/settings.py
      - ${code}/components/benchmark/certificate.py
      - ${code}/components/benchmark/statistics.py
      - ${code}/components/benchmark/closed_loop
      - ${code}/components/logs/episodes.py
      - ${code}/components/supervisor/learning/comparison.py
      - ${code}/components/twin/demo.py
      - ${code}/components/twin/kernel.py
      - ${code}/components/twin/operation.py
      - ${code}/components/twin/robot.py
      - ${code}/components/twin/simulator.py
      - ${code}/components/twin/tasks.py
      - ${code}/components/twin/wear.py
      - ${code}/deploy/edge/capabilities.py
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/handle.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/control
      - ${code}/deploy/edge/model
      - ${code}/deploy/edge/monitor
      - ${code}/deploy/edge/runtime/bundle.py
      - ${code}/deploy/edge/runtime/cycle.py
      - ${code}/deploy/edge/runtime/engine.py
      - ${code}/deploy/edge/runtime/gate.py
      - ${code}/deploy/edge/runtime/migration.py
      - ${code}/deploy/edge/runtime/packed_state.py
      - ${code}/deploy/edge/runtime/restarts.py
      - ${code}/deploy/edge/runtime/state.py
      - ${code}/deploy/edge/runtime/tare_fit.py
      - ${code}/deploy/edge/trust
      - ${code}/pipelines/stages/closed_loop.py
    params: [augment.twin, closed_loop]
    outs:
      - artifacts/closed_loop.json: {cache: false}
    metrics:
      - reports/closed_loop.json: {cache: false}

  report:
    desc: Write the report
    cmd: sh .dvc/stage.sh report
    deps:
      - artifacts/ingested
      - artifacts/split/train
      - artifacts/benchmark.json
      - artifacts/certificate.json
      - artifacts/search.json
      - artifacts/supervisor.json
      - artifacts/closed_loop.json
      - artifacts/bundle
      - reports/curves/teacher.csv
      - reports/curves/student.csv
      - ${code}/components/settings.py
      - ${code}/components/augmentation/worn_runs.py
      - ${code}/components/benchmark/calibration.py
      - ${code}/components/benchmark/cases.py
      - ${code}/components/benchmark/certificate.py
      - ${code}/components/benchmark/replay.py
      - ${code}/components/benchmark/settings.py
      - ${code}/components/benchmark/statistics.py
      - ${code}/components/benchmark/whatif.py
      - ${code}/components/benchmark/certification/forecasts.py
      - ${code}/components/benchmark/certification/remedies.py
      - ${code}/components/benchmark/certification/scorecard.py
      - ${code}/components/benchmark/closed_loop/results.py
      - ${code}/components/benchmark/wear/baseline_statistics.py
      - ${code}/components/benchmark/wear/baselines.py
      - ${code}/components/benchmark/wear/checks.py
      - ${code}/components/benchmark/wear/counterfactual.py
      - ${code}/components/benchmark/wear/outcomes.py
      - ${code}/components/benchmark/wear/results.py
      - ${code}/components/dynamics/channels.py
      - ${code}/components/dynamics/streams.py
      - ${code}/components/dynamics/networks/backbone.py
      - ${code}/components/dynamics/networks/teacher.py
      - ${code}/components/logs/column_names.py
      - ${code}/components/logs/episodes.py
      - ${code}/components/logs/folders.py
      - ${code}/components/logs/periods.py
      - ${code}/components/logs/rounded_stamps.py
      - ${code}/components/logs/settings.py
      - ${code}/components/logs/store.py
      - ${code}/components/logs/ingest/channels.py
      - ${code}/components/logs/ingest/clocks.py
      - ${code}/components/logs/ingest/dates.py
      - ${code}/components/logs/ingest/mountings.py
      - ${code}/components/logs/ingest/rates.py
      - ${code}/components/logs/ingest/runs.py
      - ${code}/components/logs/ingest/time_columns.py
      - ${code}/components/logs/readers/cells.py
      - ${code}/components/logs/readers/files.py
      - ${code}/components/logs/readers/numbers.py
      - ${code}/components/logs/readers/table.py
      - ${code}/components/report/base.html
      - ${code}/components/report/compare.html
      - ${code}/components/report/control.html
      - ${code}/components/report/control.py
      - ${code}/components/report/html.py
      - ${code}/components/report/page.py
      - ${code}/components/report/plot_style.py
      - ${code}/components/report/plots.py
      - ${code}/components/report/recalibration.html
      - ${code}/components/report/replay.html
      - ${code}/components/report/replay_plots.py
      - ${code}/components/report/replay_summary.py
      - ${code}/components/report/report.html
      - ${code}/components/report/scene.html
      - ${code}/components/report/suspects.py
      - ${code}/components/report/trend.html
      - ${code}/components/report/wear.html
      - ${code}/components/report/wear.py
      - ${code}/components/report/whatif.html
      - ${code}/components/supervisor/blocks.py
      - ${code}/components/supervisor/charts/duty_cycle.py
      - ${code}/components/supervisor/charts/frames.py
      - ${code}/components/supervisor/learning/comparison.py
      - ${code}/components/supervisor/search/trade_off.py
      - ${code}/components/wear_kinds
      - ${code}/deploy/edge/capabilities.py
      - ${code}/deploy/edge/decision.py
      - ${code}/deploy/edge/faults.py
      - ${code}/deploy/edge/handle.py
      - ${code}/deploy/edge/jit.py
      - ${code}/deploy/edge/json_file.py
      - ${code}/deploy/edge/model
      - ${code}/deploy/edge/monitor
      - ${code}/deploy/edge/recorder/folder.py
      - ${code}/deploy/edge/recorder/ring.py
      - ${code}/deploy/edge/runtime/bundle.py
      - ${code}/deploy/edge/runtime/cycle.py
      - ${code}/deploy/edge/runtime/engine.py
      - ${code}/deploy/edge/runtime/gate.py
      - ${code}/deploy/edge/runtime/latency.py
      - ${code}/deploy/edge/runtime/migration.py
      - ${code}/deploy/edge/runtime/packed_state.py
      - ${code}/deploy/edge/runtime/restarts.py
      - ${code}/deploy/edge/runtime/state.py
      - ${code}/deploy/edge/runtime/tare_fit.py
      - ${code}/deploy/edge/trust
      - ${code}/pipelines/artifacts/report_page.py
      - ${code}/pipelines/artifacts/tables.py
      - ${code}/pipelines/stages/report.py
    # It is copied to reports/index.html, which is no output: the flow adds the seal's findings there.
    outs:
      - reports/validation.html: {cache: false}

plots:
  - reports/curves/teacher.csv: {x: step, y: [loss, held_out_loss], title: Training the teacher}
  - reports/curves/student.csv: {x: step, y: loss, title: Training the student}
  - reports/plots/forecast.csv: {x: horizon_s, y: [student, linear, hold], title: Forecast error by horizon}
  - reports/plots/coverage.csv: {x: nominal, y: [next_reading, forecast], title: Coverage of the intervals}
