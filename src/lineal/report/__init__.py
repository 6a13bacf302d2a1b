"""Pages and figures that show what a model learned.

Names load on first use, as Matplotlib is slow to import.
"""

from typing import TYPE_CHECKING

from lineal.lazy import on_first_use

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
__getattr__, __dir__ = on_first_use(__name__, _HOMES)
