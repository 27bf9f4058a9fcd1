"""Apache Parquet. A struct becomes columns `name.field`, and a list of fixed length `name[0]` and on."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from softgate.components.logs.readers.descriptions import rate_among, timed
from softgate.components.logs.readers.files import COLUMNS, LogFile, check_shape
from softgate.components.logs.readers.table import Contents, Table, listing

if TYPE_CHECKING:
    from pyarrow.parquet import ColumnSchema

FORMAT = "Parquet file"

_LARGEST_MATRIX, _LONG_ROWS = 256, 1_000_000


def matches(file: LogFile) -> bool:
    return file.head.startswith(b"PAR1")


def read(file: LogFile) -> Contents:
    from pyarrow.parquet import ParquetFile  # slow to import, and text logs do without it

    with file.refusing_damage(FORMAT), file.path.open("rb") as source:
        stored = ParquetFile(source)
        sizes = stored.metadata
        check_shape(file.name, sizes.num_rows, sizes.num_columns)
        groups = [sizes.row_group(index) for index in range(sizes.num_row_groups)]
        wanted, images = [], []
        for index, leaf in enumerate(map(stored.schema.column, range(sizes.num_columns))):
            chunks = [group.column(index) for group in groups]
            values, name = sum(each.num_values for each in chunks), leaf.path.partition(".list.")[0]
            if _is_image(leaf, values / max(sizes.num_rows, 1)) and not file.asks_for(name):
                images.append(name.removesuffix(".bytes"))
            else:
                file.allowance.spend(max(sum(each.total_uncompressed_size for each in chunks), 8 * values))
                wanted.append(leaf.path)
        if sizes.num_rows > _LONG_ROWS:  # a long table repeats a few names in every row
            text = [
                field.name for field in stored.schema_arrow if field.type in (pa.string(), pa.large_string())
            ]
            stored = ParquetFile(source, read_dictionary=text)
        rows = stored.read(list(dict.fromkeys(wanted)) if images else None, use_threads=False)
        flat, units = [], dict[str, str]()
        for field, column in zip(rows.schema, rows.columns, strict=True):
            flat += (plain := list(_flatten(field.name.strip(), column)))
            said = field.metadata or {}
            if unit := said.get(b"unit", said.get(b"units")):
                units |= {name: unit.decode(errors="replace") for name, _ in plain}
        about = {
            k.decode(errors="replace"): v.decode(errors="replace") for k, v in (sizes.metadata or {}).items()
        }
        rate = rate_among(about | json.loads(about.get("PANDAS_ATTRS", "{}")))
    check_shape(file.name, len(rows), len(flat))
    table = Table(file, tuple(name for name, _ in flat), tuple(column for _, column in flat))
    notes = [f"images and other bulky columns are left unread: {listing(images)}"] * bool(images)
    return Contents([timed(replace(table, units=units), rate)], notes)


def _is_image(leaf: "ColumnSchema", values_per_row: float) -> bool:
    """Encoded as bytes, or laid out as lists."""
    if leaf.physical_type.endswith("BYTE_ARRAY") and leaf.logical_type.type == "NONE":
        return True
    return values_per_row > (_LARGEST_MATRIX if leaf.max_repetition_level > 1 else COLUMNS)


def _flatten(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    kind = column.type
    if pa.types.is_dictionary(kind) and (len(column) <= _LONG_ROWS or kind.value_type != pa.string()):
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
