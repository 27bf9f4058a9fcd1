import numpy as np

from softgate.components.compare.changes import Build, FileChanges, changes_in_code, changes_in_settings
from softgate.components.compare.pair import Pair
from softgate.components.compare.rows import closed_rows, trained_rows
from softgate.components.logs.episodes import Corpus, Episode, Origin, Overlap
from softgate.components.logs.split.ledger import Ledger, PlacedLog


def test_a_folder_that_is_hashed_whole_says_nothing_of_its_files():
    old = {"a/whole": "1", "a/same": "2", "a/gone.py": "3", "a/edited.py": "4"}
    new = {"a/whole/one.py": "5", "a/same": "2", "a/same/two.py": "6", "a/new.py": "3", "a/edited.py": "7"}
    assert changes_in_code(Pair(Build(code=old), Build(code=new))) == FileChanges(
        added=["a/new.py"], removed=["a/gone.py"], changed=["a/edited.py"], undecided=["a/whole"]
    )


def test_a_setting_that_is_null_differs_from_one_that_is_left_out():
    (change,) = changes_in_settings(Pair(Build(settings={"a": 1}), Build(settings={"a": 1.0, "b": None})))
    assert (change.key, change.written) == ("b", Pair(False, True))


def corpus_of(names, overlaps=()):
    rows = np.zeros((100, 1))
    episodes = (
        Episode(name, rows, rows, Origin(digest, 0, 100, np.arange(100))) for digest, name in names.items()
    )
    return Corpus(("x",), ("u",), 10.0, ((),), tuple(episodes), overlaps)


def ledger_of(seal, **logs):
    placed = (PlacedLog(digest=name, name=f"data/{name}", spans=spans) for name, spans in logs.items())
    return Ledger(method="blocks", logs=tuple(placed), seal=seal)


def test_a_gate_has_trained_on_copies_edits_and_logs_that_it_had_but_never_recorded():
    names = {
        "old": "data/old",
        "copy": "data/copy",
        "longer": "data/edited",
        "had": "data/had",
        "new": "data/new",
    }
    corpus = corpus_of(names, (Overlap("old", 20, "copy", 0, 80),))
    ledger = ledger_of(1, old=[(0, 50, "train"), (60, 100, "sealed")], edited=[(0, 70, "train")])

    trained = trained_rows(Build({"data/had": ""}, ledger), corpus, [], learns_all=True)

    assert [trained.get(each) for each in names] == [[(0, 50)], [(0, 30)], [(0, 70)], [(0, 100)], None]
    assert closed_rows([ledger], [], corpus) == {"old": [(60, 100)], "copy": [(40, 80)]}


def test_another_splits_seal_holds_until_a_later_one_has_taken_its_logs():
    theirs, corpus = ledger_of(1, both=[(0, 9, "sealed")], theirs=[(0, 9, "reserve")]), corpus_of({})
    closed = (
        set(closed_rows([ledger_of(seal, both=[(0, 9, "train")])], [theirs], corpus)) for seal in (1, 2)
    )
    assert list(closed) == [{"both", "theirs"}, {"theirs"}]
