"""The compiled path algorithm. It knows nothing of families; docs/algorithm.md gives the outline.

A *lane* is one path: one alpha on one training set. It holds a quadratic model of the loss around an
*anchor*, the last point where the loss and its gradient were computed exactly. `advance` minimises
model + penalty at one lambda after another, and returns when a lane has moved too far from its anchor
to trust the model. Least squares is its own model, so on a Gram matrix it never has to return.

Coordinate c = k·P + j is output k of column j, and column 0 is the intercept. Coefficients are on the
scale of x: standardisation is part of each coordinate's penalty weights.

Everything compiled is in this file, because numba's cache misses edits to a callee in another file.
"""

import gc
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.core import event
from numpy.typing import NDArray

Array = NDArray[Any]

# How the curvature H is held: as a matrix, or as Zᵀ·diag(weights)·Z for a dense or a sparse Z.
GRAM, DENSE, SPARSE = range(3)
# How far the model is from the loss: not at all, by how much eta has moved, or by an unknown amount.
EXACT, NEWTON, APPROXIMATE = range(3)
NEEDS_GRADIENT, HAS_GRADIENT, PAUSED, FINISHED, OUT_OF_PASSES, TOO_MANY_ENTERED = range(6)
_SOLVED, _BLOCKED, _UNFINISHED = range(3)

NO_LIMIT = 2**62

# Relative size of rounding error in a gradient or a pivot.
_ROUNDING = 1e-11
# Where a pivot vanishes, this multiple of the rounding error stands in for it.
_STAND_IN_PIVOT = 1e4
_TINY = 1e-300
_MOST_STEPS = 60
# A sweep screens this many columns at once, in vector instructions.
_RUN = 64
_MOST_ANCHORS_PER_POINT = 5000

#: A lane's single numbers.
STATE = np.dtype(
    [
        ("alpha", "f8"),
        ("null_loss", "f8"),
        ("half_null_deviance", "f8"),
        ("tolerance", "f8"),  # on the squared distance from the anchor, measured by H
        ("precision", "f8"),  # the same for the model's minimum, for each coordinate of the face
        ("loss", "f8"),  # exact, at beta
        ("anchor_loss", "f8"),
        ("l1", "f8"),  # alpha · lambda
        ("l2", "f8"),  # (1 − alpha) · lambda
        ("factor_l2", "f8"),  # l2 when the factor was built
        ("debt", "f8"),  # work that a fresh factor would have saved
        ("gain", "f8"),  # by Newton's steps since the last sweep
        ("work", "f8"),  # multiply-adds in this call
        ("status", "i8"),
        ("set", "i8"),
        ("matrix", "i8"),  # the lane's place in `Curvature.matrix`
        ("factor", "i8"),  # and in `Batch.factor`
        ("guide", "i8"),  # a finished lane with the same lambdas and nearly the same solutions, or −1
        ("twin", "i8"),  # where there are guides, the first set's lane with this alpha
        ("point", "i8"),  # solutions recorded
        ("passes", "i8"),
        ("anchors", "i8"),  # exact gradients at this point
        ("members", "i8"),
        ("entered", "i8"),  # columns that have been in a solution
        ("steady", "i8"),  # solutions since the active set changed
        ("face", "i8"),  # the last face's size
        ("factored", "i8"),  # the factor's size, or −1 without one
        ("plain_steps", "i8"),  # steps that the last solve without a factor took
        ("leaving", "i8"),  # the grouped column that the last step took towards zero, or −1
        ("streak", "i8"),  # steps with momentum since the last that failed
        ("new_curvature", "i8"),  # whether H was recomputed since the anchor was set
    ]
)


class Rules(NamedTuple):
    """What all lanes share. The stopping rule is described in `core.families.base.StopRule`."""

    outputs: int
    grouped: bool
    maxit: int
    model: int = EXACT
    #: The lambda that stands in for the first one, or 0 to use that as it is.
    infinity: float = 0.0
    pmax: int = NO_LIMIT
    dfmax: int = NO_LIMIT
    first_stop: int = NO_LIMIT
    devmax: float = np.inf
    lag: int = 1
    least_gain: float = -np.inf
    least_relative_gain: float = 0.0
    #: Whether any coefficient has a limit other than 0.
    bounded: bool = True
    #: Multiply-adds after which `advance` pauses, so that Ctrl-C gets through.
    patience: float = 1e9


class Curvature(NamedTuple):
    """In a lane, `matrix` is the Gram matrix or Zᵀ, and `weights` is (K·K, n), or (1, n) if outputs share it.

    For a batch of lanes both have one more leading axis. A Gram matrix of width P is shared by the outputs.
    `starts`, `rows` and `values` are a sparse Z, by columns.
    """

    storage: int
    columns: int
    matrix: Array
    weights: Array
    starts: Array
    rows: Array
    values: Array


class Batch(NamedTuple):
    """All lanes' arrays; `Lane` describes them. The penalty weights and limits are by training set."""

    state: Array
    lambdas: Array
    l1: Array
    l2: Array
    lower_limits: Array
    upper_limits: Array
    #: (lanes, L, P): the columns that may be used at each point. It has no lanes if all may.
    support: Array
    #: `Objective.sizes`.
    sizes: Array
    beta: Array
    new_gradient: Array
    #: (lanes, coordinates, L), with the coordinates in the order of `members`.
    path: Array
    dev_ratio: Array
    members: Array
    membership: Array
    vectors: Array
    face: Array
    pull: Array
    factor: Array


VECTORS = 6


class Lane(NamedTuple):
    """One lane's arrays.

    The *image* of a move d is H·d if H is a matrix, and diag(weights)·Z·d otherwise. The *face* is the
    coordinates that are free to move either way: neither held at zero by the penalty nor at a limit.
    """

    l1: Array
    l2: Array
    lower: Array
    upper: Array
    beta: Array
    anchor: Array
    anchor_gradient: Array
    #: H's diagonal as last computed, or 0.
    diagonal: Array
    #: The model's last minimum, before momentum was added.
    unhurried: Array
    #: The image of beta − anchor.
    pull: Array
    #: The K coordinates of each column that may have moved, in the order in which they joined.
    members: Array
    #: For each column: 0 (not a member), 1 (a member) or 2 (it has been in a solution).
    membership: Array
    face: Array
    #: Upper triangle U, with Uᵀ·D⁻¹·U near the curvature on the first `factored` coordinates of `face`.
    #: D is its diagonal, and is stored inverted.
    factor: Array


class Scratch(NamedTuple):
    """One thread's work space. Most vectors are indexed by position in the face."""

    downhill: Array
    residual: Array
    search: Array
    product: Array
    preconditioned: Array
    step: Array
    diagonal: Array
    ridge: Array
    bend: Array
    scales: Array
    norms: Array
    dots: Array
    picks: Array
    places: Array
    marks: Array
    crossers: Array
    image: Array
    step_image: Array
    eta: Array

    @classmethod
    def allocate(cls, coordinates: int, image: int) -> "Scratch":
        size = max(coordinates, 8)
        return cls(*np.zeros((12, size)), *np.zeros((4, size), dtype=np.intp), *np.zeros((3, image)))


# Nothing here allocates, so arrays need no reference counts.
_compile: Any = partial(
    njit,
    nogil=True,
    error_model="numpy",
    fastmath={"reassoc", "contract", "nsz"},
    _nrt=False,
    no_cfunc_wrapper=True,
)
_leaf = _compile(no_cpython_wrapper=True)
# Passing a lane copies hundreds of words, unless the callee is inlined.
_inner = _compile(no_cpython_wrapper=True, forceinline=True)
# Numba optimises a function again within each caller, so merging the outermost ones shortens compilation.
_outer = _compile(inline="always")


def _entry(function: Callable[..., None]) -> Any:
    try:
        return _compile(cache=True)(function)
    except RuntimeError:
        # Neither the install folder nor the user's cache can be written.
        return _compile()(function)


class _Compilation(event.Listener):
    """Explains the wait for the compiler, and cuts a tenth from it by pausing garbage collection."""

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is advance:
            is_kept = advance.stats.cache_path
            often = "once" if is_kept else "in each process until NUMBA_CACHE_DIR names a writable folder"
            print(f"glmnet_bridge: compiling the Python engine. This happens {often}.", file=sys.stderr)
            self._was_collecting = gc.isenabled()
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is advance and self._was_collecting:
            gc.enable()


# Linear algebra. Four rows at a time keep a vector in registers.


@_leaf
def _add(out: Array, scale: float, vector: Array) -> None:
    for i in range(len(out)):
        out[i] += scale * vector[i]


@_leaf
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_leaf
def _clear(out: Array) -> None:
    for i in range(len(out)):
        out[i] = 0.0


@_inner
def _four(first: int, last: int) -> tuple[Any, Any, Any, Any]:
    """Four indices from `first`, with `last` in place of those beyond it. Unsigned ones index faster."""
    return (
        np.uintp(first),
        np.uintp(min(first + 1, last)),
        np.uintp(min(first + 2, last)),
        np.uintp(min(first + 3, last)),
    )


@_leaf
def _add_rows(out: Array, matrix: Array, picks: Array, scales: Array, count: int) -> None:
    """out += Σ scales[t] · matrix[picks[t]]."""
    for first in range(0, count, 4):
        t, u, v, w = _four(first, count - 1)
        a, b, c, d = np.uintp(picks[t]), np.uintp(picks[u]), np.uintp(picks[v]), np.uintp(picks[w])
        sa, sb, sc, sd = scales[t], scales[u] * (u > t), scales[v] * (v > u), scales[w] * (w > v)
        for i in range(len(out)):
            out[i] += sa * matrix[a, i] + sb * matrix[b, i] + sc * matrix[c, i] + sd * matrix[d, i]


@_leaf
def _dot_rows(out: Array, matrix: Array, picks: Array, vector: Array) -> None:
    """out[t] = matrix[picks[t]] · vector."""
    for first in range(0, len(picks), 4):
        t, u, v, w = _four(first, len(picks) - 1)
        a, b, c, d = np.uintp(picks[t]), np.uintp(picks[u]), np.uintp(picks[v]), np.uintp(picks[w])
        sa = sb = sc = sd = 0.0
        for i in range(len(vector)):
            sa += matrix[a, i] * vector[i]
            sb += matrix[b, i] * vector[i]
            sc += matrix[c, i] * vector[i]
            sd += matrix[d, i] * vector[i]
        out[t], out[u], out[v], out[w] = sa, sb, sc, sd


# The curvature. Only these functions know how it is stored.


@_inner
def _split(c: int, width: int) -> tuple[int, int]:
    """divmod, without a division where there is one output."""
    if c < width:
        return 0, c
    return c // width, c % width


@_leaf
def _sparse_dot(values: Array, rows: Array, vector: Array, squared: bool) -> float:
    """Σ values · vector[rows], or the same with the values squared. Two sums don't wait for each other."""
    first = second = 0.0
    for t in range(len(values) // 2):
        a, b = values[2 * t], values[2 * t + 1]
        first += (a * a if squared else a) * vector[rows[2 * t]]
        second += (b * b if squared else b) * vector[rows[2 * t + 1]]
    if len(values) % 2:
        first += (values[-1] ** 2 if squared else values[-1]) * vector[rows[-1]]
    return first + second


@_leaf
def _sparse_add(out: Array, scale: float, values: Array, rows: Array) -> None:
    for t in range(len(values)):
        out[rows[t]] += scale * values[t]


@_inner
def _read(h: Curvature, image: Array, c: int) -> float:
    """Element c of H·d, from the image of d."""
    if h.storage == GRAM:
        return image[c]
    (k, j), n = _split(c, h.columns), h.weights.shape[1]
    if h.storage == DENSE:
        return _dot(h.matrix[j], image[k * n : (k + 1) * n])
    start, stop = h.starts[j], h.starts[j + 1]
    return _sparse_dot(h.values[start:stop], h.rows[start:stop], image[k * n : (k + 1) * n], np.bool_(False))


@_leaf
def _push(h: Curvature, image: Array, c: int, amount: float) -> None:
    """Add the image of a move of one coordinate."""
    if h.storage == GRAM:
        width = len(h.matrix)
        block, row = _split(c, width)
        _add(image[block * width : (block + 1) * width], amount, h.matrix[row])
        return
    (k, j), (kinds, n) = _split(c, h.columns), h.weights.shape
    outputs = len(image) // n
    for other in range(outputs):
        if kinds > 1 or other == k:
            part, weights = image[other * n : (other + 1) * n], h.weights[(k * outputs + other) % kinds]
            if h.storage == DENSE:
                column = h.matrix[j]
                for i in range(n):
                    part[i] += amount * column[i] * weights[i]
            else:
                for t in range(h.starts[j], h.starts[j + 1]):
                    part[h.rows[t]] += amount * h.values[t] * weights[h.rows[t]]


@_leaf
def _weighted_square(h: Curvature, outputs: int, c: int) -> float:
    k, j = _split(c, h.columns)
    weights, total = h.weights[(k * outputs + k) % len(h.weights)], 0.0
    if h.storage == SPARSE:
        start, stop = h.starts[j], h.starts[j + 1]
        return _sparse_dot(h.values[start:stop], h.rows[start:stop], weights, np.bool_(True))
    column = h.matrix[j]
    for i in range(len(column)):
        total += column[i] * column[i] * weights[i]
    return total


@_inner
def _diagonal(h: Curvature, outputs: int, c: int) -> float:
    if h.storage == GRAM:
        row = _split(c, len(h.matrix))[1]
        return max(h.matrix[row, row], _TINY)
    return max(_weighted_square(h, outputs, c), _TINY)


@_inner
def _image_of(h: Curvature, coordinates: Array, amounts: Array, work: Scratch) -> None:
    """Put the image of a move of several coordinates in `work.image`."""
    if h.storage == GRAM and len(h.matrix) == len(work.image):
        # On a small matrix, passing the general case's arguments would take as long as this.
        _clear(work.image)
        _add_rows(work.image, h.matrix, coordinates, amounts, len(coordinates))
    else:
        _image_by_blocks(h, coordinates, amounts, work.image, work.eta, work.picks, work.scales)


@_leaf
def _image_by_blocks(
    h: Curvature, coordinates: Array, amounts: Array, image: Array, eta: Array, picks: Array, scales: Array
) -> None:
    """The last three arrays are work space."""
    width = len(h.matrix) if h.storage == GRAM else h.columns
    size = width if h.storage == GRAM else h.weights.shape[1]
    blocks, target = len(image) // size, image if h.storage == GRAM else eta
    _clear(target)
    for block in range(blocks):
        columns, moves, count = coordinates, amounts, len(coordinates)
        if blocks > 1:
            columns, moves, count = picks, scales, 0
            for t in range(len(coordinates)):
                picks[count], scales[count] = coordinates[t] - block * width, amounts[t]
                count += 0 <= picks[count] < width
        part = target[block * size : (block + 1) * size]
        if h.storage != SPARSE:
            _add_rows(part, h.matrix, columns, moves, np.intp(count))
            continue
        for t in range(count):
            start, stop = h.starts[columns[t]], h.starts[columns[t] + 1]
            _sparse_add(part, moves[t], h.values[start:stop], h.rows[start:stop])
    for k in range(0 if h.storage == GRAM else blocks):
        out = image[k * size : (k + 1) * size]
        _clear(out)
        for other in range(blocks):
            if len(h.weights) > 1 or other == k:
                moved = eta[other * size : (other + 1) * size]
                weights = h.weights[(k * blocks + other) % len(h.weights)]
                for i in range(size):
                    out[i] += weights[i] * moved[i]


@_leaf
def _read_many(h: Curvature, coordinates: Array, image: Array, out: Array) -> None:
    if h.storage == GRAM:
        for t in range(len(coordinates)):
            out[t] = image[np.uintp(coordinates[t])]
    elif _dot(image, image) == 0:
        _clear(out[: len(coordinates)])
    elif h.storage == DENSE and len(image) == h.weights.shape[1]:
        _dot_rows(out, h.matrix, coordinates, image)
    else:
        for t in range(len(coordinates)):
            out[t] = _read(h, image, coordinates[t])


@_inner
def _product_cost(h: Curvature, size: int) -> float:
    """The time, in multiply-adds, of H·d on a face of this size."""
    n = h.weights.shape[1]
    if h.storage == GRAM:
        return size * (len(h.matrix) + 32.0)
    per_column = n if h.storage == DENSE else 6.0 * len(h.values) / h.columns
    return 2.0 * size * (per_column + 32.0) + 6.0 * n * len(h.weights)


# A Cholesky factor of the face's curvature, kept from one solve to the next. It only preconditions,
# so it may be out of date.


@_leaf
def _solve_lower(u: Array, vector: Array) -> None:
    """vector ← U⁻ᵀ·vector."""
    size = len(vector)
    for first in range(0, size, 4):
        i, j, k, m = _four(first, size - 1)
        a = vector[i] * u[i, i]
        b = (vector[j] - u[i, j] * a) * u[j, j]
        c = (vector[k] - u[i, k] * a - u[j, k] * b) * u[k, k]
        d = (vector[m] - u[i, m] * a - u[j, m] * b - u[k, m] * c) * u[m, m]
        # Where an index is repeated, the right value is written last.
        vector[m], vector[k], vector[j], vector[i] = d, c, b, a
        for t in range(np.uintp(first + 4), np.uintp(size)):
            vector[t] -= a * u[i, t] + b * u[j, t] + c * u[k, t] + d * u[m, t]


@_leaf
def _solve_upper(u: Array, vector: Array) -> None:
    """vector ← U⁻¹·D·vector."""
    for last in range(len(vector) - 1, -1, -4):
        i, j = np.uintp(last), np.uintp(max(last - 1, 0))
        k, m = np.uintp(max(last - 2, 0)), np.uintp(max(last - 3, 0))
        a = b = c = d = 0.0
        for t in range(np.uintp(last + 1), np.uintp(len(vector))):
            a, b = a + u[i, t] * vector[t], b + u[j, t] * vector[t]
            c, d = c + u[k, t] * vector[t], d + u[m, t] * vector[t]
        a = vector[i] - a * u[i, i]
        b = vector[j] - (b + u[j, i] * a) * u[j, j]
        c = vector[k] - (c + u[k, i] * a + u[k, j] * b) * u[k, k]
        d = vector[m] - (d + u[m, i] * a + u[m, j] * b + u[m, k] * c) * u[m, m]
        vector[m], vector[k], vector[j], vector[i] = d, c, b, a


@_leaf
def _eliminate(u: Array, place: int, size: int) -> None:
    """Take from row `place` what the rows above it account for."""
    row = np.uintp(place)
    for first in range(0, place, 4):
        i, j, k, m = _four(first, place - 1)
        a, b = u[i, row] * u[i, i], u[j, row] * u[j, j] * (j > i)
        c, d = u[k, row] * u[k, k] * (k > j), u[m, row] * u[m, m] * (m > k)
        for t in range(row, np.uintp(size)):
            u[row, t] -= a * u[i, t] + b * u[j, t] + c * u[k, t] + d * u[m, t]


@_leaf
def _remove_from_factor(factor: Array, size: int, gone: int, spare: Array) -> None:
    """Delete a row and column, by handing the deleted row's share to those below it."""
    weight = factor[gone, gone]
    for i in range(gone):
        row = factor[i, gone:size]
        for t in range(len(row) - 1):
            row[t] = row[t + 1]
    for t in range(gone + 1, size):
        spare[t] = factor[gone, t]
    for i in range(gone + 1, size):
        source, target, carried = factor[i, i:size], factor[i - 1, i - 1 : size - 1], spare[i:size]
        given, taken = weight * carried[0], source[0] * carried[0]
        shrink = 1 / (1 + given * taken)
        for t in range(1, len(source)):
            target[t] = source[t] + given * carried[t]
            carried[t] -= taken * source[t]
        target[0], weight = source[0] * shrink, weight * shrink


@_inner
def _update_factor(h: Curvature, lane: Lane, work: Scratch, done: int, size: int) -> bool:
    """Add face[done:size] to the factor, row by row if it is empty and otherwise column by column.

    False if the old part is too out of date for that.
    """
    factor, face = lane.factor, lane.face
    for place in range(done, size):
        c, start = face[place], 0 if done else place
        entries = work.dots[: place + 1] if done else factor[place, place:size]
        others, image = face[start : start + len(entries)], work.image
        if h.storage == GRAM and len(h.matrix) == len(image):
            image = h.matrix[c]
        else:
            _clear(image)
            _push(h, image, c, 1.0)
        _read_many(h, others, image, entries)
        entries[place - start] += work.ridge[place]
        for t in range(len(entries) if work.bend[place] else 0):
            if (others[t] - c) % h.columns == 0:
                entries[t] -= work.bend[place] * lane.beta[c] * lane.beta[others[t]]
        # A face may be singular: duplicate columns, or more columns than rows.
        floor = _ROUNDING * entries[place - start] + _TINY
        if done:
            _solve_lower(factor, entries[:place])
            pivot = entries[place]
            for i in range(place):
                factor[i, place] = entries[i] / factor[i, i]
                pivot -= entries[i] * factor[i, place]
            if pivot < -1e5 * floor:
                return False
        else:
            _eliminate(factor, place, size)
            pivot = entries[0]
            if not pivot > floor:
                _clear(entries)
        factor[place, place] = 1 / (pivot + floor if pivot > floor else _STAND_IN_PIVOT * floor)
    return True


# Minimising model + penalty at one lambda.


@_inner
def _penalty(rules: Rules, state: Any, lane: Lane, beta: Array) -> float:
    """Infinite beyond the limits."""
    total, squares, left, l1, l2 = 0.0, 0.0, rules.outputs, state["l1"], state["l2"] / 2
    for member in lane.members[: state["members"]]:
        c = np.uintp(member)
        value = beta[c]
        if not lane.lower[c] <= value <= lane.upper[c]:
            return np.inf
        size = abs(value)
        if rules.grouped:
            squares, left, size = squares + value * value, left - 1, 0.0
            if left == 0:
                size, squares, left = np.sqrt(squares), 0.0, rules.outputs
        total += size * (l1 * lane.l1[c] + l2 * lane.l2[c] * size)
    return total


@_leaf
def _shrink_group(target: Array, threshold: float, lower: Array, upper: Array) -> float:
    """The τ for which b = clip(τ·target) minimises ½‖b − target‖² + threshold·‖b‖ within the limits."""
    squares, largest = 0.0, 0.0
    for t in range(len(target)):
        limit = upper[t] if target[t] > 0 else lower[t]
        if limit != 0:
            squares += target[t] * target[t]
            largest = max(largest, target[t] / limit)
    if np.sqrt(squares) <= threshold * (1 + _ROUNDING):
        return 0.0
    low, high = 0.0, 1 - threshold / np.sqrt(squares)
    if high * largest > 1:
        # τ solves ‖b‖·(1 − τ)/τ = threshold, and the left side falls as τ rises.
        for _ in range(_MOST_STEPS):
            middle, squares = (low + high) / 2, 0.0
            for t in range(len(target)):
                value = min(max(middle * target[t], lower[t]), upper[t])
                squares += value * value
            if np.sqrt(squares) * (1 - middle) > threshold * middle:
                low = middle
            else:
                high = middle
    return high


@_inner
def _update_column(
    rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, j: int, full: bool
) -> float:
    """Coordinate descent on one column: on each output in turn, or on all at once if they are grouped."""
    l1, l2, known = state["l1"] * lane.l1[j], state["l2"] * lane.l2[j], lane.membership[j]
    size, blocks = (rules.outputs, 1) if rules.grouped else (1, rules.outputs)
    gain, columns, target = 0.0, h.columns, work.dots[:size]
    for block in range(blocks):
        first, moved, slope, bound = block * columns + j, 0.0, 0.0, 0.0
        value, lower, upper = lane.beta[first], work.scales, work.search
        if not full and known and lane.lower[first] < value < lane.upper[first] and (value != 0 or l1 == 0):
            continue
        for k in range(size):
            c = first + k * columns
            target[k] = lane.anchor_gradient[c] + _read(h, lane.pull, c)
            moved, slope = moved + abs(lane.beta[c]), slope + target[k] * target[k]
        if moved == 0 and slope <= l1 * l1 * (1 + _ROUNDING):
            continue
        for k in range(size):
            bound = max(bound, _diagonal(h, rules.outputs, first + k * columns))
        if size > 1 and (len(h.weights) > 1 or (h.storage == GRAM and len(h.matrix) > columns)):
            # Twice its largest diagonal bounds a multinomial block.
            bound *= 2
        for k in range(size):
            c = first + k * columns
            target[k] = (bound * lane.beta[c] - target[k]) / (bound + l2)
            lower[k], upper[k] = lane.lower[c], lane.upper[c]
        if size > 1:
            shrink = _shrink_group(target, l1 / (bound + l2), lower, upper)
        else:
            shrink = max(1 - l1 / ((bound + l2) * abs(target[0]) + _TINY), 0.0)
        for k in range(size):
            c, value = first + k * columns, min(max(shrink * target[k], lower[k]), upper[k])
            if value != lane.beta[c]:
                _push(h, lane.pull, c, value - lane.beta[c])
                gain += (bound + l2) * (value - lane.beta[c]) ** 2 + _TINY
                lane.beta[c] = value
    if gain > 0 and not known:
        for k in range(rules.outputs):
            lane.members[state["members"] + k] = k * columns + j
        lane.membership[j] = 1
        state["members"] += rules.outputs
    return gain


@_inner
def _sweep(
    rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, lengths: Array, full: bool
) -> float:
    """Visit the coordinates off the face, or all if `full`. Return about twice the objective's fall."""
    columns, on_gram, l1 = h.columns, h.storage == GRAM, state["l1"]
    # By Cauchy and Schwarz, no gradient is further from the anchor's than radius · its column's length.
    radius, slopes = 0.0 if on_gram else np.sqrt(_dot(lane.pull, lane.pull)), work.norms[:columns]
    if_active, gain = np.inf if full or rules.bounded else 0.0, 0.0
    for first in range(0, columns, _RUN):
        run, weights, due = slopes[first : first + _RUN], lane.l1[first:], 0
        for k in range(rules.outputs):
            start, due = k * columns + first, 0
            beta, gradient, length = lane.beta[start:], lane.anchor_gradient[start:], lengths[first:]
            pull = lane.pull[start:] if on_gram else gradient
            for t in range(len(run)):
                slope = (abs(gradient[t] + on_gram * pull[t]) + radius * length[t]) ** 2
                slope, before = if_active if beta[t] != 0 else slope, run[t] if k else 0.0
                run[t] = before + slope if rules.grouped else max(before, slope)
                due += run[t] > (l1 * weights[t]) ** 2
        for j in range(first, first + len(run) if due else 0):
            if slopes[j] > (l1 * lane.l1[j]) ** 2 and lane.lower[j] < lane.upper[j]:
                gain += _update_column(rules, state, h, lane, work, j, full)
    return gain


@_inner
def _gather_face(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch) -> int:
    """List the face with the factor's coordinates first, and drop from the factor those that left."""
    size, members = 0, lane.members[: state["members"]]
    for first in range(0, len(members) if rules.grouped else 0, rules.outputs):
        squares = 0.0
        for member in members[first : first + rules.outputs]:
            squares += lane.beta[member] * lane.beta[member]
        for member in members[first : first + rules.outputs]:
            work.norms[member] = np.sqrt(squares)
    l1, lengths = state["l1"], work.norms if rules.grouped else lane.beta
    for member in members:
        c = np.uintp(member)
        # Without branches, which the processor could not predict.
        is_free = (lengths[c] != 0) | (l1 * lane.l1[c] == 0)
        is_free &= (lane.lower[c] < lane.beta[c]) & (lane.beta[c] < lane.upper[c])
        work.places[np.uintp(size)], work.marks[c] = member, is_free
        size += is_free
    kept = max(state["factored"], 0)
    for place in range(kept - 1, -1, -1):
        c = np.uintp(lane.face[np.uintp(place)])
        if work.marks[c]:
            work.marks[c] = 0
        else:
            _remove_from_factor(lane.factor, kept, place, work.dots)
            kept -= 1
            state["factored"] = kept
            for later in range(place, kept):
                lane.face[later] = lane.face[later + 1]
    for member in work.places[: size if kept < size else 0]:
        if work.marks[np.uintp(member)]:
            lane.face[kept], work.marks[member] = member, 0
            kept += 1
    return size


@_inner
def _linearise(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int) -> None:
    """On the face: minus the objective's gradient, and its curvature's diagonal, which may be dated.

    The penalty's curvature is `ridge`·I − `bend`·b·bᵀ for a column's coefficients b.
    """
    _read_many(h, lane.face[:size], lane.pull, work.residual)
    renew = rules.model != EXACT and (h.storage == GRAM or state["anchors"] > 1 or state["point"] % 4 < 1)
    for place in range(size):
        c = np.uintp(lane.face[place])
        value, l1, ridge, bend = lane.beta[c], state["l1"] * lane.l1[c], state["l2"] * lane.l2[c], 0.0
        if rules.grouped and l1 > 0:
            ridge, bend, l1 = ridge + l1 / work.norms[c], l1 / work.norms[c] ** 3, 0.0
        if renew or lane.diagonal[c] == 0:
            lane.diagonal[c] = _diagonal(h, rules.outputs, lane.face[place])
        gradient = work.residual[place] + lane.anchor_gradient[c] + ridge * value + np.copysign(l1, value)
        work.residual[place] = work.downhill[place] = -gradient
        work.ridge[place], work.bend[place] = ridge, bend
        work.diagonal[place] = lane.diagonal[c] + max(ridge - bend * value * value, 0.0)


@_outer
def _choose_preconditioner(
    rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int
) -> float:
    """Bring the factor up to date, or do without it, whichever has been cheaper.

    Work beyond what a fresh factor would have needed builds up as debt, and buys one when it equals
    the price. Return the work that this solve would need with a fresh factor.
    """
    if state["l2"] < 1e-3 * state["factor_l2"]:
        state["factored"] = -1
    product, known = _product_cost(h, size), state["factored"]
    added = max(size - (known if known >= 0 else state["face"]), 0)
    entries = 0.0 if h.storage == GRAM else product / 2
    with_factor = 2 * (product + size * (size + 64.0)) + added * (entries + size * size / 2)
    price = size * (entries / 2 + size * (size / 6 + 16))
    # On a Gram matrix a factor is cheap, and makes each step on the lasso's path exact.
    always = h.storage == GRAM and (size <= 64 or (state["l1"] > 0 and not rules.grouped))
    state["face"] = size
    wasteful = not always and known >= 0 and with_factor > 3 * state["plain_steps"] * product
    if wasteful or size > len(lane.factor):
        state["factored"], state["debt"] = -1, 0.0
    elif known >= 0 or always or state["debt"] > price:
        # A small factor costs less than the extra steps after a large change of the ridge term.
        dated = size <= 64 and state["l2"] < 0.55 * state["factor_l2"]
        # A literal 0 would make numba compile the callee twice.
        done = known * (not (dated or known < size // 2 or state["debt"] > price))
        while not _update_factor(h, lane, work, done, size):
            done = np.intp(0)
        if done == 0:
            state["debt"], state["factor_l2"] = 0.0, state["l2"]
            state["work"] += price
        state["factored"] = size
    return with_factor


@_inner
def _negligible(state: Any) -> float:
    """A gain too small to pursue. Small faces are held tighter: that is cheap, and R is accurate there."""
    size = max(state["face"], 3)
    return state["precision"] * size * min(1.0, (size / 150) ** 2)


@_inner
def _edge(rules: Rules, state: Any, lane: Lane, coordinate: int, direction: float) -> float:
    """The value at which a coordinate that moves in this direction leaves the face."""
    c = np.uintp(coordinate)
    lower, upper = lane.lower[c], lane.upper[c]
    limit = upper if direction > 0 else lower
    has_kink = (state["l1"] * lane.l1[c] > 0) & (not rules.grouped)
    return 0.0 if has_kink & (direction * lane.beta[c] < 0) else limit


@_inner
def _along(h: Curvature, lane: Lane, face: Array, move: Array, out: Array) -> Array:
    """For each column of the face, the product of its coefficients with their move."""
    for c in face:
        out[c % h.columns] = 0.0
    for t in range(len(face)):
        out[face[t] % h.columns] += lane.beta[face[t]] * move[t]
    return out


@_inner
def _conjugate_gradients(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int) -> int:
    """Find Newton's step on the face, and its image. Return the steps taken, negated if that was too few."""
    face, factored, tolerance = lane.face[:size], state["factored"] >= 0, _negligible(state)
    residual, search, product = work.residual[:size], work.search[:size], work.product[:size]
    step, scaled = work.step[:size], work.preconditioned[:size]
    _clear(step)
    _clear(search)
    _clear(work.step_image)
    energy = plain_energy = length = np.inf
    # A grouped penalty's curvature dates quickly, and then a new linearisation does more than further steps.
    most = 8 if rules.grouped and factored and state["l1"] > 0 else _MOST_STEPS
    for count in range(most):
        previous, previous_plain, plain_energy = energy, plain_energy, 0.0
        for t in range(size):
            plain = residual[t] / work.diagonal[t]
            scaled[t], plain_energy = residual[t] if factored else plain, plain_energy + plain * residual[t]
        # Where the residual has collapsed, the triangular solves that would confirm it are spared.
        if plain_energy == 0 or (
            count and max(previous / previous_plain, 1) * plain_energy < tolerance / 100
        ):
            return count
        if count:
            overshoot = 0.0
            for t in range(size):
                beyond = lane.beta[np.uintp(face[t])] + step[t] - _edge(rules, state, lane, face[t], step[t])
                overshoot += work.diagonal[t] * beyond * beyond if beyond * step[t] > 0 else 0.0
            if overshoot > length * previous:
                # The face is about to change by more than another step would gain.
                return count
        if factored:
            _solve_lower(lane.factor, scaled)
            _solve_upper(lane.factor, scaled)
        energy = _dot(residual, scaled)
        if max(energy, plain_energy) < tolerance * (1.0 if count else 1e-3 * (state["point"] > 0)):
            return count
        for t in range(size):
            search[t] = scaled[t] + energy / previous * search[t]
        _image_of(h, face, search, work)
        # A step that only polishes needs no new residual, and the rows give its curvature.
        is_last = h.storage != GRAM and not rules.grouped and max(energy, plain_energy) < tolerance
        if is_last:
            _clear(product)
        else:
            _read_many(h, face, work.image, product)
        if rules.grouped:
            along = _along(h, lane, face, search, work.dots)
            for t in range(size):
                product[t] -= work.bend[t] * lane.beta[face[t]] * along[face[t] % h.columns]
        curvature, plain_curvature = _dot(work.image, work.eta) if is_last else 0.0, 0.0
        for t in range(size):
            product[t] += work.ridge[t] * search[t]
            curvature += product[t] * search[t]
            plain_curvature += work.diagonal[t] * search[t] * search[t]
        is_flat = curvature < _ROUNDING * plain_curvature
        if is_flat and energy * energy < _ROUNDING**2 * state["half_null_deviance"] * plain_curvature:
            # The optimum is not unique, and the slope along the optima is rounding error.
            return count
        length = energy / max(curvature, _ROUNDING * plain_curvature)
        _add(step, length, search)
        _add(work.step_image, length, work.image)
        if is_last:
            return count + 1
        _add(residual, -length, product)
    return -most


@_inner
def _projected_search(
    rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int, slope: float
) -> float:
    """Follow the step while the objective falls, leaving behind each coordinate that meets zero or a limit.

    `slope` is the objective's at the start. Return the share of the step that the others are to take,
    negated if any was left behind.
    """
    step, crossers, arrival, count = work.step, work.crossers, work.scales, 0
    for t in range(size):
        room = _edge(rules, state, lane, lane.face[t], step[t]) - lane.beta[np.uintp(lane.face[t])]
        if abs(room) <= abs(step[t]) and step[t] != 0:
            crossers[count], arrival[count] = t, room / step[t]
            count += 1
    if count == 0:
        return 1.0
    share, curvature = 0.0, -slope
    while True:
        nearest = 0
        for i in range(count):
            if arrival[i] < arrival[nearest]:
                nearest = i
        t, stop = crossers[nearest], arrival[nearest] if count else 1.0
        if share > 0 and (slope >= 0 or curvature <= 0 or rules.grouped):
            return -share
        if count == 0 or (share > 0 and slope + (stop - share) * curvature > 0):
            return -min(share - slope / curvature, stop)
        count -= 1
        crossers[nearest], arrival[nearest] = crossers[count], arrival[count]
        slope, share = slope + (stop - share) * curvature, max(stop, _TINY)
        c, move, ridge = lane.face[t], step[t], work.ridge[t]
        edge, turn = _edge(rules, state, lane, c, move), _read(h, work.step_image, c)
        gradient = lane.anchor_gradient[c] + _read(h, lane.pull, c) + share * turn + ridge * edge
        slope -= move * (gradient + np.copysign(state["l1"] * lane.l1[c], lane.beta[c]))
        curvature += move * (move * (_diagonal(h, rules.outputs, c) - ridge) - 2 * turn)
        _push(h, lane.pull, c, edge - lane.beta[c])
        _push(h, work.step_image, c, -move)
        lane.beta[c], step[t] = edge, 0.0


@_leaf
def _curved_share(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int) -> float:
    """Halve the step until the objective falls: a grouped penalty is not quadratic on the face.

    It goes no further than where a column comes nearest to zero, and notes that column as `leaving`.
    """
    face, step, trial = lane.face[:size], work.step[:size], work.preconditioned
    _read_many(h, face, work.step_image, work.product)
    slope, curvature, reach = 0.0, _dot(step, work.product), 1.0
    for c in lane.members[: state["members"]]:
        trial[c] = lane.beta[c]
    for t in range(size):
        slope -= step[t] * (work.downhill[t] + work.ridge[t] * lane.beta[face[t]])
        if step[t] != 0:
            reach = min(reach, (_edge(rules, state, lane, face[t], step[t]) - lane.beta[face[t]]) / step[t])
    along, state["leaving"] = _along(h, lane, face, step, work.dots), -1
    for c in face:
        j = c % h.columns
        if lane.l1[j] > 0 and work.norms[c] ** 2 < -reach * along[j]:
            reach, state["leaving"] = work.norms[c] ** 2 / -along[j], j
    share, start = 0.0, 0.0
    for attempt in range(14):
        for t in range(size):
            trial[face[t]] = lane.beta[face[t]] + share * (1 - _ROUNDING) * step[t]
        value = share * (slope + share * curvature / 2) + _penalty(rules, state, lane, trial)
        if attempt and value <= start * (1 + 1e-15):
            return 1.0 if attempt == 1 and state["leaving"] < 0 else share
        share, start = (share / 2, start) if attempt else (reach, value)
    return 0.0


@_inner
def _leave(rules: Rules, state: Any, h: Curvature, lane: Lane) -> bool:
    """Zero the column that is `leaving`, if what is left of it costs more in penalty than it gains in fit."""
    j, squares, bound = state["leaving"], 0.0, 0.0
    for c in range(j, len(lane.beta), h.columns):
        squares, bound = squares + lane.beta[c] ** 2, bound + lane.diagonal[c] + state["l2"] * lane.l2[c]
    if np.sqrt(squares) * bound > state["l1"] * lane.l1[j]:
        return False
    for c in range(j, len(lane.beta), h.columns):
        _push(h, lane.pull, c, -lane.beta[c])
        lane.beta[c] = 0.0
    return True


@_outer
def _newton(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch) -> int:
    """Minimise over the face, or go as far as its edge."""
    size = _gather_face(rules, state, h, lane, work)
    _linearise(rules, state, h, lane, work, size)
    fair_work = _choose_preconditioner(rules, state, h, lane, work, size)
    steps = _conjugate_gradients(rules, state, h, lane, work, size)
    spent = abs(steps) * (_product_cost(h, size) + (size * (size + 64.0) if state["factored"] >= 0 else 0.0))
    state["debt"] += max(spent - fair_work, 0.0)
    state["work"] += spent
    state["passes"] += max(abs(steps), 1)
    if state["factored"] < 0:
        state["plain_steps"] = abs(steps)
    gain, curved = _dot(work.downhill[:size], work.step), rules.grouped and state["l1"] > 0
    if steps == 0 or gain <= 0:
        return _SOLVED if steps == 0 else _UNFINISHED
    if curved:
        shorter = _curved_share(rules, state, h, lane, work, size) - 1
        _add(work.step[:size], shorter, work.step)
        _add(work.step_image, shorter, work.step_image)
    share = _projected_search(rules, state, h, lane, work, size, -gain)
    for t in range(size):
        lane.beta[np.uintp(lane.face[t])] += abs(share) * work.step[t]
    _add(lane.pull, abs(share), work.step_image)
    state["gain"] += abs(share) * gain
    if share < 0 or (curved and state["leaving"] >= 0 and _leave(rules, state, h, lane)):
        return _BLOCKED
    # A grouped step leaves an error of the order of its square.
    return _UNFINISHED if steps < 0 or (curved and gain > 100 * _negligible(state)) else _SOLVED


@_outer
def _minimise(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, lengths: Array) -> bool:
    """Let coordinate descent choose the face and Newton's method solve on it. False if out of passes."""
    outcome, first, idle = _UNFINISHED, True, 0
    while True:
        if outcome != _BLOCKED:
            full = rules.grouped or (outcome == _UNFINISHED and not first)
            gain = _sweep(rules, state, h, lane, work, lengths, full)
            # Among correlated columns, a small move of one may call for a large move of all. So with a
            # factor, which can find that move, a small gain ends the search only if it keeps recurring.
            small = _negligible(state)
            idle, state["gain"] = idle + 1 if max(gain, state["gain"]) <= small else 0, 0.0
            careful = state["factored"] >= 0 and not rules.grouped and gain > 0
            if idle > 3 or (outcome == _SOLVED and not careful and gain <= small):
                return True
        if state["passes"] >= rules.maxit and (state["point"] > 0 or rules.infinity == 0):
            return False
        outcome, first = _newton(rules, state, h, lane, work), False


# Following the path.


@_leaf
def _move_anchor(rules: Rules, state: Any, h: Curvature, lane: Lane, change: Array, gradient: Array) -> bool:
    """Make beta the anchor, given its exact gradient. If it is worse than the anchor, step back instead."""
    old = state["anchor_loss"] + _penalty(rules, state, lane, lane.anchor)
    new = state["loss"] + (_penalty(rules, state, lane, lane.beta) if old < np.inf else 0.0)
    slack = 1e-13 * (abs(state["anchor_loss"]) + state["half_null_deviance"])
    members = lane.members[: state["members"]]
    state["anchors"] += 1
    if not (new <= old + slack and new < np.inf) and rules.model != EXACT:
        keep = 0.5 if new < old + state["half_null_deviance"] else 0.1
        for c in members:
            shorter = lane.anchor[c] + keep * (lane.beta[c] - lane.anchor[c])
            lane.beta[c] = lane.unhurried[c] if state["streak"] > 1 else shorter
        _add(lane.pull, keep - 1, lane.pull)
        state["streak"] = 0
        return False
    seen = assumed = 0.0
    if h.storage == GRAM and rules.model != EXACT and not state["new_curvature"]:
        for c in range(len(lane.beta)):
            change[c] = gradient[c] - lane.anchor_gradient[c]
            seen += change[c] * (lane.beta[c] - lane.anchor[c])
            assumed += lane.pull[c] * (lane.beta[c] - lane.anchor[c])
    if min(seen, assumed) > 1e-3 * slack and seen > 1e-3 * assumed:
        # The BFGS update: H now predicts the change of gradient that was just seen.
        for c in range(len(lane.beta)):
            _add(h.matrix[c], change[c] / seen, change)
            _add(h.matrix[c], -lane.pull[c] / assumed, lane.pull)
    for c in members:
        lane.anchor[c] = lane.beta[c]
    _clear(lane.anchor_gradient)
    _add(lane.anchor_gradient, 1.0, gradient)
    _clear(lane.pull)
    state["anchor_loss"], state["new_curvature"] = state["loss"], 0
    return True


@_inner
def _add_momentum(rules: Rules, state: Any, lane: Lane) -> None:
    """Nesterov's acceleration, for a model whose curvature is too high and is never corrected."""
    share = state["streak"] / (state["streak"] + 3)
    for c in lane.members[: state["members"]]:
        value, move = lane.beta[c], share * (lane.beta[c] - lane.unhurried[c])
        edge, lane.unhurried[c] = _edge(rules, state, lane, c, move), value
        if value != 0:
            lane.beta[c] = edge if (value + move - edge) * move > 0 else value + move
    state["streak"] += 1


@_inner
def _trusted_loss(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, sizes: Array) -> float:
    """The model's loss at beta, or NaN if beta is too far from the anchor for the model to hold."""
    members, slope, distance, quartic = lane.members[: state["members"]], 0.0, 0.0, 0.0
    for place in range(len(members)):
        c = np.uintp(members[place])
        work.step[place] = lane.beta[c] - lane.anchor[c]
        slope += work.step[place] * lane.anchor_gradient[c]
    n = h.weights.shape[1]
    for k in range(0 if h.storage == GRAM else rules.outputs):
        weights, pull = h.weights[(k * rules.outputs + k) % len(h.weights)], lane.pull[k * n : (k + 1) * n]
        for i in range(n):
            eta = pull[i] / (weights[i] + _TINY)
            distance, quartic = distance + eta * pull[i], quartic + eta * eta * eta * pull[i]
    if h.storage == GRAM or len(h.weights) > 1:
        _read_many(h, members, lane.pull, work.product)
        distance = _dot(work.step[: len(members)], work.product)
    doubt = 0.0 if rules.model == EXACT else distance
    # R is more accurate on small problems, and without a lasso term.
    caution = min((200 / max(min(h.columns, n), 1)) ** 2, 100.0)
    if rules.model == NEWTON:
        # A row's curvature changes by about as much as its eta, so the model is off by Σ weight·η⁴/4 at most.
        doubt = quartic * max(caution, 1.0 if state["l1"] > 0 else 20.0) / 2
    elif rules.model == APPROXIMATE and h.storage != GRAM:
        doubt *= min(max(caution, 1.0), 10.0)
    elif rules.model == APPROXIMATE and h.storage == GRAM and state["anchors"] < 4:
        # A rare level weighs little in the distance, so its own move is bounded too. Not for long, though:
        # without a penalty it may never settle.
        for place in range(len(members)):
            eta = work.step[place] * sizes[_split(members[place], h.columns)[1]]
            doubt = max(doubt, eta * eta * state["half_null_deviance"] / 15)
    return state["anchor_loss"] + slope + distance / 2 if doubt <= state["tolerance"] else np.nan


@_inner
def _record(rules: Rules, state: Any, lane: Lane, path: Array, dev_ratio: Array, loss: float) -> int:
    """Store the solution, and return the lane's status under R's rules for ending a path."""
    point, active, changed, used, left = state["point"], 0, False, False, rules.outputs
    for place in range(state["members"]):
        value = path[place, point] = lane.beta[np.uintp(lane.members[place])]
        changed |= (path[place, max(point - 1, 0)] == 0) != (value == 0)
        used, left = used | (value != 0), left - 1
        if left == 0:
            j = lane.members[place + 1 - rules.outputs]
            if used and j > 0:
                active += 1
                state["entered"] += 2 - lane.membership[j]
                lane.membership[j] = 2
            used, left = False, rules.outputs
    if state["entered"] > rules.pmax:
        return TOO_MANY_ENTERED
    explained = dev_ratio[point] = (state["null_loss"] - loss) / state["half_null_deviance"]
    state["point"], state["anchors"], state["streak"] = point + 1, 0, 0
    state["steady"] = 1 if changed else state["steady"] + 1
    if point + 1 == len(dev_ratio):
        return FINISHED
    if point + 1 >= rules.first_stop:
        gain = explained - dev_ratio[point - rules.lag] if point >= rules.lag else np.inf
        stalled = gain < rules.least_gain + rules.least_relative_gain * explained
        if stalled or explained > rules.devmax or active > rules.dfmax:
            return FINISHED
    return PAUSED


@_leaf
def _lagrange_weights(lambdas: Array, point: int, most: int, nodes: Array, shares: Array) -> int:
    """Weights on up to `most` earlier solutions, the oldest first, that extrapolate them. Return how many."""
    order = 0
    while order < most and 0.6 < lambdas[point - order] / (lambdas[point - order - 1] + _TINY) < 0.9999:
        order += 1
    for t in range(order + 1):
        # The lasso's path is straight in lambda between knots; otherwise log lambda is smoother.
        nodes[t] = lambdas[point - order + t] if order < 3 else np.log(lambdas[point - order + t])
    if order < 2 or nodes[order - 1] - nodes[order] > 3 * (nodes[order - 2] - nodes[order - 1]):
        return 0
    for t in range(order):
        above = below = 1.0
        for other in range(order):
            if other != t:
                above, below = above * (nodes[order] - nodes[other]), below * (nodes[t] - nodes[other])
        shares[t] = above / below
    return order


@_inner
def _extrapolate(
    rules: Rules, state: Any, lane: Lane, work: Scratch, path: Array, lambdas: Array, most: int
) -> int:
    """Guess the next solution from the last few. List the moves in `places` and `step`; return how many."""
    point, shares, count = state["point"], work.scales, 0
    known = point - (1 if rules.infinity > 0 and state["alpha"] < 1e-3 else 0)
    # A polynomial fits only as far back as the active set is the same.
    most = 2 if rules.model == EXACT and state["alpha"] == 1 and not rules.grouped else most
    order = _lagrange_weights(lambdas, point, min(known, max(state["steady"], 2), most), work.dots, shares)
    for place in range(state["members"] if order else 0):
        c = lane.members[place]
        if lane.beta[c] != 0:
            past = path[place, point - order : point]
            guess = shares[0] * past[0] + shares[1] * past[1]
            for t in range(2, 5):
                guess += shares[t] * past[t] if t < order else 0.0
            edge = _edge(rules, state, lane, c, guess - lane.beta[c])
            if (guess - edge) * (guess - lane.beta[c]) > 0:
                guess = edge
            work.places[count], work.step[count] = c, guess - lane.beta[c]
            lane.beta[c] = guess
            count += 1
    return count


@_inner
def _borrow(state: Any, lane: Lane, work: Scratch, batch: Batch) -> int:
    """Guess the guide's solution, plus the difference between the two lanes' twins.

    List the moves as `_extrapolate` does.
    """
    point, guide, path = np.uintp(state["point"]), state["guide"], batch.path
    near, start, end = path[guide], path[batch.state[guide]["twin"]], path[state["twin"]]
    for place in range(state["members"]):
        c, guess = np.uintp(lane.members[place]), near[place, point] + end[place, point] - start[place, point]
        guess = min(max(guess if guess * near[place, point] > 0 else 0.0, lane.lower[c]), lane.upper[c])
        work.places[place], work.step[place], lane.beta[c] = c, guess - lane.beta[c], guess
    return state["members"]


@_inner
def _set_lambda(rules: Rules, batch: Batch, index: int, lane: Lane, columns: int) -> None:
    """Set the penalty and the limits for the point to be solved."""
    state, point = batch.state[index], batch.state[index]["point"]
    strength = rules.infinity if point == 0 and rules.infinity > 0 else batch.lambdas[index, point]
    state["l1"], state["l2"] = strength * state["alpha"], strength * (1 - state["alpha"])
    for c in range(len(lane.beta) if len(batch.support) or point == 0 else 0):
        allowed = len(batch.support) == 0 or batch.support[index, point, c % columns]
        lane.lower[c] = batch.lower_limits[state["set"], c] if allowed else 0.0
        lane.upper[c] = batch.upper_limits[state["set"], c] if allowed else 0.0


@_outer
def _follow(rules: Rules, batch: Batch, index: int, h: Curvature, lane: Lane, work: Scratch) -> int:
    """Take one lane as far as it can go, and return its status."""
    state, path, lambdas = batch.state[index], batch.path[index], batch.lambdas[index]
    has_gradient = state["status"] == HAS_GRADIENT
    while True:
        _set_lambda(rules, batch, index, lane, h.columns)
        count = 0
        if has_gradient:
            has_gradient = False
            if state["anchors"] > _MOST_ANCHORS_PER_POINT:
                return OUT_OF_PASSES
            if not _move_anchor(rules, state, h, lane, work.product, batch.new_gradient[index]):
                return NEEDS_GRADIENT
        else:
            count = _extrapolate(rules, state, lane, work, path, lambdas, 5 if h.storage == GRAM else 3)
            # Without a Gram matrix, an exact gradient at the guess costs less than a solve. A lone path on
            # wide least squares shares it with no other, and gets by with every second one.
            is_lone = len(batch.state) * rules.outputs == 1 and rules.model == EXACT and h.storage == DENSE
            skips = is_lone and h.columns > 10 * h.weights.shape[1] and state["point"] % 2 == 1
            if count and h.storage != GRAM and not skips:
                return NEEDS_GRADIENT
        if not count and state["guide"] >= 0 and batch.state[state["guide"]]["point"] > state["point"]:
            count = _borrow(state, lane, work, batch)
        if count:
            _image_of(h, work.places[:count], work.step, work)
            _add(lane.pull, 1.0, work.image)
        for c in lane.members[: state["members"] if len(batch.support) else 0]:
            if lane.lower[c] == lane.upper[c] and lane.beta[c] != 0:
                _push(h, lane.pull, c, -lane.beta[c])
                lane.beta[c] = 0.0
        if not _minimise(rules, state, h, lane, work, batch.sizes):
            return OUT_OF_PASSES
        loss = _trusted_loss(rules, state, h, lane, work, batch.sizes)
        if np.isnan(loss):
            if rules.model == APPROXIMATE and h.storage != GRAM:
                _add_momentum(rules, state, lane)
            return NEEDS_GRADIENT
        status = _record(rules, state, lane, path, batch.dev_ratio[index], loss)
        if status != PAUSED or state["work"] > rules.patience:
            return status


@_entry
def advance(rules: Rules, curvature: Curvature, batch: Batch, work: Scratch, lanes: Array) -> None:
    """Advance each of `lanes` until it ends, needs an exact gradient, or has worked for long enough."""
    spent, spare_factor = 0.0, -1
    for index in lanes:
        state, v = batch.state[index], batch.vectors[index]
        if spare_factor >= 0 and state["factored"] < 0:
            # Memory that a finished lane has touched is in the cache, and costs no page faults.
            state["factor"], spare_factor = spare_factor, -1
        # fmt: off
        h = Curvature(
            curvature.storage, curvature.columns, curvature.matrix[state["matrix"]], curvature.weights[index],
            curvature.starts, curvature.rows, curvature.values,
        )
        lane = Lane(
            batch.l1[state["set"]], batch.l2[state["set"]], v[0], v[1], batch.beta[index], v[2], v[3], v[4],
            v[5], batch.pull[index], batch.members[index], batch.membership[index], batch.face[index],
            batch.factor[state["factor"]],
        )
        # fmt: on
        state["work"] = 0.0
        state["status"] = _follow(rules, batch, index, h, lane, work)
        if state["status"] >= FINISHED:
            spare_factor = state["factor"]
        spent += state["work"]
        if spent > rules.patience:
            return


@_entry
def sparse_product(
    starts: Array, rows: Array, values: Array, vectors: Array, out: Array, transposed: bool
) -> None:
    """Put Z or Zᵀ times each of `vectors` into the zeros `out`."""
    for index in range(len(vectors)):
        vector, result = vectors[index], out[index]
        for j in range(len(starts) - 1):
            start, stop = starts[j], starts[j + 1]
            if transposed:
                result[j] = _sparse_dot(values[start:stop], rows[start:stop], vector, np.bool_(False))
            elif vector[j] != 0:
                _sparse_add(result, vector[j], values[start:stop], rows[start:stop])


event.register("numba:compile", _Compilation())
