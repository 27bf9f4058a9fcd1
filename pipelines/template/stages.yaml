# The one definition of Softgate's stages. Each dvc.yaml is derived from it, and there each stage also depends on the
# code that it imports, so a change of code rebuilds what it can affect and no more.
#
# No output is cached, because `dvc pull` fails on one that has not been built and pushed. DVC versions the
# logs, dvc.lock records what was built from them, and MLflow and releases/ keep the bundles.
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

  augment:
    desc: Add synthetic wear to copies of the training logs
    cmd: sh .dvc/stage.sh augment
    deps:
      - artifacts/split/train
      - twin.json
    params: [seed, wear, augment, model.horizon_s]
    outs:
      - artifacts/augmented: {cache: false}

  teacher:
    desc: Train the full model (flow matching)
    cmd: sh .dvc/stage.sh teacher
    deps:
      - artifacts/split/train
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
    # It is copied to reports/index.html, which is no output: the flow adds the seal's findings there.
    outs:
      - reports/validation.html: {cache: false}

plots:
  - reports/curves/teacher.csv: {x: step, y: [loss, held_out_loss], title: Training the teacher}
  - reports/curves/student.csv: {x: step, y: loss, title: Training the student}
  - reports/plots/forecast.csv: {x: horizon_s, y: [student, linear, hold], title: Forecast error by horizon}
  - reports/plots/coverage.csv: {x: nominal, y: [next_reading, forecast], title: Coverage of the intervals}
