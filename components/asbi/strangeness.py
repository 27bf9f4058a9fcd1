"""Whether the simulator can explain an observation."""

import numpy as np
from scipy.spatial.distance import cdist

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.estimator import Compression, Scaling

STRANGE = 1.25
"""An observation is unexplained when its strangeness passes this. Among n simulations of its own kind, the chance that
it passes even 1 is under 4/n."""
_NEIGHBOURS, _COMPONENTS, _MOST = 3, 8, 3000
_ROUNDING = 1e-6


def strangeness(simulated: Floats, observed: Floats, rng: np.random.Generator) -> float:
    """How unlike the simulations the observation is, where the strangest simulation is 1.

    Half of the simulations are the reference, and the other half are judged just as the observation is: by the distance
    to the nearest references in their leading components, and by what those components leave out.
    """
    reference, judged = np.array_split(simulated[rng.permutation(len(simulated))[:_MOST]], 2)
    scale = Scaling.of(reference)
    reference, judged = scale(reference), scale(np.r_[judged, [observed]])
    compress = Compression.of(reference, _COMPONENTS)
    distances = cdist(compress(judged), compress(reference))
    nearest = np.partition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS].mean(axis=1)
    # Counts and other discrete values may all have exact matches, and the next count along is not strange for that.
    floors = (0.5 * np.median(distances[:-1]) * np.mean(nearest[:-1] < _ROUNDING), _ROUNDING)
    return max(
        float(score[-1] / max(score[:-1].max(), floor, _ROUNDING))
        for score, floor in zip((nearest, compress.left_out(judged)), floors, strict=True)
    )
