"""Pages and figures that show what a model learned.

Names load on first use, as Matplotlib is slow to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lineal.report import figures
    from lineal.report.explorer import write_explorer
    from lineal.report.page import write_report
    from lineal.report.robustness import measure_robustness
    from lineal.report.suspects import find_suspects

__all__ = ["figures", "find_suspects", "measure_robustness", "write_explorer", "write_report"]

_HOMES = {
    "find_suspects": "suspects",
    "measure_robustness": "robustness",
    "write_explorer": "explorer",
    "write_report": "page",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
