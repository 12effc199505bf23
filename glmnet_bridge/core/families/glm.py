"""Generalised linear models given by a distribution and a link, which R fits through a family object."""

from dataclasses import dataclass

import numpy as np

from glmnet_bridge.core.arrays import Floats, Mask
from glmnet_bridge.core.families.base import (
    ABSOLUTE_GAIN,
    POISSON_GAIN,
    RELATIVE_GAIN,
    Family,
    StopRule,
    x_log_x,
)
from glmnet_bridge.core.families.builtin import LEAST_VARIANCE
from glmnet_bridge.core.families.links import AMOUNT_LINKS, LINKS, SHARE_LINKS

# A row's second derivative can be negative; it is kept above this share of its expectation.
_LEAST_CURVATURE = 0.01


#: The distributions whose variance is a fixed power of the mean.
POWERS = {"gaussian": 0.0, "poisson": 1.0, "quasipoisson": 1.0, "gamma": 2.0, "inverse_gaussian": 3.0}
#: The name of `GLM.parameter`, for the distributions that have one.
PARAMETERS = {"tweedie": "power", "negative_binomial": "theta"}
DISTRIBUTIONS = (*POWERS, *PARAMETERS, "binomial")
_CANONICAL_LINKS = {0.0: "identity", 1.0: "log", 2.0: "inverse", 3.0: "1/mu^2"}


@dataclass(frozen=True)
class GLM(Family):
    """`parameter` is Tweedie's variance power, or the negative binomial's θ in Var = μ + μ²/θ."""

    distribution: str
    link_function: str
    parameter: float | None = None

    name = "glm"
    builtin = False
    domain = "in the distribution's range (positive for gamma and inverse Gaussian, else not negative)"

    def __str__(self) -> str:
        parameter = (
            f"{PARAMETERS[self.distribution]}={self.parameter}, " if self.parameter is not None else ""
        )
        return f"{self.distribution}({parameter}link={self.link_function})"

    @property
    def power(self) -> float | None:
        return self.parameter if self.distribution == "tweedie" else POWERS.get(self.distribution)

    @property
    def stop_rule(self) -> StopRule:
        return {"gaussian": RELATIVE_GAIN, "poisson": POISSON_GAIN}.get(self.distribution, ABSOLUTE_GAIN)

    @property
    def least_squares(self) -> bool:
        return self.power == 0 and self.link_function == "identity"

    @property
    def has_classes(self) -> bool:
        return self.distribution == "binomial"

    @property
    def link_name(self) -> str:
        return self.link_function

    @property
    def exact_curvature(self) -> bool:
        """Where the loss is convex in η, `unit_curvature` seldom needs its floor."""
        if self.power is None:
            return self.has_classes or self.link_function == "log"
        is_canonical = self.link_function == _CANONICAL_LINKS.get(self.power)
        return is_canonical or (self.link_function == "log" and 1 <= self.power <= 2)

    def accepts(self, y: Floats) -> Mask:
        if self.power == 0:
            return np.isfinite(y)
        return y > 0 if (self.power or 0) >= 2 else y >= 0

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return LINKS[self.link_function].inverse(eta)

    def link(self, mean: Floats) -> Floats:
        return LINKS[self.link_function].forward(mean)

    def unit_deviance(self, y: Floats, eta: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return 2 * (self._loss(y, self.mean(eta)) - self._saturated_loss(y))[:, 0]

    def unit_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if self.has_classes:
            return self._share_terms(y, eta)[:2]
        mean = self.mean(eta)
        with np.errstate(all="ignore"):
            if self.link_function == "log" and self.power == 2:
                # Claim severity, the commonest of these models, needs no logarithm.
                ratio = y / mean
                return (ratio + eta)[:, 0], 1 - ratio
            gradient = (mean - y) * AMOUNT_LINKS[self.link_function].slope(eta, mean) / self._variance(mean)
            return self._loss(y, mean)[:, 0], gradient

    def unit_curvature(self, y: Floats, eta: Floats) -> Floats:
        if self.has_classes:
            return self._share_terms(y, eta)[2][:, None]
        mean, link = self.mean(eta), AMOUNT_LINKS[self.link_function]
        with np.errstate(all="ignore"):
            slope = link.slope(eta, mean)
            excess = (mean - y) * (link.bend(eta, mean) - slope * self._log_variance_slope(mean)) / slope
            share = np.fmax(1 + excess, _LEAST_CURVATURE)
            return (share * slope * slope / self._variance(mean))[:, None]

    def _share_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """The binomial loss and its two derivatives."""
        link = SHARE_LINKS[self.link_function]
        with np.errstate(all="ignore"):
            (log_event, log_other, log_slope), bend = link.logs(eta), link.bend(eta)
            up, down = np.exp(log_slope - log_event), np.exp(log_slope - log_other)
            curvature = np.fmax(y * up * (up - bend) + (1 - y) * down * (down + bend), LEAST_VARIANCE)
        return -(y * log_event + (1 - y) * log_other)[:, 0], (1 - y) * down - y * up, curvature

    @property
    def _theta(self) -> float:
        assert self.parameter is not None
        return self.parameter

    def _variance(self, mean: Floats) -> Floats:
        return mean + mean * mean / self._theta if self.power is None else mean**self.power

    def _log_variance_slope(self, mean: Floats) -> Floats | float:
        if self.power is None:
            return 1 / mean + 1 / (mean + self._theta)
        return self.power and self.power / mean

    def _loss(self, y: Floats, mean: Floats) -> Floats:
        """∫ (μ − y) / V(μ) dμ, which is NaN where the mean is impossible."""
        power, theta = self.power, self.parameter
        if power is None and theta is not None:
            return (y + theta) * np.log(mean + theta) - y * np.log(mean)
        if power is None:
            return -y * np.log(mean) - (1 - y) * np.log1p(-mean)
        if power == 0:
            return np.square(y - mean) / 2
        if power == 1:
            return mean - y * np.log(mean)
        if power == 2:
            return y / mean + np.log(mean)
        loss = mean ** (1 - power) * (mean / (2 - power) - y / (1 - power))
        return np.where(mean > 0, loss, np.nan)

    def _saturated_loss(self, y: Floats) -> Floats:
        if self.has_classes:
            return -x_log_x(y) - x_log_x(1 - y)
        # The loss has a limit at μ = y = 0, but can't be evaluated there.
        return self._loss(y, np.where(y == 0, 1e-300, y))
