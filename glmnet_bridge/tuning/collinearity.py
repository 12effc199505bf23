"""How far each predictor is explained by the others."""

from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Matrix, is_sparse
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.data.design import Design, fingerprint, refuse_missing
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.tuning.sweep import Sweep

_MOST_COLUMNS = 5_000
# Below this, an eigenvalue of the correlations, or a column's share in its direction, is rounding.
_ZERO = 1e-12


def collinearity(x: Any) -> pd.DataFrame:
    """A row for each coded column, the most collinear first. Rows count equally.

    Parameters
    ----------
    x : predictors as in `glmnet`, with at most 5,000 coded columns; or a fit or sweep, for its own

    Returns
    -------
    `vif` is 1 / (1 − `r_squared`) of the column's regression on all others: infinite if they give it
    exactly, and NaN if it is constant. `closest` is the column it is most correlated with, at `correlation`.
    """
    matrix, names = _columns(x)
    if not 2 <= len(names) <= _MOST_COLUMNS or matrix.shape[0] < 2:
        raise InputError(
            f"collinearity needs two rows and from 2 to {_MOST_COLUMNS:,} columns; x has the shape "
            f"{matrix.shape} once it is coded. Pass the columns of interest."
        )
    products = _centred_products(matrix)
    varies = np.flatnonzero(products.diagonal() > 0)
    lengths = np.sqrt(products.diagonal()[varies])
    correlations = products[np.ix_(varies, varies)] / np.outer(lengths, lengths)
    values, vectors = np.linalg.eigh(correlations)
    shares, null = np.square(vectors), values < _ZERO * len(values)
    vif = np.where(shares[:, null].sum(axis=1) > _ZERO, np.inf, shares[:, ~null] @ (1 / values[~null]))
    table = pd.DataFrame({"vif": vif, "r_squared": 1 - 1 / vif}, index=names[varies])
    if len(varies) > 1:
        closest = (np.abs(correlations) - 2 * np.eye(len(varies))).argmax(axis=1)
        table["closest"] = names[varies][closest]
        table["correlation"] = correlations[np.arange(len(varies)), closest]
    table = table.reindex(index=names, columns=["vif", "r_squared", "closest", "correlation"])
    return table.sort_values("vif", ascending=False, kind="stable").rename_axis("predictor")


def _columns(x: Any) -> tuple[Matrix, pd.Index]:
    if isinstance(x, Sweep):
        x = x.best_fit
    if isinstance(x, CVFit):
        x = x.glmnet_fit
    if isinstance(x, Fit):
        return x.training_data("collinearity").problem.x, pd.Index(x.feature_names)
    design = Design.learn(x)
    matrix = design.transform(x)
    refuse_missing(matrix, fingerprint(matrix), design, x)
    return matrix, pd.Index(design.names)


def _centred_products(x: Any) -> Floats:
    if is_sparse(x):
        mean, varies = x.mean(axis=0), (x.max(axis=0) != x.min(axis=0)).toarray().ravel()
        return ((x.T @ x).toarray() - x.shape[0] * np.outer(mean, mean)) * np.outer(varies, varies)
    # Taking off a row first leaves a constant column exactly 0.
    centred = x - x[0]
    centred -= centred.mean(axis=0)
    return centred.T @ centred
