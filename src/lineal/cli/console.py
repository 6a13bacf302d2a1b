"""Lines and tables for the terminal. Text is never read as markup."""

import sys
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from lineal._support.text import plain


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would end the process, and with it any work that is left."""
        raise BrokenPipeError


def show_table(
    header: Sequence[str] | None, rows: Sequence[Sequence[Any]], sides: str, bold: int = -1
) -> None:
    """`sides` has < or > for each column, and `bold` picks the one to stress."""
    table = Table(box=None, show_header=header is not None, header_style="dim", pad_edge=False)
    for index, side in enumerate(sides):
        table.add_column(
            header[index] if header else "",
            justify="left" if side == "<" else "right",
            style="bold cyan" if index == bold else None,
            no_wrap=side == ">",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(plain(value)) for value in row))
    _Console(width=None if sys.stdout.isatty() else 200).print(Padding(table, (0, 0, 0, 2), expand=False))


def say(text: str, style: str = "") -> None:
    _Console().print(Text(text, style), soft_wrap=True)
