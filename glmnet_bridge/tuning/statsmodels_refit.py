"""The selected predictors, fitted again without a penalty, as a statsmodels result."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import is_sparse
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.cox import EVENT, START, STOP, STRATUM, Cox
from glmnet_bridge.core.families.glm import GLM
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.fit import INTERCEPT, Fit
from glmnet_bridge.tuning.sweep import Sweep

CAVEAT = (
    "These p-values and intervals ignore the selection of the predictors, which",
    "was made on the same rows. They overstate the evidence.",
)
_LINKS = {
    "identity": "Identity",
    "log": "Log",
    "inverse": "InversePower",
    "1/mu^2": "InverseSquared",
    "sqrt": "Sqrt",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
}


def statsmodels_refit(model: Sweep | CVFit | Fit, s: Any = None) -> Any:
    """Fit the selected predictors without a penalty, by statsmodels' OLS, WLS, GLM, MNLogit or PHReg.

    The rows, weights and offset are those of `model`. Limits on coefficients are not kept. The result's
    `summary()` says that its p-values ignore the selection.

    Parameters
    ----------
    model : a sweep, which brings its selected lambda; a `CVFit`; or a `Fit`
    s : one lambda. A `Fit` needs it, and a `CVFit` takes "lambda.1se" by default.
    """
    fit, s = _point(model, s)
    problem = fit.training_data("statsmodels_refit").problem
    columns, kept = fit.predict(None, s, "nonzero"), np.flatnonzero(problem.weights)
    if len(columns) + problem.settings.intercept >= len(kept):
        raise InputError(
            f"{len(columns):,} predictors were selected, too many to fit on {len(kept):,} rows without a "
            "penalty. Use a larger lambda or alpha."
        )
    x: Any = problem.x[:, columns][kept]
    names = fit.feature_names
    exog = pd.DataFrame(x.toarray() if is_sparse(x) else x, columns=[names[column] for column in columns])
    _refuse_dependent(
        exog - exog.mean() if problem.settings.intercept or not fit.family.has_intercept else exog
    )
    if problem.settings.intercept:
        exog.insert(0, INTERCEPT, 1.0)
    if exog.columns.empty:
        raise InputError(
            "The model has no predictor and no intercept, so nothing to refit. Use a smaller lambda."
        )
    result = _fit(problem.rows(kept), exog, fit.labels)
    unwrapped = getattr(result, "_results", result)
    for name in ("summary", "summary2"):
        if hasattr(unwrapped, name):
            setattr(unwrapped, name, partial(_summary_with_caveat, unwrapped, name))
    return result


def statsmodels_family(family: Family) -> Any:
    """The statsmodels family of one of ours with a single linear predictor, Cox apart."""
    from statsmodels.genmod import families

    glm = family if isinstance(family, GLM) else GLM(family.name, family.link_name)
    link = getattr(families.links, _LINKS[glm.link_name])()
    if glm.distribution == "negative_binomial" and glm.parameter:
        return families.NegativeBinomial(link, alpha=1 / glm.parameter, check_link=False)
    if glm.distribution == "tweedie":
        return families.Tweedie(link, var_power=glm.parameter, check_link=False)
    name = glm.distribution.removeprefix("quasi").title().replace("_", "")
    return getattr(families, name)(link, check_link=False)


def _point(model: Sweep | CVFit | Fit, s: Any) -> tuple[Fit, Any]:
    if isinstance(model, Sweep):
        return _point(model.best_fit, model.best.lambda_ if s is None else s)
    if isinstance(model, CVFit):
        return _point(model.glmnet_fit, model.locate("lambda.1se" if s is None else s)[0])
    if not isinstance(model, Fit):
        raise InputError(f"statsmodels_refit needs a sweep, a CVFit or a Fit; got a {type(model).__name__}.")
    if s is None or np.ndim(s):
        raise InputError(f"A refit needs the predictors at one lambda; got s={s!r}. Pass s, as in s=0.1.")
    return model, s


def _refuse_dependent(exog: pd.DataFrame) -> None:
    """statsmodels would return one of infinitely many solutions, with standard errors that mean nothing."""
    lengths = np.linalg.norm(exog, axis=0)
    dependent = np.abs(np.diagonal(np.linalg.qr(exog.to_numpy(), mode="r"))) <= 1e-7 * lengths
    if dependent.any():
        raise InputError(
            f"The selected column {listing(exog.columns[dependent])} is a combination of others, so only a "
            "penalty can separate them. Drop it, or code categories with coding='treatment'."
        )


def _fit(problem: Problem, exog: pd.DataFrame, labels: tuple[Any, ...]) -> Any:
    import statsmodels.api as sm

    family, y, weights = problem.family, problem.y, problem.weights
    offset = None if problem.offset is None else problem.offset[:, 0]
    weighted = bool((weights != 1).any())
    if family.name == "mgaussian":
        raise InputError("statsmodels refits one response at a time. Fit each with family='gaussian'.")
    if isinstance(family, Cox):
        if weighted:
            raise InputError(
                "statsmodels' Cox model takes no weights. Use relax=True for an unpenalised refit."
            )
        # statsmodels counts a row at risk at its entry time, and glmnet only after it.
        entry = np.nextafter(y[:, START].clip(0), np.inf) if np.isfinite(y[:, START]).any() else None
        model = sm.PHReg(y[:, STOP], exog, y[:, EVENT], entry, y[:, STRATUM], offset, family.ties)
        return model.fit()
    if family.multivariate:
        if weighted or offset is not None:
            raise InputError(
                "statsmodels' multinomial model takes no weights, counts or offset. "
                "Use relax=True for an unpenalised refit."
            )
        return sm.MNLogit(pd.DataFrame(y, columns=list(map(str, labels))), exog).fit(disp=False)
    endog = pd.Series(y[:, 0], name="y")
    if family.name == "gaussian" and offset is None:
        return (sm.WLS(endog, exog, weights) if weighted else sm.OLS(endog, exog)).fit()
    model = sm.GLM(endog, exog, statsmodels_family(family), offset, var_weights=weights)
    return model.fit(scale="X2" if getattr(family, "distribution", "") == "quasipoisson" else None)


def _summary_with_caveat(result: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    summary = getattr(type(result), method)(result, *args, **kwargs)
    if hasattr(summary, "add_text"):
        summary.add_text(" ".join(CAVEAT))
    else:
        summary.add_extra_txt([*(summary.extra_txt or "").splitlines(), *CAVEAT])
    return summary
