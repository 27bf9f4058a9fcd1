# The stages of a scene's workspace, from which `softgate scene init` derives its dvc.yaml.
stages:
  map:
    desc: Check the scene, and map it onto the table's frame
    cmd: sh .dvc/stage.sh map
    deps:
      - data
      - splits.json
    params: [frames]
    outs:
      - artifacts/mapped: {cache: false}

  reconstruct:
    desc: Fit splats to each sequence's first frames
    cmd: sh .dvc/stage.sh reconstruct
    deps:
      - data
      - artifacts/mapped
    params: [accelerator, splats]
    outs:
      - artifacts/splats

  track:
    desc: Track the clusters through the frames
    cmd: sh .dvc/stage.sh track
    deps:
      - data
      - artifacts/mapped
      - artifacts/splats
    params: [hierarchy]
    outs:
      - artifacts/tracks

  baselines:
    desc: Fit the linear and the spring-mass baselines
    cmd: sh .dvc/stage.sh baselines
    deps:
      - data
      - artifacts/mapped
      - artifacts/splats
      - artifacts/tracks
    params: [hierarchy, network.substep_ms]
    outs:
      - artifacts/baselines

  train:
    desc: Train the simulator
    cmd: sh .dvc/stage.sh train
    deps:
      - data
      - artifacts/mapped
      - artifacts/splats
      - artifacts/tracks
    params: [seed, accelerator, hierarchy, network, training]
    outs:
      - artifacts/simulator
      - reports/curves/simulator.csv

  bundle:
    desc: Fit the thresholds, and write the model
    cmd: sh .dvc/stage.sh bundle
    deps:
      - data
      - artifacts/mapped
      - artifacts/splats
      - artifacts/tracks
      - artifacts/simulator
    params: [accelerator, splats, hierarchy, network, trust]
    outs:
      - artifacts/bundle

  benchmark:
    desc: Score the model against the baselines
    cmd: sh .dvc/stage.sh benchmark
    deps:
      - data
      - artifacts/mapped
      - artifacts/splats
      - artifacts/tracks
      - artifacts/baselines
      - artifacts/bundle
    params: [accelerator]
    outs:
      - artifacts/benchmark.json
      - artifacts/certificate.json
      - reports/validation.html: {cache: false}
    metrics:
      - reports/metrics.json: {cache: false}

plots:
  - reports/curves/simulator.csv: {x: step, y: [windows_mm, rollouts_mm], title: Training the simulator}
