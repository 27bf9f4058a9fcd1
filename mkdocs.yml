site_name: Softgate
site_dir: build/site
# The site opens from a folder, with no server and no network. So links name their files, the fonts are the system's,
# and there is no search, whose worker a browser does not start from a file.
use_directory_urls: false
plugins: []
theme:
  name: material
  font: false
  features: [navigation.footer, content.code.copy]
  palette: {primary: blue grey}
extra_css: [site.css]
extra:
  generator: false

exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/generate_links.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to guides:
      - how-to/read-your-logs.md
      - how-to/add-logs.md
      - how-to/label-faults.md
      - how-to/fix-a-refusal.md
      - how-to/run-the-gate.md
      - how-to/run-the-gate-in-c.md
      - how-to/steer-with-the-gate.md
      - how-to/use-ros2.md
      - how-to/record.md
      - how-to/see-the-trend.md
      - how-to/handle-an-alarm.md
      - how-to/tare.md
      - how-to/what-if.md
      - how-to/try-settings.md
      - how-to/compare-two-gates.md
      - how-to/promote.md
      - how-to/deliver-to-robots.md
      - how-to/retrain-on-a-schedule.md
      - how-to/share-a-workspace.md
      - how-to/use-a-cluster.md
      - how-to/use-your-simulator.md
      - how-to/use-mujoco.md
      - how-to/recalibrate-a-simulator.md
      - how-to/use-asbi.md
      - how-to/import-a-scene.md
      - how-to/model-a-scene.md
      - how-to/plan-in-a-scene.md
      - how-to/model-a-rope.md
  - Explanations:
      - explanation/pipeline.md
      - explanation/gate.md
      - explanation/alarm.md
      - explanation/wear.md
      - explanation/model.md
      - explanation/split-and-seal.md
      - explanation/certificate.md
      - explanation/wear-benchmark.md
      - explanation/promotion.md
      - explanation/security.md
      - explanation/closed-loop.md
      - explanation/recalibration.md
      - explanation/scenes.md
      - explanation/rods.md
      - explanation/demo-robot.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/python.md
      - reference/decisions.md
      - reference/checks.md
      - reference/log-formats.md
      - reference/files.md
      - reference/output.md
      - reference/glossary.md
  - Results: results.md
  - Architecture: architecture.md
