"""What every family provides.

Arrays put rows last, so that many models are evaluated in one call: `eta` is (models, K, n) for K
classes or responses (K = 1 otherwise), `y` is (K, n) and `weights` is (models, n) or (n,).
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from glmnet_bridge.core.arrays import Floats, Mask

# exp() of this, squared, is still finite. R's glmnet has the same bound.
LARGEST_ETA = 250.0


class StopRule(NamedTuple):
    """The path ends when D[k] − D[k − lag] < fdev · (constant + slope · D[k]), D being `dev_ratio`."""

    lag: int
    constant: float
    slope: float


RELATIVE_GAIN = StopRule(1, 0.0, 1.0)
ABSOLUTE_GAIN = StopRule(1, 1.0, 0.0)
POISSON_GAIN = StopRule(4, 0.0, 10.0)


class Likelihood(Protocol):
    """A family bound to the outcomes of some rows."""

    def deviance(self, eta: Floats, weights: Floats) -> Floats:
        """Each model's deviance: (models,)."""

    def loss_and_gradient(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Half the deviance, up to a term free of `eta`, and its derivative in `eta`."""

    def curvature(self, eta: Floats, weights: Floats) -> Floats:
        """Each row's second derivative in `eta`: (models, K, K, n), or (models, 1, 1, n) if K shares it."""

    def expansion(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The loss, gradient and curvature, for less work than apart."""


@dataclass(frozen=True)
class Family:
    """A loss that is a sum over rows, unless `likelihood` is overridden."""

    name: ClassVar[str]
    #: R's `type.measure` values, the default first.
    measures: ClassVar[tuple[str, ...]] = ("deviance", "mse", "mae", "rmse")
    #: False for what R fits through a family object, whose paths follow other conventions.
    builtin: ClassVar[bool] = True
    #: Whether there is a row of coefficients for each class or response.
    multivariate: ClassVar[bool] = False
    #: Whether the loss is a sum over rows, so that rows can be handled in blocks.
    separable: ClassVar[bool] = True
    has_intercept: ClassVar[bool] = True
    #: What y must hold, in words that finish "y must be ...".
    domain: ClassVar[str] = "finite"

    def __str__(self) -> str:
        return self.name

    @property
    def stop_rule(self) -> StopRule:
        return ABSOLUTE_GAIN

    @property
    def least_squares(self) -> bool:
        return False

    @property
    def has_classes(self) -> bool:
        return False

    @property
    def grouped(self) -> bool:
        """Whether a predictor's K coefficients are penalised by their joint length."""
        return False

    @property
    def link_name(self) -> str:
        return "identity"

    @property
    def exact_curvature(self) -> bool:
        """Whether `curvature` is the whole second derivative, not an expectation or a diagonal."""
        return True

    def accepts(self, y: Floats) -> Mask:
        return np.isfinite(y)

    def mean(self, eta: Floats) -> Floats:
        """The inverse link."""
        return eta

    def link(self, mean: Floats) -> Floats:
        return mean

    def unit_deviance(self, y: Floats, eta: Floats) -> Floats:
        """Each row's deviance: (models, n)."""
        raise NotImplementedError

    def unit_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Each row's loss (models, n) and its derivative (models, K, n), as new arrays."""
        raise NotImplementedError

    def unit_curvature(self, y: Floats, eta: Floats) -> Floats:
        raise NotImplementedError

    def unit_curvature_given(self, y: Floats, eta: Floats, gradient: Floats) -> Floats:
        """`unit_curvature`, for a family that can get it faster from the derivative in `unit_terms`."""
        return self.unit_curvature(y, eta)

    def likelihood(self, y: Floats) -> Likelihood:
        """Bind to outcomes laid out as in a problem: (n, columns)."""
        return RowSum(self, np.ascontiguousarray(y.T))


@dataclass(frozen=True)
class RowSum:
    """The likelihood of independent rows."""

    family: Family
    y: Floats

    def deviance(self, eta: Floats, weights: Floats) -> Floats:
        return weighted_sum(self.family.unit_deviance(self.y, eta), weights)

    def loss_and_gradient(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return self._weigh_terms(*self.family.unit_terms(self.y, eta), weights)

    def curvature(self, eta: Floats, weights: Floats) -> Floats:
        return self._weigh_curvature(self.family.unit_curvature(self.y, eta), weights)

    def expansion(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        loss, gradient = self.family.unit_terms(self.y, eta)
        curvature = self._weigh_curvature(self.family.unit_curvature_given(self.y, eta, gradient), weights)
        return *self._weigh_terms(loss, gradient, weights), curvature

    def _weigh_terms(self, loss: Floats, gradient: Floats, weights: Floats) -> tuple[Floats, Floats]:
        total = weighted_sum(loss, weights)
        if not np.isfinite(total).all():
            gradient = np.where(weights[..., None, :] > 0, gradient, 0.0)
        gradient *= weights[..., None, :]
        return total, gradient

    def _weigh_curvature(self, curvature: Floats, weights: Floats) -> Floats:
        curvature *= weights[..., None, None, :]
        # A row without weight may lie outside the link's domain.
        return curvature if self.family.builtin else np.nan_to_num(curvature, copy=False)


def weighted_sum(values: Floats, weights: Floats) -> Floats:
    """Sum over rows. A row of weight 0 counts for nothing, even if its value is not finite."""
    with np.errstate(invalid="ignore"):
        total = np.vecdot(values, weights)
    if np.isfinite(total).all():
        return total
    return np.vecdot(np.where(weights > 0, values, 0.0), weights)


def at_most(values: Floats, bound: float) -> Floats:
    """Not always a copy: finding that nothing is too large takes an eighth of the time."""
    return values if values.max(initial=bound) == bound else np.minimum(values, bound)


def bounded_exp(eta: Floats) -> Floats:
    return np.exp(at_most(eta, LARGEST_ETA))


def x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1.0))
