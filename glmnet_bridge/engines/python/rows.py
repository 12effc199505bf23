"""Any family's loss, computed from the rows: all lanes in two matrix products."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask, Matrix, is_sparse, row_blocks
from glmnet_bridge.core.families.base import Family, Likelihood
from glmnet_bridge.core.families.cox import PartialLikelihood
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.moments import subtract_row
from glmnet_bridge.engines.python.objective import gram_curvature
from glmnet_bridge.engines.python.threads import in_parallel

# The etas of one block and their few temporaries should stay in the second-level cache.
_BLOCK_CELLS = 1 << 15


@dataclass(frozen=True)
class Rows:
    """A problem's rows, sorted by group, with Z = [1, x − centre].

    Z is stored by rows if the solver uses Gram matrices, and otherwise by columns.
    """

    z: Matrix
    y: Floats
    offset: Floats | None
    weights: Floats
    group: Ints
    centre: Floats
    family: Family
    uses_gram: bool

    @classmethod
    def of(cls, problem: Problem, group: Ints, centre: Floats, uses_gram: bool) -> "Rows":
        order, x = np.argsort(group, kind="stable"), problem.x
        if is_sparse(x):
            from scipy import sparse

            parts = [sparse.csr_array(np.ones((len(order), 1))), subtract_row(x[order], centre)]
            z = sparse.hstack(parts, format="csr" if uses_gram else "csc")
        else:
            z = np.empty((len(order), 1 + x.shape[1]), order="C" if uses_gram else "F")
            z[:, 0] = 1

            def fill(block: slice) -> None:
                np.subtract(x[order[block]], centre, out=z[block, 1:])

            in_parallel(fill, row_blocks(len(order), 1, max((1 << 17) // x.shape[1], 32)), x.size)
        offset = None if problem.offset is None else np.ascontiguousarray(problem.offset[order].T)
        return cls(
            z,
            problem.y[order],
            offset,
            problem.weights[order],
            group[order],
            centre,
            problem.family,
            uses_gram,
        )

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.family.likelihood(self.y)


class RowObjective:
    """The `Objective` of training sets made of `members` (sets, groups), whose total weights are `totals`."""

    def __init__(self, rows: Rows, members: Mask, totals: Floats) -> None:
        self.rows, self._shares = rows, members / totals[:, None]
        self._weights = self._shares[:, rows.group] * rows.weights
        self.centre = np.broadcast_to(rows.centre, (len(members), len(rows.centre)))
        if rows.family.least_squares:
            self.model = kernels.EXACT
        else:
            self.model = (
                kernels.NEWTON if rows.family.exact_curvature and not rows.uses_gram else kernels.APPROXIMATE
            )

    @cached_property
    def lengths(self) -> Floats:
        z = self.rows.z
        if self.rows.uses_gram:
            return np.zeros(z.shape[1])
        return np.sqrt(z.power(2).sum(axis=0) if is_sparse(z) else np.vecdot(z.T, z.T))

    def evaluate(
        self, coefs: Floats, sets: Ints, weights: list[Floats] | None = None
    ) -> tuple[Floats, Floats]:
        def terms(part: tuple[slice, slice]) -> tuple[Floats, Floats]:
            lanes, block = part
            z, likelihood, eta = self._predict(coefs[lanes], block)
            shares = self._weights[sets[lanes], block]
            loss, slope = likelihood.loss_and_gradient(eta, shares)
            if weights is not None:
                for target, value in zip(weights[lanes], likelihood.curvature(eta, shares), strict=True):
                    target[:, block] = value.reshape(len(target), -1)
            return loss, slope.reshape(-1, slope.shape[-1]) @ z

        parts = self._parts(coefs)
        loss, gradient = np.zeros(len(coefs)), np.zeros(coefs.shape)
        for (lanes, _), (some, slope) in zip(
            parts, in_parallel(terms, parts, self._size(coefs)), strict=True
        ):
            loss[lanes] += some
            gradient[lanes] += slope.reshape(-1, *coefs.shape[1:])
        return loss, gradient

    def deviance(self, coefs: Floats, sets: Ints) -> Floats:
        total = np.zeros(len(coefs))
        for lanes, block in self._parts(coefs):
            _, likelihood, eta = self._predict(coefs[lanes], block)
            total[lanes] += likelihood.deviance(eta, self._weights[sets[lanes], block])
        return total

    def curvature(self, coefs: Floats, sets: Ints) -> tuple[kernels.Curvature, Ints]:
        rows, (lanes, outputs, columns) = self.rows, coefs.shape
        if rows.uses_gram:
            return gram_curvature(starting_grams(self, coefs, sets), lanes, columns), np.arange(lanes)
        weights = np.empty((lanes, 1 if rows.family.least_squares else outputs**2, len(rows.y)))
        z, shared = rows.z, np.zeros(lanes, dtype=np.intp)
        if is_sparse(z):
            parts = z.indptr.astype(np.uint64), z.indices.astype(np.uint32), z.data
            return kernels.Curvature(kernels.SPARSE, columns, np.empty((1, 0, 0)), weights, *parts), shared
        template = gram_curvature(z.T[None], lanes, columns)
        return template._replace(storage=kernels.DENSE, weights=weights), shared

    def gram(self, coefs: Floats, sets: Ints) -> Floats:
        rows = self.rows
        if isinstance(rows.likelihood, PartialLikelihood):
            eta = self._predict(coefs[None], slice(None))[2]
            return np.array([self._cox_gram(rows.likelihood, eta, self._weights[index]) for index in sets])
        shares = self._shares[sets]
        groups = np.flatnonzero(shares.any(axis=0))
        bounds = np.searchsorted(rows.group, np.arange(shares.shape[1] + 1))

        def of_group(group: int) -> Floats:
            gram, start = np.zeros((*coefs.shape, *coefs.shape)), bounds[group]
            for block in row_blocks(bounds[group + 1] - start, 1, max((1 << 16) // coefs.shape[1], 512)):
                self._add_gram(gram, coefs, slice(start + block.start, start + block.stop))
            return gram.ravel()

        grams = in_parallel(of_group, groups.tolist(), rows.z.size)
        return (shares[:, groups] @ np.reshape(grams, (len(groups), coefs.size**2))).reshape(
            -1, coefs.size, coefs.size
        )

    def _add_gram(self, gram: Floats, coefs: Floats, block: slice) -> None:
        z, likelihood, eta = self._predict(coefs[None], block)
        weights = likelihood.curvature(eta, self.rows.weights[block])[0]
        for k, other in combinations_with_replacement(range(len(coefs)), 2):
            # A class's curvature is positive, and that between two classes negative.
            roots = np.sqrt(np.abs(weights[k, other]))[:, None]
            scaled = z.multiply(roots).tocsr() if is_sparse(z) else z * roots
            product = (scaled.T @ scaled).toarray() if is_sparse(z) else scaled.T @ scaled
            gram[k, :, other] += product if k == other else -product
            gram[other, :, k] = gram[k, :, other]

    def _cox_gram(self, likelihood: PartialLikelihood, eta: Floats, weights: Floats) -> Floats:
        z = self.rows.z
        gram = np.empty((z.shape[1], z.shape[1]))
        for block in row_blocks(z.shape[1], min(z.shape[0], 1 << 13), 1 << 17):
            columns = z[:, block].T
            columns = columns.toarray() if is_sparse(z) else np.ascontiguousarray(columns)
            gram[block] = likelihood.hessian_product(eta, weights, columns) @ z
        return (gram + gram.T) / 2

    def _parts(self, coefs: Floats) -> list[tuple[slice, slice]]:
        """Cut the work by rows where the family and the storage allow it, and otherwise by lanes."""
        rows, (lanes, outputs, columns) = self.rows, coefs.shape
        n = len(rows.y)
        if rows.family.separable and not is_sparse(rows.z):
            size = max(_BLOCK_CELLS // (lanes * outputs), min(columns, 1024), 128)
            return [(slice(None), block) for block in row_blocks(n, 1, size)]
        return [
            (some, slice(None))
            for some in row_blocks(lanes, min(n * outputs, _BLOCK_CELLS // 4), 2 * _BLOCK_CELLS)
        ]

    def _size(self, coefs: Floats) -> float:
        return len(coefs) * coefs.shape[1] * (len(self.rows.y) + self.rows.z.size / 50) * 4

    def _predict(self, coefs: Floats, block: slice) -> tuple[Matrix, Likelihood, Floats]:
        rows, flat = self.rows, coefs.reshape(-1, coefs.shape[-1])
        if block == slice(None) or block.stop - block.start == len(rows.y):
            z, likelihood = rows.z, rows.likelihood
        else:
            z, likelihood = rows.z[block], rows.family.likelihood(rows.y[block])
        used = flat.any(axis=0) if not rows.uses_gram and flat.shape[1] > 500 else None
        if used is not None and 3 * used.sum() < len(used):
            eta = flat[:, used] @ z.T[used]
        else:
            eta = flat @ z.T
        eta = np.ascontiguousarray(eta).reshape(*coefs.shape[:2], -1)
        if rows.offset is not None:
            eta += rows.offset[:, block]
        return z, likelihood, eta


def starting_grams(objective: "RowObjective", coefs: Floats, sets: Ints) -> Floats:
    """A Gram matrix for each lane. The lanes all start near the null model, so the first stands for all."""
    distinct, places = np.unique(sets, return_inverse=True)
    return objective.gram(coefs[0], distinct)[places]
