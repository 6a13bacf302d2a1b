"""What a comparison found: its figures, its two plain answers, and its tables."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any, Self

import numpy as np

from lineal._support.cells import escaped
from lineal._support.text import plain
from lineal.data.dataset import listed
from lineal.training.compare.draws import Design, Shots
from lineal.training.compare.runs import RunFigures
from lineal.training.compare.statistics import LEVEL, Difference, paired_test

# A gain in a metric from 0 to 1 that is too small to collect twice the images for.
_SMALL_GAIN = 0.02
# A step of the curve says what more images would do if it multiplies them by a factor between these.
_SMALLEST_STEP, _LARGEST_STEP = 1.4, 5
_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {char: f"{{{char}}}" for char in "[]*"}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "†": r"$^\dagger$"}


@dataclass(frozen=True, eq=False)
class Contender:
    """The runs of one choice of features on one data set, at one number of shots."""

    data: str
    features: str
    shots: Shots
    runs: list[RunFigures]
    n_train: int
    n_test: int
    n_classes: int
    tested_on: str

    @classmethod
    def of(cls, data: str, features: str, shots: Shots, design: Design, runs: list[RunFigures]) -> Self:
        draws, n_classes = design.draws[shots], len(design.train.classes)
        n_test = len(np.unique(np.concatenate([draw.test for draw in draws])))
        n_train = round(np.mean([len(draw.train) for draw in draws]))
        return cls(data, features, shots, runs, n_train, n_test, n_classes, design.source)

    def each(self, name: str) -> list[float]:
        """A figure of each run; "score" is the one in the chosen metric."""
        return [float(run.scores[0] if name == "score" else getattr(run, name)) for run in self.runs]

    def mean(self, name: str = "score") -> float:
        return float(np.mean(self.each(name)))

    def std(self, name: str = "score") -> float | None:
        return float(np.std(self.each(name), ddof=1)) if len(self.runs) > 1 else None

    def against(self, other: Contender) -> Difference:
        return paired_test(*(np.array([run.scores for run in entry.runs]) for entry in (self, other)))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`results` has a dict for each data set, choice of features and number of shots."""

    entries: list[Contender]
    scoring: str

    @cached_property
    def by_data(self) -> dict[str, dict[str, list[Contender]]]:
        """For each data set and choice of features, the entries from the fewest shots up."""
        nested: dict[str, dict[str, list[Contender]]] = {}
        for entry in self.entries:
            nested.setdefault(entry.data, {}).setdefault(entry.features, []).append(entry)
        return nested

    def rivals(self, entry: Contender) -> list[Contender]:
        """The entries with the same data and shots, the best first."""
        alike = [other for other in self.entries if (other.data, other.shots) == (entry.data, entry.shots)]
        return sorted(alike, key=lambda other: -other.mean())

    def p_value(self, entry: Contender) -> float | None:
        """Of the paired test against the best of its rivals; None for the best itself."""
        best = self.rivals(entry)[0]
        return None if entry is best else entry.against(best).p_value

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        return [
            {name: getattr(entry, name) for name in ("data", "features", "shots")}
            | {
                "top1": _known(entry.mean("top1")),
                "top1_std": _known(entry.std("top1")),
                "scoring": self.scoring,
            }
            | {
                "score": entry.mean(),
                "score_std": entry.std(),
                "knn": entry.mean("knn"),
                "knn_std": entry.std("knn"),
            }
            | {"best": self.p_value(entry) is None, "p_value": self.p_value(entry), "seeds": len(entry.runs)}
            | {name: getattr(entry, name) for name in ("n_train", "n_test", "tested_on")}
            | {"scores": entry.each("score"), "regs": entry.each("reg")}
            for entry in self.entries
        ]

    @cached_property
    def answers(self) -> dict[str, dict[str, str]]:
        """For each data set, a sentence on "features" and one on "more_images"."""
        answers = {}
        for data, curves in self.by_data.items():
            rivals = self.rivals(next(iter(curves.values()))[-1])
            more = self._more_images(curves[rivals[0].features])
            answers[data] = {"features": self._which_features(rivals), "more_images": more}
        return answers

    def _which_features(self, rivals: list[Contender]) -> str:
        best, *others = rivals
        figure = f"{self.scoring} {self.figure(best.mean())}{'%' * self.in_percent}"
        found = f"{figure} with {best.n_train:,} training images"
        if not others:
            return f"Nothing was compared with {best.features} ({found})."
        if close := [other.features for other in others if other.against(best).p_value >= LEVEL]:
            return f"{best.features} leads ({found}), but these images cannot tell it from {listed(close)}."
        beaten = listed([other.features for other in others])
        return f"{best.features} ({found}). It is clearly ahead of {beaten}."

    def _more_images(self, curve: list[Contender]) -> str:
        most = curve[-1]
        if not (smaller := [entry for entry in curve if _SMALLEST_STEP * entry.n_train <= most.n_train]):
            return "To find out, compare two sizes of training set, such as the shots 50%,all."
        gain, unit = most.against(smaller[-1]), " points" * self.in_percent
        evidence = (
            f"Going from {smaller[-1].n_train:,} to {most.n_train:,} training images changed "
            f"{self.scoring} by {self.figure(gain.mean, '+')}{unit} "
            f"(95% interval {self.figure(gain.low, '+')} to {self.figure(gain.high, '+')})."
        )
        if gain.low > 0 and most.n_train > _LARGEST_STEP * smaller[-1].n_train:
            verdict = "They did so far; add the shots 50% to see whether the gain has levelled off."
        elif gain.low > 0:
            verdict = "Probably, but only a little." if gain.high < _SMALL_GAIN else "Probably."
        else:
            verdict = "Not much." if gain.high < _SMALL_GAIN else "These images cannot tell."
        return f"{verdict} {evidence}"

    @property
    def in_percent(self) -> bool:
        return bool(re.search(r"accuracy|top[15]|f1|precision|recall|jaccard|roc|exact_match", self.scoring))

    def figure(self, value: float, sign: str = "") -> str:
        return f"{100 * value:{sign}.1f}" if self.in_percent else f"{value:{sign}.3f}"

    @property
    def caption(self) -> str:
        text = f"{self.scoring}{' in %' * self.in_percent}: mean ± standard deviation over the seeds."
        if any(len(curves) > 1 for curves in self.by_data.values()):
            text += " † marks the best in a column, and any that a paired test cannot tell from it."
        return text

    def table(self, data: str) -> Iterator[list[str]]:
        """A heading, then for each choice of features its row and the k-NN baseline's."""
        curves = self.by_data[data]
        yield [data, *(_heading(entry.shots) for entry in next(iter(curves.values())))]
        for name, curve in curves.items():
            marks = [" †" * (len(curves) > 1 and _is_near_best(self.p_value(entry))) for entry in curve]
            yield [
                name,
                *(self._cell(entry, "score") + mark for entry, mark in zip(curve, marks, strict=True)),
            ]
            yield [f"{name}, k-NN", *(self._cell(entry, "knn") for entry in curve)]

    def _cell(self, entry: Contender, name: str) -> str:
        spread = entry.std(name)
        return self.figure(entry.mean(name)) + ("" if spread is None else f" ± {self.figure(spread)}")

    def to_json(self) -> dict[str, Any]:
        return {"scoring": self.scoring, "results": self.results, "answers": self.answers}

    def to_csv(self) -> str:
        """`results` without its lists. No name can act as a formula in a spreadsheet."""
        names = [name for name, value in self.results[0].items() if not isinstance(value, list)]
        rows = ([result[name] for name in names] for result in self.results)
        cells = (
            [escaped(plain(value)) if isinstance(value, str) else value for value in row] for row in rows
        )
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([names, *cells])
        return text.getvalue()

    def to_markdown(self) -> str:
        lines = []
        for data in self.by_data:
            heading, *rows = ([_markdown(cell) for cell in row] for row in self.table(data))
            rule = ["---", *["---:"] * (len(heading) - 1)]
            lines += [*(f"| {' | '.join(row)} |" for row in [heading, rule, *rows]), ""]
        return "\n".join([*lines, _markdown(self.caption), ""])

    def to_latex(self) -> str:
        """A `tabular` for each data set, which needs no package."""
        lines = [f"% {plain(self.caption)}"]
        for data in self.by_data:
            cells = [
                [plain(cell).translate(str.maketrans(_LATEX)) for cell in row] for row in self.table(data)
            ]
            heading, *rows = (" & ".join(row) + r" \\" for row in cells)
            lines += [rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}", r"\hline", heading, r"\hline"]
            lines += [*rows, r"\hline", r"\end{tabular}", ""]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        """What a notebook shows. The two classes keep Jupyter from reading a "$" in a name as a formula."""
        tables = (
            "".join(
                "<tr>" + "".join(f"<td>{escape(plain(cell))}" for cell in row) for row in self.table(data)
            )
            for data in self.by_data
        )
        body = "".join(f"<table>{table}</table>" for table in tables)
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}<p>{escape(self.caption)}</p></div>'


def _known(value: float | None) -> float | None:
    return None if value is None or np.isnan(value) else value


def _is_near_best(p_value: float | None) -> bool:
    return p_value is None or p_value >= LEVEL


def _heading(shots: Shots) -> str:
    return shots if isinstance(shots, str) else f"{shots} shot{'s' * (shots > 1)}"


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", escape(plain(text), quote=False))
