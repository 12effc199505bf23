"""Any family's loss, computed from the rows: all lanes in two matrix products."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask, row_blocks
from glmnet_bridge.core.families.base import Family, Likelihood
from glmnet_bridge.core.families.cox import PartialLikelihood
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.threads import fair_runs, in_parallel
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.matrices import DenseZ, SparseZ, centred
from glmnet_bridge.engines.python.objective import Objective, starting_curvature, typical_extremes

# The etas of one block and their few temporaries should stay in the second-level cache.
_BLOCK_CELLS = 1 << 16
_ALL = slice(None)


@dataclass(frozen=True)
class Rows:
    """A problem's rows, sorted by group. `offset` is (K, n)."""

    z: DenseZ | SparseZ
    y: Floats
    offset: Floats | None
    weights: Floats
    group: Ints
    centre: Floats
    family: Family
    uses_gram: bool

    @classmethod
    def of(cls, problem: Problem, group: Ints, centre: Floats, uses_gram: bool) -> "Rows":
        order = np.argsort(group, kind="stable")
        z, y, weights = centred(problem.x, order, centre, uses_gram), problem.y[order], problem.weights[order]
        offset = None if problem.offset is None else np.ascontiguousarray(problem.offset[order].T)
        return cls(z, y, offset, weights, group[order], centre, problem.family, uses_gram)

    def likelihood(self, block: slice = _ALL) -> Likelihood:
        return self._whole_likelihood if block == _ALL else self.family.likelihood(self.y[block])

    def eta(self, coefs: Floats, block: slice = _ALL) -> Floats:
        eta = self.z.times(coefs.reshape(-1, coefs.shape[-1]), block).reshape(*coefs.shape[:2], -1)
        if self.offset is not None:
            eta += self.offset[:, block]
        return eta

    @cached_property
    def _whole_likelihood(self) -> Likelihood:
        return self.family.likelihood(self.y)


class RowObjective(Objective):
    """The loss on training sets made of `members` (sets, groups), whose total weights are `totals`."""

    def __init__(self, rows: Rows, members: Mask, totals: Floats) -> None:
        self.rows, self._shares = rows, members / totals[:, None]
        self._weights = self._shares.take(rows.group, axis=1)
        self._weights *= rows.weights
        self.centre = np.broadcast_to(rows.centre, (len(members), len(rows.centre)))
        self.shares_gram = rows.family.separable
        self.wants_intercept = not (rows.family.has_intercept or rows.uses_gram)
        is_newton = rows.family.exact_curvature and not rows.uses_gram
        inexact = kernels.NEWTON if is_newton else kernels.APPROXIMATE
        self.model = kernels.EXACT if rows.family.least_squares else inexact

    @cached_property
    def sizes(self) -> Floats:
        return typical_extremes(self.rows.z.power_sums) if self.rows.uses_gram else self.rows.z.lengths

    def evaluate(
        self, coefs: Floats, sets: Ints, weights: list[Floats] | None = None
    ) -> tuple[Floats, Floats]:
        def terms(part: tuple[slice, slice]) -> tuple[Floats, Floats]:
            lanes, block = part
            likelihood, eta = self.rows.likelihood(block), self._eta(coefs[lanes], sets[lanes], block)
            shares = self._weights[sets[lanes], block]
            if weights is None:
                loss, slope = likelihood.loss_and_gradient(eta, shares)
            else:
                loss, slope, curvature = likelihood.expansion(eta, shares)
                for target, value in zip(weights[lanes], curvature, strict=True):
                    target[:, block] = value.reshape(len(target), -1)
            return loss, self._gradient(slope, sets[lanes], block)

        parts, cells = self._parts(coefs), len(self.rows.y) + self.rows.z.values.size / 50
        results = in_parallel(terms, parts, 4 * cells * len(coefs) * coefs.shape[1])
        if len(results) == 1:
            return results[0]
        loss, gradient = np.zeros(len(coefs)), np.zeros(coefs.shape)
        for (lanes, _), (some, slope) in zip(parts, results, strict=True):
            loss[lanes] += some
            gradient[lanes] += slope
        return loss, gradient

    def deviance(self, coefs: Floats, sets: Ints) -> Floats:
        total = np.zeros(len(coefs))
        for lanes, block in self._parts(coefs):
            eta, shares = self._eta(coefs[lanes], sets[lanes], block), self._weights[sets[lanes], block]
            total[lanes] += self.rows.likelihood(block).deviance(eta, shares)
        return total

    def curvature(self, coefs: Floats, sets: Ints) -> tuple[kernels.Curvature, Ints]:
        if self.rows.uses_gram:
            return starting_curvature(self, coefs, sets)
        kinds = 1 if self.rows.family.least_squares else coefs.shape[1] ** 2
        return self.rows.z.curvature(np.empty((len(sets), kinds, len(self.rows.y)))), np.zeros_like(sets)

    def gram(self, coefs: Floats, sets: Ints) -> Floats:
        rows, shares = self.rows, self._shares[sets]
        if isinstance(likelihood := rows.likelihood(), PartialLikelihood):
            eta = rows.eta(coefs[None])
            return np.array([self._cox_gram(likelihood, eta, self._weights[index]) for index in sets])
        bounds = np.searchsorted(rows.group, np.arange(shares.shape[1] + 1))
        whole_eta = None if rows.z.splits else rows.eta(coefs[None])

        def of_group(group: int) -> Floats:
            gram, start = np.zeros((*coefs.shape, *coefs.shape)), bounds[group]
            size = max((1 << 17) // coefs.shape[1], 512) if rows.z.splits else len(rows.y)
            for run in row_blocks(bounds[group + 1] - start, 1, size):
                block = slice(start + run.start, start + run.stop)
                self._add_gram(
                    gram, rows.eta(coefs[None], block) if whole_eta is None else whole_eta[..., block], block
                )
            return gram.ravel()

        groups = np.flatnonzero(shares.any(axis=0))
        grams = np.reshape(
            in_parallel(of_group, groups.tolist(), rows.z.values.size), (len(groups), coefs.size**2)
        )
        return (shares[:, groups] @ grams).reshape(-1, coefs.size, coefs.size)

    def _eta(self, coefs: Floats, sets: Ints, block: slice) -> Floats:
        return self.rows.eta(coefs, block)

    def _gradient(self, slope: Floats, sets: Ints, block: slice) -> Floats:
        """From the derivative in eta to that in the coefficients."""
        gradient = self.rows.z.transposed_times(slope.reshape(-1, slope.shape[-1]), block)
        return gradient.reshape(*slope.shape[:2], -1)

    def _add_gram(self, gram: Floats, eta: Floats, block: slice) -> None:
        weights = self.rows.likelihood(block).curvature(eta, self.rows.weights[block])[0]
        for k, other in combinations_with_replacement(range(len(gram)), 2):
            # A class's curvature is positive, and that between two classes negative.
            product = self.rows.z.cross_product(np.sqrt(np.abs(weights[k, other])), block)
            gram[k, :, other] += product if k == other else -product
            gram[other, :, k] = gram[k, :, other]

    def _cox_gram(self, likelihood: PartialLikelihood, eta: Floats, weights: Floats) -> Floats:
        z, columns = self.rows.z, 1 + len(self.rows.centre)
        gram = np.empty((columns, columns))
        for block in row_blocks(columns, min(len(weights), 1 << 13), 1 << 17):
            gram[block] = z.transposed_times(likelihood.hessian_product(eta, weights, z.columns(block)), _ALL)
        return (gram + gram.T) / 2

    def _parts(self, coefs: Floats) -> list[tuple[slice, slice]]:
        """Cut the work by rows where the family and the storage allow it, and otherwise by lanes."""
        (lanes, outputs, columns), n = coefs.shape, len(self.rows.y)
        size = max(_BLOCK_CELLS // (lanes * outputs), min(columns, 1024), 128)
        if self.rows.family.separable and self.rows.z.splits and size < n:
            return [(_ALL, block) for block in fair_runs(n, size)]
        return [(some, _ALL) for some in fair_runs(lanes, max(_BLOCK_CELLS // (2 * n * outputs), 4))]
