"""`lineal export`."""

from lineal._support.text import plain
from lineal.cli import options
from lineal.cli.inputs import open_model
from lineal.cli.outputs import check_output


def export(model_file: options.ModelFile, output: options.Output) -> None:
    """Write a model as one ONNX file, to run without lineal."""
    check_output(output, ".onnx", [model_file])
    from lineal.model.export import export_model

    print(plain(export_model(open_model(model_file), output)))
