"""A scene's model as an MLflow model. MLflow stores this file beside it, and runs it on loading."""

from pathlib import Path

import numpy as np
import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from softgate.components.scenes.kinematics import OPENING
from softgate.components.scenes.markers import simulate_markers
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.predicting import predict
from softgate.components.scenes.simulator.hierarchy import body_of_splats
from softgate.edge.errors import InputError


class Rollout(PythonModel):
    """From a row of joints and the opening for each frame, to each fine cluster's place on the table's frame.

    A scene of markers fills in a table of them.
    """

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: dict | None = None
    ) -> pd.DataFrame:
        model = SceneModel.load(Path(context.artifacts["bundle"]))
        if not model.rig.filmed:
            return simulate_markers(model, model_input)
        names = [*model.rig.arm.joints, OPENING]
        if model.start is None or not set(names) <= set(model_input):
            raise InputError(f"The frame needs the columns {', '.join(names)}.")
        action = model.rig.action(model_input[names].to_numpy(np.float64))
        (motion,) = predict(model.simulator, [body_of_splats(model.start.cloud(), model.hierarchy)], [action])
        columns = [f"{axis}{k}" for k in range(model.hierarchy.fine) for axis in "xyz"]
        return pd.DataFrame(motion.positions.flatten(1).numpy(), model_input.index, columns)


set_model(Rollout())
