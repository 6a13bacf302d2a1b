"""From labelled images to the provably best linear classifier.

Names load on first use, so that `lineal --help` does not pay for NumPy or scikit-learn.
"""

from typing import TYPE_CHECKING

from lineal.lazy import on_first_use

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
    "__version__": "version",
    "check_gradient": "linear.gradient_check",
    "load": "classifier",
    "read_image": "data.decode",
}
__getattr__, __dir__ = on_first_use(__name__, _HOMES)
