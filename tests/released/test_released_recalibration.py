"""The recalibrations that commit 4f6084a made are read whole, and can be accepted."""

import shutil

import numpy as np
import pytest

from softgate.components.twin.fit_file import FitFile
from softgate.components.twin.loading.user_code import digest_of_code
from softgate.pipelines.recalibration.campaign import Campaign, load_log, load_probe
from tests.released.archives import unpack
from tests.released.comparing import assert_whole, stored
from tests.released.posteriors import restored


@pytest.fixture
def root(root):
    unpack(root.parent, "recalibration")
    return root


@pytest.mark.parametrize("number", ["001", "002"])
@pytest.mark.parametrize("fit", ["healthy", "posterior"])
def test_a_posterior_keeps_its_density_its_draws_and_its_rounds(root, number, fit):
    name = f"recalibrations/{number}/{fit}.json"
    experiment, was = restored(root / name), stored(root.parent / "record.json")[name]
    np.testing.assert_allclose(experiment.log_prob(np.array(was["theta"])), was["log_prob"], atol=1e-6)
    np.testing.assert_allclose(experiment.sample(len(was["theta"])), was["theta"], rtol=1e-6)
    experiment.save(root / "again.json")
    assert_whole(stored(root / "again.json"), stored(root / name, "format"))


def test_the_folder_gives_back_its_settings_its_healthy_logs_and_its_probes(root):
    campaign = Campaign(folder := root / "recalibrations/001")
    sample = campaign.sample
    assert campaign.finished
    assert_whole(campaign.start, stored(folder / "start.json", "format"))
    assert (sample.sensors, sample.commands, sample.rate_hz) == (("pa", "pb", "xa", "xb"), ("a", "b"), 10)
    with np.load(root.parent / "sample.npz") as was:
        np.testing.assert_equal(
            [np.c_[each.commands, each.sensors] for each in sample.episodes], [*was.values()]
        )
    for number in (1, 2):
        rows = np.loadtxt(folder / f"log_{number}.csv", delimiter=",", skiprows=1)
        log = load_log(campaign.log(number), sample)
        np.testing.assert_array_equal(np.c_[log.commands, log.sensors], rows[:, 1:])
        np.testing.assert_array_equal(load_probe(campaign.probe(number), sample), rows[:, 1:3])


def test_an_unfinished_one_still_waits_for_its_probe_and_keeps_its_fits(root, command):
    assert "002/probe_1.csv" in command(root, "softgate", "status")
    assert not Campaign(root / "recalibrations/002").adopt_simulator(digest_of_code("sim.py:respond", root))


@pytest.mark.parametrize("name", ["robot/twin.json", "accepted.json"])
def test_twin_json(root, name):
    path = root.parent / name
    assert stored(path)["fit"]["draws"]
    assert_whole(FitFile.load(path), stored(path, "format"))


def test_accepting_gives_what_it_gave(root, command):
    shutil.rmtree(root / "recalibrations/002")

    assert "Changed: b." in command(root, "softgate", "recalibrate", "--accept")

    now, was = stored(root / "twin.json"), stored(root.parent / "accepted.json")
    (change,), (then,) = now["accepted"], was["accepted"]
    assert_whole(change, {key: then[key] for key in ("recalibration", "simulator", "logs")})
    for key in ("before", "after"):
        assert change[key] == pytest.approx(then[key])
    assert now["fit"]["draws"] == [pytest.approx(each) for each in was["fit"]["draws"]]
