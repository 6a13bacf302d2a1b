"""Make as much flow into each class as out of it, which is what a free bias asks of the dual variables.

A row of class y sends its dual variable `a_j` to class j. Each class gets a *potential* p, and flows are
scaled by about `1 - (p_j - p_y)`. With few classes the potentials come from the K x K matrix of flows. With
many, conjugate gradients find them from the rows, in memory linear in K.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from lineal.linear.arrays import Array, cast, clip_, dot, like, namespace, sum_by_class, total
from lineal.linear.rows.blocks import Block, DualPoint, Rows

# Past this many classes, a matrix of flows takes over 32 MB for each block of rows.
_MOST_FLOW_CLASSES = 2048
# With more classes than this, each of at most so many rows, solving with the matrix outlasts the passes.
_MANY_CLASSES, _FEW_ROWS = 256, 64
_MOST_ROUNDS = 30


def matrix_fits(rows: Rows) -> bool:
    return rows.n_classes <= _MOST_FLOW_CLASSES


def matrix_is_quicker(rows: Rows) -> bool:
    small_classes = rows.n_classes > max(_MANY_CLASSES, rows.shape[0] / _FEW_ROWS)
    return matrix_fits(rows) and not (small_classes and rows.in_memory)


def in_float64(duals: DualPoint, block: Block) -> Array:
    return cast(duals(block), block.weights.dtype)


def by_matrix(rows: Rows, duals: DualPoint) -> DualPoint:
    """No dual variable grows."""
    (flows,) = rows.sum(partial(_flows, duals))
    return partial(_scaled_by_class, duals, balance_flows(flows))


def _flows(duals: DualPoint, block: Block) -> tuple[Array]:
    """Entry (j, y): the weighted dual variables on class j of the rows of class y."""
    values = in_float64(duals, block)
    return (sum_by_class(values, block.labels, block.weights, values.shape[0]),)


def _scaled_by_class(duals: DualPoint, factors: Array, block: Block) -> Array:
    scaled = namespace(factors).take(factors, block.labels, axis=1)
    scaled *= in_float64(duals, block)
    return scaled


def balance_flows(flows: Array) -> Array:
    """Factors in [0, 1], as near 1 as may be, that make each row of `flows` sum to the same as its column.

    The nearest such factors are `1 - clip(p_j - p_y, 0, 1)` for potentials p, which Newton's method finds.
    """
    xp = namespace(flows)
    identity = xp.eye(flows.shape[0], dtype=flows.dtype, device=flows.device)
    through = xp.sum(flows, axis=0) + xp.sum(flows, axis=1) + 1e-300
    potential = xp.zeros_like(through)
    for _ in range(30):
        rise = potential[:, None] - potential
        factors = clip_(1 - rise, 0.0, 1.0)
        kept = flows * factors
        surplus = xp.sum(kept, axis=1) - xp.sum(kept, axis=0)
        if total(abs(surplus)) <= 1e-14 * total(through):
            return factors
        links = flows * cast((rise >= 0) & (rise < 1), flows.dtype)
        links = links + links.T
        potential += xp.linalg.solve(identity * (xp.sum(links, axis=1) + 1e-9 * through) - links, surplus)
    # Equal flows both ways between each two classes are balanced too, though further from optimal.
    return xp.minimum(flows, flows.T) / clip_(flows + 0, 1e-300)


def by_rows(rows: Rows, duals: DualPoint, allowance: float, probabilities: bool = False) -> DualPoint:
    """Potentials remove the imbalance but for an `allowance`, and new flows remove that.

    No dual variable ends above 1 that began at or below it. With `probabilities`, nor does any row's sum.
    """
    xp = namespace(rows.template)
    if rows.absent.any():
        duals = partial(_masked, duals, like(~rows.absent[:, None], rows.template))
    inflow, outflow = rows.sum(partial(_in_and_out, duals))
    shift = partial(_Shift, duals, probabilities)
    potential = _conjugate_gradients(
        lambda p: p * inflow - rows.sum(shift(p).response)[0], inflow - outflow, inflow + outflow, allowance
    )
    shifted = shift(clip_(potential, -0.5, 0.5))
    inflow, outflow = rows.sum(partial(_in_and_out, shifted))
    # The rows of each class with a surplus send it to the classes with a deficit.
    masses = like(rows.class_shares() + 1e-300, inflow)
    sent, deficit = clip_(inflow - outflow, 0.0) / masses, clip_(outflow - inflow, 0.0)
    growth = 0.0 if probabilities else float(xp.max(shifted.potential) - xp.min(shifted.potential))
    scale = 1 / (1 + growth + float(xp.max(sent)))
    return partial(_with_new_flows, shifted, sent, deficit / (total(deficit) or 1.0), scale)


def within_simplex(duals: DualPoint, block: Block) -> Array:
    values = in_float64(duals, block)
    return values * (1 / clip_(namespace(values).sum(values, axis=0), 1.0))


def _masked(duals: DualPoint, mask: Array, block: Block) -> Array:
    values = duals(block)
    return values * cast(mask, values.dtype)


def _by_label(per_row: Array, block: Block, n_classes: int) -> Array:
    column = cast(per_row[None, :], block.weights.dtype)
    return sum_by_class(column, block.labels, block.weights, n_classes)[0, :]


def _in_and_out(duals: DualPoint, block: Block) -> tuple[Array, Array]:
    values = duals(block)
    sums = namespace(values).sum(values, axis=0)
    return values @ cast(block.weights, values.dtype), _by_label(sums, block, values.shape[0])


@dataclass(frozen=True)
class _Shift:
    """The dual variables times `1 - p_j + level`.

    A row's level is its own class's potential or, with `probabilities`, the mean potential under them.
    """

    duals: DualPoint
    probabilities: bool
    potential: Array

    def _levels(self, values: Array, block: Block) -> tuple[Array, Array]:
        """Each row's level, and the change in the sum of its dual variables."""
        xp, potential = namespace(values), cast(self.potential, values.dtype)
        sums, weighted = xp.sum(values, axis=0), potential @ values
        levels = xp.take(potential, block.labels)
        if self.probabilities:
            levels = weighted + (1 - sums) * levels
        return levels, sums * levels - weighted

    def response(self, block: Block) -> tuple[Array]:
        """The change in each class's surplus, apart from `-p inflow`."""
        values = self.duals(block)
        levels, changes = self._levels(values, block)
        raised = cast(values @ block.weighted(levels), block.weights.dtype)
        return (raised - _by_label(changes, block, values.shape[0]),)

    def _unbounded(self, block: Block) -> Array:
        values = self.duals(block)
        shifted = namespace(values).zeros_like(values, dtype=block.weights.dtype)
        shifted += cast(self._levels(values, block)[0], shifted.dtype)
        shifted += 1 - self.potential[:, None]
        shifted *= cast(values, shifted.dtype)
        return clip_(shifted, 0.0)

    def __call__(self, block: Block) -> Array:
        return within_simplex(self._unbounded, block) if self.probabilities else self._unbounded(block)


def _conjugate_gradients(
    times: Callable[[Array], Array], residual: Array, diagonal: Array, allowance: float
) -> Array:
    """Solve `times(x) = residual`, until what is left adds up to the allowance."""
    xp, diagonal = namespace(residual), diagonal + 1e-300
    solution, direction, last = xp.zeros_like(residual), xp.zeros_like(residual), 1.0
    for _ in range(_MOST_ROUNDS):
        if total(abs(residual)) <= allowance:
            break
        size = dot(residual, residual / diagonal)
        direction, last = residual / diagonal + size / last * direction, size
        image = times(direction)
        if not (curvature := dot(direction, image)) > 1e-6 * size:
            break
        solution, residual = solution + size / curvature * direction, residual - size / curvature * image
    return solution


def _with_new_flows(shifted: _Shift, sent: Array, shares: Array, scale: float, block: Block) -> Array:
    values = shifted(block)
    values += (namespace(sent).take(sent, block.labels)[:, None] * shares).T
    values *= scale
    return values
