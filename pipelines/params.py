"""Reading `params.yaml`."""

from pathlib import Path

import yaml

from softgate.pipelines.settings import Settings


def load_settings(path: Path) -> Settings:
    return Settings.model_validate(yaml.safe_load(path.read_text(encoding="utf-8")))
