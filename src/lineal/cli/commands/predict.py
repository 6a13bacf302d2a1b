"""`lineal predict`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from lineal.cli import options
from lineal.cli.inputs import open_model
from lineal.cli.options import option
from lineal.errors import DataError, LinealError

Paths = Annotated[
    list[str], Argument(metavar="PATH", help="Images, folders of images, or one set of saved features.")
]


def predict(
    model_file: options.ModelFile,
    paths: Paths,
    top: Annotated[int, option(None, "K", "How many classes to give for each image.", min=1)] = 1,
    accuracy: Annotated[
        float | None,
        option(
            None, "A", "Accept only images sure enough for this accuracy, such as 0.98; the rest are unsure."
        ),
    ] = None,
    no_reject: Annotated[
        bool, option(None, None, "Name a class even for an image unlike the training set.", "--no-reject")
    ] = False,
    sort: Annotated[
        Path | None,
        option(None, "FOLDER", "Copy each image into a folder for its class, or for each of its labels."),
    ] = None,
    link: Annotated[
        bool, option(None, None, "With --sort, make links in place of copies.", "--link")
    ] = False,
    explain: Annotated[
        Path | None,
        option(None, "FOLDER", "Save each image with a heat map of what raised its class's score."),
    ] = None,
    csv: options.Csv = False,
    json: options.Json = False,
    device: options.Device = "cpu",
    no_cache: options.NoCache = False,
) -> None:
    """Classify new images."""
    if csv and json:
        raise LinealError("Give --csv or --json, not both.")
    if link and sort is None:
        raise LinealError("--link has no effect without --sort FOLDER.")
    from lineal.cli import predictions
    from lineal.model.prediction import classify

    model = open_model(model_file, paths, device)
    top = min(top, len(model.classes))
    if sort is not None:
        predictions.check_sorting(model, paths, sort, accuracy)
    if explain is not None:
        from lineal.cli import explain as explaining

        explaining.check_explaining(model, paths, explain)
    records = classify(model, paths, top, not no_cache, reject=not no_reject, accuracy=accuracy)
    if explain is not None:
        records = explaining.without_heat_maps(records, explain)
    form = "csv" if csv else "json" if json else "text"
    if sort is not None:
        records = predictions.sort_records(model, records, paths, sort, link, form)
    if sort is None or form != "text":
        predictions.print_predictions(records, top, form, model.multi_label)
    predictions.print_shares(model, records, accuracy)
    if explain is not None:
        explaining.explain_records(model, records, explain)
    if failed := sum("error" in record for record in records):
        sys.stdout.flush()
        raise DataError(f"{failed:,} of the {len(records):,} files could not be read.")
