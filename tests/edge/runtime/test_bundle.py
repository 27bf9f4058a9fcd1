import json
from dataclasses import replace

import pytest

from softgate.edge import BundleError, Gate
from softgate.edge.model.student import load_arrays, save_arrays
from softgate.edge.runtime.bundle import Bundle
from tests.rigs import spring_episode, step_through


@pytest.fixture
def folder(spring_bundle, tmp_path):
    spring_bundle.save(tmp_path / "bundle", b"graph", {"note": "a"})
    return tmp_path / "bundle"


def edit(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


def test_a_saved_bundle_decides_as_before(folder, gate):
    loaded, episode = Gate.load(str(folder)), spring_episode(20, 300)
    assert (loaded.sensors, loaded.commands, loaded.rate_hz) == (
        ("force", "position", "camera"),
        ("valve",),
        50,
    )
    assert step_through(loaded, episode) == step_through(gate, episode)


def test_the_digest_ignores_lineage_and_onnx(spring_bundle, folder):
    spring_bundle.save(folder, b"another graph", {"note": "b"})
    assert Bundle.load(folder).digest == spring_bundle.digest
    assert (
        replace(spring_bundle, model=replace(spring_bundle.model, rate_hz=51.0)).digest
        != spring_bundle.digest
    )


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("manifest.json", lambda stored: stored["sensors"].reverse()),
        ("manifest.json", lambda stored: stored.update(rate_hz=100)),
        ("thresholds.json", lambda stored: stored["trust"].update(fallback=1e6)),
    ],
)
def test_an_edited_file_is_refused(folder, name, change):
    edit(folder / name, change)
    with pytest.raises(BundleError, match="does not match its digest"):
        Gate.load(folder)


@pytest.mark.parametrize(("change", "cause"), [(lambda a: a + 1, "digest"), (lambda a: a[:-1], "shape")])
def test_edited_weights_are_refused(folder, change, cause):
    arrays = load_arrays(folder / "weights.npz")
    save_arrays(folder / "weights.npz", {**arrays, "network.out_bias": change(arrays["network.out_bias"])})
    with pytest.raises(BundleError, match=cause):
        Gate.load(folder)


@pytest.mark.parametrize("keep", [0, 0.5])
@pytest.mark.parametrize("name", ["manifest.json", "thresholds.json", "weights.npz"])
def test_a_truncated_file_is_named(folder, name, keep):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: int(keep * len(content))])
    with pytest.raises(BundleError, match=name):
        Gate.load(folder)


def test_a_later_format_and_a_wrong_folder_say_what_to_do(folder):
    edit(folder / "manifest.json", lambda stored: stored.update(format=99))
    with pytest.raises(BundleError, match="Upgrade"):
        Gate.load(folder)
    with pytest.raises(BundleError, match="softgate run"):
        Gate.load(folder.parent)
