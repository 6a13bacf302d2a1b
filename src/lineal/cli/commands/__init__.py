"""One file for each command. Each imports what it needs when it runs, so that `--help` stays quick."""

from typing import Annotated

import typer

import lineal
from lineal.cli.commands.cache import cache
from lineal.cli.commands.compare import compare
from lineal.cli.commands.embed import embed
from lineal.cli.commands.evaluate import evaluate
from lineal.cli.commands.explore import explore
from lineal.cli.commands.export import export
from lineal.cli.commands.label import label
from lineal.cli.commands.predict import predict
from lineal.cli.commands.train import train
from lineal.cli.options import option, with_option_groups

COMMANDS = (train, label, evaluate, predict, compare, embed, export, explore, cache)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="To start, put each class's images in a folder of its own, and run: lineal train photos/",
)
for command in COMMANDS:
    app.command()(with_option_groups(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print("lineal", lineal.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, option(None, None, "Show the version.", "--version", callback=_show_version)
    ] = False,
) -> None:
    """From labelled images to the provably best linear classifier, with nothing to tune."""
