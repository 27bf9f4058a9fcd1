import json

import pytest

from softgate.edge.delivery.cli import SOURCE_VARIABLE, main
from tests.releasing import digest_of


@pytest.fixture
def edge(publisher, fetcher, store, capsys, monkeypatch):
    """Runs a command, and returns what it printed."""
    monkeypatch.setenv(SOURCE_VARIABLE, str(publisher.source))

    def run(command, *arguments, status=0):
        place = [] if command == "bench" else [store, "--key", publisher.key]
        assert main([command, *map(str, [*place, *arguments])]) == status
        out, err = capsys.readouterr()
        return err if status == 2 else out

    return run


def test_fetch_says_what_it_took_and_status_what_is_in_the_way(edge, publisher):
    folder = publisher.publish(1)
    assert edge("fetch") == f"In the store: spring version 1, certified, digest {digest_of(folder)[:12]}.\n"
    publisher.publish(2, "provisional")
    assert "--allow-provisional" in edge("fetch", status=2)
    assert "Problem   spring version 2, provisional" in edge("status")
    edge("fetch", "--allow-provisional", "--sensors", "force, position,camera", "--rate", 50)
    facts = json.loads(edge("status", "--json"))
    assert [(each["version"], each["verdict"]) for each in facts["releases"]] == [
        (2, "provisional"),
        (1, "certified"),
    ]
    assert facts["problems"] == []


def test_bench_takes_a_stores_newest_release(edge, publisher, store):
    for version in (1, 2):
        folder = publisher.publish(version)
        edge("fetch")
    facts = json.loads(edge("bench", store, "--cycles", 1000, "--budget-ms", 10_000, "--json"))
    assert (facts["digest"], facts["vectors_checked"]) == (digest_of(folder), True)


def test_bench_judges_by_the_budget(edge, publisher):
    folder = publisher.publish(1)
    facts = json.loads(edge("bench", folder, "--cycles", 1000, "--budget-ms", 10_000, "--json"))
    assert (facts["digest"], facts["cycles"], facts["vectors_checked"]) == (digest_of(folder), 1000, True)
    assert 0 < facts["cpu_us"]["p50"] <= facts["cpu_us"]["p999"] <= facts["limit_us"] == 2_000_000
    assert "Too slow" in edge("bench", folder, "--cycles", 1000, "--budget-ms", 0.0001, status=1)


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (("fetch", "--source", ""), "--source"),
        (("fetch", "--source", "127.0.0.1:8470"), "Put http://"),
        (("fetch", "--poll", "0"), "between polls"),
        (("fetch", "--budget-ms", "nan"), "budget_ms"),
        (("fetch", "--key", __file__), "no Ed25519 public key"),
        (("fetch", "--key", "nowhere.pub"), "nowhere.pub cannot be read"),
        (("status",), "is not a store"),
        (("bench", "nowhere"), "nowhere is not a bundle"),
        (("bench", "nowhere", "--cycles", "10"), "--cycles must be"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(edge, publisher, store, arguments, why):
    publisher.publish(1)
    assert why in edge(*arguments, status=2)
    assert not store.exists()
