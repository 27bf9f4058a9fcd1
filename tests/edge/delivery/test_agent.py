"""A loop that is running while releases come and go."""

import json
import shutil
import threading
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import pytest

from softgate.edge import PD, PID, Agent, Gate, Hedge, Recorder, ReleaseError, Suspect, Tracker
from softgate.edge.delivery.hot_swap import ShadowDeployment, SwappableGate, longest_window
from softgate.edge.model.tare import Tare
from softgate.edge.runtime.bundle import Bundle
from tests.releasing import digest_of, serving, variant, wait_for
from tests.rigs import RATE_HZ, by_surprise_alone, spring_episode, step_through

EPISODE = spring_episode(20, 6000)


def rows_of(episode=EPISODE):
    return zip(episode.sensors, episode.last_commands, strict=True)


def offer(relay, bundle, rollback=False):
    relay.offered = arrival = ShadowDeployment(Gate(bundle), rollback)
    relay.prepare_followers(arrival)
    return arrival


def run_until_swap(relay, rows, most=3000):
    """The decisions up to and including the new gate's first."""
    digest, decisions = relay.digest, []
    while relay.digest == digest and len(decisions) < most:
        decisions.append(relay.step(*next(rows)))
    return decisions


def distrustful(bundle):
    linear = bundle.model.linear
    return replace(bundle, model=replace(bundle.model, linear=linear._replace(bias=linear.bias + 0.5)))


@pytest.fixture
def agent(publisher, fetcher, store):
    """It follows a store that the test fills."""
    publisher.publish(1)
    fetcher().fetch()
    with Agent(store, key=publisher.key, poll_s=0.01) as agent:
        yield agent


def test_the_incoming_gate_sees_every_input_for_its_longest_window(spring_bundle):
    relay, rows, new = SwappableGate(spring_bundle), rows_of(), variant(spring_bundle, 1)
    before = [relay.step(*next(rows)) for _ in range(300)]
    offer(relay, new)
    during = run_until_swap(relay, rows)
    after = [relay.step(*row) for row in rows]
    assert relay.digest == new.digest
    assert len(during) > longest_window(new) >= len(new.model.linear.error)
    assert before + during[:-1] == step_through(Gate(spring_bundle), EPISODE)[: 299 + len(during)]
    alone = Gate(new)
    assert during[-1:] + after == [alone.step(*row) for row in list(rows_of())[300:]][len(during) - 1 :]
    assert during[-1].mode == "trust"


def test_a_latched_alarm_is_on_in_every_cycle_of_a_swap(spring_bundle):
    relay, rows = SwappableGate(spring_bundle), rows_of()
    relay.engine.resume_alarm(suspect := Suspect("leak", "force", 0.4))
    offer(relay, variant(spring_bundle, 1))
    decisions = run_until_swap(relay, rows) + [relay.step(*next(rows)) for _ in range(200)]
    assert relay.digest != spring_bundle.digest
    assert {(each.alarm, each.suspect) for each in decisions} == {(True, suspect)}
    relay.acknowledge()
    assert not relay.step(*next(rows)).alarm


@pytest.mark.parametrize("tared_at", [0, 300])
def test_a_swap_carries_the_tare_even_one_made_during_the_shadow(spring_bundle, tared_at):
    bundle = replace(spring_bundle, model=replace(spring_bundle.model, poses=("position",)))
    relay, offsets, rows = SwappableGate(bundle), np.array([0.0, 3.0, 0.0]), rows_of()
    moved = ((sensors + offsets, command) for sensors, command in rows)
    offer(relay, new := variant(bundle, 1))
    for _ in range(tared_at):
        relay.step(*next(moved))
    relay.engine.set_tare(Tare.none(bundle.model)._replace(offsets=offsets))
    relay.acknowledge()
    decisions = run_until_swap(relay, moved)
    assert (relay.digest, relay.offsets) == (new.digest, {"position": 3.0})
    assert len(decisions) > longest_window(new)
    assert (decisions[-1].mode, decisions[-1].alarm) == ("trust", False)


def test_context_reaches_the_vectors_the_shadow_and_the_new_gate(publisher, fetcher, store):
    """The valve stands in for a context channel."""
    bundle = replace(publisher.bundle, model=replace(publisher.bundle.model, context=("valve",)))
    publisher.publish(1, bundle=bundle)
    with pytest.raises(ReleaseError, match="it has context"):
        fetcher(context=[]).fetch()
    fetcher().fetch()
    with Agent(store, key=publisher.key, context=["valve"]) as agent:
        relay = agent.gate
    relay.step(EPISODE.sensors[0], context=[0.25])
    arrival = offer(relay, new := variant(bundle, 1))
    relay.step(EPISODE.sensors[1])
    assert arrival.gate.engine.machine.command.tolist() == [0.25]
    for sensors, valve in islice(rows_of(), 2, 1000):
        relay.step(sensors, context=valve)
    assert (relay.digest, relay.context) == (new.digest, ("valve",))
    assert relay.engine.machine.command.tolist() == EPISODE.last_commands[999].tolist()


def test_a_recording_loses_no_cycle_to_a_swap_and_names_each_gate(spring_bundle, tmp_path):
    relay, digests = SwappableGate(spring_bundle), []
    with Recorder(relay, tmp_path) as recorder:
        offer(relay, variant(spring_bundle, 1))
        for row in islice(rows_of(), 1000):
            recorder.record(relay.step(*row))
            digests.append(relay.digest)
    logs = [path.read_text().splitlines() for path in sorted((tmp_path / "field").iterdir())]
    assert len(logs) == 2
    for lines, digest in zip(logs, dict.fromkeys(digests), strict=True):
        assert digest in lines[0]
        assert len(lines) - 2 == digests.count(digest)
    assert float(logs[1][-1].partition(",")[0]) == 999 / RATE_HZ


def test_a_routine_swap_does_not_put_off_an_alarm_and_a_rollback_does_not_wait(spring_bundle):
    spring_bundle = by_surprise_alone(spring_bundle)
    worn = spring_episode(21, 12_000, gain=1.3)
    alone, levels = Gate(spring_bundle), []
    for row in rows_of(worn):
        if alone.step(*row).alarm:
            break
        levels.append(alone.engine.machine.monitor.progress.level[0])
    rising, window = int(np.flatnonzero(np.array(levels) < 0.5)[-1]) + 1, longest_window(spring_bundle)
    assert rising + 50 < len(levels) < len(worn.sensors)
    assert rising > window

    for rollback in (False, True):
        relay, rows = SwappableGate(spring_bundle), rows_of(worn)
        for _ in range(start := rising - window + 2):
            relay.step(*next(rows))
        offer(relay, variant(spring_bundle, 1), rollback)
        decisions = run_until_swap(relay, rows)
        assert relay.digest != spring_bundle.digest
        assert decisions[-1].alarm == (start + len(decisions) > len(levels)) == (not rollback)


def test_evidence_that_has_levelled_off_holds_no_swap_for_ever(spring_bundle):
    arrival, gate = ShadowDeployment(Gate(spring_bundle)), Gate(spring_bundle)
    trusted, reasons = step_through(gate, spring_episode(20, 100))[-1], []
    for _ in range(round(61 * RATE_HZ)):
        arrival.compare(trusted, trusted, 0.7)
        reasons.append(arrival.waiting)
    assert list(dict.fromkeys(reasons)) == ["shadow", "wear_rising", None]


def test_a_gate_that_seldom_trusts_does_not_take_over_in_a_lucky_second(spring_bundle):
    arrival, reasons = ShadowDeployment(Gate(spring_bundle)), set()
    trusted = step_through(Gate(spring_bundle), spring_episode(20, 100))[-1]
    for tick in range(3000):
        arrival.compare(trusted, trusted._replace(weight=float(tick % 200 < RATE_HZ)), 0.0)
        reasons.add(arrival.waiting)
    assert reasons == {"shadow", "less_trusted"}


def test_a_gate_that_would_fall_back_takes_over_only_as_a_rollback(spring_bundle):
    relay, rows = SwappableGate(spring_bundle), rows_of()
    arrival = offer(relay, distrustful(spring_bundle))
    run_until_swap(relay, rows, 2000)
    assert (relay.digest, arrival.waiting) == (spring_bundle.digest, "less_trusted")
    offer(relay, distrustful(spring_bundle), rollback=True)
    assert len(run_until_swap(relay, rows)) == longest_window(spring_bundle) + 5 * RATE_HZ + 1


def test_a_reset_and_a_stall_reach_the_shadow(spring_bundle):
    relay, rows = SwappableGate(spring_bundle), rows_of()
    arrival = offer(relay, variant(spring_bundle, 1))
    for tick in range(60):
        if tick == 20:
            relay.reset()
        relay.step(*next(rows), skipped=3 * (tick == 40))
    plan = np.zeros((5, 1))
    np.testing.assert_array_equal(relay.forecast(plan), arrival.gate.forecast(plan))


@pytest.mark.slow
def test_the_controllers_go_on_with_the_new_model_and_without_a_bump(trained):
    old = trained.bundle
    centre = old.model.linear.centre + np.r_[0, 0, 0, 0.3]  # it thinks that the valve has an offset
    new = Bundle(replace(old.model, linear=old.model.linear._replace(centre=centre)), old.thresholds)

    def controllers(gate):
        limits = (-2.0, 2.0)
        tracker, pd = Tracker(gate, ["position"], limits), PD(gate, ["position"], limits)
        return Hedge(gate, tracker, pd, limits)

    def commands(gate, weight, swap=False):
        """At rest, so that any step in the command is the swap's."""
        hedge, rng, made, at = controllers(gate), np.random.default_rng(0), [], None
        for tick in range(1200):
            if swap and tick == 100:
                offer(gate, new, rollback=True)
            gate.step(sensors := np.r_[10.0, 0.0, 0.0] + rng.normal(0, 0.001, 3), [0.0])
            made.append(hedge(weight, sensors, [0.0])[0])
            at = at or (gate.digest == new.digest and tick)
        return np.array(made), at

    for weight in (0.0, 1.0):
        (swapped, at), ends = commands(SwappableGate(old), weight, swap=True), []
        ends = [commands(Gate(each), weight)[0][-200:].mean() for each in (old, new)]
        gap = abs(ends[1] - ends[0])
        assert gap > 0.1
        assert swapped[-200:].mean() == pytest.approx(ends[1], abs=0.05 * gap)
        assert swapped[at] == swapped[at - 1]
        assert np.abs(np.diff(swapped[at - 1 : at + 3])).max() < 0.5 * gap


def test_a_controller_that_is_made_during_the_shadow_is_waited_for(spring_bundle):
    relay, rows = SwappableGate(spring_bundle), rows_of()
    arrival = offer(relay, variant(spring_bundle, 1))
    hedge = Hedge(relay, lambda *_: [0.0], lambda *_: [0.0])
    while arrival.waiting:
        relay.step(*next(rows))
    relay.step(*next(rows))
    assert relay.digest == spring_bundle.digest
    relay.prepare_followers(arrival)
    assert len(run_until_swap(relay, rows)) == 1
    assert hedge._engine is relay.engine


def test_loading_is_off_the_control_thread_and_the_swap_survives_a_restart(
    agent, publisher, fetcher, store, monkeypatch
):
    threads, load = set(), Bundle.load
    folder = publisher.publish(2)
    fetch = fetcher().fetch
    monkeypatch.setattr("softgate.edge.delivery.fetch.try_apart", lambda *_: None)
    monkeypatch.setattr(Bundle, "load", lambda path: threads.add(threading.current_thread()) or load(path))
    fetch()
    wait_for(lambda: agent.status.incoming)
    assert (agent.status.running.version, agent.status.waiting) == (1, "shadow")
    run_until_swap(agent.gate, rows_of())
    assert agent.gate.digest == digest_of(folder)
    assert threads
    assert threading.current_thread() not in threads
    agent.close()
    assert (agent.status.running.version, agent.status.incoming) == (2, None)

    key = shutil.copy(publisher.key, store.parent)
    shutil.rmtree(publisher.source)
    with Agent(store, key=key, source=publisher.source) as restarted:
        assert restarted.gate.digest == agent.gate.digest


def test_a_restart_resumes_the_release_that_ran_unless_it_was_rolled_back(agent, publisher, fetcher, store):
    agent.close()
    for version in (2, 3, 4):
        publisher.publish(version)
        fetcher().fetch()
    with Agent(store, key=publisher.key, poll_s=0.01) as restarted:
        assert restarted.status.running.version == 1
        wait_for(lambda: restarted.status.incoming)
        assert restarted.status.incoming.version == 4
    publisher.announce(publisher.source / "v2-spring", rollback=True)
    fetcher().fetch()
    with Agent(store, key=publisher.key) as restarted:
        assert restarted.status.running.version == 2


def test_a_rollback_withdraws_a_release_from_its_shadow(agent, publisher, fetcher):
    engine = agent.gate.engine
    publisher.publish(2)
    fetcher().fetch()
    wait_for(lambda: agent.status.incoming)
    publisher.announce(publisher.source / "v1-spring", rollback=True)
    fetcher().fetch()
    wait_for(lambda: not agent.status.incoming)
    run_until_swap(agent.gate, rows_of(), 1000)
    assert agent.gate.engine is engine


def test_new_papers_for_the_same_bundle_keep_the_gate_and_its_evidence(agent, publisher, fetcher):
    engine = agent.gate.engine
    publisher.publish(2, bundle=variant(publisher.bundle, 1))
    fetcher().fetch()
    wait_for(lambda: agent.status.running.version == 2)
    assert agent.gate.engine is engine


def test_the_loop_judges_for_itself_what_a_laxer_service_has_fetched(agent, publisher, fetcher, caplog):
    digest, bundle = agent.gate.digest, publisher.bundle
    publisher.publish(2, "provisional")
    fetcher(allow_provisional=True).fetch()
    wait_for(lambda: "certified releases only" in caplog.text)
    publisher.publish(3, bundle=replace(bundle, model=replace(bundle.model, commands=("pump",))))
    fetcher(commands=["pump"]).fetch()
    wait_for(lambda: "other commands" in (agent.status.problem or ""))
    run_until_swap(agent.gate, rows_of(), 1000)
    assert agent.gate.digest == digest


def test_with_nothing_to_run_the_agent_says_why(publisher, store, tmp_path):
    publisher.publish(1, "provisional")
    with pytest.raises(ReleaseError, match="holds no release"):
        Agent(store, key=publisher.key)
    with pytest.raises(ReleaseError, match="cannot be reached"):
        Agent(store, key=publisher.key, source=tmp_path / "nowhere")
    with pytest.raises(ReleaseError, match="allow_provisional=True"):
        Agent(store, key=publisher.key, source=publisher.source)


@pytest.mark.slow
def test_over_http_the_old_release_runs_on_through_bad_ones_and_an_outage(publisher, fetcher, store):
    first, rows, digests = publisher.publish(1), cycle(rows_of()), []
    fetcher().fetch()

    def run_until(condition):
        def tick():
            for _ in range(5):
                agent.gate.step(*next(rows))
                digests.append(agent.gate.digest)
            return condition()

        wait_for(tick)

    def complains(words):
        run_until(lambda: words in (agent.status.problem or ""))

    with serving(publisher.source) as address:
        agent = Agent(store, key=publisher.key, source=address, poll_s=0.05)
        for version, (words, spoil) in enumerate(
            {
                "is truncated": lambda folder: (folder / "weights.npz").write_bytes(b"PK"),
                "has been altered": lambda folder: (folder / "model.onnx").write_bytes(b"ONNX" * 1000),
                "is not signed": lambda folder: (folder / "signature.json").unlink(),
            }.items(),
            2,
        ):
            spare = replace(publisher.workspace, root=publisher.workspace.root.with_name("spare"))
            shutil.copytree(publisher.workspace.root, spare.root, dirs_exist_ok=True)
            folder = type(publisher)(spare.root, publisher.bundle).publish(version)
            spoil(shutil.copytree(folder, publisher.source / folder.name))
            (spare.releases / "latest.json").replace(publisher.source / "latest.json")
            complains(words)
        publisher.publish(5, model="another")
        complains("for another robot")
    with agent:
        complains("cannot be reached")
        assert set(digests) == {digest_of(first)}
        last = publisher.publish(6)
        with serving(publisher.source, port=int(address.rpartition(":")[2])):
            run_until(lambda: agent.status.running.version == 6 and not agent.status.problem)
        downloader = agent._downloader.process
    assert list(dict.fromkeys(digests)) == [digest_of(first), digest_of(last)]
    assert downloader.poll() is not None
    assert json.loads((store / "loop.json").read_text())["problem"] is None


def test_the_next_start_has_the_alarm(agent, publisher, store):
    suspect = step_through(agent.gate, spring_episode(20, 1500, gain=2))[-1].suspect
    agent.close()
    with Agent(store, key=publisher.key) as again:
        assert again.gate.step(EPISODE.sensors[0]).suspect == suspect is not None


@pytest.mark.slow
def test_the_pid_keeps_its_integral_over_a_swap(spring_bundle):
    relay, new = SwappableGate(spring_bundle), variant(spring_bundle, 1)
    pid, rng, made, at = PID(relay, ["position"], (-2.0, 2.0), gain=0.02), np.random.default_rng(0), [], None
    for tick in range(1200):
        if tick == 300:
            offer(relay, new, rollback=True)
        relay.step(sensors := np.r_[10.0, 0.0, 0.0] + rng.normal(0, 0.001, 3), [0.0])
        made.append(pid(sensors, [0.05])[0])
        at = at or (relay.digest == new.digest and tick)
    assert abs(made[at + 1] - made[at - 1]) < 0.1 * abs(made[at - 1] - made[200])
