"""Scoring a model, or its predictions, on given rows: R's assess, confusion and roc functions."""

from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.lookup import BUILTIN, resolve_family
from glmnet_bridge.core.measures import score
from glmnet_bridge.data.columns import check_alignment, require, to_numbers, to_pandas
from glmnet_bridge.data.response import read_response
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.options import refuse_unknown
from glmnet_bridge.models.specification import read_weights


class _PredictOptions(TypedDict, total=False):
    s: Any
    gamma: float
    newoffset: Any
    exact: bool


class Scored(NamedTuple):
    """Predictions beside outcomes. `eta` is (models, K, n); `single` if the user gave one model."""

    family: Family
    eta: Floats
    y: Floats
    weights: Floats
    labels: tuple[Any, ...]
    single: bool

    def each(self, results: Any) -> Any:
        """One result for each model, as the user expects it."""
        return results[0] if self.single else results


def measures(family: Any = "all") -> Any:
    """The values of `type_measure` that a family offers, its default first; for "all", a dict by family."""
    if isinstance(family, str) and family == "all":
        return {**{name: kind.measures for name, kind in BUILTIN.items()}, "GLM": Family.measures}
    return resolve_family(family).measures


def assess(
    model: Any, newx: Any = None, newy: Any = None, weights: Any = None, family: Any = None, **options: Any
) -> dict[str, Any]:
    """Every measure of the family on the given rows, as R's `assess.glmnet` gives them.

    Parameters
    ----------
    model : a fit, a cross-validated fit or a sweep; or predictions on the link scale, such as `fit_preval`
    newx : the rows to predict, unless `model` is predictions
    newy, weights : those rows' outcomes and weights
    family : for predictions; "gaussian" by default
    **options : `s`, `gamma`, `newoffset` and `exact`, as in `predict`; for predictions, `event`

    Returns
    -------
    For each measure a number, or an array with one for each lambda. As in R, Cox deviance is a total.
    """
    rows = pair_up(model, newx, newy, weights, family, "gaussian", options)
    family, weights = rows.family, rows.weights / rows.weights.mean()
    results = {name: score(family, name, rows.y, rows.eta, weights) for name in family.measures}
    if not family.separable:
        results["deviance"] *= len(weights)
    return {name: values.item() if rows.single else values for name, values in results.items()}


def confusion(model: Any, newx: Any = None, newy: Any = None, family: Any = None, **options: Any) -> Any:
    """Counts of predicted (rows) against true (columns) classes: a frame, or a list with one for each lambda.

    The arguments are as in `assess`; for predictions the family is "binomial" by default.
    """
    rows = pair_up(model, newx, newy, None, family, "binomial", options)
    if not rows.family.has_classes:
        raise InputError(f"A confusion table needs classes, and family {rows.family} has none. Use assess.")
    shares = rows.y if rows.family.multivariate else np.hstack([1 - rows.y, rows.y])
    mean, classes = rows.family.mean(rows.eta), pd.Index(rows.labels)
    tables = []
    for chosen in mean.argmax(axis=1) if rows.family.multivariate else (mean[:, 0] > 0.5).astype(int):
        counts = np.array([np.bincount(chosen, rows.weights * share, len(classes)) for share in shares.T]).T
        counts = counts.round().astype(int) if np.allclose(counts, counts.round()) else counts
        tables.append(pd.DataFrame(counts, classes.rename("Predicted"), classes.rename("True")))
    return rows.each(tables)


def roc(model: Any, newx: Any = None, newy: Any = None, weights: Any = None, **options: Any) -> Any:
    """The ROC curve of a binomial model: a frame, or a list with one for each lambda.

    A row gives `FPR` and `TPR` when every link value from `threshold` up counts as the event.
    The arguments are as in `assess`.
    """
    rows = pair_up(model, newx, newy, weights, None, "binomial", options)
    if not rows.family.has_classes or rows.family.multivariate:
        raise InputError(f"An ROC curve needs a binomial model; the family is {rows.family}.")
    masses = {"FPR": rows.weights * (1 - rows.y[:, 0]), "TPR": rows.weights * rows.y[:, 0]}
    if not all(mass.any() for mass in masses.values()):
        raise InputError(f"An ROC curve needs rows of both classes, {listing(rows.labels)}.")
    curves = []
    for scores in rows.eta[:, 0]:
        negated, rank = np.unique(-scores, return_inverse=True)
        rates = {name: np.bincount(rank, mass).cumsum() / mass.sum() for name, mass in masses.items()}
        curves.append(pd.DataFrame({**rates, "threshold": -negated}))
    return rows.each(curves)


def path_of(model: Any) -> Fit | None:
    """The fit behind a cross-validated fit or a sweep's selected model."""
    chosen = getattr(model, "best_fit", model)
    fit = getattr(chosen, "glmnet_fit", chosen)
    return fit if isinstance(fit, Fit) else None


def pair_up(
    model: Any, newx: Any, newy: Any, weights: Any, family: Any, usual: Any, options: dict[str, Any]
) -> Scored:
    """Predict if need be, and code the outcomes as the model's were. `usual` is the default family."""
    if newy is None:
        raise InputError("newy is missing. Pass the rows' outcomes as newy=.")
    fit, newy = path_of(model), to_pandas(newy)
    if fit is None and hasattr(model, "predict"):
        raise InputError(f"Pass a fit or a sweep, or else this {type(model).__name__}'s link predictions.")
    if fit is None:
        if newx is not None or options.keys() - {"event"}:
            raise InputError(f"{listing(options) or 'newx'} applies to a fitted model, not to predictions.")
        family, predictions = resolve_family(family or usual), to_numbers("The predictions", model)
    else:
        if family is not None and resolve_family(family).name != fit.family.name:
            raise InputError(f"The model's family is {fit.family}. Leave family out.")
        refuse_unknown(options, _PredictOptions)
        if hasattr(model, "best_fit") and options.keys() & {"s", "gamma", "exact"}:
            raise InputError("A sweep is scored at its selected model. For another, pass sweep.fits[alpha].")
        check_alignment(newx, newy=newy, weights=weights)
        family, predictions = fit.family, model.predict(newx, type="link", **options)
        newy = _in_order(newy, fit)
    extra_axes = predictions.ndim - 1 - family.multivariate
    if extra_axes not in (0, 1) or not predictions.size:
        raise InputError(f"Predictions of shape {predictions.shape} don't suit family {family}.")
    require(np.isfinite(predictions), "A prediction", "finite and not missing", newx, predictions)
    count = len(predictions)
    eta = predictions.reshape(count, predictions.shape[1] if family.multivariate else 1, -1).T
    response = read_response(newy, family, count, options.get("event"), fit.labels if fit else ())
    if family.multivariate and response.y.shape[1] != eta.shape[1]:
        raise InputError(f"newy has {response.y.shape[1]} classes or responses, not {eta.shape[1]}.")
    labels = fit.labels if fit else response.labels
    return Scored(family, eta, response.y, read_weights(weights, response), labels, extra_axes == 0)


def _in_order(newy: Any, fit: Fit) -> Any:
    """Several columns of outcomes, in the model's order."""
    if not fit.labels or np.ndim(newy) != 2 or np.shape(newy)[1] == 1:
        return newy
    frame = pd.DataFrame(newy)
    if set(frame.columns) == set(fit.labels):
        return frame[list(fit.labels)]
    if isinstance(newy, pd.DataFrame) or fit.event is not None:
        raise InputError(f"Name the columns of newy as the model's: {listing(fit.labels)}.")
    return newy
