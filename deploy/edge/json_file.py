"""Reading and writing the JSON files that carry a format number."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError


class JsonFormat(NamedTuple):
    """One stored format. Every version from 1 to `version` can be read."""

    version: int
    remedy: str = "`softgate run` writes it again."
    """What to do about a damaged file."""
    key: str = "format"
    error: type[InputError] = InputError

    def write(self, path: Path, content: Mapping[str, Any]) -> None:
        write_json(path, {self.key: self.version, **content})

    @contextmanager
    def reading(self, path: Path, with_version: bool = False) -> Iterator[dict[str, Any]]:
        """Yield the file's content. If the block cannot make sense of it, the file is reported as damaged.

        Raises:
            InputError: The file is missing, damaged, or from a later version of Softgate.
        """
        with self.refusing_damage(path):
            content = json.loads(path.read_bytes())
            if not isinstance(content, dict) or self.key not in content:
                raise ValueError(f'it should be an object with "{self.key}": {self.version}')
            version = content[self.key] if with_version else content.pop(self.key)
            if version > self.version:
                raise self.error(
                    f"{path} is in format {version}, of a later release; this one reads up to {self.version}. "
                    "Upgrade Softgate."
                )
            yield content

    @contextmanager
    def refusing_damage(self, path: Path) -> Iterator[None]:
        """For a block that reads a file which carries no format number."""
        try:
            yield
        except OSError as error:
            raise self.error(
                f"{error.filename or path} cannot be read ({error.strerror}). {self.remedy}"
            ) from error
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError) as error:
            raise self.error(f"{path} is damaged{_fault(error)}. {self.remedy}") from error


def _fault(error: Exception) -> str:
    if not hasattr(error, "errors"):  # as Pydantic's errors have, which the robot's package does not import
        return f" ({error})"
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    return f"{f' at {place}' if place else ''} ({first['msg'].removeprefix('Value error, ')})"
