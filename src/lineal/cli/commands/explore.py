"""`lineal explore`."""

from pathlib import Path

from lineal._support.text import plain
from lineal.cli import options
from lineal.cli.outputs import check_output


def explore(output: options.Output = Path("explorer.html")) -> None:
    """Write a page on which to watch a linear classifier learn."""
    check_output(output, ".html")
    from lineal.report.explorer import write_explorer

    write_explorer(output)
    print(f"Wrote {plain(output)}. Open it in a browser.")
