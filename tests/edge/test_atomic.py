import pytest

from softgate.edge.atomic import atomic_file, atomic_folder, write_json


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    def fail():
        with atomic_file(tmp_path / "a.json") as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    write_json(tmp_path / "a.json", 1)
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a.json", "1\n")]


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    def fill(name, fail=False):
        with atomic_folder(tmp_path / "folder") as scratch:
            (scratch / name).touch()
            if fail:
                raise OSError("disk full")

    fill("first")
    fill("second")
    with pytest.raises(OSError, match="disk full"):
        fill("third", fail=True)
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["folder", "second"]
