"""How far a job's fits to all rows are from the optimum."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

import glmnet_bridge as gb
from benchmarks.jobs import Job
from benchmarks.plain_r import Solution
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.tuning.compare_gaps import coefficient_gap
from glmnet_bridge.tuning.optimality import Terms, objective

_TIGHT, _LARGEST_RESIDUAL = 1e-16, 1e-7
# Errors below these are those of the tight solution itself.
_RESOLUTION = (1e-8, 1e-13)


class Errors(NamedTuple):
    """The largest over alphas and lambdas.

    Attributes
    ----------
    coefficients : of a standardised slope, as a share of the largest, where the optimum is unique
    objective : its excess, as a share of the null model's, where the optimum is not unique
    """

    coefficients: float
    objective: float

    def __str__(self) -> str:
        return f"{self.coefficients:.0e}" + (f" (objective {self.objective:.0e})" if self.objective else "")

    def exceed(self, other: "Errors") -> bool:
        return not (np.array(self) <= np.maximum(other, _RESOLUTION)).all()


def tight_fits(job: Job) -> list[gb.Fit]:
    """Each alpha's optimum. The optimality conditions vouch for it, whichever engine found it."""
    options = {"thresh": _TIGHT, "maxit": 10**7, "engine": "python"}
    fits = [gb.glmnet(job.x, job.y, job.family, alpha, **options) for alpha in job.alphas]
    residual = max(gb.optimality(fit)["residual"].max() for fit in fits)
    if not residual <= _LARGEST_RESIDUAL:
        raise RuntimeError(f"The tight solution of {job.name} has an optimality residual of {residual:.1e}.")
    return fits


def errors(tight: Sequence[gb.Fit], *sides: Sequence[Solution]) -> list[Errors]:
    """For each side, over the lambdas that all of them reached."""
    worst = np.zeros((len(sides), 2))
    for fit, *solutions in zip(tight, *sides, strict=True):
        problem, alpha = fit.training.problem, fit.alpha
        count = min(len(fit.lambdas), *(len(lambdas) for lambdas, _ in solutions))
        best, is_unique = fit.path.head(count), alpha < 1 or _has_one_lasso(problem)
        for side, (lambdas, coefs) in zip(worst, solutions, strict=True):
            np.testing.assert_allclose(lambdas[:count], best.lambdas, rtol=1e-8, err_msg="The grids differ.")
            path = replace(best, coefs=coefs[..., :count])
            if is_unique:
                side[0] = max(side[0], coefficient_gap(path.coefs, best.coefs, Terms.of(problem, alpha)))
            else:
                least = objective(problem, alpha, best)
                side[1] = np.abs(objective(problem, alpha, path) - least).max() / least[0]
    return [Errors(*side) for side in worst.tolist()]


def _has_one_lasso(problem: Problem) -> bool:
    """Classes can share a shift of their slopes, and columns that depend on each other can trade places."""
    if problem.family.name == "multinomial":
        return False
    x = problem.x.toarray() if sparse.issparse(problem.x) else problem.x
    x = x[:, np.ptp(x, axis=0) > 0]
    if x.shape[1] >= len(x):
        return np.unique(x, axis=1).shape == x.shape
    return np.linalg.matrix_rank(np.corrcoef(x.T), hermitian=True) == x.shape[1]
