# The one definition of Softgate's stages. Each dvc.yaml is derived from it, and there each stage also depends on the
# code that it imports, so a change of code rebuilds what it can affect and no more.
#
# DVC caches what is costly to build, so that a colleague can fetch it. It does not cache the ingested and split logs,
# which are as large as the logs and quick to make again. Git keeps the metrics.
stages:
  ingest:
    desc: Read the logs, and resample them to the control rate
    cmd: sh .dvc/stage.sh ingest
    deps:
      - data
    params: [ingest, degraded]
    outs:
      - artifacts/ingested: {cache: false}
      - artifacts/labelled: {cache: false}

  validate:
    desc: Check schema, gaps, ranges and stuck channels
    cmd: sh .dvc/stage.sh validate
    deps:
      - artifacts/ingested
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
    params: [split, wear]
    outs:
      - artifacts/split/train: {cache: false}
      - artifacts/split/validation: {cache: false}
      - artifacts/split/sealed: {cache: false}
      - artifacts/split/reference: {cache: false}
      - artifacts/degraded/train: {cache: false}
      - artifacts/degraded/sealed: {cache: false}
      - artifacts/split/stock.json: {cache: false}

  twin:
    desc: Check the twin against the training logs
    cmd: sh .dvc/stage.sh twin
    deps:
      - artifacts/split/train
      - twin.json
    # In a workspace it also depends on the twin's own files. Their digest is in its output.
    params: [twin, augment.twin]
    outs:
      - artifacts/twin_verdict.json

  augment:
    desc: Add synthetic wear to copies of the training logs
    cmd: sh .dvc/stage.sh augment
    deps:
      - artifacts/split/train
      - artifacts/twin_verdict.json
      - twin.json
    params: [seed, wear, twin, augment, model.horizon_s]
    outs:
      - artifacts/augmented

  teacher:
    desc: Train the full model (flow matching)
    cmd: sh .dvc/stage.sh teacher
    deps:
      - artifacts/split/train
    params: [seed, model, teacher, field.start_from, field.steps, field.learning_rate]
    outs:
      - artifacts/teacher
      - artifacts/folds/teacher
      - reports/curves/teacher.csv

  student:
    desc: Distil it into the fast model that runs on the robot
    cmd: sh .dvc/stage.sh student
    deps:
      - artifacts/split/train
      - artifacts/teacher
    params: [seed, student, field.start_from]
    outs:
      - artifacts/student
      - reports/curves/student.csv

  condition:
    desc: Teach the models what wear looks like
    cmd: sh .dvc/stage.sh condition
    deps:
      - artifacts/augmented
      - artifacts/degraded/train
      - artifacts/student
      - artifacts/folds/teacher
    params: [seed, condition]
    outs:
      - artifacts/conditioned
      - artifacts/folds/condition

  thresholds:
    desc: Fit the thresholds for trust and for the alarm
    cmd: sh .dvc/stage.sh thresholds
    deps:
      - artifacts/split/train
      - artifacts/degraded/train
      - artifacts/conditioned
      - artifacts/folds/condition
      - artifacts/twin_verdict.json
      - twin.json
    params: [seed, wear, twin, augment, thresholds, search, release.wear]
    outs:
      - artifacts/fitted
      - artifacts/folds/thresholds
      - artifacts/search.json

  supervisor:
    desc: Train a policy that may replace the thresholds
    cmd: sh .dvc/stage.sh supervisor
    deps:
      - artifacts/split/train
      - artifacts/degraded/train
      - artifacts/fitted
      - artifacts/folds/thresholds
      - artifacts/twin_verdict.json
      - twin.json
    params: [seed, wear, twin, augment, thresholds.hedge_share, supervisor, closed_loop.tracked, closed_loop.tolerance]
    outs:
      - artifacts/supervisor.json

  bundle:
    desc: Export the new gate
    cmd: sh .dvc/stage.sh bundle
    deps:
      - artifacts/split/train
      - artifacts/fitted
      - artifacts/supervisor.json
    outs:
      - artifacts/bundle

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
      - artifacts/twin_verdict.json
      - twin.json
    params: [seed, wear, twin, augment, benchmark, release]
    outs:
      - artifacts/benchmark.json
      - artifacts/certificate.json
      - reports/plots/forecast.csv
      - reports/plots/coverage.csv
    metrics:
      - reports/metrics.json: {cache: false}

  closed_loop:
    desc: Test the gate in a control loop with the simulated robot
    cmd: sh .dvc/stage.sh closed_loop
    deps:
      - artifacts/split/train
      - artifacts/bundle
      - artifacts/supervisor.json
      - artifacts/twin_verdict.json
      - twin.json
    params: [seed, wear, twin, augment.twin, closed_loop]
    outs:
      - artifacts/closed_loop.json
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
      - artifacts/twin_verdict.json
      - artifacts/bundle
      - reports/curves/teacher.csv
      - reports/curves/student.csv
    # It is copied to reports/index.html, which is no output: the flow adds the seal's findings there.
    outs:
      - reports/validation.html: {cache: false}

plots:
  - reports/curves/teacher.csv: {x: step, y: [loss, held_out_loss], title: Training the teacher}
  - reports/curves/student.csv: {x: step, y: loss, title: Training the student}
  - reports/plots/forecast.csv: {x: horizon_s, y: [student, linear, hold], title: Forecast error by horizon}
  - reports/plots/coverage.csv: {x: nominal, y: [next_reading, forecast], title: Coverage of the intervals}
