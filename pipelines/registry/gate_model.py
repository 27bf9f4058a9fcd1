"""A bundle as an MLflow model. MLflow stores this file beside the bundle, and runs it on loading."""

from pathlib import Path

import numpy as np
import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from softgate.components.benchmark.replay import replay
from softgate.components.logs.episodes import Episode
from softgate.edge import Gate
from softgate.edge.decision import MODES
from softgate.edge.errors import InputError


class GateModel(PythonModel):
    """Replays one episode: a frame with a row for each control tick, and a column for each channel."""

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: dict | None = None
    ) -> pd.DataFrame:
        gate = Gate.load(Path(context.artifacts["bundle"]))  # afresh, so that one call cannot sway the next
        inputs = (*gate.commands, *gate.context)
        if missing := [name for name in (*gate.sensors, *inputs) if name not in model_input]:
            raise InputError(f"The frame lacks these columns: {', '.join(missing)}. Add them.")
        sensors, commands = (
            np.array(model_input[list(names)].to_numpy(dtype=np.float64, na_value=np.nan), order="C")
            for names in (gate.sensors, inputs)
        )
        result = replay(gate, [Episode("the frame", sensors, commands)])
        decisions = {
            "mode": np.array(MODES)[result.mode],
            "confidence": result.confidence,
            "weight": result.weight,
            "alarm": result.alarm,
        }
        return pd.DataFrame(decisions, index=model_input.index)


set_model(GateModel())
