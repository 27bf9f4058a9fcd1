"""`softgate export c`"""

from pathlib import Path

from softgate.components.native.export import export_c
from softgate.components.native.library import is_built
from softgate.components.native.targets import find_target
from softgate.edge.delivery.store import read_release
from softgate.edge.errors import InputError, ReleaseError
from softgate.edge.runtime.bundle import MANIFEST, WEIGHTS
from softgate.pipelines.commands.arguments import choose_bundle


def export(out: Path, folder: Path | None, triple: str | None) -> None:
    target, chosen = find_target(triple), choose_bundle(folder)
    if any(
        (each / MANIFEST).exists() and (each / WEIGHTS).exists() for each in (out, *out.resolve().parents)
    ):
        raise InputError(
            f"--out is {out}, which lies in a bundle. A release with other files in it is refused."
        )
    if not is_built(target):
        print(
            f"Building the library for {target.triple}. The first time, this takes a minute or two.",
            flush=True,
        )
    export_c(chosen.folder.resolve(), out, target)
    print(f"Wrote {out} for {target.triple}, from {chosen}.")
    if not _is_vouched_for(chosen.folder, chosen.bundle.digest):
        print("That bundle has no certificate that passed. For a real robot, export a champion.")


def _is_vouched_for(folder: Path, digest: str) -> bool:
    try:
        release = read_release(folder)
    except ReleaseError:
        return False
    return release.digest == digest and release.verdict != "refused"
