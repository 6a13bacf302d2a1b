"""Pictures and figures as `data:` addresses, so that a page needs no other file."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure
from PIL import Image

from lineal.report.pictures import shrink

# Text stays text, so the browser draws scripts that Matplotlib's font lacks.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "lineal"}


def picture_address(image: Image.Image, most_bytes: int = 100_000) -> str:
    """PNG for tiny images, which the page enlarges, and JPEG for the rest. It is shrunk until it fits."""
    kind, file = "png" if max(image.size) <= 64 else "jpeg", io.BytesIO()
    if max(image.size) <= 16:  # So few pixels read better as squares than as a blur.
        image = image.resize((8 * image.width, 8 * image.height), Image.Resampling.NEAREST)
    image.save(file, kind, quality=75)
    if file.tell() > most_bytes and max(image.size) > 24:
        return picture_address(shrink(image, round(0.8 * max(image.size))), most_bytes)
    return _address(kind, file)


def figure_address(draw: Callable[..., Figure], *arguments: Any) -> str:
    """The figure as SVG, drawn the same whatever the user's Matplotlib settings."""
    file = io.BytesIO()
    with style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        draw(*arguments).savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return _address("svg+xml", file)


def _address(kind: str, file: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
