"""Handing a recalibration's findings to the pipeline, through `twin.json`."""

from softgate.components.asbi.record import Record
from softgate.components.recalibration.findings import Findings
from softgate.components.recalibration.simulators import name_of
from softgate.components.twin.fit_file import Acceptance, Fit, FitFile
from softgate.components.twin.loading.settings import TwinSettings
from softgate.edge.errors import InputError
from softgate.pipelines.recalibration.campaign import Campaign
from softgate.pipelines.workspace.paths import Workspace


def hand_over(workspace: Workspace, campaign: Campaign, findings: Findings, accept: bool) -> None:
    (source, parameters), accepted = campaign.fitted, FitFile.load(workspace.calibration).accepted
    simulator = name_of(source)
    if accept:
        guesses = {name: each.guess for name, each in parameters.items()}  # which the nuisances keep
        before, after = (guesses | findings.typical(each) for each in (findings.healthy, findings.now))
        change = Acceptance(
            recalibration=campaign.number,
            simulator=simulator,
            before=before,
            after=after,
            logs=campaign.start.logs,
            code=campaign.simulator_digest,
            twin=source.model_dump(mode="json") if isinstance(source, TwinSettings) else None,
        )
        accepted = [*accepted, change]
    fit = Fit(recalibration=campaign.number, simulator=simulator, draws=findings.draws_of_healthy(accept))
    FitFile(fit=fit, accepted=accepted).save(workspace.calibration)


def accept_latest(workspace: Workspace) -> tuple[Campaign, Findings]:
    """Declare the robot healthy as the latest recalibration found it."""
    campaign = Campaign.latest(workspace)
    if campaign is None or not campaign.finished:
        raise InputError("There is no finished recalibration to accept. Type `softgate recalibrate` first.")
    if any(each.recalibration == campaign.number for each in FitFile.load(workspace.calibration).accepted):
        raise InputError(f"Recalibration {campaign.number} has been accepted already.")
    _, parameters = campaign.fitted
    findings = Findings.of(parameters, Record.load(campaign.healthy), Record.load(campaign.posterior))
    if not findings.sound:
        raise InputError(f"Recalibration {campaign.number} cannot be accepted. {findings.headline}")
    hand_over(workspace, campaign, findings, accept=True)
    return campaign, findings
