"""What the commands read: data, features and models, each with its group of options."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from lineal.cli.options import option
from lineal.cli.outputs import MODEL_SUFFIX
from lineal.errors import LinealError, ModelFileError

if TYPE_CHECKING:
    from lineal.data import Dataset
    from lineal.model.fitted import Model

DATA, FEATURES = "Data", "Features"

Groups = Annotated[
    str | None,
    option(DATA, "COLUMN|folder|none", "What tells which images show one patient, site or object."),
]


@dataclass(frozen=True)
class DataOptions:
    """How to read DATA, where its layout leaves that open."""

    label_column: Annotated[
        str | None,
        option(
            DATA, "C", "The labels: a column's heading or number from 1, or folder, subfolder or filename."
        ),
    ] = None
    images: Annotated[str | None, option(DATA, "FOLDER", "Where the table's images are.")] = None
    multi_label: Annotated[bool, option(DATA, None, "An image may have several labels.", "--multi-label")] = (
        False
    )

    def open(self, source: str, prefix: str = "", **more: Any) -> Dataset:
        """Open `source`, and say on stderr what was understood. `more` goes to `open_data`."""
        from lineal.data import open_data

        dataset = open_data(source, **vars(self), **more)
        print(prefix + "\n".join(dataset.summary), file=sys.stderr)
        return dataset


@dataclass(frozen=True)
class FeatureOptions:
    """The representation. Each field after `features` is a parameter of one, and None unless it was given."""

    features: Annotated[
        str | None,
        option(
            FEATURES,
            "F",
            "dinov2 (the default), dinov2-base, pixels, hog, gist, sift, timm:NAME, hf:NAME or an .onnx "
            "file; a+b joins two.",
        ),
    ] = None
    size: Annotated[
        str | None, option(FEATURES, "N|WxH", "Resize the images to this side, or this width and height.")
    ] = None
    color: Annotated[
        bool | None, option(FEATURES, None, "Use colour, or brightness alone.", "--color/--grey")
    ] = None
    crop: Annotated[
        bool | None,
        option(
            FEATURES,
            None,
            "Resize and crop as the backbone's authors do, in place of showing it the whole picture.",
            "--crop",
        ),
    ] = None
    resize: Annotated[
        int | None, option(FEATURES, "N", "A backbone's shorter side before its crop to --size.")
    ] = None
    pooling: Annotated[
        str | None,
        option(FEATURES, "P", "A backbone's features: its class token, the mean of its patches, or both."),
    ] = None
    layers: Annotated[
        int | None, option(FEATURES, "N", "Join the features of a backbone's last N layers.")
    ] = None
    weights: Annotated[
        str | None,
        option(FEATURES, "FILE", "Weights for a timm architecture, in place of the published ones."),
    ] = None
    precision: Annotated[
        str | None, option(FEATURES, "P", "A backbone's arithmetic: int8, float16 or float32.")
    ] = None
    mean: Annotated[
        str | None, option(FEATURES, "R,G,B", "The means that an .onnx backbone expects removed.")
    ] = None
    std: Annotated[str | None, option(FEATURES, "R,G,B", "What it expects the colours divided by.")] = None

    def files(self) -> list[Path]:
        """The files that these options may name, directly or as the weights in a folder."""
        words = [self.features, *self.features.split("+")] if self.features else []
        words += [self.weights] if self.weights else []
        return [path for word in words for path in (Path(word), Path(word, f"model{MODEL_SUFFIX}"))]

    def chosen(self, data: str, device: str) -> Any:
        """A representation if any of its parameters were given; otherwise its name, or None."""
        from lineal.features.choices import choose_representation, features_for

        parsed = {"size": _size(self.size), "mean": _colours(self.mean), "std": _colours(self.std)}
        given = {name: value for name, value in (vars(self) | parsed).items() if value is not None}
        features = features_for(data, given.pop("features", None))
        return choose_representation(features, device, **given) if given else features


def open_model(path: Path, later: Sequence[str] = (), device: str = "cpu") -> Model:
    """`later` holds the arguments after the model's, where a newcomer may have put it."""
    from lineal.model.file import read_model

    try:
        return read_model(path, device)
    except ModelFileError as error:
        if path.suffix != MODEL_SUFFIX and (found := [name for name in later if name.endswith(MODEL_SUFFIX)]):
            raise ModelFileError(f"The model comes first: put {found[0]} before {path}.") from error
        raise


def _colours(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        red, green, blue = map(float, text.split(",") if "," in text else [text] * 3)
    except ValueError as error:
        raise LinealError(
            f"--mean and --std are one number or three, such as 0.5,0.5,0.5, not {text!r}."
        ) from error
    return red, green, blue


def _size(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+)(?:x(\d+))?", text.lower())):
        raise LinealError(
            f"--size is a number of pixels such as 64, or a width and height such as 64x48, not {text!r}."
        )
    return int(match[1]) if match[2] is None else (int(match[1]), int(match[2]))
