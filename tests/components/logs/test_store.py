from dataclasses import replace

import numpy as np
import psutil
import pytest

from softgate.components.logs.episodes import Corpus, Episode, thinned, walk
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


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux lists what is resident of each mapping")
def test_walking_a_stored_corpus_holds_no_more_than_part_of_it(tmp_path):
    def resident():
        return sum(each.rss for each in psutil.Process().memory_maps() if str(tmp_path) in each.path)

    episode = Episode("a", np.ones((250_000, 1)), np.empty((250_000, 0)))
    save_corpus(replace(BARE, episodes=(episode,) * 8), tmp_path / "store")
    loaded = load_corpus(tmp_path / "store")
    assert resident() == 0
    for each in walk(loaded.episodes):
        assert each.sensors.sum() == len(each)
        assert 0 < resident() < 4 * each.sensors.nbytes
    assert resident() == 0
    assert loaded.episodes[0].sensors.all()


def test_thinning_takes_pieces_from_first_to_last():
    episodes = [Episode("a", np.arange(100.0)[:, None] + first, np.empty((100, 0))) for first in (0, 100)]
    assert [each.sensors[0, 0] for each in thinned(episodes, 30, 10)] == [0, 100, 190]
    assert list(map(len, thinned(episodes, 200, 10))) == [100, 100]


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
