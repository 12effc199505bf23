"""`glmnet` and `cv_glmnet`."""

from collections.abc import Sequence
from typing import Any, Unpack

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import is_dask
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.engine import Engine
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.cv_plan import plan_cv
from glmnet_bridge.models.dask_sweep import cross_validate_dask
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.options import CVOptions, FitOptions, refuse_unknown
from glmnet_bridge.models.specification import Specification, specify


def glmnet(
    x: Any, y: Any = None, family: Any = "gaussian", alpha: float = 1.0, **options: Unpack[FitOptions]
) -> Fit:
    """Fit an elastic-net path, as R's `glmnet` does, with R's arguments in snake case and R's defaults.

    Parameters
    ----------
    x : array, pandas or polars frame, or sparse matrix (n, p); or a formula, with `data`
    y : (n,) amounts, counts or labels; (n, K) responses or class counts; or a `Surv`
    family : "gaussian", "binomial", "poisson", "multinomial", "mgaussian", "cox", a statsmodels
        family, or text such as "gamma", "probit" or "tweedie(power=1.5)"
    alpha : 1 is the lasso and 0 is ridge
    data : the frame that a formula's names refer to
    weights, offset : (n,); the offset is (n, K) for K classes or responses
    event : the class that a binomial model predicts; by default the second in sorted order
    coding : "treatment" drops each category's first level, as `model.matrix`; "full" keeps it, as `makeX`
    lambdas : the penalties to fit. By default `nlambda` (100) values fall from the smallest that zeroes
        every slope to `lambda_min_ratio` times that (0.01 if n < p, else 1e-4).
    standardize, intercept : True by default
    thresh, maxit : the convergence tolerance (1e-7), and the most passes over a path (100,000)
    dfmax, pmax : end the path once more predictors than this are in the model, or have ever been
    exclude : columns to leave out, by name or position from 0, or a function of (x, y, weights) that
        returns them. Cross-validation calls the function on each fold's training rows.
    penalty_factor, lower_limits, upper_limits : one value, one for each coded column, or a dict by name
    relax : also refit each active set without a penalty; `gamma` in `coef` and `predict` blends the two
    type_gaussian, type_logistic : R's choice of algorithm
    type_multinomial : "ungrouped", or "grouped" to select a predictor for all classes at once
    standardize_response : for "mgaussian"
    cox_ties : "breslow" or "efron"
    control : R's `glmnet.control` values for this call, such as {"fdev": 0}
    engine : "python", "r", or "auto" for R where it is set up
    """
    refuse_unknown(options, FitOptions)
    alpha = checks.number("alpha", alpha, 0, 1)
    spec = specify(x, y, family, options)
    engine = get_engine(options.get("engine", "auto"))
    return Fit.of(spec, alpha, engine.fit_paths(spec.problem, [alpha])[0], engine.info)


def cv_glmnet(
    x: Any, y: Any = None, family: Any = "gaussian", alpha: float = 1.0, **options: Unpack[CVOptions]
) -> CVFit:
    """Cross-validate a path, as R's `cv.glmnet` does. It takes all of `glmnet`'s arguments, and these.

    x may also be a Dask frame or array, which is read a partition at a time.

    Parameters
    ----------
    nfolds : 10 by default
    foldid : (n,) labels of any kind, in place of random folds
    seed : draws the folds that R draws after `set.seed(seed)`. Without one, a seed is drawn and recorded.
    type_measure : "mse", "mae", "deviance", "class", "auc", "C", or "rmse" (the mean of the folds' RMSEs)
    alignment : match the folds' paths by "lambda", or by position along them ("fraction")
    grouped : compute `cvsd` over folds (True) or over rows
    keep : keep the held-out linear predictors, as `fit_preval`
    gamma : the blends to try if `relax` is set; by default 0, 0.25, 0.5, 0.75 and 1
    """
    refuse_unknown(options, CVOptions)
    alpha = checks.number("alpha", alpha, 0, 1)
    if is_dask(x):
        return cross_validate_dask(x, y, family, [alpha], options)[0]
    spec = specify(x, y, family, options)
    plan = plan_cv(spec, options)
    return cross_validate(spec, [alpha], plan, get_engine(options.get("engine", "auto")))[0]


def cross_validate(spec: Specification, alphas: Sequence[float], plan: CVPlan, engine: Engine) -> list[CVFit]:
    """A `CVFit` for each alpha, all on the plan's folds."""
    results, info = engine.cross_validate(spec.problem, alphas, plan, spec.prepare), engine.info
    return [
        CVFit(Fit.of(spec, alpha, result.path, info), plan, result.curve, result.relaxed, result.preval)
        for alpha, result in zip(alphas, results, strict=True)
    ]
