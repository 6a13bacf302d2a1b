"""The arguments and options of the commands, and the parsing of their values."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import lineal
from lineal.errors import LinealError


def _option(panel: str | None, metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    # Without a metavar, Typer shows a flag as if it took a value.
    return Option(*names, metavar=metavar or " ", help=text, rich_help_panel=panel, **more)


_FEATURES, _CLASSIFIER, _VALIDATION, _TEXTBOOK = "Features", "Classifier", "Validation", "Textbook solvers"

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A folder of class folders, or of train/, val/ and test/; a CSV of paths and labels; saved "
        "features (.npz, or a folder of .npy); CIFAR or MNIST files; or digits, mnist, fashion-mnist, "
        "cifar10, cifar100.",
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file from lineal train.")]
Paths = Annotated[
    list[str], Argument(metavar="PATH", help="Images, folders of images, or one set of saved features.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print("lineal", lineal.__version__)
        raise Exit


Version = Annotated[bool, _option(None, None, "Show the version.", "--version", callback=_show_version)]
ModelOutput = Annotated[
    Path | None,
    _option(
        None, "MODEL", "Where to save. Default: model.safetensors, numbered if that exists.", "--output", "-o"
    ),
]
Output = Annotated[Path, _option(None, "FILE", "Where to write.", "--output", "-o")]
Report = Annotated[Path | None, _option(None, "FILE.html", "Also write a report to open in a browser.")]
Json = Annotated[bool, _option(None, None, "Print JSON.", "--json")]
Csv = Annotated[bool, _option(None, None, "Print CSV.", "--csv")]
Top = Annotated[int, _option(None, "K", "How many classes to give for each image.", min=1)]
Device = Annotated[str, _option(None, "D", "cpu, cuda or cuda:N.")]
Scheduler = Annotated[str | None, _option(None, "ADDRESS", "Run on the Dask cluster at this address.")]
NoCache = Annotated[bool, _option(None, None, "Neither read nor write the feature cache.", "--no-cache")]
Clear = Annotated[bool, _option(None, None, "Delete the cached features.", "--clear")]
Float16 = Annotated[bool, _option(_FEATURES, None, "Store half-size numbers.", "--float16")]

Features = Annotated[
    str | None,
    _option(
        _FEATURES,
        "F",
        "dinov2 (the default), dinov2-base, pixels, hog, gist, sift, timm:NAME or an .onnx file; "
        "a+b joins two.",
    ),
]
Size = Annotated[
    str | None, _option(_FEATURES, "N|WxH", "Resize the images to this side, or this width and height.")
]
Color = Annotated[bool | None, _option(_FEATURES, None, "Use colour, or brightness alone.", "--color/--grey")]
Precision = Annotated[str | None, _option(_FEATURES, "P", "A backbone's arithmetic: int8 or float32.")]
Resize = Annotated[
    int | None, _option(_FEATURES, "N", "A backbone's shorter side before its crop to --size.")
]
Mean = Annotated[str | None, _option(_FEATURES, "R,G,B", "The means that an .onnx backbone expects removed.")]
Std = Annotated[str | None, _option(_FEATURES, "R,G,B", "What it expects the colours divided by.")]
Preprocess = Annotated[
    str | None,
    _option(
        _FEATURES,
        "P",
        "none, center, minmax, mean-normalize, standardize, decorrelate or whiten. Default: center.",
    ),
]
Components = Annotated[int | None, _option(_FEATURES, "K", "Axes kept by decorrelate and whiten.", min=1)]

Loss = Annotated[str, _option(_CLASSIFIER, "L", "softmax, hinge or squared-hinge.")]
Penalty = Annotated[str, _option(_CLASSIFIER, "P", "l2, l1 or elastic-net.")]
Reg = Annotated[str, _option(_CLASSIFIER, "auto|NUMBER", "The penalty's strength.")]
Beta = Annotated[float, _option(_CLASSIFIER, "B", "The weight of the squares in elastic-net.")]
ClassWeight = Annotated[str | None, _option(_CLASSIFIER, "W", "balanced, or weights such as cat=2,dog=0.5.")]
Solver = Annotated[str, _option(_CLASSIFIER, "S", "auto (exact), or the textbook gd, sgd or minibatch.")]

Val = Annotated[str | None, _option(_VALIDATION, "DATA|FRACTION", "Choose reg on these, in place of folds.")]
Test = Annotated[str | None, _option(_VALIDATION, "DATA|FRACTION", "Measure the final model on these.")]
Folds = Annotated[
    int | None, _option(_VALIDATION, "K", "Cross-validation folds: 5 unless given; 0 for none.")
]
Repeats = Annotated[int, _option(_VALIDATION, "R", "Times to reshuffle and repeat the folds.")]
Protocol = Annotated[str | None, _option(_VALIDATION, "P", "Choose reg as a paper did: clip or dinov2.")]
Seed = Annotated[int, _option(_VALIDATION, "N", "The same seed gives the same model.", min=0)]

LearningRate = Annotated[
    float | None, _option(_TEXTBOOK, "A", "The step size. Default: from the data's scale.")
]
BatchSize = Annotated[int, _option(_TEXTBOOK, "M", "Images in a step of minibatch.")]
Epochs = Annotated[int, _option(_TEXTBOOK, "E", "Passes over the images.")]


def number_or_text(text: str | None) -> Any:
    """A number if `text` reads as one."""
    try:
        return text and float(text)
    except ValueError:
        return text


def data_or_fraction(text: str | None) -> Any:
    """A path that exists comes first; otherwise 0.2 and 20% are both a fifth."""
    if not text or Path(text).exists():
        return text
    return float(text[:-1]) / 100 if re.fullmatch(r"\d+%", text) else number_or_text(text)


def feature_settings(size: str | None, mean: str | None, std: str | None, **others: Any) -> dict[str, Any]:
    """The settings for a representation that the user gave."""
    parsed = {"size": _parse_size(size), "mean": _parse_colours(mean), "std": _parse_colours(std)}
    return {name: value for name, value in (parsed | others).items() if value is not None}


def _parse_colours(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        red, green, blue = map(float, text.split(",") if "," in text else [text] * 3)
    except ValueError as error:
        raise LinealError(
            f"--mean and --std are one number or three, such as 0.5,0.5,0.5, not {text!r}."
        ) from error
    return red, green, blue


def _parse_size(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+)(?:x(\d+))?", text.lower())):
        raise LinealError(
            f"--size is a number of pixels such as 64, or a width and height such as 64x48, not {text!r}."
        )
    return int(match[1]) if match[2] is None else (int(match[1]), int(match[2]))


def parse_class_weight(text: str | None) -> str | dict[str, float] | None:
    if text is None or text == "balanced":
        return text
    try:
        pairs = (pair.rsplit("=", 1) for pair in text.split(","))
        return {name.strip(): float(weight) for name, weight in pairs}
    except ValueError as error:
        raise LinealError(
            f"--class-weight is balanced, or weights such as cat=2,dog=0.5, not {text!r}."
        ) from error
