"""What R's glmnet offers around a Cox model: concordance, deviance, gradient and survival curves."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.concordance import concordance
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.families.cox import STOP, STRATUM, Cox
from glmnet_bridge.core.results import linear_predictor
from glmnet_bridge.data.columns import labelled_rows, to_numbers
from glmnet_bridge.data.design import Column, allocate, level_codes
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.performance import Scored, pair_up, path_of
from glmnet_bridge.models.specification import stratum_labels


def c_index(pred: Any, y: Any, weights: Any = None) -> Any:
    """Harrell's C of `pred`, (n,) or (n, models), against a `Surv`. A high value means an early event.

    As in R's `Cindex`, strata are ignored.
    """
    rows = _rows(pred, y, weights, "breslow")
    return rows.each(concordance(rows.y, rows.eta[:, 0], rows.weights))


def cox_deviance(
    pred: Any, y: Any, weights: Any = None, *, std_weights: bool = True, cox_ties: str = "breslow"
) -> Any:
    """Twice the gap in log partial likelihood to the saturated model, as R's `coxnet.deviance`.

    Parameters
    ----------
    pred : linear predictors with any offset, (n,) or (n, models)
    y : a `Surv`
    std_weights : scale the weights to a mean of 1
    """
    rows = _rows(pred, y, weights, cox_ties)
    scaled = rows.weights / rows.weights.mean() if checks.flag("std_weights", std_weights) else rows.weights
    return rows.each(rows.family.likelihood(rows.y).deviance(rows.eta, scaled))


def cox_gradient(
    eta: Any, y: Any, weights: Any = None, *, std_weights: bool = True, cox_ties: str = "breslow"
) -> Floats:
    """The log partial likelihood's derivative in each row's `eta`, as R's `coxgrad`.

    The arguments are as in `cox_deviance`, but as in R `std_weights` scales the weights to a sum of 1.
    """
    rows = _rows(eta, y, weights, cox_ties)
    scaled = rows.weights / rows.weights.sum() if checks.flag("std_weights", std_weights) else rows.weights
    return -rows.each(rows.family.likelihood(rows.y).loss_and_gradient(rows.eta, scaled)[1][:, 0]).T


def survfit(
    model: Any,
    newx: Any = None,
    s: Any = None,
    *,
    newoffset: Any = None,
    newstrata: Any = None,
    times: Any = None,
    ties: str = "efron",
    gamma: float | None = None,
    x: Any = None,
    y: Any = None,
    weights: Any = None,
    offset: Any = None,
) -> pd.DataFrame:
    """Survival curves from a Cox model, as R's `survfit` gives them for a glmnet fit.

    Parameters
    ----------
    model : a fit, a cross-validated fit or a sweep
    newx, newoffset, newstrata : the rows to draw curves for. Without them, each stratum gets the curve
        of the mean training row.
    s, gamma : one point of the path. By default a cross-validated fit's "lambda.1se", or a sweep's choice.
    times : where to read the curves; by default at every training time. Curves stay level after the last.
    ties : the baseline hazard's estimator. R uses "efron" whatever the fit's `cox_ties`.
    x, y, weights, offset : the training data. Only a loaded or unpickled model needs them.

    Returns
    -------
    The probability of no event so far, with a row for each time and a column for each curve.
    """
    fit = path_of(model)
    if fit is None or not isinstance(fit.family, Cox):
        raise InputError("Survival curves need a model fitted with family='cox'.")
    coefs = _one_point(model, fit, s, gamma)
    training, strata = _training_rows(fit, coefs, x, y, weights, offset)
    average = np.average(training.eta[0, 0], weights=training.weights)
    codes: Ints
    if newx is None:
        if newstrata is not None or newoffset is not None:
            raise InputError("newstrata and newoffset describe the rows of newx. Pass newx too.")
        columns: Any = list(strata) or ["survival"]
        eta, codes = np.full(len(columns), average), np.arange(len(columns))
    else:
        eta = fit.linear_predictor(newx, coefs, newoffset)[0, 0]
        columns = newx.index if isinstance(newx, pd.DataFrame) else range(len(eta))
        codes = _stratum_codes(newstrata, strata, len(eta))
    times = np.unique(training.y[:, STOP]) if times is None else to_numbers("times", times).ravel()
    if np.isnan(times).any():
        raise InputError("times has a missing value. Remove it.")
    baselines = _baselines(training._replace(family=_cox(ties, "ties"), eta=training.eta - average))
    curves, risk = allocate(len(times), len(eta)), fit.family.mean(eta - average)
    for code, rows in pd.Series(codes).groupby(codes).indices.items():
        event_times, hazard = baselines[code]
        curves[:, rows] = np.exp(np.outer(hazard[event_times.searchsorted(times, "right")], -risk[rows]))
    return pd.DataFrame(curves, pd.Index(times, name="time"), columns, copy=False)


def _baselines(rows: Scored) -> dict[Any, tuple[Floats, Floats]]:
    """For each stratum's code: its event times, and the cumulative hazard before the first and at each."""
    likelihood: Any = rows.family.likelihood(rows.y)
    steps = likelihood.hazard_steps(rows.eta, rows.weights)[0]
    # Steps come by stratum, and within it from the latest event time back.
    at = rows.y[likelihood.sets.events[likelihood.sets.tie_starts]]
    bounds = np.searchsorted(at[:, STRATUM], np.arange(rows.y[:, STRATUM].max() + 2))
    return {
        code: (at[low:high, STOP][::-1], np.append(0, steps[low:high][::-1].cumsum()))
        for code, (low, high) in enumerate(pairwise(bounds))
    }


def _cox(ties: str, name: str) -> Cox:
    return Cox(checks.one_of(name, ties, ("breslow", "efron")))


def _rows(pred: Any, y: Any, weights: Any, ties: str) -> Scored:
    if path_of(pred):
        raise InputError("Pass predictions, such as model.predict(x, type='link'), or use assess.")
    return pair_up(pred, None, y, weights, None, _cox(ties, "cox_ties"), {})


def _one_point(model: Any, fit: Fit, s: Any, gamma: float | None) -> Floats:
    given = {name: value for name, value in (("s", s), ("gamma", gamma)) if value is not None}
    chooser = getattr(model, "best_fit", model) if given else model
    slopes = chooser.coef(**given).to_numpy().reshape(len(fit.feature_names), -1)
    if slopes.shape[1] != 1:
        raise InputError("Survival curves are for one lambda at a time. Pass it as s.")
    return np.append(0, slopes)[None, :, None]


def _training_rows(
    fit: Fit, coefs: Floats, x: Any, y: Any, weights: Any, offset: Any
) -> tuple[Scored, tuple[Any, ...]]:
    """The rows that the baseline hazard comes from, and the labels of their strata."""
    if any(value is not None for value in (x, y, weights, offset)):
        if x is None or y is None:
            raise InputError("The training data need both x= and y=.")
        return _rows(fit.linear_predictor(x, coefs, offset)[0, 0], y, weights, "efron"), stratum_labels(y)
    spec = fit.training_data("Without x= and y=, survfit")
    problem = spec.problem
    eta = linear_predictor(problem.x, coefs, problem.offset)
    return Scored(fit.family, eta, problem.y, problem.weights, (), True), spec.strata


def _stratum_codes(newstrata: Any, strata: tuple[Any, ...], rows: int) -> Ints:
    if bool(strata) != (newstrata is not None):
        raise InputError("Give newstrata, a label for each row of newx, if and only if the model has strata.")
    if not strata:
        return np.zeros(rows, dtype=np.intp)
    labels, codes = labelled_rows("newstrata", newstrata, rows)
    return level_codes(pd.Series(labels).iloc[codes].reset_index(drop=True), Column("newstrata", strata))
