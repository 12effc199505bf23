"""Folds that fill the gaps in x with values of their own, without a matrix of their own.

A fold's matrix is x·T, where T adds a multiple of each gap marker to its column. So its moments are
Tᵀ·S·T, its gradient is Tᵀ·g, and its coefficients b predict from x as T·b.
"""

from dataclasses import dataclass, replace

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.results import Path
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.moments import Moments
from glmnet_bridge.engines.python.objective import Objective, starting_curvature


@dataclass(frozen=True)
class Shear:
    """In training set s, column `targets[i]` of x gains `amounts[s, i]` times column `markers[i]`."""

    targets: Ints
    markers: Ints
    amounts: Floats

    def of_sets(self, sets: Ints | slice) -> "Shear":
        return replace(self, amounts=self.amounts[sets])

    def columns(self, values: Floats, first: int = 0) -> Floats:
        """values·T, for (sets, ..., columns) where the columns of x begin at `first`."""
        values = values.copy()
        values[..., first + self.targets] += self._spread(values) * values[..., first + self.markers]
        return values

    def coefficients(self, coefs: Floats) -> Floats:
        """T·b, for (sets, ..., P)."""
        coefs = coefs.copy()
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

    def _spread(self, values: Floats) -> Floats:
        return self.amounts.reshape(len(self.amounts), *[1] * (values.ndim - 2), -1)


class ShearedObjective(Objective):
    """Wraps an objective that keeps Gram matrices."""

    def __init__(self, inner: Objective, shear: Shear) -> None:
        self._inner, self._shear, self.centre = inner, shear, shear.columns(inner.centre)
        self.model, self.sizes, self.shares_gram = inner.model, inner.sizes, inner.shares_gram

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
            by_output = grams.reshape(len(sets), coefs.size, *coefs.shape)
            grams = shear.columns(by_output, 1).reshape(grams.shape).mT
        return np.ascontiguousarray(grams)

    def curvature(self, coefs: Floats, sets: Ints) -> tuple[kernels.Curvature, Ints]:
        return starting_curvature(self, coefs, sets)
