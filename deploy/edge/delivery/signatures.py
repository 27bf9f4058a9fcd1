"""The signed files of a release. Each is a *statement*: JSON whose content is signed with an Ed25519 key.

`signature.json` has the size and SHA-256 of every other file. `latest.json` names the release that robots should run.
"""

import base64
import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError, ReleaseError

FORMAT = 1
LARGEST = 1 << 20
"""The most bytes that a statement may have."""

Keys = Sequence[Ed25519PublicKey]

_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----.*?-----END PUBLIC KEY-----", re.DOTALL)
SIGNATURE = "signature.json"
CHUNK = 1 << 16
_FILES = "files"
LATEST = "latest.json"
_ANNOUNCEMENT = "announcement"


def fingerprint(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes(Encoding.Raw, PublicFormat.Raw)).hexdigest()[:16]


def read_keys(path: str | os.PathLike[str]) -> Keys:
    """The public keys in a PEM file. It holds two while one key takes over from another."""
    remedy = "Copy releases/key.pub from the workspace."
    try:
        keys = [load_pem_public_key(each) for each in _PEM.findall(Path(path).read_bytes())]
    except (OSError, ValueError, UnsupportedAlgorithm) as error:
        raise InputError(f"The key file {path} cannot be read ({error}). {remedy}") from error
    usable = [key for key in keys if isinstance(key, Ed25519PublicKey)]
    if not usable:
        raise InputError(f"{path} holds no Ed25519 public key. {remedy}")
    return usable


def _message(kind: str, content: Mapping[str, Any]) -> bytes:
    """The kind is signed too, so that one sort of statement cannot pass for another."""
    return json.dumps(["softgate", FORMAT, kind, content], sort_keys=True, separators=(",", ":")).encode()


def sign_statement(key: Ed25519PrivateKey, kind: str, content: Mapping[str, Any]) -> str:
    signature = base64.b64encode(key.sign(_message(kind, content))).decode()
    statement = {
        "format": FORMAT,
        kind: content,
        "key": fingerprint(key.public_key()),
        "signature": signature,
    }
    return json.dumps(statement, indent=2) + "\n"


def open_statement(data: bytes, kind: str, keys: Keys, place: object) -> dict[str, Any]:
    """The content, if one of the keys signed it. `place` names the file in an error."""
    try:
        statement = json.loads(data)
        if statement["format"] != FORMAT:
            raise ReleaseError(
                f"{place} has format {statement['format']!r}, and this release reads format {FORMAT}. "
                "Upgrade Softgate."
            )
        if not statement.get("signature"):
            raise ReleaseError(f"{place} is not signed. Publish with `softgate promote`.")
        pinned = {fingerprint(key): key for key in keys}
        if statement["key"] not in pinned:
            raise ReleaseError(
                f"{place} is signed by the key {statement['key']!r:.20}, and the pinned key is "
                f"{' or '.join(pinned)}. Is this the right workspace?"
            )
        content = dict(statement[kind])
        pinned[statement["key"]].verify(base64.b64decode(statement["signature"]), _message(kind, content))
    except InvalidSignature:
        raise ReleaseError(f"{place} has been altered: it does not match its signature.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ReleaseError(f"{place} is truncated or damaged ({error!r:.100}).") from error
    return content


class SignedFile(NamedTuple):
    size: int
    sha256: str


def is_plain_name(name: object) -> bool:
    """Whether it is a path that stays inside the folder it is joined to."""
    return isinstance(name, str) and not {"", ".", ".."} & set(name.split("/")) and not {*name} & {*"\\\0"}


def measure(path: Path) -> SignedFile:
    digest, size = hashlib.sha256(), 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
            size += len(chunk)
    return SignedFile(size, digest.hexdigest())


def _files_in(folder: Path) -> set[str]:
    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
    return names - {SIGNATURE}


def sign_folder(folder: Path, key: Ed25519PrivateKey) -> None:
    files = {name: measure(folder / name)._asdict() for name in sorted(_files_in(folder))}
    write_text(folder / SIGNATURE, sign_statement(key, _FILES, files))


def read_contents(data: bytes, keys: Keys, place: object) -> dict[str, SignedFile]:
    files = open_statement(data, _FILES, keys, place)
    try:
        contents = {name: SignedFile(int(each["size"]), str(each["sha256"])) for name, each in files.items()}
    except (ValueError, LookupError, TypeError) as error:
        raise ReleaseError(f"{place} is damaged ({error!r}).") from error
    for name in contents:
        if not is_plain_name(name) or name == SIGNATURE:
            raise ReleaseError(f"{place} lists {name!r}, which cannot be a file of a release.")
    return contents


def compare(found: SignedFile, signed: SignedFile, place: object) -> None:
    if found.size < signed.size:
        raise ReleaseError(f"{place} is truncated: it has {found.size:,} of {signed.size:,} bytes.")
    if found != signed:
        raise ReleaseError(f"{place} has been altered: it does not match the signature.")


def verify_folder(folder: Path, keys: Keys) -> str:
    """Check that the signature covers exactly these files. Returns the SHA-256 of the signature's own file."""
    try:
        if not (folder / SIGNATURE).is_file():
            raise ReleaseError(f"{folder} is not signed: it has no {SIGNATURE}.")
        data = (folder / SIGNATURE).read_bytes()
        contents = read_contents(data, keys, folder / SIGNATURE)
        if strays := sorted(_files_in(folder) - set(contents)):
            raise ReleaseError(f"{folder} holds {strays[0]}, which its signature does not cover.")
        for name, entry in contents.items():
            compare(measure(folder / name), entry, folder / name)
    except OSError as error:
        raise ReleaseError(f"{folder} is not whole ({error}).") from error
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Announcement:
    """The content of `latest.json`."""

    sequence: int
    """Rises with each announcement, so that an old one cannot be replayed."""
    rolled_back: int
    """The sequence of the latest rollback, or 0. A robot that was off at the time still learns of it."""
    model: str
    version: int
    folder: str
    contents: str
    """The SHA-256 of that folder's `signature.json`."""

    def signed(self, key: Ed25519PrivateKey) -> str:
        return sign_statement(key, _ANNOUNCEMENT, asdict(self))

    @classmethod
    def read(cls, data: bytes, keys: Keys, place: object) -> "Announcement":
        content = open_statement(data, _ANNOUNCEMENT, keys, place)
        for field in fields(cls):
            if type(content.get(field.name)) is not field.type:
                raise ReleaseError(f"{place} is damaged: it has no {field.name}.")
        if not (is_plain_name(content["folder"]) and re.fullmatch("[0-9a-f]{64}", content["contents"])):
            raise ReleaseError(f"{place} is damaged: it names no release.")
        return cls(**{field.name: content[field.name] for field in fields(cls)})

    def withdraws(self, earlier: "Announcement") -> bool:
        """Whether there has been a rollback since the earlier announcement."""
        return self.rolled_back > earlier.sequence

    def check_follows(self, earlier: "Announcement") -> None:
        if self.sequence <= earlier.sequence:
            raise ReleaseError(
                f"The announcement of {self.folder} is older than that of {earlier.folder}, which this robot has. "
                "Is the source a stale copy?"
            )
        if self.version < earlier.version and not self.withdraws(earlier):
            raise ReleaseError(
                f"{self.folder} is older than {earlier.folder}, and is not signed as a rollback. "
                "`softgate rollback` signs one."
            )
