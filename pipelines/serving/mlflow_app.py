"""What `mlflow server --app-name softgate` serves: MLflow, less its assistant, which runs commands for any caller."""

from starlette.types import ASGIApp

from softgate.pipelines.workspace.loopback import is_foreign, refusing


def create_app() -> ASGIApp:
    from mlflow.server.fastapi_app import app  # not in the launcher, which imports this module too

    return refusing(app, lambda scope: "/mlflow/assistant" in scope["path"] or is_foreign(scope))
