"""The one thing that a candidate's owner should do next."""

from softgate.components.benchmark.certificate import Certificate
from softgate.components.benchmark.seal_summary import SealSummary


def next_step(certificate: Certificate, seal: SealSummary | None) -> str:
    """A refusal comes first, then what holds the release up, then what would make the gate better."""
    if certificate.verdict == "refused":
        return certificate.next_step or "Type `softgate run` to build the gate again."
    if seal and seal.remedy:
        return seal.remedy
    if certificate.seal is None:
        return "Type `softgate run`, which scores this gate on the sealed logs."
    if withdrawal := certificate.next_step:
        lost = (name for name, outcome in certificate.capabilities.items() if outcome == "withdrawn")
        return f"Use the gate without {' or '.join(lost)}. {withdrawal}"
    if certificate.verdict == "provisional":
        return "Try the gate on the robot. To have it certified, add healthy logs of more days to data/."
    return "Put the gate on the robot."
