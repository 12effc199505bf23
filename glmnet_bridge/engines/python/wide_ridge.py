"""Ridge with more columns than rows, solved in the span of the rows.

The ridge penalty does not change under rotation. So with the penalised columns scaled to Z̃, and
Z̃·Z̃ᵀ = U·Λ·Uᵀ, ridge on the n columns U·√Λ gives θ, and b̃ = Z̃ᵀ·U·θ/√Λ. This holds for every family.
"""

from dataclasses import replace

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.core.threads import in_parallel
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.descent import Descent, Lanes, Sets, descend
from glmnet_bridge.engines.python.matrices import DenseZ
from glmnet_bridge.engines.python.rows import RowObjective, Rows

_MOST_ROWS = 4000


def suits_rotation(rows: Rows, sets: Sets, rules: kernels.Rules) -> bool:
    """Whether it pays, and no limit speaks of the columns as they are."""
    n, penalised = len(rows.y), sets.used & (sets.l2 > 0)
    pays = n <= _MOST_ROWS and penalised.sum(axis=1).min() > 2 * n and n * n < rows.z.values.size
    unbounded = np.isinf([sets.lower[:, 0][penalised], sets.upper[:, 0][penalised]]).all()
    return bool(pays and unbounded and min(rules.pmax, rules.dfmax) >= penalised.shape[1])


class _RotatedObjective(RowObjective):
    """Each training set has columns of its own: `columns` is (sets, P, n)."""

    def __init__(self, rows: Rows, members: Mask, totals: Floats, columns: Floats) -> None:
        super().__init__(replace(rows, z=DenseZ(columns[0].T)), members, totals)
        self._columns, self.sizes = columns, np.sqrt(np.vecdot(columns, columns).max(axis=0))

    def curvature(self, coefs: Floats, sets: Ints) -> tuple[kernels.Curvature, Ints]:
        return super().curvature(coefs, sets)[0]._replace(matrix=self._columns), sets

    def _eta(self, coefs: Floats, sets: Ints, block: slice) -> Floats:
        eta = np.array(
            [lane @ self._columns[index, :, block] for lane, index in zip(coefs, sets, strict=True)]
        )
        return eta if self.rows.offset is None else eta + self.rows.offset[:, block]

    def _gradient(self, slope: Floats, sets: Ints, block: slice) -> Floats:
        return np.array(
            [lane @ self._columns[index, :, block].T for lane, index in zip(slope, sets, strict=True)]
        )


def descend_rotated(
    rows: Rows, sets: Sets, totals: Floats, lambdas: Floats, rules: kernels.Rules, thresh: float
) -> Descent:
    """The ridge path of each of `sets`, whose total weights are `totals` and whose grids are `lambdas`."""
    penalised, trained = sets.used & (sets.l2 > 0), sets.members[:, rows.group]
    kept = np.union1d(0, np.flatnonzero((sets.used & ~penalised).any(axis=0)))
    scales = np.where(penalised, 1 / np.sqrt(np.where(penalised, sets.l2, 1)), 0)
    (count, n), size = trained.shape, rows.z.values.size
    columns = np.zeros((count, len(kept) + trained.sum(axis=1).max(), n))
    columns[:, : len(kept)] = rows.z.columns(kept)
    spans, inverse_values = columns[:, len(kept) :], np.zeros((count, columns.shape[1] - len(kept)))

    def rotate(index: int) -> None:
        train = np.flatnonzero(trained[index])
        values, vectors = np.linalg.eigh(rows.z.row_products(scales[index])[np.ix_(train, train)])
        real = values > 1e-13 * values[-1]
        spans[index][: real.sum(), train] = (vectors[:, real] * np.sqrt(values[real])).T
        inverse_values[index, : real.sum()] = 1 / values[real]

    in_parallel(rotate, range(count), size)
    objective = _RotatedObjective(rows, sets.members, totals, columns)
    lanes = Lanes(np.arange(count), np.zeros(count), lambdas)
    solved = descend(objective, _rotated_sets(sets, kept, inverse_values > 0), lanes, rules, thresh)
    outputs, width, points = sets.start.shape[1], scales.shape[1], lambdas.shape[1]
    coefs = np.empty((count, outputs, width, points))

    def rotate_back(index: int) -> None:
        rotated, used = np.zeros((outputs, columns.shape[1], points)), solved.widths[index]
        rotated[:, solved.columns[index, :used]] = solved.coefs[index, :, :used]
        duals = spans[index].T @ (rotated[:, len(kept) :] * inverse_values[index, :, None])
        for out, dual in zip(coefs[index], duals, strict=True):
            rows.z.scaled_products(np.square(scales[index]), dual, out)
        coefs[index][:, kept] = rotated[:, : len(kept)]

    in_parallel(rotate_back, range(count), size)
    in_order = np.broadcast_to(np.arange(width), (count, width))
    return solved._replace(coefs=coefs, columns=in_order, widths=np.full(count, width))


def _rotated_sets(sets: Sets, kept: Ints, spanning: Mask) -> Sets:
    """`spanning` is (sets, added columns): those that a set has, the others being padding."""

    def extend(by_column: Floats, added: Floats | float) -> Floats:
        added = np.broadcast_to(added, (*by_column.shape[:-1], spanning.shape[1]))
        return np.concatenate([by_column[..., kept], added], axis=-1)

    limits = np.where(spanning, np.inf, 0)[:, None]
    lower, upper, start = extend(sets.lower, -limits), extend(sets.upper, limits), extend(sets.start, 0)
    return replace(sets, l1=extend(sets.l1, 1), l2=extend(sets.l2, 1), lower=lower, upper=upper, start=start)
