"""A version's signature and input example, which tell MLflow's users how to call it."""

import logging
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import mlflow
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.models.model import ModelInfo
from mlflow.types.schema import AnyType, ColSpec, Schema

from softgate.edge.runtime.bundle import Bundle

_EXAMPLE_ROWS = 5
_DECISION = {"mode": "string", "confidence": "double", "weight": "double", "alarm": "boolean"}


class Usage(NamedTuple):
    row: Mapping[str, float]
    """A plausible value for each column that `predict` needs. It comes from no log, so none is given away."""
    outputs: Mapping[str, str]
    """MLflow's type for each column that it returns."""

    @property
    def signature(self) -> ModelSignature:
        # For an input that is declared double, MLflow refuses a column of whole numbers, as most logs have.
        inputs = Schema([ColSpec(AnyType(), name) for name in self.row])
        return ModelSignature(inputs, Schema([ColSpec(kind, name) for name, kind in self.outputs.items()]))

    @property
    def example(self) -> pd.DataFrame:
        return pd.DataFrame([self.row] * _EXAMPLE_ROWS)


def gate_usage(bundle: Bundle) -> Usage:
    """Each channel at its mean."""
    names, means = (*bundle.sensors, *bundle.commands), bundle.model.linear.centre.tolist()
    return Usage({name: float(f"{mean:.6g}") for name, mean in zip(names, means, strict=True)}, _DECISION)


def log_model(name: str, usage: Usage | None, **options: Any) -> ModelInfo:
    """`mlflow.pyfunc.log_model`, less its trial of the example, which would load the model and compile its kernels."""

    def save_model(validate_serving_input: bool, **rest: Any) -> None:
        mlflow.pyfunc.save_model(**rest)

    logging.getLogger("mlflow.pyfunc").setLevel(logging.WARNING)  # it says that it is checking the example
    if usage:
        options |= {"signature": usage.signature, "input_example": usage.example}
    flavor = SimpleNamespace(save_model=save_model)
    return Model.log(
        None, flavor, name=name, flavor_name="pyfunc.ModelFromCode", validate_serving_input=False, **options
    )
