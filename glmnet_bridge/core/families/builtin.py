"""The families that R's glmnet names by a string, Cox apart."""

from dataclasses import dataclass

import numpy as np

from glmnet_bridge.core.arrays import Floats, Mask
from glmnet_bridge.core.families.base import (
    POISSON_GAIN,
    RELATIVE_GAIN,
    Family,
    StopRule,
    at_most,
    bounded_exp,
    x_log_x,
)

#: Added to a class's p·(1 − p), which keeps Newton's step finite where the classes are separated.
LEAST_VARIANCE = 1e-14


@dataclass(frozen=True)
class Gaussian(Family):
    name = "gaussian"
    measures = ("mse", "deviance", "mae", "rmse")

    @property
    def least_squares(self) -> bool:
        return True

    @property
    def stop_rule(self) -> StopRule:
        return RELATIVE_GAIN

    def unit_deviance(self, y: Floats, eta: Floats) -> Floats:
        return np.square(eta - y).sum(axis=-2)

    def unit_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return self.unit_deviance(y, eta) / 2, eta - y

    def unit_curvature(self, y: Floats, eta: Floats) -> Floats:
        return np.ones_like(eta[:, None, :1])


@dataclass(frozen=True)
class MultiGaussian(Gaussian):
    standardize_response: bool = False

    name = "mgaussian"
    multivariate = True

    @property
    def stop_rule(self) -> StopRule:
        return StopRule(1, 1.0, -1.0)

    @property
    def grouped(self) -> bool:
        return True


@dataclass(frozen=True)
class Poisson(Family):
    name = "poisson"
    domain = "zero or positive"

    @property
    def stop_rule(self) -> StopRule:
        return POISSON_GAIN

    @property
    def link_name(self) -> str:
        return "log"

    def accepts(self, y: Floats) -> Mask:
        return y >= 0

    def mean(self, eta: Floats) -> Floats:
        return bounded_exp(eta)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def unit_deviance(self, y: Floats, eta: Floats) -> Floats:
        deviance = self.mean(eta)
        deviance -= y * eta
        deviance += x_log_x(y) - y
        deviance *= 2
        return deviance[:, 0]

    def unit_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(eta)
        loss = y * eta
        np.subtract(mean, loss, out=loss)
        mean -= y
        return loss[:, 0], mean

    def unit_curvature(self, y: Floats, eta: Floats) -> Floats:
        return self.mean(eta)[:, None]


@dataclass(frozen=True)
class Binomial(Family):
    """y is the share of events in a row: 0 or 1, unless the row holds counts."""

    name = "binomial"
    measures = ("deviance", "class", "auc", "mse", "mae", "rmse")

    @property
    def has_classes(self) -> bool:
        return True

    @property
    def link_name(self) -> str:
        return "logit"

    def mean(self, eta: Floats) -> Floats:
        odds = bounded_exp(eta)
        odds /= odds + 1
        return odds

    def link(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def unit_deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * (np.logaddexp(0, eta) - y * eta + x_log_x(y) + x_log_x(1 - y))[:, 0]

    def unit_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        # In place, because this is the inner loop of a large logistic sweep.
        bounded = at_most(eta, 700.0)
        odds = np.exp(bounded)
        loss = odds + 1
        odds /= loss
        odds -= y
        np.log(loss, out=loss)
        loss -= bounded * y
        return loss[:, 0], odds

    def unit_curvature(self, y: Floats, eta: Floats) -> Floats:
        return self.unit_curvature_given(y, eta, self.mean(eta) - y)

    def unit_curvature_given(self, y: Floats, eta: Floats, gradient: Floats) -> Floats:
        variance = gradient + y
        variance *= 1 - variance
        variance += LEAST_VARIANCE
        return variance[:, None]


@dataclass(frozen=True)
class Multinomial(Family):
    """y holds each class's share of a row."""

    group_classes: bool = False

    name = "multinomial"
    measures = ("deviance", "class", "mse", "mae", "rmse")
    multivariate = True

    @property
    def has_classes(self) -> bool:
        return True

    @property
    def grouped(self) -> bool:
        return self.group_classes

    @property
    def link_name(self) -> str:
        return "softmax"

    def mean(self, eta: Floats) -> Floats:
        odds = np.exp(eta - eta.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def unit_deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * (self.unit_terms(y, eta)[0] + x_log_x(y).sum(axis=0))

    def unit_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        centred = eta - eta.max(axis=-2, keepdims=True)
        odds = np.exp(centred)
        total = odds.sum(axis=-2)
        odds /= total[:, None]
        odds -= y
        return np.log(total) - np.einsum("mkn,kn->mn", centred, y), odds

    def unit_curvature(self, y: Floats, eta: Floats) -> Floats:
        return self.unit_curvature_given(y, eta, self.mean(eta) - y)

    def unit_curvature_given(self, y: Floats, eta: Floats, gradient: Floats) -> Floats:
        share, same = gradient + y, np.eye(len(y))[:, :, None]
        return share[:, :, None] * (same - share[:, None]) + LEAST_VARIANCE * same
