"""The table of a search."""

from typing import Any

import numpy as np


class CvResults(dict[str, np.ndarray]):
    """Columns with an entry for each value of `reg`, so that `pandas.DataFrame` takes them.

    They are "reg", "mean_accuracy", "std_accuracy", "mean_loss", "split0_accuracy" and so on, and
    "mean_score" if there is a scorer. What was not fitted is NaN. The key "fold_accuracy" gives the splits'
    columns side by side.
    """

    def __init__(self, arrays: Any = ()) -> None:
        super().__init__(arrays)
        if "fold_accuracy" in self:
            self.update({f"split{n}_accuracy": split for n, split in enumerate(self.pop("fold_accuracy").T)})

    @classmethod
    def of(cls, regs: list[float], means: np.ndarray, by_fold: np.ndarray, with_score: bool) -> CvResults:
        accuracy, score, loss = means.T
        spread = by_fold.std(axis=1) if by_fold.size else accuracy
        columns = {"mean_accuracy": accuracy.clip(0, 1), "std_accuracy": spread, "mean_loss": loss.clip(0)}
        extra = {"mean_score": score} if with_score else {}
        return cls({"reg": np.array(regs), **columns, **extra, "fold_accuracy": by_fold})

    def __missing__(self, key: str) -> np.ndarray:
        if key != "fold_accuracy" or not self:
            raise KeyError(key)
        splits = [self[name] for name in self if name.startswith("split")]
        return np.reshape(splits, (len(splits), len(self["reg"]))).T

    def stacked(self) -> dict[str, np.ndarray]:
        """A plain dict with "fold_accuracy" in place of the splits, as files and JSON have it."""
        means = {name: values for name, values in self.items() if not name.startswith("split")}
        return {**means, "fold_accuracy": self["fold_accuracy"]} if self else {}
