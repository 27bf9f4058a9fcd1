"""`softgate export c`"""

from pathlib import Path

from softgate.components.native.export import export_c
from softgate.components.native.library import is_built
from softgate.components.native.targets import find_target
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import MANIFEST
from softgate.pipelines.commands.arguments import choose_bundle


def export(out: Path, folder: Path | None, triple: str | None) -> None:
    target, chosen = find_target(triple), choose_bundle(folder)
    if any(
        (each / MANIFEST).exists() and (each / "weights.npz").exists()
        for each in (out, *out.resolve().parents)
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
    if chosen.release is None or chosen.release.verdict == "refused":
        print("That bundle is no release: no certificate was checked. Export a champion for a real robot.")
