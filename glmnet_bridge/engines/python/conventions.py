"""R's conventions, as the solver's inputs: penalty weights, limits, the lambda grid and the end of a path."""

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.core.families.builtin import Gaussian, Multinomial
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.moments import Moments

# R starts the grid of a smaller alpha where it would start for this one.
_SMALLEST_GRID_ALPHA = 1e-3


def left_out(problem: Problem, moments: Moments) -> Mask:
    """(sets, p): the columns that are excluded, or constant on a training set."""
    return (moments.variance[:, : len(problem.penalty.factor)] == 0) | problem.penalty.excluded


def penalty_weights(problem: Problem, moments: Moments) -> tuple[Floats, Floats]:
    """`Sets.l1` and `l2`."""
    settings, variance, p = problem.settings, moments.variance, len(problem.penalty.factor)
    # For a family object, R treats a constant column as excluded, which resets its factor.
    factor = np.where(left_out(problem, moments) & (not problem.family.builtin), 1.0, problem.penalty.factor)
    factor *= p / np.maximum(factor.sum(axis=1, keepdims=True), 1e-300)
    l1, l2 = np.zeros((2, len(variance), 1 + p))
    l2[:, 1:] = factor * variance[:, :p] if settings.standardize else factor
    l1[:, 1:] = np.sqrt(factor * l2[:, 1:])
    if type(problem.family) is Gaussian:
        # R standardises y for this family alone, which rescales the ridge term.
        l2 /= np.sqrt(variance[:, p:] + (0 if settings.intercept else moments.mean[:, p:] ** 2))
    return l1, l2


def limits(problem: Problem, moments: Moments, l1: Floats, intercept: bool) -> tuple[Floats, Floats]:
    """`Sets.lower` and `upper`."""
    unused = left_out(problem, moments)[:, None]
    bounds = np.zeros((2, len(l1), problem.outputs, l1.shape[1]))
    lower, upper = bounds
    lower[..., 1:] = np.where(unused, 0, problem.penalty.lower)
    upper[..., 1:] = np.where(unused, 0, problem.penalty.upper)
    if intercept:
        lower[..., 0], upper[..., 0] = -np.inf, np.inf
    if isinstance(problem.family, Multinomial):
        # Where nothing fixes a column's level across classes, the last class is the reference.
        bounds[:, :, -1][:, (l1 == 0) & np.isinf(bounds[:, :, -1]).all(axis=0)] = 0
    return lower, upper


def plain_rules(problem: Problem) -> kernels.Rules:
    """Rules under which a path has no early end."""
    return kernels.Rules(problem.outputs, problem.family.grouped, problem.settings.maxit)


def path_rules(problem: Problem) -> kernels.Rules:
    family, penalty, settings = problem.family, problem.penalty, problem.settings
    dfmax = kernels.NO_LIMIT if settings.dfmax is None else settings.dfmax
    rules = plain_rules(problem)._replace(pmax=settings.pmax or min(2 * dfmax + 20, kernels.NO_LIMIT))
    if settings.lambdas is not None:
        return rules
    control, (lag, constant, slope) = settings.control, family.stop_rule
    rules = rules._replace(infinity=control.big, dfmax=dfmax, first_stop=control.mnlam, devmax=control.devmax)
    if family.builtin and ((penalty.lower == 0) | (penalty.upper == 0)).any():
        # A limit of 0 can hold the path flat for a while, so R's test of the gain is off.
        return rules
    return rules._replace(
        lag=lag, least_gain=control.fdev * constant, least_relative_gain=control.fdev * slope
    )


def largest_lambdas(problem: Problem, moments: Moments, l1: Floats, gradient: Floats) -> Floats:
    """(sets, 1): the lambda at which the lasso leaves a null model that has this gradient (sets, K, P)."""
    sizes = np.linalg.norm(gradient, 2 if problem.family.grouped else np.inf, axis=1)[:, 1:]
    counted = (l1[:, 1:] > 0) & ~left_out(problem, moments)
    return np.divide(sizes, l1[:, 1:], where=counted, out=np.zeros_like(sizes)).max(axis=1, keepdims=True)


def lambda_grids(problem: Problem, sizes: Ints, bare: Floats, full: Floats, alphas: Floats) -> Floats:
    """(sets, alphas, L), from the largest lambdas before and after the unpenalised columns are fitted."""
    family, settings, p = problem.family, problem.settings, len(problem.penalty.factor)
    if settings.lambdas is not None:
        return np.tile(settings.lambdas, (len(sizes), len(alphas), 1))
    # For ridge, most of R's solvers take the gradient before they fit the unpenalised columns.
    covariance = (settings.type_gaussian or ("covariance" if p < 500 else "naive")) == "covariance"
    early = family.builtin and not (type(family) is Gaussian and covariance)
    largest = np.where((alphas == 0) & early, bare, full) / np.maximum(alphas, _SMALLEST_GRID_ALPHA)
    ratio = np.reshape(settings.lambda_min_ratio or np.where(sizes < p, 0.01, 1e-4), (-1, 1, 1))
    ratio = np.maximum(ratio, settings.control.eps if family.builtin else 0)
    return largest[..., None] * ratio ** (np.arange(settings.nlambda) / max(settings.nlambda - 1, 1))
