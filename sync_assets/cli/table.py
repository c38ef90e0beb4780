"""Tables for people. No value is ever folded, since a folded name can be neither read nor searched for."""

import shutil
import sys
from collections.abc import Iterable, Sequence

import click

_INDENT = "  "


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In a terminal that is too narrow, the first value of each row gets a line of its own."""
    cells = [[_cell(value) for value in row] for row in rows]
    lines = _aligned(headers, cells)
    if sys.stdout.isatty() and max(map(len, lines)) > shutil.get_terminal_size().columns:
        header, rule, *rest = _aligned(headers[1:], [row[1:] for row in cells])
        lines = [headers[0], _INDENT + header, _INDENT + rule]
        lines += [f"{row[0]}\n{_INDENT}{line}" for row, line in zip(cells, rest, strict=True)]
    click.echo("\n".join(lines))


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else " ".join(str(value).splitlines())


def _aligned(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=100_000, color_system=None)
    return [
        "".join(segment.text for segment in line).rstrip() for line in console.render_lines(table, pad=False)
    ]
