"""`lineal compare`."""

import json as json_format
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from lineal.cli import options, terminal
from lineal.cli.inputs import FEATURES, DataOptions, FeatureOptions, Groups
from lineal.cli.options import option
from lineal.cli.outputs import check_output
from lineal.errors import LinealError

if TYPE_CHECKING:
    from lineal.training.compare.results import Comparison

DataSets = Annotated[list[str], Argument(metavar="DATA...", help="Data sets, each as lineal train takes it.")]
ShotsList = Annotated[
    str | None,
    option(None, "1,4,10%,all", "Training images of each class, or shares. Default: 1,4,16,50%,all."),
]


def compare(
    data: DataSets,
    *,
    shots: ShotsList = None,
    seeds: Annotated[int, option(None, "N", "How many times the shots are drawn.", min=1)] = 5,
    seed: Annotated[int, option(None, "N", "The first seed.", min=0)] = 0,
    scoring: Annotated[
        str,
        option(None, "METRIC", "Such as macro_f1 or auroc. Default: accuracy, or mAP for several labels."),
    ] = "auto",
    reading: DataOptions,
    groups: Groups = None,
    representation: FeatureOptions,
    preprocess: Annotated[str | None, option(FEATURES, "P", "As in lineal train.")] = None,
    json: options.Json = False,
    csv: options.Csv = False,
    markdown: Annotated[bool, option(None, None, "Print Markdown.", "--markdown")] = False,
    latex: Annotated[bool, option(None, None, "Print LaTeX.", "--latex")] = False,
    report: options.Report = None,
    device: options.Device = "cpu",
    no_cache: options.NoCache = False,
) -> None:
    """Find out which features are best, and whether more images would help.

    --features takes a list, such as dinov2,hog,pixels, which is the default.
    """
    if json + csv + markdown + latex > 1:
        raise LinealError("Choose one of --json, --csv, --markdown and --latex.")
    if report:
        check_output(report, ".html", data)
    from lineal.cli import summary
    from lineal.training.compare import grid

    features = _features(representation, device)
    sources = list(dict.fromkeys(data))
    datasets = [reading.open(source, groups=groups) for source in sources]
    names = grid.short_names(sources)
    named = dict(zip(names if len(set(names)) == len(names) else sources, datasets, strict=True))
    settings: dict[str, Any] = {"preprocess": preprocess, "device": device, "cache": not no_cache}
    found = grid.compare(
        named, features, shots, seeds, scoring=scoring, groups=groups, random_state=seed, **settings
    )
    with terminal.reader_may_leave():
        if json:
            print(json_format.dumps(found.to_json()))
        elif csv or markdown or latex:
            print(found.to_csv() if csv else found.to_markdown() if markdown else found.to_latex(), end="")
        else:
            _show(found)
    if report:
        from lineal.report.comparison import write_comparison

        write_comparison(found, report)
        summary.show_report(report, json or csv or markdown or latex)


def _features(given: FeatureOptions, device: str) -> dict[str, Any] | None:
    """Each of the features by name, with the options such as --size; None for the default ones."""
    from lineal.training.compare.grid import short_names, split_names

    if given == FeatureOptions():
        return None
    names = split_names("dinov2" if given.features is None else given.features)
    short = short_names(names)
    chosen = (replace(given, features=name).chosen("", device) for name in names)
    return dict(zip(short if len(set(short)) == len(names) else names, chosen, strict=True))


def _show(found: Comparison) -> None:
    from lineal._support.text import plain
    from lineal.cli.console import say, show_table

    for data, answers in found.answers.items():
        heading, *rows = found.table(data)
        say(plain(data), "bold")
        show_table(["", *heading[1:]], rows, "<" * len(heading))
        entry = next(iter(found.by_data[data].values()))[0]
        say(f"\nTested on {entry.n_test:,} images ({entry.tested_on}).", "dim")
        say(f"Which features? {plain(answers['features'])}")
        say(f"Will more images help? {plain(answers['more_images'])}\n")
    say(plain(found.caption), "dim")
