"""Ridge with more columns than rows, solved in the span of the rows.

The ridge penalty does not change under rotation. So with the penalised columns scaled to Z̃, and
Z̃·Z̃ᵀ = U·Λ·Uᵀ, ridge on the n columns U·√Λ gives θ, and b̃ = Z̃ᵀ·U·θ/√Λ. This holds for every family.
"""

from dataclasses import replace

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints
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


def descend_rotated(
    rows: Rows, sets: Sets, total: Floats, lambdas: Floats, rules: kernels.Rules, thresh: float
) -> Descent:
    """The ridge path of the one training set in `sets`, whose total weight is `total`."""
    penalised = sets.used[0] & (sets.l2[0] > 0)
    kept = np.union1d(0, np.flatnonzero(sets.used[0] & ~penalised))
    train = np.flatnonzero(sets.members[0][rows.group])
    scale = np.where(penalised, 1 / np.sqrt(np.where(penalised, sets.l2[0], 1)), 0)
    values, vectors = np.linalg.eigh(rows.z.row_products(scale)[np.ix_(train, train)])
    real = values > 1e-13 * values[-1]
    roots, vectors = np.sqrt(values[real]), vectors[:, real]

    z = np.asfortranarray(np.hstack([rows.z.columns(kept).T[train], vectors * roots]))
    objective = RowObjective(_with_columns(rows, train, DenseZ(z)), sets.members, total)
    lane = Lanes(np.zeros(1, dtype=np.intp), np.zeros(1), lambdas[None])
    solved = descend(objective, _rotated_sets(sets, kept, len(roots)), lane, rules, thresh)

    rotated = np.zeros((*solved.last.shape[1:], len(lambdas)))
    rotated[:, solved.columns[0]] = solved.coefs[0]
    duals = np.zeros((len(rows.y), len(rotated), len(lambdas)))
    duals[train] = np.tensordot(vectors / roots, rotated[:, len(kept) :], (1, 1))
    coefs = (rows.z.values.T @ duals.reshape(len(duals), -1)).reshape(-1, *duals.shape[1:]).swapaxes(0, 1)
    coefs *= np.square(scale)[:, None]
    coefs[:, kept] = rotated[:, : len(kept)]
    return solved._replace(
        coefs=coefs[None], columns=np.arange(len(scale))[None], widths=np.array([len(scale)])
    )


def _with_columns(rows: Rows, train: Ints, z: DenseZ) -> Rows:
    offset = None if rows.offset is None else rows.offset[:, train]
    return replace(
        rows, z=z, y=rows.y[train], offset=offset, weights=rows.weights[train], group=rows.group[train]
    )


def _rotated_sets(sets: Sets, kept: Ints, added: int) -> Sets:
    def extend(by_column: Floats, value: float) -> Floats:
        return np.concatenate([by_column[..., kept], np.full((*by_column.shape[:-1], added), value)], axis=-1)

    lower, upper, start = extend(sets.lower, -np.inf), extend(sets.upper, np.inf), extend(sets.start, 0)
    return replace(sets, l1=extend(sets.l1, 1), l2=extend(sets.l2, 1), lower=lower, upper=upper, start=start)
