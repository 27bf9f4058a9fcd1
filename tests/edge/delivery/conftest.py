import pytest

from softgate.edge.delivery import fetching, trial
from softgate.edge.delivery.device import Device
from softgate.edge.delivery.sources import Source
from softgate.edge.delivery.store import Store
from softgate.pipelines.registry.delivery import KEY_VARIABLE
from tests.releasing import Publisher


@pytest.fixture
def publisher(tmp_path, spring_bundle, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    return Publisher(tmp_path / "workspace", spring_bundle)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def fetcher(publisher, store, monkeypatch):
    """Makes fetchers whose trials run in this process, which saves a second each."""
    monkeypatch.setattr(fetching, "try_apart", trial.try_here)
    monkeypatch.setattr(trial, "_CYCLES", 1000)

    def make(source=publisher.source, **device):
        return fetching.Fetcher(Source(str(source)), Store(store, Device(str(publisher.key), **device)))

    return make
