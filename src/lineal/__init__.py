"""From labelled images to the provably best linear classifier.

The names in `__init__.pyi` load on first use, so that `lineal --help` does not pay for NumPy.
"""

import sys
import warnings

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if sys.platform == "darwin":
    # On M4 processors, Apple's Accelerate raises floating-point flags in products that are correct.
    warnings.filterwarnings("ignore", ".* encountered in matmul", RuntimeWarning, r"lineal\.")
