"""Noticing that a simulator has been edited since its parameters were accepted."""

from softgate.components.recalibration.simulators import digest_of_source
from softgate.components.twin.fit_file import Acceptance, FitFile
from softgate.components.twin.loading.settings import BUILT_IN, TwinSettings
from softgate.edge.errors import InputError
from softgate.pipelines.workspace.paths import Workspace


def _present_code(workspace: Workspace, each: Acceptance) -> str:
    return digest_of_source(
        TwinSettings.model_validate(each.twin) if each.twin else each.simulator, workspace.root
    )


def _adopted(workspace: Workspace, each: Acceptance) -> Acceptance:
    """An edited twin may have been renamed or given other settings too, so the present ones go with its files."""
    if each.code == _present_code(workspace, each):
        return each
    if each.twin and (twin := workspace.settings.twin).name not in (None, BUILT_IN):
        each = each.model_copy(update={"simulator": twin.name, "twin": twin.model_dump(mode="json")})
    return each.model_copy(update={"code": _present_code(workspace, each)})


def edited_since(workspace: Workspace) -> list[Acceptance]:
    """The acceptances whose simulator has since been edited."""
    accepted = FitFile.load(workspace.calibration).accepted
    return [each for each in accepted if each.code and each.code != _present_code(workspace, each)]


def adopt_edits(workspace: Workspace) -> None:
    """Let the accepted parameters hold for the simulator as it is now."""
    calibration = FitFile.load(workspace.calibration)
    accepted = [_adopted(workspace, each) for each in calibration.accepted]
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
