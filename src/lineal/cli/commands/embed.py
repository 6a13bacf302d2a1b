"""`lineal embed`."""

from typing import Annotated

from lineal._support import files
from lineal.cli import options
from lineal.cli.inputs import FEATURES, DataOptions, FeatureOptions, Groups
from lineal.cli.options import option
from lineal.cli.outputs import check_output


def embed(
    data: options.Data,
    output: options.Output,
    *,
    reading: DataOptions,
    groups: Groups = None,
    representation: FeatureOptions,
    float16: Annotated[bool, option(FEATURES, None, "Store half-size numbers.", "--float16")] = False,
    device: options.Device = "cpu",
    scheduler: options.Scheduler = None,
    no_cache: options.NoCache = False,
) -> None:
    """Save features, as an .npz file or a folder of .npy files. The images need no labels."""
    check_output(output, ".npz" if output.suffix.lower() == ".npz" else None, [data, *representation.files()])
    from lineal.cli import summary
    from lineal.features import embedding
    from lineal.features.choices import check_device, choose_representation
    from lineal.training.scheduler import connected

    check_device(device)
    chosen = choose_representation(representation.chosen(data, device), device)
    dataset = reading.open(data, groups=groups, require_labels=False)
    with connected(scheduler), files.writing():
        result = embedding.embed(dataset, chosen, output, not no_cache, "float16" if float16 else "float32")
    summary.show_embedding(result, output)
