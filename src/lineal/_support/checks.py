"""Refuse a bad setting, and say what it should be."""

import math
from numbers import Integral, Real
from typing import Any

from lineal.errors import LinealError


def require_choice(name: str, value: Any, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise LinealError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def require_number(name: str, value: Any, positive: bool = False) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or value < 0 or (positive and value == 0):
        raise LinealError(
            f"{name} must be a finite number {'above 0' if positive else 'of 0 or more'}, not {value!r}."
        )


def require_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or value < least:
        raise LinealError(f"{name} must be a whole number of {least} or more, not {value!r}.")
