"""How good a path is, judged from the objective alone and so in the same way for any engine.

With weights u that sum to 1, the objective is

    ½ Σ u · deviance + λ Σⱼ vⱼ [α |sⱼβⱼ| + (1 − α) (sⱼβⱼ)² / (2c)]

where sⱼ is column j's standard deviation (1 without `standardize`), vⱼ its penalty factor scaled to a
mean of 1, and c the standard deviation of y for family "gaussian" and else 1. In a grouped model |·| is
the length of a predictor's row of coefficients.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Mask, Matrix, is_sparse, row_blocks
from glmnet_bridge.core.families.builtin import MultiGaussian
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Path, linear_predictor
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.tuning.conversions import response_scale

# Below this alpha, the first lambda of an automatic grid only labels the null model.
_RIDGE_ALPHA = 1e-3


@dataclass(frozen=True)
class Terms:
    """The objective's constants, for each column.

    Attributes
    ----------
    mean, spread : weighted; the spread of a constant column is 0
    free : whether the column may have a coefficient
    lasso, ridge : the penalty is λ Σ [lasso · |β| + ridge · β² / 2]
    """

    mean: Floats
    spread: Floats
    free: Mask
    lasso: Floats
    ridge: Floats

    @classmethod
    def of(cls, problem: Problem, alpha: float) -> "Terms":
        settings, family = problem.settings, problem.family
        mean, spread = column_moments(problem.x, problem.weights)
        # For a family object, R excludes a constant column, which resets its factor.
        penalty = problem.penalty if family.builtin else problem.penalty.excluding(spread == 0)
        factor, scale = penalty.factor / penalty.factor.mean(), spread if settings.standardize else 1.0
        c = response_scale(family, problem.y, problem.weights, problem.offset, settings.intercept)
        free = (spread > 0) & ~penalty.excluded
        return cls(mean, spread, free, factor * alpha * scale, factor * (1 - alpha) * scale**2 / c)


def optimality(fit: Fit) -> pd.DataFrame:
    """The objective and the optimality residual at each lambda of a fit, from its training data.

    The residual is 0 at the exact optimum. It is the largest slope of the objective that an allowed
    change of one standardised coefficient could descend, as a share of the largest slope at the null
    model. It is NaN at the first point of a ridge path, which is the null model and not a solution.
    """
    problem = fit.training_data("optimality").problem
    measures = {measure.__name__: measure(problem, fit.alpha, fit.path) for measure in (objective, residual)}
    return pd.DataFrame({"lambda": fit.lambdas, **measures})


def objective(problem: Problem, alpha: float, path: Path) -> Floats:
    """(L,)."""
    problem, path = unit_responses(problem, path)
    terms, slopes = Terms.of(problem, alpha), path.coefs[:, 1:]
    likelihood, loss = problem.family.likelihood(problem.y), np.empty(len(path.lambdas))
    for block in row_blocks(len(loss), len(problem.y) * problem.outputs):
        eta = linear_predictor(problem.x, path.coefs[..., block], problem.offset)
        loss[block] = likelihood.deviance(eta, problem.weights) / (2 * problem.weights.sum())
    squares = np.square(slopes).sum(axis=0)
    sizes = np.sqrt(squares) if problem.family.grouped else np.abs(slopes).sum(axis=0)
    return loss + path.lambdas * (terms.lasso @ sizes + terms.ridge @ squares / 2)


def residual(problem: Problem, alpha: float, path: Path) -> Floats:
    """(L,), as `optimality` describes it."""
    problem, path = unit_responses(problem, path)
    terms = Terms.of(problem, alpha)
    spread = np.where(terms.free, terms.spread, np.inf)[:, None]
    gradient = _gradient(problem, terms, path.coefs)
    worst = (_violations(problem, terms, path, gradient[:, 1:]) / spread).max(axis=(0, 1))
    if problem.settings.intercept:
        worst = np.maximum(worst, np.abs(gradient[:, 0]).max(axis=0))
    null = np.zeros_like(path.coefs[..., :1])
    if problem.settings.intercept:
        null[:, 0, 0] = path.coefs[..., 0] @ np.append(1, terms.mean)
    shares = worst / (np.abs(_gradient(problem, terms, null)[:, 1:]) / spread).max()
    shares[~_is_allowed(problem, terms, path.coefs)] = np.inf
    if alpha < _RIDGE_ALPHA and problem.settings.lambdas is None:
        shares[0] = np.nan
    return shares


def _gradient(problem: Problem, terms: Terms, coefs: Floats) -> Floats:
    """The loss's derivatives, shaped as `coefs`, with the intercept (if any) taken at the mean of x."""
    likelihood, gradient = problem.family.likelihood(problem.y), np.empty_like(coefs)
    for block in row_blocks(coefs.shape[-1], len(problem.y) * problem.outputs):
        eta = linear_predictor(problem.x, coefs[..., block], problem.offset)
        by_row = likelihood.loss_and_gradient(eta, problem.weights)[1] / problem.weights.sum()
        gradient[:, 0, block] = by_row.sum(axis=-1).T
        by_column = by_row.reshape(-1, len(problem.y)) @ problem.x
        gradient[:, 1:, block] = by_column.reshape(*eta.shape[:2], -1).transpose(1, 2, 0)
    if problem.settings.intercept:
        gradient[:, 1:] -= gradient[:, :1] * terms.mean[:, None]
    return gradient


def _violations(problem: Problem, terms: Terms, path: Path, gradient: Floats) -> Floats:
    """How far 0 is from each coefficient's (or row's) subgradient, limits included."""
    slopes, lasso = path.coefs[:, 1:], np.outer(terms.lasso, path.lambdas)

    def size(values: Floats) -> Floats:
        return np.linalg.norm(values, axis=0, keepdims=True) if problem.family.grouped else np.abs(values)

    active = size(slopes) > 0
    slope = gradient + np.outer(terms.ridge, path.lambdas) * slopes
    slope += lasso * slopes / np.where(active, size(slopes), 1)
    at_lower = slopes <= problem.penalty.lower[..., None] * (1 - 1e-9)
    at_upper = slopes >= problem.penalty.upper[..., None] * (1 - 1e-9)
    slope[(at_lower & (slope > 0)) | (at_upper & (slope < 0))] = 0
    return np.maximum(size(slope) - lasso * ~active, 0)


def _is_allowed(problem: Problem, terms: Terms, coefs: Floats) -> Mask:
    lower = np.where(terms.free, problem.penalty.lower, 0)[..., None] * (1 + 1e-9)
    upper = np.where(terms.free, problem.penalty.upper, 0)[..., None] * (1 + 1e-9)
    within = ((coefs[:, 1:] >= lower) & (coefs[:, 1:] <= upper)).all(axis=(0, 1))
    return np.asarray(within if problem.settings.intercept else within & ~coefs[:, 0].any(axis=0))


def column_moments(x: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and standard deviation, without a dense copy of x."""
    rows, shares = np.flatnonzero(weights), weights / weights.sum()
    mean = shares @ x
    if is_sparse(x):
        return mean, _sparse_spread(x[rows], shares[rows], mean)
    squares, varies = np.zeros(len(mean)), np.zeros(len(mean), dtype=bool)
    for block in row_blocks(len(rows), len(mean)):
        values = x[rows[block]]
        squares += shares[rows[block]] @ np.square(values - mean)
        varies |= (values != x[rows[0]]).any(axis=0)
    return mean, np.sqrt(squares) * varies


def _sparse_spread(x: Any, shares: Floats, mean: Floats) -> Floats:
    cells, width = x.tocoo(), len(mean)
    weight, has_zeros = shares[cells.row], np.bincount(cells.col, minlength=width) < len(shares)
    of_values = np.bincount(cells.col, weight * np.square(cells.data - mean[cells.col]), width)
    of_zeros = has_zeros * (1 - np.bincount(cells.col, weight, width)) * np.square(mean)
    return np.sqrt(of_values + of_zeros) * (x.max(axis=0) != x.min(axis=0)).toarray().ravel()


def unit_responses(problem: Problem, path: Path) -> tuple[Problem, Path]:
    """With `standardize_response`, the objective is that of responses scaled to unit variance."""
    if problem.family != MultiGaussian(standardize_response=True):
        return problem, path
    y = problem.y if problem.offset is None else problem.y - problem.offset
    spread = column_moments(y, problem.weights)[1]
    limits = {side: getattr(problem.penalty, side) / spread[:, None] for side in ("lower", "upper")}
    penalty = replace(problem.penalty, **limits)
    scaled = replace(problem, y=y / spread, offset=None, family=MultiGaussian(), penalty=penalty)
    return scaled, replace(path, coefs=path.coefs / spread[:, None, None])
