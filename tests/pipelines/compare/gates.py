"""Gates that differ from the released one in a known way."""

from dataclasses import replace

from dvc.fs import localfs
from dvc.utils.serialize import modify_yaml
from dvc_data.hashfile.build import build
from dvc_data.hashfile.db.local import LocalHashFileDB

from softgate.edge.runtime.bundle import Bundle


def altered(robot, folder, hedge=1.0, linear=None, **model):
    """`linear` gives new fields of the linear model from the old one."""
    old = Bundle.load(robot.releases / "champion")
    fields = linear(old.model.linear) if linear else {}
    trust = old.thresholds.trust
    new = Bundle(
        replace(old.model, linear=old.model.linear._replace(**fields), **model),
        old.thresholds.moved(trust.hedge * hedge, trust.fallback, old.thresholds.easing),
    )
    new.save(folder, lineage={"softgate": "9.9", "training_s": 500.0})
    return new


def lock_bundle(robot):
    """Put the hash of the workspace's bundle in `dvc.lock`, as its stage does."""
    store = LocalHashFileDB(localfs, str(robot.state / "hashes"))
    tree = build(store, str(robot.bundle), localfs, "md5", dry_run=True)[2]
    with modify_yaml(robot.root / "dvc.lock") as lock:
        lock["stages"]["bundle"]["outs"][0]["md5"] = tree.oid
