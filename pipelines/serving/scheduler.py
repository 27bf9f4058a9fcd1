"""The workspace's deployments in Prefect, and running their jobs one at a time.

Prefect's own runner lets a backlog build up behind a long training, gives up on a server that stays away, and holds
a killed run's concurrency slot. Here the due runs of a deployment count as one, and a file lock keeps runs apart.
"""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from uuid import UUID

from prefect import State, flow, get_run_logger
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import filters
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.responses import SetStateStatus
from prefect.flow_engine import run_flow
from prefect.states import Cancelled, Completed, Crashed, Failed, Pending

from softgate.pipelines.serving.alarms import proposal_flag
from softgate.pipelines.serving.duties import RepeatedDuty
from softgate.pipelines.serving.notices import post, tell
from softgate.pipelines.serving.presence import SERVICE_VARIABLE
from softgate.pipelines.serving.schedules import Schedule, schedules_of
from softgate.pipelines.serving.timetable import TITLES, save_timetable
from softgate.pipelines.workspace.run_lock import LastRun

JOB_COMMAND = (sys.executable, "-P", "-m", "softgate.pipelines", "job")

_BAD_INPUT = 2
_BACKOFF = 4
_GRACE_S = 45.0
PURPOSES = {
    "retrain": "Run the flow if the logs, the settings or the code have changed, or the last run did not complete.",
    "rotate": "Retire a used-up seal if the next one is ready, and train with its runs.",
    "recalibrate": "Propose a recalibration after an alarm. It never moves the robot.",
}
_STOPPING = (StateType.CANCELLING, StateType.CANCELLED)
_UNDER_WAY = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]


@dataclass(frozen=True)
class Ending:
    status: int
    message: str


class JobRunner:
    def __init__(self, duties: RepeatedDuty) -> None:
        self.duties = duties
        self.told: dict[str, str] = {}
        """Each job's failure, until it has succeeded again."""

    def attend(self, job: str, is_cancelled: Callable[[], bool]) -> State:
        """Run a job in a child process, retry it if that may help, and report a failure."""
        settings, cancelled, done = self.duties.workspace.settings.serve, threading.Event(), threading.Event()
        threading.Thread(target=self._listen, args=(is_cancelled, cancelled, done), daemon=True).start()
        try:
            for attempt in range(settings.retries + 1):
                ending = self._try(job, cancelled)
                if ending.status == 0:
                    self.told.pop(job, None)
                    return Completed(message=ending.message)
                if cancelled.is_set() or ending.status == _BAD_INPUT or attempt == settings.retries:
                    break
                delay_s = settings.retry_delay_s * _BACKOFF**attempt
                _say(job, f"That failed, and is tried again in {delay_s:g} s.")
                if cancelled.wait(delay_s):
                    break
        finally:
            done.set()
        if cancelled.is_set():
            return Cancelled(message="It was stopped. What was finished is kept.")
        if self.told.get(job) != ending.message:
            self.told[job] = ending.message
            post(self.duties.workspace, "failure", f"The {job} job failed. {ending.message}", job=job)
        return Failed(message=ending.message)

    def _listen(
        self, is_cancelled: Callable[[], bool], cancelled: threading.Event, done: threading.Event
    ) -> None:
        while not done.is_set():
            if self.duties.over.wait(self.duties.workspace.settings.serve.poll_s):
                break
            with suppress(Exception):  # a job does not end because Prefect is down
                if is_cancelled():
                    break
        if not done.is_set():
            cancelled.set()

    def _try(self, job: str, cancelled: threading.Event) -> Ending:
        hours = self.duties.workspace.settings.serve.max_job_hours or math.inf
        deadline = time.monotonic() + 3600 * hours
        with subprocess.Popen(
            [*JOB_COMMAND, job],
            cwd=self.duties.workspace.root,
            env=os.environ | {SERVICE_VARIABLE: str(os.getpid()), "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C reaches it once, through this process
        ) as child:
            assert child.stdout
            assert child.stderr
            errors: list[str] = []
            reader = threading.Thread(target=errors.extend, args=(child.stderr,), daemon=True)
            reader.start()
            threading.Thread(target=_interrupt, args=(child, cancelled, deadline), daemon=True).start()
            said = [_say(job, line.rstrip()) for line in child.stdout if line.strip()]
            status = child.wait()
            reader.join()
        if status == 0:
            return Ending(0, said[-1] if len(said) == 1 else "")
        if time.monotonic() > deadline:
            message = f"It was ended after {hours:g} hours. If it needs longer, raise serve.max_job_hours."
            return Ending(_BAD_INPUT, _say(job, message))
        message = "".join(errors).strip()[-2000:] or f"It ended with the status {status}."
        if status < 0:
            message = f"It was killed ({signal.strsignal(-status)})."
        return Ending(status, _say(job, message))


def _interrupt(child: subprocess.Popen[str], cancelled: threading.Event, deadline: float) -> None:
    while child.poll() is None:
        if cancelled.wait(0.5) or time.monotonic() > deadline:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_S)
            child.kill()
            return


def _say(job: str, line: str) -> str:
    tell(job, line)
    get_run_logger().info("%s", line)
    return line


class Dispatcher:
    def __init__(self, duties: RepeatedDuty) -> None:
        self.duties, self.runner = duties, JobRunner(duties)
        self.deployed: tuple[str, Mapping[str, Schedule]] | None = None
        self.jobs: dict[UUID, str] = {}
        self.paused: set[str] = set()
        """The scheduled jobs that someone has paused in Prefect."""
        self.timetable: dict[str, str] = {}
        last = LastRun.load(duties.workspace)
        self.unfinished = bool(
            last and last.outcome == "interrupted" and duties.workspace.settings.serve.retrain
        )
        self.client: SyncPrefectClient | None = None

    def __call__(self) -> None:
        try:
            self.client = self.client or get_client(sync_client=True).__enter__()
            self.deploy(self.client)
            self._queue_extras(self.client)
            if not self.duties.over.is_set() and (run := self._next(self.client)):
                self._execute(self.client, run)
        except Exception:
            self.deployed = None  # the server may come back empty, or believing that a run is still going
            raise

    def deploy(self, client: SyncPrefectClient) -> None:
        workspace = self.duties.workspace
        name, schedules = wanted = workspace.settings.registry.name, schedules_of(workspace)
        if wanted == self.deployed and self._still_deployed(client, schedules):
            return
        self.jobs = {
            client.create_deployment(
                client.create_flow_from_name(f"softgate-{job}-job"),
                name,
                schedules=[DeploymentScheduleCreate(schedule=schedules[job].for_prefect())]
                if job in schedules
                else [],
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

    def _still_deployed(self, client: SyncPrefectClient, schedules: Mapping[str, Schedule]) -> bool:
        """Prefect reports no due runs, and no error, for a deployment or a schedule that has been deleted."""
        ours = filters.DeploymentFilter(id=filters.DeploymentFilterId(any_=list(self.jobs)))
        found = {self.jobs[each.id]: each for each in client.read_deployments(deployment_filter=ours)}
        for job in PURPOSES:
            if job not in found:
                tell(job, "Its deployment was deleted in Prefect, and is made again.")
                return False
            if job in schedules and [each.schedule for each in found[job].schedules] != [
                schedules[job].for_prefect()
            ]:
                tell(job, f"Its schedule was changed in Prefect, and is put back. Set serve.{job} instead.")
                return False
        paused = {job for job in schedules if found[job].paused or not found[job].schedules[0].active}
        for job in sorted(paused - self.paused):
            text = f"The {job} job is paused in Prefect, and does not run until it is resumed there."
            post(self.duties.workspace, "failure", text, job=job)
        self.paused = paused
        return True

    def keep_timetable(self) -> None:
        """Bring each job's next date up to date. It is a duty of its own, since a job can take hours."""
        workspace, now = self.duties.workspace, datetime.now(UTC)
        times = {job: schedule.in_words(now) for job, schedule in schedules_of(workspace).items()}
        times |= dict.fromkeys(self.paused, "paused in Prefect")
        rows = {title: times.get(job, "off") for job, title in TITLES.items()}
        if rows != self.timetable:
            save_timetable(workspace, rows)
            for title, was in self.timetable.items():
                if rows[title] != was:
                    tell("schedule", f"{title}: {rows[title]}.")
            self.timetable = rows

    def _queue_extras(self, client: SyncPrefectClient) -> None:
        ids, flag = {job: each for each, job in self.jobs.items()}, proposal_flag(self.duties.workspace)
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
            return self.runner.attend(job, partial(_is_cancelled, client, run.id))

        work = flow(name=f"softgate-{job}-job", persist_result=False)(attend)
        run_flow(work, run, parameters={}, return_type="state")


def _is_cancelled(client: SyncPrefectClient, run: UUID) -> bool:
    return client.read_flow_run(run).state_type in _STOPPING
