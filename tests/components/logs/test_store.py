from dataclasses import replace

import numpy as np
import pytest

from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.store import load_corpus, save_corpus
from softgate.edge.errors import InputError
from tests.components.logs.rigs import ingest, rig, save

ODD = np.array([[0.1], [-0.0], [np.nan], [np.inf], [5e-324]])
BARE = Corpus(("θ",), (), 2.5, ((-1.0,),), (Episode("a", ODD, np.empty((5, 0))),) * 2000)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_values_come_back_bit_for_bit_from_four_files(tmp_path):
    save_corpus(BARE, tmp_path / "store")
    loaded = load_corpus(tmp_path / "store")
    assert replace(loaded, episodes=()) == replace(BARE, episodes=())
    assert [episode.sensors.tobytes() for episode in loaded.episodes] == [ODD.tobytes()] * 2000
    assert len(contents(tmp_path / "store")) == 4


def test_origins_and_overlaps_come_back_and_the_bytes_repeat(tmp_path):
    save(tmp_path / "data", a=rig(4), b=rig(4)[50:])
    corpus = ingest(tmp_path / "data", rate_hz=25)
    save_corpus(corpus, tmp_path / "first")
    loaded = load_corpus(tmp_path / "first")
    assert loaded.overlaps == corpus.overlaps != ()
    assert loaded.episodes[1].origin.rows.tolist() == list(range(0, 150, 2))
    save_corpus(loaded, tmp_path / "second")
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


def test_a_failed_save_leaves_the_old_corpus(tmp_path):
    save_corpus(BARE, tmp_path / "store")
    before = contents(tmp_path / "store")
    with pytest.raises(ValueError, match="do not fit"):
        save_corpus(replace(BARE, commands=("u",)), tmp_path / "store")
    assert contents(tmp_path / "store") == before
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("corpus.json", '{"version": 99}', "format 99"),
        ("corpus.json", "{", "damaged"),
        ("rows.npy", "", "damaged"),
    ],
)
def test_a_foreign_or_damaged_store_is_refused(tmp_path, name, content, message):
    save_corpus(BARE, tmp_path / "store")
    (tmp_path / "store" / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_corpus(tmp_path / "store")
