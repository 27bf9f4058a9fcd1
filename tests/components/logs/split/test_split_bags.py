"""The files of a split bag are one recording, and their rows keep the sets that they were given one by one."""

import numpy as np
import pytest

from softgate.components.logs.ingest.corpus import ingest_logs, read_episodes
from softgate.components.logs.settings import IngestSettings, SplitSettings
from softgate.components.logs.split.assign import place, record_placement
from softgate.components.logs.split.ledger import read_ledger
from tests.components.logs.writers import EPOCH_NS, Bag

SETTINGS = IngestSettings(sensors=["/p/fluid_pressure"], commands=["/u/data"], rate_hz=20)


def parts(folder, name, commands_at):
    """Three minutes in three files. Each reading is its own number."""
    bag = Bag()
    for k in range(3600):
        bag.add_pressure("/p", k / 20, EPOCH_NS / 1e9 + k / 20, k + 1)
    for second in commands_at:
        bag.add_value("/u", second, second + 1)
    folder.mkdir(exist_ok=True)
    return [bag.between(60 * k, 60 * k + 60).save_file(folder / name.format("abc"[k], k)) for k in range(3)]


def test_a_command_holds_through_a_part_that_lacks_it(tmp_path):
    parts(tmp_path, "run_{1}.mcap", [0, 150])
    for (episode,) in (
        ingest_logs([tmp_path], SETTINGS).episodes,
        read_episodes(tmp_path, SETTINGS.sensors, SETTINGS.commands, 20),
    ):
        assert episode.sensors[:, 0].tolist() == list(range(1, 3601))
        assert np.flatnonzero(~np.isnan(episode.commands)).tolist() == [0, 3000]
        assert episode.cut(1300, 1400).commands[0] == 1


@pytest.mark.parametrize("known", [3, 2])
def test_rows_stay_in_their_sets(tmp_path, known):
    def readings(corpus):
        sets = place(corpus, SplitSettings(), read_ledger(ledger)).subsets
        return {
            name: {row for each in sets[name].episodes for row in each.sensors[:, 0]}
            for name in ("train", "sealed")
        }

    ledger, commands_at = tmp_path / "splits.json", np.arange(0.025, 180, 7)
    apart = ingest_logs(parts(tmp_path / "apart", "{0}.mcap", commands_at)[:known], SETTINGS)
    record_placement(apart, SplitSettings(), ledger)
    before, joined = (
        readings(apart),
        ingest_logs(parts(tmp_path / "joined", "run_{1}.mcap", commands_at), SETTINGS),
    )
    assert (len(apart.episodes), len(joined.episodes), len(before["sealed"]) > 100) == (known, 1, True)
    for _ in ("as the ledger stands", "and once it knows the whole bag"):
        after = readings(joined)
        assert len(after["sealed"] ^ before["sealed"]) <= 2
        assert after["sealed"].isdisjoint(before["train"])
        assert after["train"].isdisjoint(before["sealed"])
        assert len(after["train"]) >= len(before["train"]) + 1190 * (3 - known) - 3
        record_placement(joined, SplitSettings(), ledger)
    assert joined.episodes[0].origin.digest in {log.digest for log in read_ledger(ledger).logs}
