"""statsmodels' elastic net as a third opinion, which needs no R."""

import warnings

import numpy as np

from glmnet_bridge.core.arrays import Floats, is_sparse
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.tuning.compare_gaps import coefficient_gap
from glmnet_bridge.tuning.optimality import Terms
from glmnet_bridge.tuning.statsmodels_refit import statsmodels_family

# statsmodels builds a model for each step of each coefficient, on dense rows.
MOST_COLUMNS, MOST_CELLS = 500, 10_000_000
_SWEEPS = 100


def check_statsmodels_can(problem: Problem) -> None:
    rows, columns = problem.x.shape
    limited = np.isfinite(problem.penalty.lower).any() or np.isfinite(problem.penalty.upper).any()
    for is_beyond, what in (
        (problem.family.multivariate or not problem.family.separable, f"family {problem.family}"),
        (limited, "limits on coefficients"),
        (
            columns > MOST_COLUMNS or rows * columns > MOST_CELLS,
            f"more than {MOST_COLUMNS} columns or {MOST_CELLS:,} values (x is {rows:,} × {columns:,})",
        ),
    ):
        if is_beyond:
            raise InputError(
                f"The statsmodels check does not cover {what}. Leave it out; "
                "gb.optimality(fit) checks any fit without R."
            )


def statsmodels_gap(cv: CVFit, problem: Problem) -> float:
    """How far statsmodels moves the coefficients at lambda.min, lambda.1se and the middle of the path.

    It starts from the fit's own coefficients, because from zero its descent takes minutes on correlated
    columns. Only the optimum is a point that it can't improve.
    """
    path, terms = cv.glmnet_fit.path, Terms.of(problem, cv.alpha)
    # The first point of a ridge path is not a solution.
    points = sorted({max(point, 1) for point in (cv.index_min, cv.index_1se, len(path.lambdas) // 2)})
    theirs = path.coefs.copy()
    for point in points[: len(path.lambdas) - 1]:
        theirs[0, :, point] = _descend(problem, terms, path.lambdas[point], path.coefs[0, :, point])
    shift = np.abs(np.append(1, terms.mean) @ (theirs - path.coefs)[0]).max()
    largest = (
        np.abs(np.append(1, terms.mean) @ path.coefs[0]).max()
        + np.abs(path.coefs[0, 1:].T * terms.spread).max()
    )
    return max(coefficient_gap(path.coefs, theirs, terms), float(shift / largest) if shift else 0.0)


def _descend(problem: Problem, terms: Terms, lambda_: float, start: Floats) -> Floats:
    """statsmodels has one mix of the two penalties for all columns, which holds on glmnet's scale."""
    from statsmodels.genmod.generalized_linear_model import GLM

    rows, free, intercept = (
        problem.rows(np.flatnonzero(problem.weights)),
        terms.free,
        problem.settings.intercept,
    )
    centre, scale = terms.mean[free] * intercept, terms.spread[free] ** problem.settings.standardize
    x = (rows.x.toarray() if is_sparse(rows.x) else rows.x)[:, free]  # type: ignore[union-attr]
    lasso, ridge = lambda_ * terms.lasso[free] / scale, lambda_ * terms.ridge[free] / scale**2
    kept = slice(0 if intercept else 1, None)
    model = GLM(
        rows.y[:, 0],
        np.column_stack([np.ones(len(rows.y)), (x - centre) / scale])[:, kept],
        statsmodels_family(problem.family),
        offset=None if rows.offset is None else rows.offset[:, 0],
        var_weights=rows.weights / rows.weights.mean(),
    )
    values = np.append(start[0] + centre @ start[1:][free], start[1:][free] * scale)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        values[kept] = model.fit_regularized(
            alpha=np.append(0, lasso + ridge)[kept],
            # At exactly 0 it switches to a looser optimiser.
            L1_wt=max(lasso.sum() / ((lasso + ridge).sum() or 1), 1e-12),
            start_params=values[kept],
            maxiter=_SWEEPS,
            cnvrg_tol=1e-7 * np.abs(values).max(),
            zero_tol=0,
        ).params
    coefs = np.zeros_like(start)
    coefs[1:][free] = values[1:] / scale
    coefs[0] = values[0] - centre @ coefs[1:][free]
    return coefs
