"""Weighted means and cross-products by group of rows, which add up to those of any training set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask, Matrix, is_sparse, row_blocks
from glmnet_bridge.core.threads import in_parallel


@dataclass(frozen=True)
class Moments:
    """For each of G groups and q columns.

    A mean is kept as one row of the data plus a small shift. So a column near 1e9 loses no digits,
    and a constant column has a scatter of exactly 0.

    Attributes
    ----------
    weight : (G,)
    pivot, shift : (G, q)
    scatter : Σ w (x − mean)², as (G, q); or all the cross-products, as (G, q, q)
    """

    weight: Floats
    pivot: Floats
    shift: Floats
    scatter: Floats

    @property
    def mean(self) -> Floats:
        return self.pivot + self.shift

    @property
    def variance(self) -> Floats:
        squares = self.scatter if self.scatter.ndim == 2 else np.diagonal(self.scatter, axis1=1, axis2=2)
        return np.maximum(squares, 0) / self.weight[:, None]

    @classmethod
    def joined(cls, parts: Sequence["Moments"]) -> "Moments":
        """The groups of each part in turn."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, groups: slice) -> "Moments":
        return Moments(self.weight[groups], self.pivot[groups], self.shift[groups], self.scatter[groups])

    def __add__(self, other: "Moments") -> "Moments":
        """Group by group, the moments of both sets of rows."""
        return Moments.joined([self, other]).merge(np.tile(np.eye(len(self.weight), dtype=bool), 2))

    def merge(self, members: Mask) -> "Moments":
        """The moments of unions of groups, given as (unions, G). Nothing is ever subtracted."""
        weights = members * self.weight
        total = weights.sum(axis=1)
        pivot = self.pivot[weights.argmax(axis=1)]
        gaps = self.pivot - pivot[:, None] + self.shift
        shift = (weights[:, None] @ gaps)[:, 0] / np.where(total > 0, total, 1)[:, None]
        gaps -= shift[:, None]
        gaps *= np.sqrt(weights)[..., None]
        scatter = members.astype(float) @ self.scatter.reshape(len(self.weight), -1)
        scatter = scatter.reshape(-1, *self.scatter.shape[1:])
        for some in row_blocks(len(scatter), scatter[0].size):
            scatter[some] += _products(gaps[some], scatter.ndim == 3)
        return Moments(total, pivot, shift, scatter)


def group_moments(
    x: Matrix, extra: Floats, weights: Floats, group: Ints, groups: int, cross: bool
) -> Moments:
    """Moments of the columns of x followed by those of `extra`, in one pass."""
    width = x.shape[1] + extra.shape[1]
    weight = np.bincount(group, weights, groups).astype(float)
    pivot = np.zeros((groups, width))
    if is_sparse(x):
        sums, squares = _sparse_sums(x, extra, weights, group, pivot, cross)
    else:
        heaviest = np.zeros(groups)
        np.maximum.at(heaviest, group, weights)
        rows = np.flatnonzero(weights == heaviest[group])
        pivot_rows = np.zeros(groups, dtype=np.intp)
        pivot_rows[group[rows]] = rows
        pivot = np.hstack([x[pivot_rows], extra[pivot_rows]])
        sums, squares = _dense_sums(x, extra, weights, group, pivot, pivot_rows, cross)
    shift = sums / np.where(weight > 0, weight, 1)[:, None]
    for some in row_blocks(groups, squares[0].size):
        squares[some] -= sums[some, :, None] * shift[some, None] if cross else sums[some] * shift[some]
    return Moments(weight, pivot, shift, squares)


def mostly_filled(x: Any) -> Mask:
    """The columns of a sparse matrix that can be centred at no more than twice their storage.

    The others need no centring: their means are smaller than their standard deviations.
    """
    return 2 * np.bincount(x.indices, minlength=x.shape[1]) > x.shape[0]


def subtract_row(x: Any, row: Floats) -> Any:
    """Sparse x − row, filling only the columns where `row` is not 0."""
    from scipy import sparse

    return x - sparse.csr_array(np.ones((x.shape[0], 1))) @ sparse.csr_array(row[None]) if row.any() else x


def _products(gaps: Floats, cross: bool) -> Floats:
    """From (groups, rows, q) to each group's cross-products, or only its sums of squares."""
    return gaps.mT @ gaps if cross else np.einsum("gij,gij->gj", gaps, gaps)


def _dense_sums(
    x: Floats, extra: Floats, weights: Floats, group: Ints, pivot: Floats, pivot_rows: Ints, cross: bool
) -> tuple[Floats, Floats]:
    (groups, width), p = pivot.shape, x.shape[1]
    roots, weighted = np.sqrt(weights), bool((weights != 1).any())
    # A frame's values lie by columns, and turning them would cost a third of the pass.
    by_columns = x.flags.f_contiguous and not x.flags.c_contiguous
    codes = group.astype(np.min_scalar_type(groups))

    def sum_blocks(blocks: list[slice]) -> tuple[Floats, Floats]:
        sums, squares = (
            np.zeros((groups, width)),
            np.zeros((groups, width, width) if cross else (groups, width)),
        )
        for block in blocks:
            order = np.argsort(codes[block], kind="stable")
            order += block.start
            counts = np.bincount(codes[block], minlength=groups)
            starts = counts.cumsum() - counts
            for some in row_blocks(groups, width * max(counts.max(), width * cross)):
                # Short groups are made equally long with their pivot rows, which add nothing.
                places = np.arange(counts[some].max())
                rows = order.take(starts[some, None] + places, mode="clip")
                np.copyto(rows, pivot_rows[some, None], where=places >= counts[some, None])
                if by_columns:
                    values, gaps = x.T.take(rows, axis=1), np.empty((width, *rows.shape))
                    values, gaps = values.transpose(1, 2, 0), gaps.transpose(1, 2, 0)
                else:
                    values, gaps = x[rows], np.empty((*rows.shape, width))
                np.subtract(values, pivot[some, None, :p], out=gaps[..., :p])
                np.subtract(extra[rows], pivot[some, None, p:], out=gaps[..., p:])
                scales = roots[rows]
                if weighted:
                    gaps *= scales[..., None]
                sums[some] += (scales[:, None] @ gaps)[:, 0]
                squares[some] += _products(gaps, cross)
        return sums, squares

    # Each group's part of a block fits in the cache, yet is long enough for threads to overlap.
    # By columns, every group reads the whole block, so that is shorter.
    cells = 25_000 if by_columns else 100_000
    blocks = row_blocks(len(x), 1, groups * max(cells // width, width if cross else 32))
    # The split is fixed, so that the sums do not depend on the number of threads.
    shares = min(len(blocks), 6) if not cross or 32 * groups * width < len(x) else 1
    parts = in_parallel(sum_blocks, [blocks[share::shares] for share in range(shares)], x.size)
    sums, squares = parts[0]
    for more_sums, more_squares in parts[1:]:
        sums += more_sums
        squares += more_squares
    return sums, squares


def _sparse_sums(
    x: Matrix, extra: Floats, weights: Floats, group: Ints, pivot: Floats, cross: bool
) -> tuple[Floats, Floats]:
    """Also fills in `pivot`."""
    from scipy import sparse

    groups, width = pivot.shape
    table = sparse.hstack([x, sparse.csr_array(extra)], format="csr")
    sums, squares = np.zeros((groups, width)), np.zeros((groups, width, width) if cross else (groups, width))
    for code in np.unique(group[weights > 0]):
        rows = np.flatnonzero((group == code) & (weights > 0))
        part, shares = table[rows], weights[rows]
        pivot[code] = part[[shares.argmax()]].toarray()[0] * mostly_filled(part)
        gaps = subtract_row(part, pivot[code])
        sums[code] = shares @ gaps
        squares[code] = (
            (gaps.T @ gaps.multiply(shares[:, None])).toarray() if cross else shares @ gaps.power(2)
        )
    return sums, squares
