"""Signing releases, and announcing the one that robots should run."""

import logging
import os
import time
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock

from softgate.edge.atomic import atomic_file, write_text
from softgate.edge.delivery.signatures import LATEST, Announcement, sign_folder, verify_folder
from softgate.edge.delivery.store import read_release
from softgate.edge.errors import InputError, ReleaseError
from softgate.pipelines.workspace.paths import Workspace

KEY_VARIABLE = "SOFTGATE_SIGNING_KEY"
PUBLIC_KEY = "key.pub"


def sign(workspace: Workspace, folder: Path) -> None:
    """Add test vectors and `gate.bin` to a complete release, and a signature over every file."""
    from softgate.components.native.gate_file import GATE_FILE, pack_gate
    from softgate.edge.delivery.vectors import record_vectors

    if workspace.stages_package == Workspace.stages_package:  # a scene's model is no gate, and has none
        record_vectors(folder)
        (folder / GATE_FILE).write_bytes(pack_gate(folder))
    with _lock(workspace):
        sign_folder(folder, _signing_key(workspace))


def announce(workspace: Workspace, folder: Path, *, rollback: bool = False) -> None:
    """Point robots at a signed release in `releases/`. They take an older one only as a `rollback`."""
    with _lock(workspace):
        key = _signing_key(workspace)
        contents, release = verify_folder(folder, [key.public_key()]), read_release(folder)
        if release.verdict == "refused":
            raise ReleaseError(f"{folder} cannot be announced: its certificate does not vouch for it.")
        name, last = folder.resolve().name, _announcement(workspace)
        same = last and (last.folder, last.contents) == (name, contents)
        if last and same and (not rollback or last.rolled_back == last.sequence):
            return
        # The clock keeps the sequence rising even if releases/ has been lost.
        sequence = max(last.sequence + 1 if last else 1, time.time_ns() // 1_000_000)
        rolled_back = sequence if rollback else last.rolled_back if last else 0
        news = Announcement(sequence, rolled_back, release.model, release.version, name, contents)
        write_text(workspace.releases / LATEST, news.signed(key))


def announced(workspace: Workspace) -> str | None:
    """The name of the folder that robots are pointed at, under the workspace's present key."""
    last = _announcement(workspace)
    return last.folder if last else None


def is_whole(workspace: Workspace, folder: Path) -> bool:
    """Whether the workspace's signature covers exactly the files in the folder."""
    with suppress(ReleaseError):
        if key := _stored_key(workspace):
            verify_folder(folder, [key.public_key()])
            return True
    return False


def _lock(workspace: Workspace) -> FileLock:
    workspace.state.mkdir(parents=True, exist_ok=True)
    return FileLock(workspace.state / "signing.lock")


def _announcement(workspace: Workspace) -> Announcement | None:
    with suppress(FileNotFoundError, ReleaseError):
        if key := _stored_key(workspace):
            return Announcement.read((workspace.releases / LATEST).read_bytes(), [key.public_key()], LATEST)
    return None


def _key_file(workspace: Workspace) -> Path:
    return Path(os.environ.get(KEY_VARIABLE) or workspace.state / "signing-key.pem").expanduser()


def _stored_key(workspace: Workspace) -> Ed25519PrivateKey | None:
    path = _key_file(workspace)
    if not (os.environ.get(KEY_VARIABLE) or path.exists()):
        return None
    try:
        key = pem.load_pem_private_key(path.read_bytes(), password=None)
        if not isinstance(key, Ed25519PrivateKey):
            raise TypeError("it is of another kind")
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise InputError(
            f"The signing key {path} is not a readable Ed25519 key without a password ({error}). Restore it, "
            "or make one with `openssl genpkey -algorithm ed25519` and pin its public half on each robot."
        ) from error
    return key


def _signing_key(workspace: Workspace) -> Ed25519PrivateKey:
    """The key, made on first use, with its public half written to `releases/` for people to pin."""
    if (key := _stored_key(workspace)) is None:
        key = Ed25519PrivateKey.generate()
        with atomic_file(_key_file(workspace)) as scratch:
            scratch.touch(mode=0o600)
            scratch.write_bytes(
                key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
            )
    path = workspace.releases / PUBLIC_KEY
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    if (before := path.read_bytes() if path.exists() else None) != public:
        write_text(path, public.decode())
        if before:
            logging.getLogger(__name__).warning(
                "The signing key has changed. Robots refuse releases until they pin the new %s, or the old "
                "key is back in %s.",
                path,
                _key_file(workspace),
            )
    return key
