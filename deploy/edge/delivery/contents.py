"""`signature.json`: the size and SHA-256 of every other file in a release, signed."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from softgate.edge.atomic import write_text
from softgate.edge.delivery.signing import Keys, open_statement, sign_statement
from softgate.edge.errors import ReleaseError

SIGNATURE = "signature.json"
CHUNK = 1 << 16
_FILES = "files"


class Entry(NamedTuple):
    size: int
    sha256: str


def is_plain_name(name: object) -> bool:
    """Whether it is a path that stays inside the folder it is joined to."""
    return isinstance(name, str) and not {"", ".", ".."} & set(name.split("/")) and not {*name} & {*"\\\0"}


def measure(path: Path) -> Entry:
    digest, size = hashlib.sha256(), 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
            size += len(chunk)
    return Entry(size, digest.hexdigest())


def _files_in(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()} - {
        SIGNATURE
    }


def sign_folder(folder: Path, key: Ed25519PrivateKey) -> None:
    files = {name: measure(folder / name)._asdict() for name in sorted(_files_in(folder))}
    write_text(folder / SIGNATURE, sign_statement(key, _FILES, files))


def read_contents(data: bytes, keys: Keys, place: object) -> dict[str, Entry]:
    files = open_statement(data, _FILES, keys, place)
    try:
        contents = {name: Entry(int(each["size"]), str(each["sha256"])) for name, each in files.items()}
    except (ValueError, LookupError, TypeError) as error:
        raise ReleaseError(f"{place} is damaged ({error!r}).") from error
    for name in contents:
        if not is_plain_name(name) or name == SIGNATURE:
            raise ReleaseError(f"{place} lists {name!r}, which cannot be a file of a release.")
    return contents


def compare(found: Entry, signed: Entry, place: object) -> None:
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
