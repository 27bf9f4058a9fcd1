"""The bellows robot with poses and an envelope, as a workspace would give them."""

from dataclasses import replace

import numpy as np

from softgate.components.dynamics.envelope import with_coverage


def on_a_rig(bellows):
    model = with_coverage(bellows.bundle.model, replace(bellows.training, poses=("xa", "xb")))
    thresholds, charts = bellows.bundle.thresholds, bellows.bundle.thresholds.charts
    remounting = charts.remounting._replace(shifts=np.eye(4)[2:] / np.sqrt(charts.remounting.precision))
    thresholds = replace(thresholds, charts=charts._replace(remounting=remounting))
    return replace(bellows.bundle, model=model, thresholds=thresholds)


def moved(episode, offsets=(0.0, 0.0), gain=1.0):
    return replace(episode, sensors=episode.sensors * [1, 1, gain, 1] + np.r_[0, 0, offsets])
