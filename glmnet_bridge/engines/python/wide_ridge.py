"""Ridge with more columns than rows, solved in the span of the rows.

The ridge penalty does not change under rotation. So with the penalised columns scaled to Z̃, and
Z̃·Z̃ᵀ = U·Λ·Uᵀ, ridge on the n columns U·√Λ gives θ, and b̃ = Z̃ᵀ·U·θ/√Λ. This holds for every family.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.engines.python.descent import Descent, Lanes, Sets
from glmnet_bridge.engines.python.matrices import DenseZ
from glmnet_bridge.engines.python.rows import RowObjective, Rows

_MOST_ROWS = 4000


def suits_rotation(rows: Rows, sets: Sets) -> bool:
    n, penalised = len(rows.y), sets.used & (sets.l2 > 0)
    unlimited = np.isinf(sets.lower[:, 0][penalised]).all() and np.isinf(sets.upper[:, 0][penalised]).all()
    return bool(
        unlimited and n <= _MOST_ROWS and penalised.sum(axis=1).min() > 2 * n and n * n < rows.z.values.size
    )


def descend_rotated(
    rows: Rows,
    sets: Sets,
    total: Floats,
    lambdas: Floats,
    descend: Callable[[RowObjective, Sets, Lanes], Descent],
) -> Descent:
    """The ridge path of the one training set in `sets`, whose total weight is `total`."""
    used = sets.used[0]
    penalised = used & (sets.l2[0] > 0)
    kept = np.union1d(0, np.flatnonzero(used & ~penalised))
    train = np.flatnonzero(sets.members[0][rows.group])
    scale = np.where(penalised, 1 / np.sqrt(np.where(penalised, sets.l2[0], 1)), 0)
    kernel = rows.z.row_products(scale)[np.ix_(train, train)]
    values, vectors = np.linalg.eigh(kernel)
    real = values > 1e-13 * values[-1]
    roots, vectors = np.sqrt(values[real]), vectors[:, real]

    def extend(by_column: Floats, value: float) -> Floats:
        return np.concatenate(
            [by_column[..., kept], np.full((*by_column.shape[:-1], len(roots)), value)], axis=-1
        )

    rotated_rows = replace(
        rows,
        z=DenseZ(np.asfortranarray(np.hstack([rows.z.columns(kept).T[train], vectors * roots]))),
        y=rows.y[train],
        offset=None if rows.offset is None else rows.offset[:, train],
        weights=rows.weights[train],
        group=rows.group[train],
    )
    limits = {"lower": extend(sets.lower, -np.inf), "upper": extend(sets.upper, np.inf)}
    rotated_sets = replace(
        sets, l1=extend(sets.l1, 1), l2=extend(sets.l2, 1), start=extend(sets.start, 0), **limits
    )
    lane = Lanes(np.zeros(1, dtype=np.intp), np.zeros(1), lambdas[None])
    solved = descend(RowObjective(rotated_rows, sets.members, total), rotated_sets, lane)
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
