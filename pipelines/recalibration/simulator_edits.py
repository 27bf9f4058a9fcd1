"""Noticing that a simulator has been edited since its parameters were accepted."""

from softgate.components.twin.fit_file import Acceptance, FitFile
from softgate.edge.errors import InputError
from softgate.pipelines.workspace.paths import Workspace


def _with_present_code(workspace: Workspace, each: Acceptance) -> Acceptance:
    from softgate.components.recalibration.user_code import digest_of_code  # it loads PyTorch

    return each.model_copy(update={"code": digest_of_code(each.simulator, workspace.root)})


def edited_since(workspace: Workspace) -> list[Acceptance]:
    """The acceptances whose simulator has since been edited."""
    accepted = FitFile.load(workspace.calibration).accepted
    return [each for each in accepted if each.code and each != _with_present_code(workspace, each)]


def adopt_edits(workspace: Workspace) -> None:
    """Let the accepted parameters hold for the simulator as it is now."""
    calibration = FitFile.load(workspace.calibration)
    accepted = [_with_present_code(workspace, each) for each in calibration.accepted]
    if accepted != calibration.accepted:
        calibration.model_copy(update={"accepted": accepted}).save(workspace.calibration)


def require_accepted_simulator(workspace: Workspace) -> None:
    """Refuse a simulator edited since its acceptance, which DVC cannot notice. A missing digest is filled in."""
    if edited := edited_since(workspace):
        raise InputError(
            f"The simulator has been edited since recalibration {edited[0].recalibration} was accepted, and the "
            "earlier logs are carried over with it. Restore its file; or, if the accepted parameters still hold, "
            "type `softgate recalibrate --accept`."
        )
    adopt_edits(workspace)
