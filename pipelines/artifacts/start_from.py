"""The bundle that `field.start_from` names."""

from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.paths import Workspace


def starting_bundle(workspace: Workspace, digest: str) -> Bundle:
    """The release with this digest. The digest fixes the content, so a stage needs no other dependency on it."""
    for folder in sorted(workspace.releases.glob(f"*-{digest[:12]}*")):
        if (bundle := Bundle.load(folder)).digest.startswith(digest):
            return bundle
    raise InputError(
        f"params.yaml, field.start_from: {workspace.releases} holds no bundle with the digest {digest}. "
        "`softgate status` shows the champion's. Correct it, copy that release's folder here, or set it to null."
    )
