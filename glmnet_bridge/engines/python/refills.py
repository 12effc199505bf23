"""Folds that fill the gaps in x with values of their own, without a matrix of their own.

A fold's matrix is x·T, where T adds a multiple of each gap marker to its column. So its moments are
Tᵀ·S·T, its gradient is Tᵀ·g, and its coefficients b predict from x as T·b. Markers that are not
predictors are appended to x, and T drops them.
"""

from dataclasses import dataclass, replace

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.problem import Problem, Refill
from glmnet_bridge.core.results import Path
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.moments import Moments
from glmnet_bridge.engines.python.objective import Objective, starting_curvature


@dataclass(frozen=True)
class Shear:
    """In training set s, column `targets[i]` of x gains `amounts[s, i]` times column `markers[i]`.

    The columns in `dropped` are the last of x, and serve only as markers.
    """

    targets: Ints
    markers: Ints
    amounts: Floats
    dropped: range

    @classmethod
    def of(cls, refill: Refill, folds: Folds) -> "Shear":
        """Its sets are all rows, and then each fold's training rows."""
        amounts = np.vstack([refill.filled, refill.learn(folds.group, folds.train)]) - refill.filled
        width = refill.problem.x.shape[1]
        dropped = range(width, width + len(refill.targets) * (refill.markers is None))
        return cls(
            refill.targets, np.array(dropped) if refill.markers is None else refill.markers, amounts, dropped
        )

    def of_sets(self, sets: Ints | slice) -> "Shear":
        return replace(self, amounts=self.amounts[sets])

    def columns(self, values: Floats, first: int = 0) -> Floats:
        """values·T, for (sets, ..., columns) where the columns of x begin at `first`."""
        values = values.copy()
        values[..., first + self.targets] += self._spread(values) * values[..., first + self.markers]
        return (
            np.delete(values, np.s_[first + self.dropped.start : first + self.dropped.stop], axis=-1)
            if self.dropped
            else values
        )

    def coefficients(self, coefs: Floats) -> Floats:
        """T·b, for (sets, ..., P)."""
        coefs = np.concatenate([coefs, np.zeros((*coefs.shape[:-1], len(self.dropped)))], axis=-1)
        coefs[..., 1 + self.markers] += self._spread(coefs) * coefs[..., 1 + self.targets]
        return coefs

    def moments(self, moments: Moments) -> Moments:
        scatter = self.columns(self.columns(moments.scatter).mT)
        # What is left of a column that the fold's own fill makes constant is rounding error.
        before, after = (matrix[:, self.targets, self.targets] for matrix in (moments.scatter, scatter))
        scatter[:, self.targets, self.targets] = np.where(after > 1e-12 * before, after, 0)
        return Moments(moments.weight, self.columns(moments.pivot), self.columns(moments.shift), scatter)

    def paths(self, table: list[list[Path]]) -> list[list[Path]]:
        """Each set's paths, restated for x."""

        def restate(path: Path, index: int) -> Path:
            coefs = self.of_sets(slice(index, index + 1)).coefficients(path.coefs.mT[None])[0].mT
            return replace(path, coefs=coefs, relaxed=path.relaxed and restate(path.relaxed, index))

        return [[restate(path, index) for path in row] for index, row in enumerate(table)]

    def without_dropped(self, path: Path) -> Path:
        relaxed = path.relaxed and self.without_dropped(path.relaxed)
        return replace(path, coefs=path.coefs[:, : 1 + self.dropped.start], relaxed=relaxed)

    def _spread(self, values: Floats) -> Floats:
        return self.amounts.reshape(len(self.amounts), *[1] * (values.ndim - 2), -1)


def with_markers(refill: Refill) -> Problem:
    """The problem, with the markers appended to x if it lacks them. The penalty does not speak of those."""
    if refill.markers is not None:
        return refill.problem
    return replace(refill.problem, x=np.vstack([refill.problem.x.T, refill.gaps]).T)


class ShearedObjective(Objective):
    """Wraps an objective that keeps Gram matrices."""

    def __init__(self, inner: Objective, shear: Shear) -> None:
        self._inner, self._shear, self.centre = inner, shear, shear.columns(inner.centre)
        self.model, self.sizes, self.shares_gram = (
            inner.model,
            inner.sizes[: 1 + shear.dropped.start],
            inner.shares_gram,
        )

    def evaluate(
        self, coefs: Floats, sets: Ints, weights: list[Floats] | None = None
    ) -> tuple[Floats, Floats]:
        shear = self._shear.of_sets(sets)
        loss, gradient = self._inner.evaluate(shear.coefficients(coefs), sets)
        return loss, shear.columns(gradient, 1)

    def deviance(self, coefs: Floats, sets: Ints) -> Floats:
        return self._inner.deviance(self._shear.of_sets(sets).coefficients(coefs), sets)

    def gram(self, coefs: Floats, sets: Ints) -> Floats:
        shear = self._shear.of_sets(sets)
        grams = self._inner.gram(self._shear.of_sets(sets[:1]).coefficients(coefs[None])[0], sets)
        for _ in range(2):
            by_output = grams.reshape(*grams.shape[:2], len(coefs), -1)
            grams = shear.columns(by_output, 1).reshape(*grams.shape[:2], -1).mT
        return np.ascontiguousarray(grams)

    def curvature(self, coefs: Floats, sets: Ints) -> tuple[kernels.Curvature, Ints]:
        return starting_curvature(self, coefs, sets)
