"""A fleet's workspaces on a scheduler's workers, one task for each."""

import pickle
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import distributed
from prefect import flow
from prefect.futures import PrefectFuture, wait

from softgate.edge.errors import SoftgateError
from softgate.pipelines.cluster.tasks import installation
from softgate.pipelines.cluster.workers import Workers, by_name, task_runner
from softgate.pipelines.fleet.member import Member, Report, report_all
from softgate.pipelines.orchestration.flow_steps import step
from softgate.pipelines.orchestration.prefect_api import connected
from softgate.pipelines.workspace.paths import Workspace

Endings = dict[Path, Future[str]]


def spread_fleet(members: Sequence[Member], address: str, wait_s: float, report: Report) -> None:
    """Run the members on the workers. Only a shared Prefect server records it: no worker could reach a local one."""
    endings: Endings = {each.root: Future() for each in members}
    run_all = partial(_run_on_workers, members, address, wait_s, report, endings)
    if "PREFECT_API_URL" not in members[0].servers:
        return run_all()

    @flow(name="softgate-fleet", persist_result=False)
    def fleet() -> None:
        tasks = [_task_for(*each) for each in endings.items()]
        try:
            run_all()
        finally:
            for ending in endings.values():
                ending.cancel()
            wait(tasks)

    with connected(Workspace(members[0].root), None):
        return fleet()


def _task_for(root: Path, ending: Future[str]) -> PrefectFuture[str]:
    """A task that waits here for a worker's result. A task on the worker would be sent Prefect's credentials."""

    def workspace() -> str:
        return ending.result()

    # Prefect would take a name with braces for a template.
    return step(workspace).with_options(task_run_name=lambda: root.name).submit()


def _run_on_workers(
    members: Sequence[Member], address: str, wait_s: float, report: Report, endings: Endings
) -> None:
    def outcome(future: distributed.Future) -> str:
        ending = endings[futures[future].root]
        try:
            with workers.explaining():
                ending.set_result(future.result())
        except SoftgateError as error:
            ending.set_exception(error)
        return ending.result()

    with task_runner(address) as runner:
        workers = Workers.of(runner, wait_s)
        for member in members:
            workers.require_folder(member.root, "a fleet's runs are made in place")
        workers.announce()
        submit = partial(
            workers.client.submit,
            by_name("softgate.pipelines.fleet.member", "do_member"),
            installation(),
            pure=False,
        )
        futures = {submit(pickle.dumps(each)): each for each in members}
        with workers.explaining():
            ended = workers.as_they_end(list(futures))
            report_all(((futures[each], partial(outcome, each)) for each in ended), report)
