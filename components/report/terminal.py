"""Tables for a terminal. Users' text is never taken for Rich's markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_UNWRAPPED = 10_000  # columns. A path or a command must stay on one line, to be copied.


def table(rows: Iterable[Sequence[str]], header: Sequence[str] = (), right: int = 0) -> str:
    """The rows in aligned columns, of which the last `right` are flush right."""
    columns = (
        Column(Text(name), justify="right" if index >= len(header) - right else "left")
        for index, name in enumerate(header)
    )
    grid = Table(*columns, box=None, show_header=bool(header), pad_edge=False)
    for row in rows:
        grid.add_row(*map(Text, row))
    lines = Console(width=_UNWRAPPED, force_terminal=False).render_lines(grid, pad=False)
    return "\n".join("".join(piece.text for piece in line).rstrip() for line in lines)
