"""Apache Parquet. A struct becomes columns `name.field`, and a list of fixed length `name[0]` and on."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from softgate.components.logs.readers.files import COLUMNS, LogFile, check_shape
from softgate.components.logs.readers.table import Contents, Table

FORMAT = "Parquet file"


def matches(file: LogFile) -> bool:
    return file.head.startswith(b"PAR1")


def read(file: LogFile) -> Contents:
    from pyarrow.parquet import ParquetFile  # slow to import, and text logs do without it

    with file.refusing_damage(FORMAT), file.path.open("rb") as source:
        stored = ParquetFile(source)
        sizes = stored.metadata
        check_shape(file.name, sizes.num_rows, sizes.num_columns)
        for group in map(sizes.row_group, range(sizes.num_row_groups)):
            values = sum(group.column(index).num_values for index in range(group.num_columns))
            file.allowance.spend(max(group.total_byte_size, 8 * values))
        rows = stored.read(use_threads=False)
    flat = [
        plain
        for name, column in zip(rows.column_names, rows.columns, strict=True)
        for plain in _flatten(name.strip(), column)
    ]
    return Contents([Table(file, tuple(name for name, _ in flat), tuple(column for _, column in flat))])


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
    return lengths[0].as_py() if len(lengths) == 1 and lengths[0].as_py() <= COLUMNS else 0
