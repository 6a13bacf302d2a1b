"""Wide data under an L2 penalty: the optimal weights lie in the span of the rows, so solve there.

This is the representer theorem (Kimeldorf and Wahba 1971). With `X X' = L L'` for the centred rows, the n
columns of L are features with the same inner products, and so the same optimum and dual variables.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lineal._support.parallel import map_blocks, slices
from lineal.linear.arrays import Array, cast, like, namespace, to_numpy, total
from lineal.linear.objective import Objective
from lineal.linear.precondition.cost_model import pass_cost
from lineal.linear.precondition.spectrum import Spectrum
from lineal.linear.rows.blocks import ArrayRows, add_up
from lineal.linear.solvers import driver
from lineal.linear.solvers.stopping import Goal, Solution, prove

# L and its Gram matrix take 0.6 GB at this size.
_MOST_ROWS = 6000
# What a fit on wide image features usually costs, in passes: with a smooth loss, and with corners.
_USUAL_PASSES, _USUAL_PASSES_WITH_CORNERS = 40, 150


def pays(objective: Objective) -> bool:
    rows, (n, d) = objective.rows, objective.rows.shape
    if not isinstance(rows, ArrayRows) or n > _MOST_ROWS or d < max(2 * n, 1024 / rows.n_classes):
        return False
    passes = (
        _USUAL_PASSES_WITH_CORNERS if objective.loss.box else _USUAL_PASSES
    ) * objective.spectrum.n_fits**0.5
    return n * n * ((2 if objective.loss.box else 1) * d + 3 * n) < passes * pass_cost(rows) * (1 - n / d)


class RowSpace:
    """`reduced` is the same problem on the columns of L."""

    def __init__(self, whole: Objective, tol: float) -> None:
        rows, xp = whole.rows, namespace(whole.rows.template)
        assert isinstance(rows, ArrayRows)
        # Rounding in the Gram matrix reaches a smooth loss's gap only squared, and a hinge's in full.
        dtype: Any = xp.float64 if whole.loss.box or tol < 1e-5 else rows.template.dtype
        self._X, self._centre = rows.X, cast(whole.spectrum.centre, dtype)
        self._parts = slices(rows.shape[1], 2048)
        (gram,) = add_up(map_blocks(self._gram, self._parts, self._X))
        identity = xp.eye(gram.shape[0], dtype=gram.dtype, device=gram.device)
        size = total(gram * identity) + 100 * float(xp.max(gram))
        gram += identity * (max(float(xp.finfo(dtype).eps), 1e-14) * size + 1e-300)
        self._factor = to_numpy(xp.linalg.cholesky(gram))
        reduced = rows.with_features(like(self._factor, rows.template))
        spectrum = Spectrum(reduced, whole.fit_intercept, whole.spectrum.seed, whole.spectrum.n_fits)
        self.reduced = replace(whole, rows=reduced, spectrum=spectrum)

    def _columns(self, part: slice) -> Array:
        return cast(self._X[:, part] - self._centre[part], self._centre.dtype)

    def _gram(self, part: slice) -> tuple[Array]:
        columns = self._columns(part)
        return (columns @ columns.T,)

    def lift(self, solution: Solution, whole: Objective, goal: Goal) -> Solution:
        """The same model on the original features. If it fails its proof there, the solve goes on."""
        from scipy.linalg import solve_triangular

        at = solution.witness
        assert solution.proof is not None and at is not None
        coef, intercept = self.reduced.coefficients(solution.point)
        mix = like(
            solve_triangular(self._factor, coef.T, lower=True, trans="T", check_finite=False).T, self._centre
        )
        coef = np.hstack(list(map_blocks(lambda part: to_numpy(mix @ self._columns(part)), self._parts, mix)))
        point = whole.point(coef, intercept - coef.astype(np.float64) @ to_numpy(self._centre))
        duals = at.objective.rows.gathered(at.scorer.duals)
        proof = prove(whole, point, solution.proof.certificate.objective, duals, goal.tol)
        solution.history.columns["gap"] = [np.nan] * len(solution.history.columns["gap"])
        if proof.certificate.gap <= goal.tol or solution.shortfall:
            return replace(solution, point=point).with_proof(proof)
        start = cast(point, solution.point.dtype)
        return driver.solve(whole.resumed(at.objective.smoothing, duals), start, goal, solution.history)
