"""Z = [1, x − centre], dense or sparse, and the products that the objective needs of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Matrix, equal_runs, is_sparse, row_blocks
from glmnet_bridge.core.threads import in_parallel
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.moments import subtract_row
from glmnet_bridge.engines.python.objective import gram_curvature

# From this many columns on, and with fewer rows than columns, threads share a product by columns.
_WIDE = 2000


@dataclass(frozen=True)
class DenseZ:
    """Stored by rows if the solver uses Gram matrices, and by columns if it reads Z itself."""

    values: Floats

    #: Whether `times` and `transposed_times` can take a block of rows.
    splits = True

    def times(self, coefs: Floats, rows: slice) -> Floats:
        """(count, P) to (count, rows)."""
        columns = self.values[rows].T
        if len(columns) > 500 and self.values.flags.f_contiguous:
            used = np.flatnonzero(coefs.any(axis=0))
            if 3 * len(used) < len(columns):
                return coefs[:, used] @ columns[used]
        return coefs @ columns

    def transposed_times(self, vectors: Floats, rows: slice) -> Floats:
        """(count, rows) to (count, P)."""
        z = self.values[rows]
        if z.shape[1] < max(len(z), _WIDE):
            # `@` would keep Python's lock if the result is small, and `dot` copies what is not contiguous.
            return np.dot(vectors, z) if z.flags.forc else vectors @ z
        out, halves = np.empty((len(vectors), z.shape[1])), equal_runs(z.shape[1], 2)
        in_parallel(lambda half: np.matmul(vectors, z[:, half], out=out[:, half]), halves, z.size)
        return out

    def cross_product(self, roots: Floats, rows: slice) -> Floats:
        """Zᵀ·diag(roots²)·Z over some rows."""
        scaled = self.values[rows] * roots[:, None]
        return scaled.T @ scaled

    def row_products(self, scale: Floats) -> Floats:
        """Z·diag(scale²)·Zᵀ."""
        products = np.zeros((len(self.values), len(self.values)))
        for block in row_blocks(len(scale), 1, max(len(products), 512)):
            scaled = self.values[:, block] * scale[block]
            products += scaled @ scaled.T
        return products

    def scaled_products(self, scale: Floats, vectors: Floats, out: Floats) -> None:
        """Put diag(scale)·Zᵀ·vectors into `out`."""
        for block in row_blocks(len(scale), 1, 1024):
            np.matmul(self.values[:, block].T, vectors, out=out[block])
            out[block] *= scale[block, None]

    def columns(self, which: Ints | slice) -> Floats:
        """(columns, n)."""
        return np.ascontiguousarray(self.values[:, which].T)

    @cached_property
    def lengths(self) -> Floats:
        return np.sqrt(np.vecdot(self.values.T, self.values.T))

    @cached_property
    def power_sums(self) -> Floats:
        def of_block(block: slice) -> Floats:
            squares = np.square(self.values[block])
            return np.array([np.ones(len(squares)) @ squares, np.einsum("ij,ij->j", squares, squares)])

        return np.sum(in_parallel(of_block, row_blocks(*self.values.shape), self.values.size), axis=0)

    def curvature(self, weights: Floats) -> kernels.Curvature:
        template = gram_curvature(self.values.T[None], len(weights), self.values.shape[1])
        return template._replace(storage=kernels.DENSE, weights=weights)


@dataclass(frozen=True)
class SparseZ:
    """As `DenseZ`, for a CSC matrix."""

    values: Any

    splits = False

    def times(self, coefs: Floats, rows: slice) -> Floats:
        return self._product(coefs, self.values.shape[0], False)[:, rows]

    def transposed_times(self, vectors: Floats, rows: slice) -> Floats:
        return self._product(vectors, self.values.shape[1], True)

    def cross_product(self, roots: Floats, rows: slice) -> Floats:
        scaled = self._by_rows[rows].multiply(roots[:, None]).tocsr()
        return (scaled.T @ scaled).toarray()

    def row_products(self, scale: Floats) -> Floats:
        scaled = self._by_rows.multiply(scale).tocsr()
        return (scaled @ scaled.T).toarray()

    def scaled_products(self, scale: Floats, vectors: Floats, out: Floats) -> None:
        np.multiply(self.values.T @ vectors, scale[:, None], out=out)

    def columns(self, which: Ints | slice) -> Floats:
        return self.values[:, which].T.toarray(order="C")

    @cached_property
    def lengths(self) -> Floats:
        return np.sqrt(self.power_sums[0])

    @cached_property
    def power_sums(self) -> Floats:
        squares = self.values.power(2)
        return np.array([squares.sum(axis=0), squares.power(2).sum(axis=0)])

    def curvature(self, weights: Floats) -> kernels.Curvature:
        return kernels.Curvature(
            kernels.SPARSE, self.values.shape[1], np.empty((1, 0, 0)), weights, *self._parts
        )

    @cached_property
    def _by_rows(self) -> Any:
        return self.values.tocsr()

    @cached_property
    def _parts(self) -> tuple[Ints, Ints, Floats]:
        # Unsigned indices spare the compiled loops a test for negative ones.
        return self.values.indptr.astype(np.uint64), self.values.indices.astype(np.uint32), self.values.data

    def _product(self, vectors: Floats, length: int, transposed: bool) -> Floats:
        out = np.zeros((len(vectors), length))
        kernels.sparse_product(*self._parts, np.ascontiguousarray(vectors), out, transposed)
        return out


def centred(x: Matrix, order: Ints, centre: Floats, by_rows: bool) -> DenseZ | SparseZ:
    """Z, with the rows of x in the given order."""
    if is_sparse(x):
        from scipy import sparse

        ones = sparse.csr_array(np.ones((len(order), 1)))
        return SparseZ(sparse.hstack([ones, subtract_row(x[order], centre)], format="csc"))
    z = np.empty((len(order), 1 + x.shape[1]), order="C" if by_rows else "F")
    z[:, 0] = 1

    place = np.empty_like(order)
    place[order] = np.arange(len(order))

    def fill_rows(block: slice) -> None:
        z[place[block], 1:] = np.subtract(x[block], centre, order="C")

    def fill_columns(block: slice) -> None:
        np.subtract(x.T[block].take(order, axis=1), centre[block, None], out=z.T[1:][block])

    # Either way, x is read in pieces that lie together, whatever its own order.
    blocks = row_blocks(*x.shape) if by_rows else row_blocks(x.shape[1], 1, max((1 << 16) // len(x), 16))
    in_parallel(fill_rows if by_rows else fill_columns, blocks, x.size)
    return DenseZ(z)
