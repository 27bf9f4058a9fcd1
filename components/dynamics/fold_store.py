"""The folds' models on disk."""

from collections.abc import Sequence
from pathlib import Path

from softgate.edge.atomic import atomic_folder
from softgate.edge.model import Model


def save_fold_models(folder: Path, models: Sequence[Model]) -> None:
    with atomic_folder(folder) as scratch:
        for number, model in enumerate(models):
            model.save(scratch / str(number))


def load_fold_models(folder: Path) -> list[Model]:
    return [Model.load(folder / str(number)) for number in range(len(list(folder.iterdir())))]
