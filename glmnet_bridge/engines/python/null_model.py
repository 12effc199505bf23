"""Where every path starts: the intercept, the offset and the unpenalised columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from glmnet_bridge.core.arrays import Floats, Mask
from glmnet_bridge.core.errors import EngineError
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.engines.python import conventions
from glmnet_bridge.engines.python.descent import Lanes, Sets, descend
from glmnet_bridge.engines.python.moments import Moments
from glmnet_bridge.engines.python.objective import Objective

# The grid is proportional to the null model's gradient, so that model is fitted almost exactly.
_NULL_THRESH = 1e-22
_LEAST_MAXIT = 10_000


class NullModels(NamedTuple):
    """Sets that start at their null models, and the largest lambdas without and with unpenalised columns."""

    sets: Sets
    bare_lambda: Floats
    full_lambda: Floats


def fit_null_models(problem: Problem, objective: Objective, moments: Moments, members: Mask) -> NullModels:
    l1, l2 = conventions.penalty_weights(problem, moments)
    intercept, every = problem.settings.intercept, np.arange(len(l1))
    lower, upper = conventions.limits(problem, moments, l1, intercept or objective.wants_intercept)
    start = np.zeros(lower.shape)
    if intercept:
        start[..., 0] = _intercept_guess(problem, moments)
    unknown_loss = np.full(len(l1), np.inf)
    sets = Sets(l1, l2, lower, upper, start, unknown_loss, objective.deviance(start, every) / 2, members)
    free = (l1 == 0) & sets.used
    if intercept and problem.offset is not None and not problem.family.least_squares:
        start = _fit(problem, objective, sets, free & (np.arange(l1.shape[1]) == 0))
        sets = replace(sets, start=start, half_null_deviance=objective.deviance(start, every) / 2)
    null_loss, gradient = objective.evaluate(start, every)
    sets = replace(sets, null_loss=null_loss)
    bare = full = conventions.largest_lambdas(problem, moments, l1, gradient)
    if free[:, 1:].any():
        sets = replace(sets, start=_fit(problem, objective, sets, free))
        full = conventions.largest_lambdas(problem, moments, l1, objective.evaluate(sets.start, every)[1])
    return NullModels(sets, bare, full)


def _intercept_guess(problem: Problem, moments: Moments) -> Floats:
    """(sets, K). It is exact for least squares, and for any family without an offset."""
    family, outputs = problem.family, problem.outputs
    means = moments.mean[:, len(problem.penalty.factor) :]
    if family.least_squares:
        return means
    with np.errstate(all="ignore"):
        guess = family.link(means[:, :outputs]) - (0 if problem.offset is None else means[:, outputs:])
    guess = np.where(np.isfinite(guess), guess, 0)
    return guess - guess[:, -1:] if family.multivariate else guess


def _fit(problem: Problem, objective: Objective, sets: Sets, columns: Mask) -> Floats:
    count = len(columns)
    lanes = Lanes(np.arange(count), np.ones(count), np.zeros((count, 1)), columns[:, None].copy())
    rules = conventions.plain_rules(problem)._replace(maxit=max(problem.settings.maxit, _LEAST_MAXIT))
    solved = descend(objective, sets, lanes, rules, _NULL_THRESH)
    if not solved.points.all():
        raise EngineError(
            "The null model (intercept, offset and unpenalised columns) does not converge. Check the "
            "offset's scale, and give a penalty to any column that separates the outcome."
        )
    return solved.last
