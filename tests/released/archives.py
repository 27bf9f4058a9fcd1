"""Packing the released data into archives, and unpacking it."""

import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import softgate.pipelines

HERE = Path(__file__).parent
_CODE = Path(softgate.pipelines.__file__).resolve().parents[1]


def unpack(folder, *names):
    """Each archive in turn, over those before it."""
    for name in names:
        with tarfile.open(HERE / f"{name}.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # which came with Python 3.11.4
            archive.extractall(folder)


def pack(name, folder, members, left_out=lambda member: False):
    """`members` are paths within `folder`. None of their files may name the installation."""

    def kept(member):
        if left_out(member.name):
            return None
        if member.isfile():
            content = (folder / member.name).read_bytes()
            for place in (sys.prefix, Path.cwd(), Path.home(), _CODE):
                assert f"{place}/".encode() not in content, f"{member.name} names {place}"
        assert not member.linkname.startswith("/"), member.name
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(HERE / f"{name}.tar.xz", "w:xz", preset=9) as archive:
        for member in members:
            archive.add(folder / member, member, filter=kept)


def forget_installation(root):
    """MLflow notes where the program was installed. It needs neither path to load the model."""
    store = root / ".softgate/mlflow"
    for model in store.rglob("MLmodel"):
        model.write_text(model.read_text().replace(f"{_CODE}/", "softgate/"))
    with closing(sqlite3.connect(store / "mlflow.db", isolation_level=None)) as database:
        database.execute("UPDATE tags SET value = 'softgate' WHERE key = 'mlflow.source.name'")
        database.execute(
            "UPDATE logged_model_tags SET tag_value = 'softgate' WHERE tag_key = 'mlflow.source.name'"
        )
        database.execute("VACUUM")
