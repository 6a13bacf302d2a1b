"""Wide data under an L2 penalty: the optimal weights lie in the span of the rows, so solve there.

With `X X' = L L'` for the centred rows, the n columns of L are features with the same inner products, and so
the same optimum. The small ridge added before factorising can only lower the dual, so a bound stays a bound.
"""

from dataclasses import replace

import numpy as np

from lineal._support.parallel import map_blocks, slices
from lineal.linear.budget import Budget
from lineal.linear.certificate import relative_gap
from lineal.linear.geometry import Geometry
from lineal.linear.losses import MarginLoss
from lineal.linear.path import Fit, Path
from lineal.linear.rows.arrays import Array, cast, inverse_cholesky, like, namespace, to_numpy, total
from lineal.linear.rows.blocks import ArrayRows, Rows, add_up
from lineal.linear.settings import Settings

_MOST_ROWS = 3000


def _pays(geometry: Geometry, n_classes: int, settings: Settings, fits: int) -> bool:
    n, d = geometry.rows.shape
    if settings.penalty != "l2" or settings.solver != "auto" or not isinstance(geometry.rows, ArrayRows):
        return False
    passes = (150 if isinstance(settings.loss, MarginLoss) else 40) * (1 + fits / 3)
    saved = passes * Budget(geometry, n_classes, 4, False).one_pass * (1 - n / d)
    return (
        n <= _MOST_ROWS * (1 if fits == 1 else 2)
        and d >= max(2 * n, 1024 / n_classes)
        and n * n * (3 * d + 10 * n) < saved
    )


class Shortcut:
    """A path for so many fits on the rows, in their span if that pays. `rows` and `path` are then there."""

    def __init__(self, rows: Rows, n_classes: int, settings: Settings, fits: int) -> None:
        self._original = Path(rows, n_classes, settings)
        geometry = self._original.objective.geometry
        self._span = _Span(geometry) if _pays(geometry, n_classes, settings, fits) else None
        self.rows = self._span.rows if self._span else rows
        self.path = Path(self.rows, n_classes, settings) if self._span else self._original

    def fit(self, reg: float) -> Fit:
        """A fit on the original features."""
        fit = self.path.fit(reg)
        return self._span.lift(fit, self._original, reg) if self._span else fit


class _Span:
    def __init__(self, geometry: Geometry) -> None:
        rows = geometry.rows
        assert isinstance(rows, ArrayRows)
        self._X, self._centre = rows.X, geometry.centre
        self._parts = slices(rows.shape[1], 2048)
        (gram,) = add_up(map_blocks(self._gram, self._parts, self._X))
        identity = namespace(gram).eye(gram.shape[0], dtype=gram.dtype, device=gram.device)
        gram += identity * (1e-14 * total(gram * identity) + 1e-300)
        self._inverse = inverse_cholesky(gram)
        self.rows = ArrayRows(cast(gram @ self._inverse.T, rows.template.dtype), rows.labels, rows.weights)

    def _columns(self, part: slice) -> Array:
        return self._X[:, part] - self._centre[part]

    def _gram(self, part: slice) -> tuple[Array]:
        columns = self._columns(part)
        return (columns @ columns.T,)

    def lift(self, fit: Fit, original: Path, reg: float) -> Fit:
        """The same model on the original features, with its objective measured there."""
        mix = like(fit.weights, self._inverse) @ self._inverse
        weights = np.hstack(
            list(map_blocks(lambda part: to_numpy(mix @ self._columns(part)), self._parts, mix))
        )
        bias = fit.bias - weights @ to_numpy(self._centre)
        original.start_from(weights, bias)
        value = original.value_at_start(reg)
        gap = relative_gap(value, fit.objective * (1 - fit.gap))
        if gap > original.settings.tol and not fit.shortfall:
            return original.fit(reg)
        return replace(
            fit,
            weights=weights,
            bias=bias - bias.mean() * original.settings.fit_intercept,
            objective=value,
            gap=gap,
        )
