import pytest

from softgate.edge.delivery import fetch, self_test
from softgate.edge.delivery.fetch import Source
from softgate.edge.delivery.store import Device, Store
from softgate.pipelines.registry.publish import KEY_VARIABLE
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
    monkeypatch.setattr(fetch, "try_apart", self_test.try_here)
    monkeypatch.setattr(self_test, "_CYCLES", 1000)

    def make(source=publisher.source, **device):
        return fetch.Fetcher(Source(str(source)), Store(store, Device(str(publisher.key), **device)))

    return make
