"""From labelled images to the provably best linear classifier.

Names load on first use, so that `lineal --help` does not pay for NumPy or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lineal import features, losses, preprocessing
    from lineal.classifier import ImageClassifier, load
    from lineal.data.decode import read_image
    from lineal.errors import LinealError, LinealWarning
    from lineal.linear.cross_validated import LinearClassifierCV
    from lineal.linear.estimators import LinearClassifier
    from lineal.linear.gradient_check import check_gradient

__all__ = [
    "ImageClassifier",
    "LinealError",
    "LinealWarning",
    "LinearClassifier",
    "LinearClassifierCV",
    "check_gradient",
    "features",
    "load",
    "losses",
    "preprocessing",
    "read_image",
]

_HOMES = {
    "ImageClassifier": "classifier",
    "LinealError": "errors",
    "LinealWarning": "errors",
    "LinearClassifier": "linear.estimators",
    "LinearClassifierCV": "linear.cross_validated",
    "check_gradient": "linear.gradient_check",
    "load": "classifier",
    "read_image": "data.decode",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"lineal.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"lineal.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("lineal")
    raise AttributeError(f"module 'lineal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
