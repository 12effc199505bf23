"""What the solver needs of a loss, and least squares, which needs only cross-products.

The model is η = offset + b₀ + (x − centre)·b, with Z = [1, x − centre]. Coefficients are
(lanes, K, P), with P = 1 + p. Each training set's weights sum to 1.
"""

from functools import cached_property
from typing import Protocol

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.crossval import FoldScore
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.moments import Moments


class Objective(Protocol):
    #: (sets, p)
    centre: Floats
    #: `kernels.EXACT`, `NEWTON` or `APPROXIMATE`
    model: int
    #: Whether one call of `gram` serves many training sets for the price of one
    shares_gram: bool = True
    #: The fixed cost of a call of `gram`, counted in one lane's gradients
    gram_overhead: float = 4
    #: Whether to fit an intercept that the loss ignores, which brings a diagonal curvature nearer the truth
    wants_intercept: bool = False

    @cached_property
    def sizes(self) -> Floats:
        """(P,): how large each column of Z is.

        Where the solver reads the rows, that is its Euclidean length; with Gram matrices that only
        approximate the loss, it is `typical_extremes`. Least squares needs neither.
        """
        return np.zeros(1 + self.centre.shape[1])

    def evaluate(
        self, coefs: Floats, sets: Ints, weights: list[Floats] | None = None
    ) -> tuple[Floats, Floats]:
        """Each lane's loss and gradient. The rows' curvature goes into `weights`, an array for each lane."""

    def deviance(self, coefs: Floats, sets: Ints) -> Floats: ...

    def curvature(self, coefs: Floats, sets: Ints) -> tuple[kernels.Curvature, Ints]:
        """Room for the lanes' curvature, at these starting points, and each lane's place in `matrix`."""

    def gram(self, coefs: Floats, sets: Ints) -> Floats:
        """The second derivative at one lane's coefficients (K, P), on each of several training sets."""


def gram_curvature(grams: Floats, lanes: int, columns: int) -> kernels.Curvature:
    no_index = np.empty(0, np.uint64), np.empty(0, np.uint32)
    return kernels.Curvature(kernels.GRAM, columns, grams, np.empty((lanes, 1, 0)), *no_index, np.empty(0))


def typical_extremes(power_sums: Floats) -> Floats:
    """√(Σ z⁴ / Σ z²): the size of a column's large values, which is 1 for a rare level."""
    squares, fourth_powers = power_sums
    return np.sqrt(fourth_powers / np.where(squares > 0, squares, 1))


def starting_curvature(objective: Objective, coefs: Floats, sets: Ints) -> tuple[kernels.Curvature, Ints]:
    """A Gram matrix for each lane. The lanes all start near the null model, so the first stands for all."""
    distinct, places = np.unique(sets, return_inverse=True)
    grams = objective.gram(coefs[0], distinct)[places]
    return gram_curvature(grams, len(sets), coefs.shape[-1]), np.arange(len(sets))


class LeastSquares(Objective):
    """½ Σ u ‖y − η‖², from each training set's moments of [x, y − offset]."""

    model = kernels.EXACT

    def __init__(self, moments: Moments, p: int, intercept: bool) -> None:
        mean, sums, weight = moments.mean, moments.scatter, moments.weight[:, None, None]
        if not intercept:
            sums, mean = sums + weight * mean[:, :, None] * mean[:, None], np.zeros_like(mean)
        self.centre, self._level = mean[:, :p], mean[:, p:]
        self._grams, self._cross = np.zeros((len(mean), 1 + p, 1 + p)), np.zeros((*self._level.shape, 1 + p))
        self._grams[:, 0, 0] = 1
        np.divide(sums[:, :p, :p], weight, out=self._grams[:, 1:, 1:])
        self._cross[..., 1:] = sums[:, p:, :p] / weight
        self._total = np.trace(sums[:, p:, p:], axis1=1, axis2=2) / moments.weight

    def evaluate(
        self, coefs: Floats, sets: Ints, weights: list[Floats] | None = None
    ) -> tuple[Floats, Floats]:
        gradient, moves = -self._cross[sets], coefs.copy()
        moves[..., 0] -= self._level[sets]
        linear = gradient.copy()
        for lane in np.flatnonzero(moves.any(axis=(1, 2))):
            gradient[lane] += moves[lane] @ self._grams[sets[lane]]
        return (self._total[sets] + (moves * (gradient + linear)).sum(axis=(1, 2))) / 2, gradient

    def deviance(self, coefs: Floats, sets: Ints) -> Floats:
        return 2 * self.evaluate(coefs, sets)[0]

    def curvature(self, coefs: Floats, sets: Ints) -> tuple[kernels.Curvature, Ints]:
        return gram_curvature(self._grams, len(sets), coefs.shape[-1]), sets

    def gram(self, coefs: Floats, sets: Ints) -> Floats:
        return self._grams[sets]


def squared_errors(held_out: Moments, coefs: Floats, root: bool) -> list[FoldScore]:
    """Each fold's mean squared errors, as quadratic forms in its moments of [x, y − offset].

    `coefs` is (folds, K, P, models).
    """
    p, slopes, weight = coefs.shape[2] - 1, coefs[:, :, 1:], held_out.weight
    mean, scatter = held_out.mean, held_out.scatter
    pulls = scatter[:, None, :p, :p] @ slopes
    pulls -= 2 * scatter[:, p:, :p, None]
    spread = np.einsum("fkjm,fkjm->fm", slopes, pulls) + scatter[:, p:, p:].trace(0, 1, 2)[:, None]
    bias = mean[:, p:, None] - coefs[:, :, 0] - (mean[:, None, None, :p] @ slopes)[:, :, 0]
    errors = np.maximum(spread, 0) / np.where(weight, weight, np.nan)[:, None] + np.square(bias).sum(axis=1)
    return list(map(FoldScore, np.sqrt(errors) if root else errors, weight.tolist()))
