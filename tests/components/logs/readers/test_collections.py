"""Archives, LeRobot datasets, and files that only point to a log."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.folders import find_logs
from softgate.edge.errors import InputError
from softgate.pipelines.project.add_logs import copy_logs, names_in
from tests.components.logs.readers.reading import K, P, T, U, assert_reads, contents
from tests.components.logs.rigs import ingest, save
from tests.components.logs.writers import Bag


def packed(folder, form="zip"):
    return folder.parent / shutil.make_archive(folder.parent / "packed", form, folder)


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archives_files_form_runs_in_natural_order(tmp_path, form):
    for n in (2, 10):
        frames = {f"cmd_{n}": {"time": T, "u": U + n}, f"obs_{n}": {"time": T, "p": P + n}}
        save(tmp_path / "logs", **{name: pd.DataFrame(each) for name, each in frames.items()})
    for litter in ("__MACOSX/._obs_2.csv", ".DS_Store", "README.md"):
        (tmp_path / "logs" / litter).parent.mkdir(exist_ok=True)
        (tmp_path / "logs" / litter).write_bytes(bytes(9))
    episodes = ingest(packed(tmp_path / "logs", form), sensors=["p"]).episodes
    np.testing.assert_allclose(
        [np.c_[e.sensors, e.commands] for e in episodes], [np.c_[P, U] + n for n in (2, 10)]
    )
    (tmp_path / "logs/obs_2.csv").rename(tmp_path / "logs/obs_3.csv")
    with pytest.raises(InputError, match="do not show which form one run"):
        contents(packed(tmp_path / "logs", form))


def test_a_zipped_bag_is_read_and_a_bad_cell_is_placed(tmp_path):
    bag = Bag()
    for k in K:
        bag.add_value("/p", T[k], P[k])
    assert_reads(packed(bag.save(tmp_path / "bag")), {"/p/data": P})
    save(tmp_path / "logs", run=pd.DataFrame({"t": T, "p": [*P[:9], "what", *P[10:]]}))
    with pytest.raises(InputError, match=r"/run\.csv, line 11, column 'p'"):
        ingest(packed(tmp_path / "logs"), sensors=["p"], commands=[])


def dataset(root, version):
    frames = [
        pd.DataFrame(
            {
                "observation.state": list(np.c_[P + n, U]),
                "action": list(U[:, None]),
                "timestamp": T.astype("f4"),
            }
            | {"frame_index": K, "episode_index": n, "index": K + 60 * n, "task_index": n}
            | {"observation.images.top": [{"bytes": b"PNG", "path": ""}] * 60}
        )
        for n in range(2)
    ]
    for folder in ("data/chunk-000", "meta/episodes", "videos"):
        (root / folder).mkdir(parents=True)
    for n, frame in enumerate(frames if version == "v2.1" else [pd.concat(frames, ignore_index=True)]):
        frame.to_parquet(root / f"data/chunk-000/file-{n}.parquet")
    names = {"motors": ["hip", "knee"]} if version == "v2.1" else ["hip", "knee"]
    info = {
        "codebase_version": version,
        "features": {"observation.state": {"names": names}, "action": {"names": None}},
    }
    (root / "meta/info.json").write_text(json.dumps(info))
    for other in ("meta/tasks.jsonl", "meta/episodes/file.parquet", "videos/top.mkv"):
        (root / other).write_text("{}")
    return root


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("sensor", ["observation.state[0]", "observation.state.hip"])
def test_a_lerobot_dataset_reads_alike_whole_in_part_zipped_and_copied(tmp_path, version, sensor):
    root, data = dataset(tmp_path / "pick", version), tmp_path / "workspace/data"
    copy_logs(names_in(data, [[file] for file in find_logs([root / "data"])]), data)
    assert (data / "pick/meta/info.json").exists()
    for given in (root, root / "data", packed(root), data):
        corpus = ingest(given, sensors=[sensor], commands=["action*"])
        assert (corpus.sensors, corpus.commands, corpus.rate_hz) == ((sensor,), ("action[0]",), 10)
        np.testing.assert_array_equal([each.sensors[:, 0] for each in corpus.episodes], [P, P + 1])


def test_lerobots_counters_are_kept_only_for_settings_that_name_them(tmp_path):
    (path,) = find_logs([dataset(tmp_path, "v3.0")])
    assert not [name for name in contents(path, "*").tables[0].names if "index" in name]
    assert "episode_index" in contents(path, "episode_index").tables[0].names
    assert "observation.state.hip, observation.state.knee" in contents(path).notes[-1]


def test_a_json_file_that_is_given_by_name_is_still_a_log_once_copied(tmp_path):
    pd.DataFrame({"t": T, "p": P}).to_json(file := tmp_path / "run.json", orient="records")
    copy_logs(names_in(tmp_path / "data", [[file]]), tmp_path / "data")
    assert_reads(*find_logs([tmp_path / "data"]), {"t": T, "p": P})


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 4\n", "git lfs pull"),
        ("/annex/objects/SHA256E-s4--ab.csv\n", "git annex get"),
        ("outs:\n- md5: ab12\n  size: 4\n  path: log.csv\n", "dvc pull"),
        ("", "move it out of the folder"),
    ],
)
def test_a_pointer_is_refused_with_the_way_to_its_log(tmp_path, content, remedy):
    (tmp_path / "log").write_text(content)
    with pytest.raises(InputError, match=remedy):
        contents(tmp_path / "log")


def test_an_annexed_file_that_is_not_here_is_named_as_such(tmp_path):
    (tmp_path / "log").symlink_to(".git/annex/objects/ab/log")
    with pytest.raises(InputError, match="git annex get"):
        ingest(tmp_path)
