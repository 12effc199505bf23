"""The measures of R's `cv.glmnet`, and "rmse". Arrays are laid out as in `families.base`."""

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.concordance import auc, concordance
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.families.base import Family, weighted_sum, x_log_x

LABELS = {
    "mse": "Mean squared error",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "deviance": "Deviance",
    "class": "Misclassification error",
    "auc": "AUC",
    "C": "C-index",
}
# R keeps held-out probabilities this far from 0 and 1.
_SMALLEST_PROBABILITY = 1e-5


def resolve_measure(family: Family, measure: str | None) -> str:
    if measure is None or measure == "default":
        return family.measures[0]
    for name in family.measures:
        if str(measure).lower() == name.lower():
            return name
    raise InputError(
        f"Family {family} has no measure {measure!r}. Set type_measure to one of {listing(family.measures)}."
    )


def higher_is_better(measure: str) -> bool:
    return measure in ("auc", "C")


def is_row_mean(family: Family, measure: str) -> bool:
    """Whether the measure is the weighted mean of a loss for each row."""
    return family.separable and measure not in ("auc", "rmse")


def score(family: Family, measure: str, y: Floats, eta: Floats, weights: Floats) -> Floats:
    """Each model's measure on some rows: (models,). y is (n, columns), as in a problem."""
    if measure == "auc":
        return auc(y[:, 0], eta[:, 0], weights)
    if measure == "C":
        return concordance(y, eta[:, 0], weights)
    if not family.separable:
        return family.likelihood(y).deviance(eta, weights) / weights.sum()
    mean = weighted_sum(row_losses(family, measure, y, eta), weights) / weights.sum()
    return np.sqrt(mean) if measure == "rmse" else mean


def row_losses(family: Family, measure: str, y: Floats, eta: Floats) -> Floats:
    """Each row's loss: (models, n). For "rmse" it is the squared error."""
    y = np.ascontiguousarray(y.T)
    scores_classes = family.has_classes and family.builtin
    if measure == "deviance" and not scores_classes:
        return family.unit_deviance(y, eta)
    mean = family.mean(eta)
    if measure == "deviance" and not family.multivariate and (y == y.astype(bool)).all():
        # Only the probability of the class that was seen counts.
        seen = np.abs(1 - y - mean[:, 0]).clip(_SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
        return -2 * np.log(seen, out=seen)
    if scores_classes and not family.multivariate:
        # R scores both classes, which doubles the squared and absolute errors.
        y, mean = np.concatenate([1 - y, y]), np.concatenate([1 - mean, mean], axis=1)
    if measure == "deviance":
        logs = np.log(mean.clip(_SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))
        return 2 * (x_log_x(y).sum(axis=0) - np.einsum("mkn,kn->mn", logs, y))
    if measure == "class":
        return 1 - y[mean.argmax(axis=1), np.arange(y.shape[1])]
    return (np.abs(mean - y) if measure == "mae" else np.square(mean - y)).sum(axis=1)
