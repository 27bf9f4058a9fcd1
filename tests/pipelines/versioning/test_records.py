"""Joining two copies of the split, the looks and the journal."""

import json
from datetime import UTC, datetime

import pytest

from softgate.components.logs.split.ledger import DoubtedLog, Ledger, PlacedLog
from softgate.components.scenes.capture.split import Place, Places
from softgate.components.seal.looks import Look, Seal, read_seals, write_seals
from softgate.pipelines.field.journal import Outcome, note_down, read_journal
from softgate.pipelines.versioning import records
from softgate.pipelines.workspace.paths import Workspace

SPANS = ((0, 50, "train"), (55, 70, "reserve"), (75, 100, "sealed"))


def log(name, spans=SPANS):
    return PlacedLog(digest=name, name=f"data/{name}.csv", spans=spans)


def day(number):
    return datetime(2027, 1, number, tzinfo=UTC)


def look(sign, on):
    return Look(digest=sign * 64, at=day(on), sealed_s=10.0)


BASE = Ledger(method="blocks", logs=(log("old"),), reference=(0, 1))


def both_ways(ours, theirs, base=BASE):
    return [records.join_ledgers(base, ours, theirs), records.join_ledgers(base, theirs, ours)]


def test_new_logs_of_both_keep_their_places():
    for joined in both_ways(BASE.adopting([log("a")]), BASE.adopting([log("b", ((0, 9, "sealed"),))])):
        assert {each.digest: each.spans for each in joined.logs} == {
            "old": SPANS,
            "a": SPANS,
            "b": ((0, 9, "sealed"),),
        }
        assert (joined.logs[0].digest, joined.reference, joined.seal) == ("old", (0, 1), 1)


def test_what_one_side_sealed_retires_with_the_seal_that_the_other_has_retired():
    for joined in both_ways(BASE.rotated(25.0), BASE.adopting([log("b")])):
        assert (joined.seal, joined.retired_s) == (2, 25.0)
        assert {each.spans for each in joined.logs} == {
            ((0, 50, "train"), (55, 70, "sealed"), (75, 100, "train"))
        }


def test_a_row_that_either_side_trained_on_or_kept_as_a_gap_is_not_sealed():
    ours = BASE.adopting([log("same", ((0, 60, "train"), (65, 100, "sealed")))])
    theirs = BASE.adopting([log("same", ((0, 80, "sealed"), (85, 100, "train")))])
    for joined in both_ways(ours, theirs):
        assert joined.logs[1].spans == ((0, 60, "train"), (65, 80, "sealed"), (85, 100, "train"))


def test_a_new_reference_holds_only_its_own_logs():
    changed = BASE.adopting([log("new"), log("later")]).model_copy(update={"reference": (1, 2)})
    for joined in both_ways(changed, BASE.adopting([log("b")])):
        assert [each.digest for each in joined.logs] == ["old", "b", "new", "later"]
        assert joined.reference == (2, 3)


@pytest.mark.parametrize(
    ("was", "ours", "theirs", "stands"),
    [
        (None, None, "healthy", "healthy"),
        (None, "worn", "healthy", "worn"),
        ("worn", "worn", "healthy", "healthy"),
    ],
)
def test_a_persons_answer_stands(was, ours, theirs, stands):
    base, *sides = (
        BASE.model_copy(update={"doubted": (DoubtedLog(digest="d", name="d", finding="", answer=answer),)})
        for answer in (was, ours, theirs)
    )
    assert [[each.answer for each in joined.doubted] for joined in both_ways(*sides, base)] == [[stands]] * 2


def test_a_scenes_sequences_are_joined():
    ours = Places(sequences={"a": Place(name="a", part="sealed"), "b": Place(name="b", part="sealed")})
    theirs = Places(
        seal=2, sequences={"a": Place(name="a", part="train"), "c": Place(name="c", part="sealed")}
    )
    joined = records.join_places(ours, theirs)
    assert {name: each.part for name, each in joined.sequences.items()} == {
        "a": "train",
        "b": "train",
        "c": "sealed",
    }
    assert joined.seal == 2


def test_no_look_is_forgotten(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    write_seals(ours, [Seal(looks=[look("a", 1), look("b", 4)])])
    write_seals(
        theirs, [Seal(looks=[look("a", 1), look("b", 2)], retired=day(3)), Seal(looks=[look("c", 3)])]
    )
    assert records.lacks_looks(ours, theirs)
    records.join_looks(ours, theirs, ours)
    assert read_seals(ours) == [
        Seal(looks=[look("a", 1), look("b", 2), look("b", 4)], retired=day(3)),
        Seal(looks=[look("c", 3)]),
    ]
    assert not records.lacks_looks(ours, theirs)


def test_both_journals_entries_are_kept_in_order_of_time(tmp_path):
    ours, theirs = Workspace(tmp_path / "ours"), Workspace(tmp_path / "theirs")
    for workspace, days in ((ours, (1, 4)), (theirs, (1, 2))):
        for each in days:
            note_down(workspace, Outcome(at=day(each), alarm=f"é{each}", outcome="false"))
    records.join_journals(ours.journal, theirs.journal, ours.journal)
    assert [entry.alarm for entry in read_journal(ours)] == ["é1", "é2", "é4"]
    assert json.loads(ours.journal.read_text())["format"] == 1
