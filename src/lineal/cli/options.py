"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def option(panel: str | None, metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    # Without a metavar, Typer shows a flag as if it took a value.
    return Option(*names, metavar=metavar or " ", help=text, rich_help_panel=panel, **more)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees the fields of each dataclass parameter as options, and the command gets the dataclass."""
    parameters = inspect.signature(command).parameters
    kinds: dict[str, Any] = {name: parameter.annotation for name, parameter in parameters.items()}
    groups = {name: inspect.signature(kinds[name]).parameters for name in kinds if is_dataclass(kinds[name])}
    flat = [
        member for name, whole in parameters.items() for member in groups.get(name, {name: whole}).values()
    ]

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def gathering(**values: Any) -> None:
        for name, members in groups.items():
            values[name] = kinds[name](**{member: values.pop(member) for member in members})
        command(**values)

    signature = inspect.Signature([member.replace(kind=member.KEYWORD_ONLY) for member in flat])
    gathering.__signature__ = signature  # type: ignore[attr-defined]
    gathering.__annotations__ = {member.name: member.annotation for member in flat}
    return gathering


Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A folder or archive of labelled images; a table of images and labels; saved features; CIFAR "
        "or MNIST files; or digits, mnist, fashion-mnist, cifar10, cifar100.",
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from lineal train.")]
Output = Annotated[Path, option(None, "FILE", "Where to write.", "--output", "-o")]
Report = Annotated[Path | None, option(None, "FILE.html", "Also write a report to open in a browser.")]
Json = Annotated[bool, option(None, None, "Print JSON.", "--json")]
Csv = Annotated[bool, option(None, None, "Print CSV.", "--csv")]
Device = Annotated[str, option(None, "D", "cpu, cuda or cuda:N.")]
Scheduler = Annotated[str | None, option(None, "ADDRESS", "Run on the Dask cluster at this address.")]
NoCache = Annotated[bool, option(None, None, "Neither read nor write the feature cache.", "--no-cache")]
