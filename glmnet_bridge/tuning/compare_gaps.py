"""How far apart two engines' cross-validated fits are, and whether that is close enough."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from glmnet_bridge.core.arrays import Floats, row_blocks
from glmnet_bridge.core.choice import RULES
from glmnet_bridge.core.families.cox import Cox
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Curve, Path, linear_predictor
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.tuning.optimality import Terms, objective

#: The largest gaps that count as agreement.
TOLERANCES = {"grid": 1e-9, "coef": 1e-4, "prediction": 1e-4, "objective": 1e-8, "cvm": 1e-5, "cvsd": 1e-5}
_ROUGH_GRID = 1e-4
# The null model predicts one value, so there its size stands in for a range.
_NOISE = 1e-3


class Gaps(NamedTuple):
    """Relative gaps, at their worst over the points that both paths have, relaxed refits included."""

    same_length: bool
    grid_gap: float
    coef_gap: float
    prediction_gap: float
    objective_gap: float
    cvm_gap: float
    cvsd_gap: float
    same_lambda_min: bool
    same_lambda_1se: bool

    @classmethod
    def between(cls, first: CVFit, second: CVFit, problem: Problem) -> "Gaps":
        ours, theirs, alpha = first.glmnet_fit.path, second.glmnet_fit.path, first.alpha
        count = min(len(ours.lambdas), len(theirs.lambdas))
        paths = [(ours.head(count), theirs.head(count))]
        same_length = len(ours.lambdas) == len(theirs.lambdas)
        if ours.relaxed and theirs.relaxed:
            paths.append((ours.relaxed.head(count), theirs.relaxed.head(count)))
        curves = [
            (first.curve, second.curve),
            *zip(first.relaxed.values(), second.relaxed.values(), strict=True),
        ]
        terms, grid = Terms.of(problem, alpha), theirs.lambdas[:count]
        objectives = [objective(problem, alpha, replace(path, lambdas=grid)) for path in paths[0]]
        cvm_gap, cvsd_gap = np.max([_curve_gaps(*pair, count) for pair in curves], axis=0).tolist()
        return cls(
            same_length,
            max(_gap(a.lambdas, b.lambdas, b.lambdas) for a, b in paths),
            max(coefficient_gap(a.coefs, b.coefs, terms) for a, b in paths),
            max(_prediction_gap(a, b, problem) for a, b in paths),
            _gap(objectives[0], objectives[1], objectives[1].max()),
            cvm_gap,
            cvsd_gap,
            *(_point(first, rule) == _point(second, rule) for rule in RULES),
        )

    def faults(self, problem: Problem) -> list[str]:
        """What differs. Coefficients may, if the objective is the same: the optimum is then not unique."""
        close = {name: getattr(self, f"{name}_gap") <= limit for name, limit in TOLERANCES.items()}
        passed = {
            "path length": self.same_length,
            "lambda grid": close["grid"] or (_has_rough_grid(problem) and self.grid_gap <= _ROUGH_GRID),
            "coefficients": close["coef"] or (close["objective"] and close["prediction"]),
            "predictions": close["prediction"],
            "cvm": close["cvm"],
            "cvsd": close["cvsd"],
            "lambda.min": self.same_lambda_min,
            "lambda.1se": self.same_lambda_1se,
        }
        return [name for name, is_close in passed.items() if not is_close]


def coefficient_gap(first: Floats, second: Floats, terms: Terms) -> float:
    """Between standardised slopes, as a share of the largest."""
    ours, theirs = (coefs[:, 1:] * terms.spread[:, None] for coefs in (first, second))
    return _gap(ours, theirs, max(np.abs(ours).max(), np.abs(theirs).max()))


def _has_rough_grid(problem: Problem) -> bool:
    """The grid starts from the null model, which for these families R fits to a loose tolerance."""
    is_iterative = problem.offset is not None or not problem.penalty.factor.all()
    is_loose = not problem.family.builtin or isinstance(problem.family, Cox)
    return is_iterative and is_loose and problem.settings.lambdas is None


def _prediction_gap(first: Path, second: Path, problem: Problem) -> float:
    """Between the training rows' linear predictors, as a share of their range."""
    gaps, ranges, weighted = [], [], problem.weights > 0
    for block in row_blocks(len(first.lambdas), len(problem.y) * problem.outputs):
        ours, theirs = (
            _identified(problem, path.coefs[..., block])[..., weighted] for path in (first, second)
        )
        gaps.append(np.abs(ours - theirs).max())
        ranges.append(max(np.ptp(theirs, axis=-1).max(), _NOISE * np.abs(theirs).max()))
    return _gap(np.array(gaps), 0.0, max(ranges))


def _identified(problem: Problem, coefs: Floats) -> Floats:
    """η, less any shift that changes no probability or hazard ratio."""
    eta = linear_predictor(problem.x, coefs, None)
    if problem.family.has_classes and problem.family.multivariate:
        return eta - eta.mean(axis=1, keepdims=True)
    return eta if problem.family.has_intercept else eta - eta.mean(axis=2, keepdims=True)


def _curve_gaps(first: Curve, second: Curve, count: int) -> tuple[float, float]:
    """Both as a share of `cvm`: a `cvsd` near 0 is a difference of losses, and has only their accuracy."""
    scale = np.abs(second.cvm[:count])
    return _gap(first.cvm[:count], second.cvm[:count], scale), _gap(
        first.cvsd[:count], second.cvsd[:count], scale
    )


def _gap(first: Floats, second: Floats | float, scale: Floats | float) -> float:
    """The largest relative difference; infinite if only one side is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.abs(first - second) / scale
    equal = (first == second) | (np.isnan(first) & np.isnan(second))
    return float(np.where(equal, 0.0, np.where(np.isnan(gaps), np.inf, gaps)).max())


def _point(fit: CVFit, rule: str) -> tuple[int, float]:
    return fit.choice(rule).position, fit.choice(rule).gamma
