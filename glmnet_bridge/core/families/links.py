"""Link functions, under R's names. scipy is slow to load, so only probit's functions import it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.families.base import bounded_exp
from glmnet_bridge.core.families.builtin import Binomial


class Link(NamedTuple):
    """The link of an amount or a count."""

    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    #: dμ/dη, from η and μ.
    slope: Callable[[Floats, Floats], Floats]
    #: The derivative of log |dμ/dη|.
    bend: Callable[[Floats, Floats], Floats | float]


class ShareLink(NamedTuple):
    """The link of a probability μ. Logarithms keep both tails exact."""

    forward: Callable[[Floats], Floats]
    #: log μ, log (1 − μ) and log dμ/dη, from η.
    logs: Callable[[Floats], tuple[Floats, Floats, Floats]]
    bend: Callable[[Floats], Floats]

    def inverse(self, eta: Floats) -> Floats:
        """As in R, it stays a rounding error away from 0 and 1."""
        epsilon = np.finfo(float).eps
        return np.exp(self.logs(eta)[0]).clip(epsilon, 1 - epsilon)


def _logistic_logs(eta: Floats) -> tuple[Floats, Floats, Floats]:
    log_other = -np.logaddexp(0, eta)
    return eta + log_other, log_other, eta + 2 * log_other


def _normal_quantile(share: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri(share)


def _normal_logs(eta: Floats) -> tuple[Floats, Floats, Floats]:
    from scipy.special import log_ndtr

    return log_ndtr(eta), log_ndtr(-eta), -(eta * eta + math.log(2 * math.pi)) / 2


def _gumbel_logs(eta: Floats) -> tuple[Floats, Floats, Floats]:
    rate = bounded_exp(eta)
    return np.where(eta < -40, eta, np.log(-np.expm1(-rate))), -rate, eta - rate


AMOUNT_LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, lambda eta, mu: np.ones_like(eta), lambda eta, mu: 0),
    "log": Link(np.log, bounded_exp, lambda eta, mu: mu, lambda eta, mu: 1),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta, mu: -mu * mu, lambda eta, mu: -2 * mu),
    "1/mu^2": Link(
        lambda mu: mu**-2.0, lambda eta: eta**-0.5, lambda eta, mu: mu**3 / -2, lambda eta, mu: -1.5 / eta
    ),
    "sqrt": Link(
        np.sqrt,
        lambda eta: np.where(eta > 0, eta * eta, np.nan),
        lambda eta, mu: 2 * eta,
        lambda eta, mu: 1 / eta,
    ),
}
SHARE_LINKS = {
    "logit": ShareLink(Binomial().link, _logistic_logs, lambda eta: -np.tanh(eta / 2)),
    "probit": ShareLink(_normal_quantile, _normal_logs, np.negative),
    "cloglog": ShareLink(lambda mu: np.log(-np.log1p(-mu)), _gumbel_logs, lambda eta: 1 - bounded_exp(eta)),
}
LINKS: dict[str, Link | ShareLink] = {**AMOUNT_LINKS, **SHARE_LINKS}
