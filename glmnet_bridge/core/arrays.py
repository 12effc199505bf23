"""Names for the array types that cross module boundaries."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
# Sparse matrices are float64 CSR, with sorted indices and no duplicates.
Matrix: TypeAlias = "Floats | sparse.csr_array"


def is_sparse(x: object) -> bool:
    """Tell sparse from dense without importing scipy, which is slow to load."""
    return hasattr(x, "tocsr")


def is_dask(x: object) -> bool:
    return hasattr(x, "__dask_graph__")


def row_blocks(count: int, width: int, cells: int = 1 << 16) -> list[slice]:
    """Cut `count` rows into runs of about `cells` values, which fit in the processor's cache."""
    size = max(cells // max(width, 1), 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def equal_runs(count: int, runs: int) -> list[slice]:
    """Cut `count` items into that many runs, or into single items if they are fewer."""
    runs = min(runs, count)
    return [slice(count * run // runs, count * (run + 1) // runs) for run in range(runs)]
