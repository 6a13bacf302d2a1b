"""Import scikit-learn in half the time."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# `sklearn.base` imports these for functions that most commands never call.
_SELDOM_USED = "scipy.stats", "pandas"


class _StandIn(ModuleType):
    """Passes for a module, and imports the real one when anything is asked of it."""

    def __getattr__(self, name: str) -> Any:
        self.leave()
        return getattr(import_module(self.__name__), name)

    def leave(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def import_sklearn() -> None:
    """Only the command does this, as it has its process to itself and no other thread is importing."""
    stand_ins = {name: _StandIn(name) for name in _SELDOM_USED if name not in sys.modules and find_spec(name)}
    sys.modules.update(stand_ins)
    try:
        import_module("sklearn.base")
    finally:
        for stand_in in stand_ins.values():
            stand_in.leave()
