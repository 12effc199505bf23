"""What an engine returns: plain arrays, the same from R and from Python."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Matrix
from glmnet_bridge.core.errors import InputError

# R blends in a trace of the penalised fit even at gamma = 0.
_SMALLEST_GAMMA = 1e-5
_SHORT_PATH = 500


class EngineInfo(NamedTuple):
    """`name` is "r" or "python"."""

    name: str
    version: str


@dataclass(frozen=True)
class Path:
    """One regularisation path.

    Attributes
    ----------
    lambdas : (L,), falling
    coefs : (K, 1 + p, L), on the scale of x. Index 0 is the intercept, which is 0 for Cox.
    dev_ratio : (L,)
    passes : the work done, in the unit that `maxit` limits
    relaxed : the unpenalised refits of the active sets, at the same lambdas
    columns : if set, `coefs` holds only these columns, the intercept first, and the others are 0. This is
        for the folds of wide data; engines return whole paths.
    """

    lambdas: Floats
    coefs: Floats
    dev_ratio: Floats
    nulldev: float
    passes: int = 0
    relaxed: "Path | None" = None
    columns: Ints | None = None

    @property
    def df(self) -> Ints:
        return (self.coefs[:, 1:] != 0).any(axis=0).sum(axis=0)

    def head(self, count: int) -> "Path":
        """The first `count` points."""
        relaxed = self.relaxed and self.relaxed.head(count)
        return Path(
            self.lambdas[:count],
            self.coefs[..., :count],
            self.dev_ratio[:count],
            self.nulldev,
            self.passes,
            relaxed,
        )

    def whole(self, width: int) -> "Path":
        """A copy with all `width` columns, in order."""
        coefs = np.zeros((len(self.coefs), width, len(self.lambdas)))
        coefs[:, slice(None) if self.columns is None else self.columns] = self.coefs
        return replace(self, coefs=coefs, columns=None)

    def refittable(self, rows: int) -> Ints:
        """The points whose unpenalised refit keeps three residual degrees of freedom, as R demands."""
        return np.flatnonzero(self.df <= rows - 3)

    def with_refits(self, refits: "Path", points: Ints) -> "Path":
        """Attach the refits of `points`. As in R, the last of them stands in at every other point."""
        count = min(len(points), len(refits.lambdas))
        if count == 0:
            raise InputError(
                "relax=True needs a model with at most n − 3 predictors, and this path has none. "
                "Use a larger alpha or larger lambdas."
            )
        source = np.full(len(self.lambdas), count - 1)
        source[points[:count]] = np.arange(count)
        coefs, dev_ratio = refits.coefs[..., source], refits.dev_ratio[source]
        return replace(self, relaxed=Path(self.lambdas, coefs, dev_ratio, self.nulldev, refits.passes))

    def blend(self, gamma: float) -> "Path":
        """gamma · penalised + (1 − gamma) · refitted."""
        if self.relaxed is None or gamma == 1:
            return self
        gamma = max(gamma, _SMALLEST_GAMMA)
        coefs = gamma * self.coefs + (1 - gamma) * self.relaxed.coefs
        dev_ratio = gamma * self.dev_ratio + (1 - gamma) * self.relaxed.dev_ratio
        return Path(self.lambdas, coefs, dev_ratio, self.nulldev, self.passes)

    def at(self, s: Floats) -> Floats:
        """Coefficients (K, 1 + p, len(s)), linear in lambda between points and constant beyond the ends."""
        if s.tobytes() == self.lambdas.tobytes():
            return self.coefs
        position = np.interp(s, self.lambdas[::-1], np.arange(len(self.lambdas))[::-1])
        left = position.astype(np.intp)
        right, fraction = np.minimum(left + 1, len(self.lambdas) - 1), position - left
        if max(len(s), len(self.lambdas)) > _SHORT_PATH:
            return self.coefs[..., left] * (1 - fraction) + self.coefs[..., right] * fraction
        # A product with a matrix of mostly zeros is several times faster than indexing.
        shares, targets = np.zeros((len(self.lambdas), len(s))), np.arange(len(s))
        shares[right, targets] = fraction
        shares[left, targets] += 1 - fraction
        return self.coefs @ shares


@dataclass(frozen=True)
class Curve:
    """A cross-validated loss along a path.

    Attributes
    ----------
    cvm, cvsd : (L,)
    fold_losses : (folds, L). An engine may leave NaN in the columns that neither rule chooses.
    fold_weights : (folds,), each fold's weight in `cvm`
    """

    cvm: Floats
    cvsd: Floats
    fold_losses: Floats
    fold_weights: Floats


@dataclass(frozen=True)
class CVResult:
    """One alpha's path on all rows, and its curve.

    Attributes
    ----------
    relaxed : a curve for each gamma, if the fit is relaxed
    preval : (L, K, n) held-out linear predictors with the offset, if they were kept
    """

    path: Path
    curve: Curve
    relaxed: dict[float, Curve] = field(default_factory=dict)
    preval: Floats | None = None


def linear_predictor(x: Matrix, coefs: Floats, offset: Floats | None) -> Floats:
    """η as (models, K, n), from coefficients (K, 1 + p, models) and an offset (n, K)."""
    outputs, _, models = coefs.shape
    slopes = coefs[:, 1:].transpose(2, 0, 1).reshape(models * outputs, -1)
    eta = np.ascontiguousarray(slopes @ x.T).reshape(models, outputs, -1)
    eta += coefs[:, 0].T[..., None]
    if offset is not None:
        eta += offset.T
    return eta
