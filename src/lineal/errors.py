"""What lineal raises and warns about. Each message names the cause and, where there is one, the remedy."""

import warnings
from importlib import import_module
from types import ModuleType


class LinealError(ValueError):
    """A mistake that the user can put right. The command prints it without a traceback."""


class DataError(LinealError):
    """Images, labels or features that cannot be used."""


class ModelFileError(LinealError):
    """A model file that is damaged, foreign or too new."""


class LinealWarning(UserWarning):
    """Something about the data or the result that the user should know."""


def warn(message: str) -> None:
    warnings.warn(message, LinealWarning, stacklevel=3)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or name the extra that provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LinealError(
            f"{purpose} needs lineal's [{extra}] extra ({error}). "
            f'In a clone of lineal, run: pip install ".[{extra}]"'
        ) from error
