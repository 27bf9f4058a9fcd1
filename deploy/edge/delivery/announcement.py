"""`latest.json`: the signed pointer to the release that robots should run."""

import re
from dataclasses import asdict, dataclass, fields

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from softgate.edge.delivery.contents import is_plain_name
from softgate.edge.delivery.signing import Keys, open_statement, sign_statement
from softgate.edge.errors import ReleaseError

LATEST = "latest.json"
_ANNOUNCEMENT = "announcement"


@dataclass(frozen=True)
class Announcement:
    sequence: int
    """Rises with each announcement, so that an old one cannot be played again."""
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
