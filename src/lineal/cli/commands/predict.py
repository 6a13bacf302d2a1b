"""`lineal predict`."""

import sys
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
    csv: options.Csv = False,
    json: options.Json = False,
    device: options.Device = "cpu",
    no_cache: options.NoCache = False,
) -> None:
    """Classify new images."""
    if csv and json:
        raise LinealError("Give --csv or --json, not both.")
    from lineal.cli.predictions import print_predictions
    from lineal.model.prediction import classify

    model = open_model(model_file, paths, device)
    top = min(top, len(model.classes))
    records = list(classify(model, paths, top, not no_cache))
    print_predictions(records, top, "csv" if csv else "json" if json else "text")
    if failed := sum("error" in record for record in records):
        sys.stdout.flush()
        raise DataError(f"{failed:,} of the {len(records):,} files could not be read.")
