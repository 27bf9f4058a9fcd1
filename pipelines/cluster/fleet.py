"""A fleet's workspaces on a scheduler's workers, one task for each."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import distributed
from prefect import flow
from prefect.context import FlowRunContext
from prefect.states import State
from prefect_dask import DaskTaskRunner

from softgate.pipelines.cluster.errands import do_member
from softgate.pipelines.cluster.installation import installation
from softgate.pipelines.cluster.members import Member, Report, report_all
from softgate.pipelines.cluster.workers import Workers, by_name, task_runner
from softgate.pipelines.orchestration.prefect_api import connected
from softgate.pipelines.orchestration.steps import step
from softgate.pipelines.workspace import Workspace


def spread_fleet(members: Sequence[Member], address: str, wait_s: float, report: Report) -> None:
    """A Prefect server of this run's own could not be reached from other machines, so only a shared one is told."""
    if "PREFECT_API_URL" in members[0].servers:
        with connected(Workspace(members[0].root), None):
            _fleet.with_options(task_runner=task_runner(address))(members, wait_s, report)
        return
    with task_runner(address) as runner:
        workers, do = _checked(runner, wait_s, members), by_name("errands", "do_member")
        submit = partial(workers.client.submit, do, installation(), pure=False)
        _collect(workers, {submit(pickle.dumps(each)): each for each in members}, report)


@flow(name="softgate-fleet", persist_result=False, validate_parameters=False)
def _fleet(members: Sequence[Member], wait_s: float, report: Report) -> None:
    runner = cast(DaskTaskRunner, cast(FlowRunContext, FlowRunContext.get()).task_runner)
    workers, futures = _checked(runner, wait_s, members), {}
    workers.check_scheduler()
    for member in members:
        arguments = {"wanted": installation(), "member": pickle.dumps(member)}
        task = step(do_member).with_options(name="workspace", task_run_name=_literal(member.root.name))
        futures[runner.submit(task, arguments).wrapped_future] = member
    _collect(workers, futures, report)


def _literal(name: str) -> Callable[[], str]:
    """Prefect would take a string with braces for a template."""
    return lambda: name


def _checked(runner: DaskTaskRunner, wait_s: float, members: Sequence[Member]) -> Workers:
    workers = Workers.of(runner, wait_s)
    for member in members:
        workers.require_folder(member.root, "a fleet's runs are made in place")
    workers.announce()
    return workers


def _collect(workers: Workers, futures: dict[distributed.Future, Member], report: Report) -> None:
    def outcome(future: distributed.Future) -> str:
        with workers.explaining():
            result = future.result()
        return cast(str, result.result()) if isinstance(result, State) else result

    with workers.explaining():
        report_all(
            ((futures[each], partial(outcome, each)) for each in workers.as_they_end(list(futures))), report
        )
