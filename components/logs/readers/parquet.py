"""Apache Parquet. A struct becomes columns `name.field`, and a list of fixed length `name[0]` and on."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from softgate.components.logs.readers.table import LogFile, Table
from softgate.edge.errors import InputError


def matches(file: LogFile) -> bool:
    return file.content.startswith(b"PAR1")


def read(file: LogFile) -> Table:
    from pyarrow.parquet import ParquetFile  # slow to import, and text logs do without it

    try:
        rows = ParquetFile(pa.BufferReader(file.content)).read(use_threads=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"{file.name} is a damaged or unfinished Parquet file ({str(error).strip()[:200]}). "
            "Copy it again, or check that the logger closed it."
        ) from error
    flat = [
        plain
        for name, column in zip(rows.column_names, rows.columns, strict=True)
        for plain in _flatten(name.strip(), column)
    ]
    return Table(
        file=file,
        names=tuple(name for name, _ in flat),
        columns=tuple(column for _, column in flat),
        locate=lambda row: f"row {row + 1}",
    )


def _flatten(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    kind = column.type
    if pa.types.is_dictionary(kind):
        yield from _flatten(name, column.cast(kind.value_type))
    elif pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        yield name, column.cast(pa.string())
    elif pa.types.is_struct(kind):
        for field, child in zip(kind, column.flatten(), strict=True):
            yield from _flatten(f"{name}.{field.name}", child)
    elif length := _fixed_length(column):
        for index in range(length):
            yield from _flatten(f"{name}[{index}]", pc.list_element(column, index))
    else:
        yield name, column


def _fixed_length(column: pa.ChunkedArray) -> int:
    """The length that all of a list column's cells share, or 0."""
    kinds = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    if not any(is_kind(column.type) for is_kind in kinds):
        return 0
    lengths = pc.unique(pc.list_value_length(column).drop_null())
    return lengths[0].as_py() if len(lengths) == 1 else 0
