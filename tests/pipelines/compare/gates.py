"""Gates that differ from the released one in a known way."""

from dataclasses import replace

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
