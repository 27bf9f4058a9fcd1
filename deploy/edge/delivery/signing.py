"""Signed statements: JSON files whose content an Ed25519 key vouches for."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

from softgate.edge.errors import InputError, ReleaseError

FORMAT = 1
LARGEST = 1 << 20
"""Bytes in a statement."""

Keys = Sequence[Ed25519PublicKey]

_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----.*?-----END PUBLIC KEY-----", re.DOTALL)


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
