from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from softgate.components.seal.looks import Look, LookLedger
from softgate.components.seal.settings import SealSettings
from softgate.edge.errors import InputError

START = datetime(2030, 1, 1, tzinfo=UTC)
RULES = SealSettings(max_looks=3)


@pytest.fixture
def ledger(tmp_path):
    return LookLedger(tmp_path / "seal", tmp_path / "state/lock")


def look(ledger, bundle, day=0, seal=1, rules=RULES):
    at = START + timedelta(days=day)
    return ledger.record_look(seal, Look(digest=f"{bundle:064x}", at=at, sealed_s=60), rules)


def test_each_bundle_is_charged_once_until_the_looks_run_out(ledger):
    assert [look(ledger, bundle) for bundle in (1, 2, 1, 3, 4, 2)] == [True, True, True, True, False, True]
    assert [int(each.digest, 16) for each in ledger.seal(1).looks] == [1, 2, 3]


def test_a_quarter_counts_from_the_first_look(ledger):
    assert not ledger.seal(1).is_spent(RULES, START + timedelta(days=1000))
    assert [look(ledger, day, day) for day in (1000, 1090, 1091)] == [True, True, False]


def test_no_setting_opens_a_retired_seal_and_the_next_starts_afresh(ledger):
    look(ledger, 1)
    ledger.retire(1, START)
    assert not any(look(ledger, bundle, rules=SealSettings(max_looks=99)) for bundle in (1, 2))
    assert look(ledger, 2, day=500, seal=2)
    assert len(ledger.seal(2).looks) == 1


def test_looks_at_the_same_moment_are_neither_lost_nor_over_the_limit(ledger):
    rules = SealSettings(max_looks=10)
    with ThreadPoolExecutor(8) as pool:
        granted = list(pool.map(lambda bundle: look(ledger, bundle, rules=rules), range(24)))
    assert sorted(int(each.digest, 16) for each in ledger.seal(1).looks) == [
        n for n in range(24) if granted[n]
    ]
    assert sum(granted) == 10


def test_a_split_from_another_time_is_refused(ledger):
    look(ledger, 1)
    with pytest.raises(InputError, match="holds seal 2"):
        look(ledger, 2, seal=2)
    ledger.retire(1, START)
    look(ledger, 2, seal=2)
    for number in (1, 3, 4):
        with pytest.raises(InputError, match="from the same commit"):
            ledger.seal(number)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "format 2"),
        ("00:00:00Z", "00:00:00", r"damaged at seals\.0\.looks\.0\.at"),
        ('"digest": "0', '"digest": "../', "damaged at"),
        ("{", "<<<<<<< HEAD", "damaged"),
    ],
)
def test_a_damaged_ledger_is_refused_and_left_alone(ledger, old, new, message):
    look(ledger, 1)
    damaged = ledger.path.read_text().replace(old, new)
    ledger.path.write_text(damaged)
    with pytest.raises(InputError, match=message):
        look(ledger, 2)
    assert ledger.path.read_text() == damaged
