"""The workspace's deployments in Prefect, and taking up their runs one at a time.

Prefect's own runner lets a backlog build up behind a long training, gives up on a server that stays away, and
holds a killed run's concurrency slot. Here the due runs of a deployment count as one, and a file lock keeps runs apart.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from uuid import UUID

from prefect import State, flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import filters
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.responses import SetStateStatus
from prefect.client.schemas.schedules import CronSchedule
from prefect.flow_engine import run_flow
from prefect.states import Cancelled, Crashed, Pending

from softgate.edge.errors import InputError
from softgate.pipelines.orchestration.last_run import LastRun
from softgate.pipelines.serving.alarms import proposal_flag
from softgate.pipelines.serving.attending import Attendant
from softgate.pipelines.serving.watching import Shift
from softgate.pipelines.workspace import Workspace

PURPOSES = {
    "retrain": "Run the flow if the logs, the settings or the code have changed, or the last run did not complete.",
    "rotate": "Retire a spent seal if the next one is ready, and train with its runs.",
    "recalibrate": "Propose a recalibration after an alarm. It never moves the robot.",
}
_STOPPING = (StateType.CANCELLING, StateType.CANCELLED)
_UNDER_WAY = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]


def schedules_of(workspace: Workspace) -> dict[str, CronSchedule]:
    settings = workspace.settings.serve
    schedules: dict[str, CronSchedule] = {}
    for job, line in (("retrain", settings.retrain), ("rotate", settings.rotate)):
        try:
            schedules |= {job: CronSchedule(cron=line, timezone=settings.timezone)} if line else {}
        except ValueError:
            raise InputError(
                f"{workspace.params}: serve.{job} is {line!r}, which is no cron line. Give minute, hour, day, "
                'month and weekday, as "0 2 * * *".'
            ) from None
    return schedules


class Dispatcher:
    def __init__(self, shift: Shift) -> None:
        self.shift, self.attendant = shift, Attendant(shift)
        self.deployed: tuple[str, Mapping[str, CronSchedule]] | None = None
        self.jobs: dict[UUID, str] = {}
        last = LastRun.load(shift.workspace)
        self.unfinished = bool(
            last and last.outcome == "interrupted" and shift.workspace.settings.serve.retrain
        )
        self.client: SyncPrefectClient | None = None

    def __call__(self) -> None:
        try:
            self.client = self.client or get_client(sync_client=True).__enter__()
            self.deploy(self.client)
            self._queue_extras(self.client)
            if not self.shift.over.is_set() and (run := self._next(self.client)):
                self._execute(self.client, run)
        except Exception:
            self.deployed = None  # the server may come back empty, or believing that a run is still going
            raise

    def deploy(self, client: SyncPrefectClient) -> None:
        workspace = self.shift.workspace
        name, schedules = wanted = workspace.settings.registry.name, schedules_of(workspace)
        if wanted == self.deployed:
            return
        self.jobs = {
            client.create_deployment(
                client.create_flow_from_name(f"softgate-{job}-job"),
                name,
                schedules=[DeploymentScheduleCreate(schedule=schedules[job])] if job in schedules else [],
                description=purpose,
                tags=["softgate"],
            ): job
            for job, purpose in PURPOSES.items()
        }
        state = filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=_UNDER_WAY))
        ours = filters.FlowRunFilterDeploymentId(any_=list(self.jobs))
        for run in client.read_flow_runs(
            flow_run_filter=filters.FlowRunFilter(state=state, deployment_id=ours)
        ):
            client.set_flow_run_state(
                run.id, Crashed(message="`softgate serve` lost sight of it."), force=True
            )
        self.deployed = wanted

    def _queue_extras(self, client: SyncPrefectClient) -> None:
        ids, flag = {job: each for each, job in self.jobs.items()}, proposal_flag(self.shift.workspace)
        if self.unfinished:  # a restart should not cost a night
            client.create_flow_run_from_deployment(ids["retrain"])
            self.unfinished = False
        if flag.exists():
            client.create_flow_run_from_deployment(ids["recalibrate"])
            flag.unlink()

    def _next(self, client: SyncPrefectClient) -> FlowRun | None:
        due = client.get_scheduled_flow_runs_for_deployments(list(self.jobs), datetime.now(UTC))
        if not due:
            return None
        first = min(due, key=lambda run: run.next_scheduled_start_time or datetime.now(UTC))
        for run in due:
            if run.deployment_id == first.deployment_id and run.id != first.id:
                client.set_flow_run_state(
                    run.id, Cancelled(name="Skipped", message=f"{first.name} covers it.")
                )
        claimed = client.set_flow_run_state(first.id, Pending()).status == SetStateStatus.ACCEPT
        return client.read_flow_run(first.id) if claimed else None

    def _execute(self, client: SyncPrefectClient, run: FlowRun) -> None:
        assert run.deployment_id
        job = self.jobs[run.deployment_id]

        def attend() -> State:
            return self.attendant.attend(job, partial(_is_cancelled, client, run.id))

        work = flow(name=f"softgate-{job}-job", persist_result=False)(attend)
        run_flow(work, run, parameters={}, return_type="state")


def _is_cancelled(client: SyncPrefectClient, run: UUID) -> bool:
    return client.read_flow_run(run).state_type in _STOPPING
