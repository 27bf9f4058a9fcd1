"""Matching a workspace's channels to the tentacle's."""

from softgate.components.logs.episodes import Corpus
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS
from softgate.edge.errors import InputError


def twin_channels(corpus: Corpus, key: str) -> tuple[list[int], list[int]]:
    """Where the logs have each of the twin's commands, and where the twin has each of the logs' sensors."""
    if (
        corpus.rate_hz != RATE_HZ
        or set(corpus.steered) != set(COMMANDS)
        or set(corpus.sensors) - set(SENSORS)
    ):
        raise InputError(
            f"params.yaml: {key} names the tentacle, which runs at {RATE_HZ:g} Hz with the commands "
            f"{', '.join(COMMANDS)} and sensors among {', '.join(SENSORS)}. These logs differ. Set it to null."
        )
    return [corpus.commands.index(name) for name in COMMANDS], [
        SENSORS.index(name) for name in corpus.sensors
    ]
