"""The budget form of ridge and the lasso: least deviance with Σβ² ≤ s, or with Σ|β| ≤ s."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Unpack

import numpy as np

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import EngineError, InputError
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Path
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.options import FitOptions, refuse_unknown
from glmnet_bridge.models.specification import specify
from glmnet_bridge.tuning.optimality import column_moments, unit_responses

# The search needs the budget as a smooth function of lambda.
_THRESH = 1e-14
# In powers of ten below the largest lambda: where a usual path ends, and where the search does.
_USUAL_DECADES, _MOST_DECADES = 4, 12


@dataclass(frozen=True, eq=False, repr=False)
class BudgetFit:
    """The result of `fit_budget`.

    Attributes
    ----------
    lambda_ : the penalty that gives the same model; 0 if the budget holds the unpenalised fit
    budget : what the model spends, which is less than `s` only if the budget does not bind
    fit : a path that ends at `lambda_`
    """

    fit: Fit
    lambda_: float
    budget: float

    def coef(self) -> Any:
        return self.predict(None, "coefficients")

    def predict(self, newx: Any, type: str = "response", newoffset: Any = None) -> Any:
        return self.fit.predict(newx, self.fit.lambdas[-1], type, newoffset)

    def __repr__(self) -> str:
        head = f"fit_budget: budget {self.budget:.6g}, lambda {self.lambda_:.6g}, {self.fit.describe()}"
        return f"{head}\n\n{self.coef().to_string(float_format='{:.6g}'.format, max_rows=20)}"


def budget(fit: Any) -> Floats:
    """The budget s at each lambda of a `Fit` or `CVFit`: Σ|β| for the lasso, and Σβ² for ridge.

    The coefficients are the ones that are penalised: standardised, unless `standardize=False`, and
    weighted by their penalty factors as glmnet rescales them. The intercept is free.
    """
    fit = getattr(fit, "glmnet_fit", fit)
    if not isinstance(fit, Fit):
        raise InputError(f"budget needs one path, such as sweep.fits[1.0]; got a {type(fit).__name__}.")
    problem = fit.training_data("budget").problem
    return _spent(problem, _ridge_or_lasso(fit.alpha), fit.path, _column_scales(problem))


def fit_budget(
    x: Any,
    y: Any = None,
    *,
    s: float,
    alpha: float = 1.0,
    family: Any = "gaussian",
    **options: Unpack[FitOptions],
) -> BudgetFit:
    """The best fit whose coefficients stay within the budget `s`, as `budget` measures it.

    Parameters
    ----------
    alpha : 1 for the lasso, or 0 for ridge
    x, y, family, **options : as in `glmnet`, but `thresh` is 1e-14 by default and the lambdas are searched
    """
    refuse_unknown(options, FitOptions)
    s, alpha = checks.number("s", s, 0), _ridge_or_lasso(alpha)
    if options.get("lambdas") is not None or options.get("relax"):
        raise InputError(
            "fit_budget finds the lambda of a penalised fit itself. Leave out lambdas and relax."
        )
    spec = specify(x, y, family, {"thresh": _THRESH, "maxit": 10**7, **options})
    problem, engine = spec.problem, get_engine(options.get("engine", "auto"))
    scales = _column_scales(problem)
    null = engine.fit_paths(problem.with_settings(nlambda=3, lambda_min_ratio=0.99), [alpha])[0].head(1)
    largest = float(null.lambdas[0])
    if s == 0:
        return BudgetFit(Fit.of(spec, alpha, null, engine.info), largest if alpha else np.inf, 0.0)

    @cache
    def path_to(decades: float) -> Path:
        """Down to `decades` powers of ten below the largest lambda, by steps that warm each start."""
        lambdas = largest * 10.0 ** -np.append(np.arange(0, min(decades, _USUAL_DECADES), 0.5), decades)
        path = engine.fit_paths(problem.with_settings(lambdas=lambdas), [alpha])[0]
        if len(path.lambdas) < len(lambdas):
            raise EngineError(f"The fit did not reach a budget of {s:g}. Raise maxit or pmax, or lower s.")
        return path

    def excess(decades: float) -> float:
        return float(_spent(problem, alpha, path_to(decades), scales)[-1]) - s

    decades = _search(excess)
    path = path_to(decades)
    return BudgetFit(Fit.of(spec, alpha, path, engine.info), float(path.lambdas[-1]), excess(decades) + s)


def _search(excess: Callable[[float], float]) -> float:
    """Where the rising function `excess` is 0; infinity if even the unpenalised fit stays below that."""
    from scipy.optimize import brentq

    start = 0
    while excess(start) > 0:
        start -= 1
    for end in range(start + 1, _MOST_DECADES + 1):
        if excess(end) >= 0:
            return brentq(excess, end - 1, end, xtol=1e-10)
        if end == _USUAL_DECADES and excess(np.inf) <= 0:
            return np.inf
    return _MOST_DECADES


def _ridge_or_lasso(alpha: float) -> float:
    if checks.number("alpha", alpha) not in (0, 1):
        raise InputError(f"A budget is defined for ridge (alpha=0) and the lasso (alpha=1); got {alpha:g}.")
    return float(alpha)


def _spent(problem: Problem, alpha: float, path: Path, scales: Floats) -> Floats:
    slopes = np.abs(unit_responses(problem, path)[1].coefs[:, 1:]) * scales[:, None]
    sizes = np.linalg.norm(slopes, axis=0) if problem.family.grouped or alpha == 0 else slopes.sum(axis=0)
    factor = problem.penalty.factor
    return factor / factor.mean() @ (sizes if alpha else np.square(sizes))


def _column_scales(problem: Problem) -> Floats:
    return column_moments(problem.x, problem.weights)[1] ** problem.settings.standardize
