"""The compiled path algorithm. It knows nothing of families; docs/algorithm.md gives the outline.

A *lane* is one path: one alpha on one training set. It holds a quadratic model of the loss around an
*anchor*, the last point where the loss and its gradient were computed exactly. `advance` minimises
model + penalty at one lambda after another, and returns when a lane has moved too far from its anchor
to trust the model. Least squares is its own model, so those lanes never return early.

Coordinate c = k·P + j is output k of column j, and column 0 is the intercept. Coefficients are on the
scale of x: standardisation is part of each column's penalty weights.

Everything compiled is in this file, because numba's cache misses edits to a callee in another file.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

# How the curvature H is held: as a matrix, or as Zᵀ·diag(weights)·Z for a dense or a sparse Z.
GRAM, DENSE, SPARSE = range(3)
# How far the model is from the loss: not at all, by how much eta has moved, or by an unknown amount.
EXACT, NEWTON, APPROXIMATE = range(3)
NEEDS_GRADIENT, HAS_GRADIENT, PAUSED, FINISHED, OUT_OF_PASSES, TOO_MANY_ENTERED = range(6)
_SOLVED, _BLOCKED, _UNFINISHED = range(3)

# Relative size of rounding error in a gradient or a pivot.
_ROUNDING = 1e-11
_TINY = 1e-300
_MOST_STEPS = 60
_MOST_ANCHORS_PER_POINT = 5000

STATE = np.dtype(
    [
        *((name, np.float64) for name in ("alpha", "null_loss", "half_null_deviance", "tolerance")),
        *((name, np.float64) for name in ("loss", "anchor_loss", "l1", "l2", "factor_l2", "debt", "work")),
        *((name, np.int64) for name in ("status", "set", "gram", "point", "passes", "anchors")),
        *((name, np.int64) for name in ("members", "entered", "steady", "factored", "plain_steps", "face")),
        ("new_curvature", np.int64),
    ]
)


class Rules(NamedTuple):
    """What all lanes share. The stopping rule is described in `core.families.base.StopRule`."""

    columns: int
    outputs: int
    grouped: bool
    model: int
    #: The inner solver's tolerance, as a share of a lane's.
    precision: float
    #: The lambda that stands in for the first one, or 0 to use that as it is.
    infinity: float
    maxit: int
    pmax: int
    dfmax: int
    first_stop: int
    devmax: float
    lag: int
    least_gain: float
    least_relative_gain: float
    #: Multiply-adds after which `advance` pauses, so that Ctrl-C gets through.
    patience: float


class Curvature(NamedTuple):
    """In a lane, `matrix` is the Gram matrix or Zᵀ, and `weights` is (K·K, n), or (1, n) if outputs share it.

    For a batch of lanes both have one more leading axis. A Gram matrix of width P is shared by the outputs.
    """

    storage: int
    matrix: Array
    weights: Array
    starts: Array
    rows: Array
    values: Array
    #: The Euclidean length of each column of Z.
    lengths: Array


class Batch(NamedTuple):
    """All lanes' arrays; `Lane` describes them. `l1` and `l2` are by training set, as are the limits."""

    state: Array
    lambdas: Array
    l1: Array
    l2: Array
    lower_limits: Array
    upper_limits: Array
    #: (lanes, L, P): the columns that may be used at each point. It has no lanes if all may.
    support: Array
    beta: Array
    new_gradient: Array
    path: Array
    dev_ratio: Array
    vectors: Array
    indices: Array
    images: Array
    factor: Array


VECTORS, INDICES, IMAGES = 16, 7, 4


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
    #: The image of beta − anchor.
    pull: Array
    #: The columns that have ever moved, and for each column 0 (never), 1 (moved) or 2 (in a solution).
    members: Array
    membership: Array
    face: Array
    #: Upper triangle U, with UᵀU near the curvature on the first `factored` coordinates of `face`.
    factor: Array


class Scratch(NamedTuple):
    """Work space. Most vectors are indexed by position in the face."""

    downhill: Array
    residual: Array
    search: Array
    product: Array
    preconditioned: Array
    step: Array
    diagonal: Array
    bend: Array
    reach: Array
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


# Nothing here allocates, and without reference counts the tuples of arrays are passed at no cost.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "_nrt": False}
_inner = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
# Numba optimises a function again within each caller, so merging the outermost ones shortens compilation.
_merged = njit(inline="always", **_OPTIONS)


# Linear algebra. Four rows at a time keep a vector in registers.


@_inner
def _add(out: Array, scale: float, vector: Array) -> None:
    for i in range(len(out)):
        out[i] += scale * vector[i]


@_inner
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_inner
def _clear(out: Array) -> None:
    for i in range(len(out)):
        out[i] = 0.0


@_inner
def _add_rows(out: Array, matrix: Array, picks: Array, scales: Array, count: int, start: int) -> None:
    """out += Σ scales[t] · matrix[picks[t], start:]."""
    stop = start + len(out)
    for t in range(0, count - 3, 4):
        a, b = matrix[picks[t], start:stop], matrix[picks[t + 1], start:stop]
        c, d = matrix[picks[t + 2], start:stop], matrix[picks[t + 3], start:stop]
        sa, sb, sc, sd = scales[t], scales[t + 1], scales[t + 2], scales[t + 3]
        for i in range(len(out)):
            out[i] += sa * a[i] + sb * b[i] + sc * c[i] + sd * d[i]
    for t in range(count - count % 4, count):
        _add(out, scales[t], matrix[picks[t], start:stop])


@_inner
def _dot_rows(out: Array, matrix: Array, picks: Array, vector: Array, count: int, start: int) -> None:
    """out[t] = matrix[picks[t], start:] · vector."""
    stop = start + len(vector)
    for t in range(0, count - 3, 4):
        a, b = matrix[picks[t], start:stop], matrix[picks[t + 1], start:stop]
        c, d = matrix[picks[t + 2], start:stop], matrix[picks[t + 3], start:stop]
        sa = sb = sc = sd = 0.0
        for i in range(len(vector)):
            sa += a[i] * vector[i]
            sb += b[i] * vector[i]
            sc += c[i] * vector[i]
            sd += d[i] * vector[i]
        out[t], out[t + 1], out[t + 2], out[t + 3] = sa, sb, sc, sd
    for t in range(count - count % 4, count):
        out[t] = _dot(vector, matrix[picks[t], start:stop])


# The curvature. Only these functions know how it is stored.


@_inner
def _read(h: Curvature, image: Array, k: int, j: int) -> float:
    """Element (k, j) of H·d, from the image of d."""
    if h.storage == GRAM:
        return image[k * len(h.lengths) + j]
    n = h.weights.shape[1]
    part = image[k * n : (k + 1) * n]
    if h.storage == DENSE:
        return _dot(h.matrix[j], part)
    total = 0.0
    for t in range(h.starts[j], h.starts[j + 1]):
        total += h.values[t] * part[h.rows[t]]
    return total


@_inner
def _push(h: Curvature, image: Array, k: int, j: int, amount: float) -> None:
    """Add the image of a move of coordinate (k, j)."""
    if h.storage == GRAM:
        width = len(h.matrix)
        block, row = divmod(k * len(h.lengths) + j, width)
        _add(image[block * width : (block + 1) * width], amount, h.matrix[row])
        return
    kinds, n = h.weights.shape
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


@_inner
def _diagonal(h: Curvature, outputs: int, k: int, j: int) -> float:
    if h.storage == GRAM:
        row = (k * len(h.lengths) + j) % len(h.matrix)
        return max(h.matrix[row, row], _TINY)
    weights, total = h.weights[(k * outputs + k) % len(h.weights)], 0.0
    if h.storage == DENSE:
        column = h.matrix[j]
        for i in range(len(column)):
            total += column[i] * column[i] * weights[i]
    else:
        for t in range(h.starts[j], h.starts[j + 1]):
            total += h.values[t] * h.values[t] * weights[h.rows[t]]
    return max(total, _TINY)


@_inner
def _image_of(h: Curvature, work: Scratch, coordinates: Array, amounts: Array, image: Array) -> None:
    """The image of a move of several coordinates."""
    width = len(h.matrix) if h.storage == GRAM else len(h.lengths)
    size = width if h.storage == GRAM else h.weights.shape[1]
    blocks = len(image) // size
    target = image if h.storage == GRAM else work.eta
    _clear(target)
    for block in range(blocks):
        count, part = 0, target[block * size : (block + 1) * size]
        for t in range(len(coordinates)):
            row = coordinates[t] - block * width
            if 0 <= row < width:
                work.picks[count], work.scales[count] = row, amounts[t]
                count += 1
        if h.storage != SPARSE:
            _add_rows(part, h.matrix, work.picks, work.scales, count, np.intp(0))
            continue
        for pick in range(count):
            j, amount = work.picks[pick], work.scales[pick]
            for t in range(h.starts[j], h.starts[j + 1]):
                part[h.rows[t]] += amount * h.values[t]
    if h.storage == GRAM:
        return
    _clear(image)
    for k in range(blocks):
        for other in range(blocks):
            if len(h.weights) > 1 or other == k:
                out, eta = image[k * size : (k + 1) * size], target[other * size : (other + 1) * size]
                weights = h.weights[(k * blocks + other) % len(h.weights)]
                for i in range(size):
                    out[i] += weights[i] * eta[i]


@_inner
def _read_many(h: Curvature, work: Scratch, coordinates: Array, image: Array, out: Array) -> None:
    columns, n = len(h.lengths), h.weights.shape[1]
    if h.storage == GRAM:
        for t in range(len(coordinates)):
            out[t] = image[coordinates[t]]
    elif h.storage == DENSE and len(image) == n:
        _dot_rows(out, h.matrix, coordinates, image, len(coordinates), np.intp(0))
    else:
        for t in range(len(coordinates)):
            k, j = divmod(coordinates[t], columns)
            out[t] = _read(h, image, k, j)


@_inner
def _product_cost(h: Curvature, size: int) -> float:
    """The time, in multiply-adds, of H·d on a face of this size."""
    n = h.weights.shape[1]
    if h.storage == GRAM:
        return size * (len(h.matrix) + 32.0)
    per_column = n if h.storage == DENSE else 6.0 * len(h.values) / len(h.lengths)
    return 2.0 * size * (per_column + 32.0) + 6.0 * n * len(h.weights)


# A Cholesky factor of the face's curvature, kept from one solve to the next. It only preconditions,
# so it may be out of date.


@_inner
def _solve_lower(factor: Array, vector: Array, picks: Array, scales: Array) -> None:
    """vector ← U⁻ᵀ·vector."""
    size = len(vector)
    for start in range(0, size, 4):
        stop = min(start + 4, size)
        for i in range(start, stop):
            value = vector[i]
            for earlier in range(start, i):
                value -= factor[earlier, i] * vector[earlier]
            vector[i] = value / factor[i, i]
            picks[i - start], scales[i - start] = i, -vector[i]
        _add_rows(vector[stop:], factor, picks, scales, stop - start, stop)


@_inner
def _solve_upper(factor: Array, vector: Array, picks: Array, dots: Array) -> None:
    """vector ← U⁻¹·vector."""
    for stop in range(len(vector), 0, -4):
        start = max(stop - 4, 0)
        for i in range(start, stop):
            picks[i - start] = i
        _dot_rows(dots, factor, picks, vector[stop:], stop - start, stop)
        for i in range(stop - 1, start - 1, -1):
            value = vector[i] - dots[i - start]
            for later in range(i + 1, stop):
                value -= factor[i, later] * vector[later]
            vector[i] = value / factor[i, i]


@_inner
def _remove_from_factor(factor: Array, size: int, gone: int, spare: Array) -> None:
    """Delete a row and column, by rotating the deleted row into those below it."""
    for i in range(gone):
        row = factor[i, gone:size]
        for t in range(len(row) - 1):
            row[t] = row[t + 1]
    for t in range(gone + 1, size):
        spare[t] = factor[gone, t]
    for i in range(gone + 1, size):
        source, target, carried = factor[i, i:size], factor[i - 1, i - 1 : size - 1], spare[i:size]
        length = np.sqrt(source[0] * source[0] + carried[0] * carried[0])
        cosine, sine = source[0] / length, carried[0] / length
        for t in range(len(source)):
            target[t] = cosine * source[t] + sine * carried[t]
            carried[t] = cosine * carried[t] - sine * source[t]


@_inner
def _face_entries(h: Curvature, lane: Lane, work: Scratch, place: int, start: int, out: Array) -> None:
    """Curvature of loss and penalty between face[place] and face[start:]."""
    columns, c = len(lane.l1), lane.face[place]
    k, j = divmod(c, columns)
    _clear(work.image)
    _push(h, work.image, k, j, 1.0)
    others = lane.face[start : start + len(out)]
    _read_many(h, work, others, work.image, out)
    if work.bend[place] != 0:
        for t in range(len(out)):
            if others[t] % columns == j:
                out[t] -= work.bend[place] * lane.beta[c] * lane.beta[others[t]]
    out[place - start] = work.diagonal[place]


@_inner
def _extend_factor(h: Curvature, lane: Lane, work: Scratch, done: int, size: int) -> bool:
    """Add face[done:size] to the factor. False if the old part is too out of date for that."""
    for place in range(done, size):
        column = work.dots[: place + 1]
        _face_entries(h, lane, work, place, np.intp(0), column)
        _solve_lower(lane.factor, column[:place], work.picks, work.scales)
        pivot = column[place] - _dot(column[:place], column[:place])
        if pivot < -1e-6 * column[place]:
            return False
        for i in range(place):
            lane.factor[i, place] = column[i]
        lane.factor[place, place] = np.sqrt(max(pivot, 0.0) + _ROUNDING * column[place])
    return True


@_inner
def _rebuild_factor(h: Curvature, lane: Lane, work: Scratch, size: int) -> None:
    for place in range(size):
        row = lane.factor[place, place:size]
        _face_entries(h, lane, work, place, place, row)
        for i in range(place):
            work.picks[i], work.scales[i] = i, -lane.factor[i, place]
        _add_rows(row, lane.factor, work.picks, work.scales, place, place)
        # A face may be singular: duplicate columns, or more columns than rows.
        floor = _ROUNDING * work.diagonal[place]
        root = np.sqrt(max(row[0], 0.0) + floor)
        scale = 1 / root if row[0] > floor else 0.0
        for t in range(len(row)):
            row[t] *= scale
        row[0] = root


# Minimising model + penalty at one lambda.


@_inner
def _length(beta: Array, columns: int, j: int) -> float:
    """The Euclidean length of a column's coefficients."""
    total = 0.0
    for c in range(j, len(beta), columns):
        total += beta[c] * beta[c]
    return np.sqrt(total)


@_inner
def _penalty(rules: Rules, state: Any, lane: Lane, beta: Array) -> float:
    total = 0.0
    for j in lane.members[: state["members"]]:
        squares = sizes = 0.0
        for c in range(j, len(beta), rules.columns):
            if not lane.lower[c] <= beta[c] <= lane.upper[c]:
                return np.inf
            squares += beta[c] * beta[c]
            sizes += abs(beta[c])
        size = np.sqrt(squares) if rules.grouped else sizes
        total += state["l1"] * lane.l1[j] * size + state["l2"] * lane.l2[j] * squares / 2
    return total


@_inner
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
def _update_column(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, j: int, full: bool) -> float:
    """Coordinate descent on one column: on each output in turn, or on all at once if they are grouped."""
    l1, l2, known = state["l1"] * lane.l1[j], state["l2"] * lane.l2[j], lane.membership[j]
    size, gain = rules.outputs if rules.grouped else 1, 0.0
    for first in range(0, rules.outputs, size):
        target, moved, slope = work.dots[:size], 0.0, 0.0
        c = first * rules.columns + j
        value, lower, upper = lane.beta[c], lane.lower[c :: rules.columns], lane.upper[c :: rules.columns]
        if not full and known and lower[0] < value < upper[0] and (value != 0 or l1 == 0):
            continue
        for t in range(size):
            c = (first + t) * rules.columns + j
            target[t] = lane.anchor_gradient[c] + _read(h, lane.pull, first + t, j)
            moved += abs(lane.beta[c])
            slope += target[t] * target[t]
        if moved == 0 and np.sqrt(slope) <= l1 * (1 + _ROUNDING):
            continue
        bound = 0.0
        for k in range(first, first + size):
            bound = max(bound, _diagonal(h, rules.outputs, k, j))
        if size > 1 and (len(h.weights) > 1 or (h.storage == GRAM and len(h.matrix) > rules.columns)):
            # Twice its largest diagonal bounds a multinomial block.
            bound *= 2
        for t in range(size):
            target[t] = (bound * lane.beta[(first + t) * rules.columns + j] - target[t]) / (bound + l2)
        shrink = _shrink_group(target, l1 / (bound + l2), lower, upper)
        for t in range(size):
            c = (first + t) * rules.columns + j
            value = min(max(shrink * target[t], lower[t]), upper[t])
            if value != lane.beta[c]:
                _push(h, lane.pull, first + t, j, value - lane.beta[c])
                gain += (bound + l2) * (value - lane.beta[c]) ** 2
                lane.beta[c] = value
                if not lane.membership[j]:
                    lane.members[state["members"]], lane.membership[j] = j, 1
                    state["members"] += 1
    return gain


@_inner
def _sweep(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, full: bool) -> float:
    """Visit the coordinates off the face, or all if `full`. Return twice the fall in the objective."""
    gain, l1, columns = 0.0, state["l1"], rules.columns
    radius = 0.0 if h.storage == GRAM else np.sqrt(_dot(lane.pull, lane.pull))
    for j in range(columns):
        slope, visit, has_zero = 0.0, False, False
        for c in range(j, len(lane.beta), columns):
            value = lane.beta[c]
            gradient = lane.anchor_gradient[c] + (lane.pull[c] if h.storage == GRAM else 0.0)
            if value == 0:
                slope, has_zero = slope + gradient * gradient, True
            else:
                visit |= full or value == lane.lower[c] or value == lane.upper[c]
        # By Cauchy and Schwarz, a gradient can't have moved further from the anchor's than this.
        margin = l1 * lane.l1[j] - radius * h.lengths[j]
        if visit or (has_zero and (margin < 0 or slope > margin * margin) and lane.lower[j] < lane.upper[j]):
            gain += _update_column(rules, state, h, lane, work, j, full)
    return gain


@_inner
def _gather_face(rules: Rules, state: Any, lane: Lane, work: Scratch) -> int:
    """List the face with the factor's coordinates first, and drop from the factor those that left."""
    size = 0
    for j in lane.members[: state["members"]]:
        work.norms[j] = _length(lane.beta, rules.columns, j) if rules.grouped else 0.0
        smooth = state["l1"] * lane.l1[j] == 0 or work.norms[j] > 0
        for c in range(j, len(lane.beta), rules.columns):
            if (smooth or lane.beta[c] != 0) and lane.lower[c] < lane.beta[c] < lane.upper[c]:
                work.places[size], work.marks[c] = c, 1
                size += 1
    kept = max(state["factored"], 0)
    for place in range(kept - 1, -1, -1):
        if work.marks[lane.face[place]]:
            work.marks[lane.face[place]] = 0
        else:
            _remove_from_factor(lane.factor, kept, place, work.dots)
            kept -= 1
            state["factored"] = kept
            for later in range(place, kept):
                lane.face[later] = lane.face[later + 1]
    for c in work.places[:size]:
        if work.marks[c]:
            lane.face[kept], work.marks[c] = c, 0
            kept += 1
    return size


@_inner
def _linearise(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int) -> None:
    """On the face: minus the objective's gradient, its curvature's diagonal, and the penalty's share.

    The penalty's curvature is `reach`·I − `bend`·b·bᵀ for a column's coefficients b.
    """
    _read_many(h, work, lane.face[:size], lane.pull, work.residual)
    for place in range(size):
        c = lane.face[place]
        k, j = (0, c) if rules.outputs == 1 else divmod(c, rules.columns)
        value, l1, l2 = lane.beta[c], state["l1"] * lane.l1[j], state["l2"] * lane.l2[j]
        bend = 0.0
        if l1 > 0 and rules.grouped:
            l2, bend, l1 = l2 + l1 / work.norms[j], l1 / work.norms[j] ** 3, 0.0
        work.reach[place], work.bend[place] = l2, bend
        work.residual[place] = -(work.residual[place] + lane.anchor_gradient[c] + l2 * value + l1 * np.sign(value))
        work.diagonal[place] = _diagonal(h, rules.outputs, k, j) + max(l2 - bend * value * value, 0.0)


@_merged
def _choose_preconditioner(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int) -> float:
    """Bring the factor up to date, or do without it (`factored` = −1), whichever has been cheaper.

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
    if size > len(lane.factor) or (not always and known >= 0 and with_factor > 3 * state["plain_steps"] * product):
        state["factored"], state["debt"] = -1, 0.0
    elif known >= 0 or always or state["debt"] > price:
        if known < size // 2 or state["debt"] > price or not _extend_factor(h, lane, work, known, size):
            _rebuild_factor(h, lane, work, size)
            state["debt"], state["factor_l2"] = 0.0, state["l2"]
            state["work"] += price
        state["factored"] = size
    return with_factor


@_inner
def _room(rules: Rules, state: Any, lane: Lane, c: int, direction: float) -> float:
    """The value at which a coordinate that moves in this direction leaves the face."""
    j = c if rules.outputs == 1 else c % rules.columns
    if not rules.grouped and state["l1"] * lane.l1[j] > 0 and direction * lane.beta[c] < 0:
        return 0.0
    return lane.upper[c] if direction > 0 else lane.lower[c]


@_inner
def _conjugate_gradients(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int) -> int:
    """Find Newton's step on the face, and its image. Return the steps taken, negated if that was too few."""
    face, factored = lane.face[:size], state["factored"] >= 0
    residual, search, product = work.residual[:size], work.search[:size], work.product[:size]
    step, scaled = work.step[:size], work.preconditioned[:size]
    tolerance = rules.precision * state["tolerance"]
    _clear(step)
    _clear(search)
    _clear(work.step_image)
    energy = plain_energy = np.inf
    for count in range(_MOST_STEPS):
        previous, previous_plain, plain_energy = energy, plain_energy, 0.0
        for t in range(size):
            scaled[t] = residual[t] if factored else residual[t] / work.diagonal[t]
            plain_energy += residual[t] * residual[t] / work.diagonal[t]
        # Where the residual has collapsed, the triangular solves that would confirm it are spared.
        if plain_energy == 0 or (count > 0 and max(previous / previous_plain, 1) * plain_energy < 0.01 * tolerance):
            return count
        if factored:
            _solve_lower(lane.factor, scaled, work.picks, work.scales)
            _solve_upper(lane.factor, scaled, work.picks, work.dots)
        energy = _dot(residual, scaled)
        if max(energy, plain_energy) < tolerance * (1.0 if count else 1e-6):
            return count
        for t in range(size):
            search[t] = scaled[t] + energy / previous * search[t]
        _image_of(h, work, face, search, work.image)
        _read_many(h, work, face, work.image, product)
        if rules.grouped:
            for t in range(size):
                work.dots[face[t] % rules.columns] = 0.0
            for t in range(size):
                work.dots[face[t] % rules.columns] += lane.beta[face[t]] * search[t]
            for t in range(size):
                product[t] -= work.bend[t] * lane.beta[face[t]] * work.dots[face[t] % rules.columns]
        curvature = plain_curvature = 0.0
        for t in range(size):
            product[t] += work.reach[t] * search[t]
            curvature += product[t] * search[t]
            plain_curvature += work.diagonal[t] * search[t] * search[t]
        length = energy / max(curvature, 1e-15 * plain_curvature)
        _add(step, length, search)
        _add(work.step_image, length, work.image)
        _add(residual, -length, product)
        overshoot = 0.0
        for t in range(size):
            beyond = lane.beta[face[t]] + step[t] - _room(rules, state, lane, face[t], step[t])
            if beyond * step[t] > 0:
                overshoot += work.diagonal[t] * beyond * beyond
        if overshoot > length * energy:
            # The face is about to change by more than another step would gain.
            return count + 1
    return -_MOST_STEPS


@_inner
def _projected_search(
    rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int, slope: float
) -> float:
    """Follow the step while the objective falls, leaving behind each coordinate that meets zero or a limit.

    `slope` is the objective's at the start. Return the share of the step that the others are to take,
    negated if any was left behind.
    """
    step, crossers, count = work.step, work.crossers, 0
    for t in range(size):
        if step[t] != 0:
            work.scales[t] = (_room(rules, state, lane, lane.face[t], step[t]) - lane.beta[lane.face[t]]) / step[t]
            if work.scales[t] <= 1:
                crossers[count] = t
                count += 1
    if count == 0:
        return 1.0
    share, curvature = 0.0, -slope
    while True:
        nearest = 0
        for i in range(count):
            if work.scales[crossers[i]] < work.scales[crossers[nearest]]:
                nearest = i
        t = crossers[nearest]
        stop = work.scales[t] if count else 1.0
        if share > 0 and (slope >= 0 or curvature <= 0):
            return -share
        if count == 0 or (share > 0 and slope + (stop - share) * curvature > 0):
            return -min(share - slope / curvature, stop)
        count -= 1
        crossers[nearest] = crossers[count]
        slope, share = slope + (stop - share) * curvature, max(stop, _TINY)
        c, move = lane.face[t], step[t]
        k, j = divmod(c, rules.columns)
        edge, turn = _room(rules, state, lane, c, move), _read(h, work.step_image, k, j)
        gradient = lane.anchor_gradient[c] + _read(h, lane.pull, k, j) + share * turn + work.reach[t] * edge
        slope -= move * (gradient + state["l1"] * lane.l1[j] * np.sign(lane.beta[c]))
        curvature += move * (move * work.diagonal[t] - 2 * (turn + work.reach[t] * move))
        _push(h, lane.pull, k, j, edge - lane.beta[c])
        _push(h, work.step_image, k, j, -move)
        lane.beta[c], step[t] = edge, 0.0
        if rules.grouped:
            return -share


@_inner
def _curved_share(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, size: int) -> float:
    """Halve the step until the objective falls: a grouped penalty is not quadratic on the face."""
    face, step, trial = lane.face[:size], work.step[:size], work.preconditioned
    _read_many(h, work, face, lane.pull, work.product)
    slope = _dot(step, work.product)
    _read_many(h, work, face, work.step_image, work.product)
    curvature = _dot(step, work.product)
    for t in range(size):
        slope += step[t] * lane.anchor_gradient[face[t]]
    _clear(trial)
    _add(trial, 1.0, lane.beta)
    start, share = _penalty(rules, state, lane, lane.beta), 1.0
    for _ in range(12):
        within = share
        for t in range(size):
            if step[t] != 0:
                within = min(within, (_room(rules, state, lane, face[t], step[t]) - lane.beta[face[t]]) / step[t])
        for t in range(size):
            trial[face[t]] = lane.beta[face[t]] + within * (1 - _ROUNDING) * step[t]
        change = within * (slope + within * curvature / 2) + _penalty(rules, state, lane, trial) - start
        if change <= 1e-15 * start:
            return share
        share = within / 2
    return 0.0


@_merged
def _newton(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch) -> int:
    """Minimise over the face, or go as far as its edge."""
    size = _gather_face(rules, state, lane, work)
    _linearise(rules, state, h, lane, work, size)
    fair_work = _choose_preconditioner(rules, state, h, lane, work, size)
    downhill = work.downhill[:size]
    _clear(downhill)
    _add(downhill, 1.0, work.residual)
    steps = _conjugate_gradients(rules, state, h, lane, work, size)
    spent = abs(steps) * (_product_cost(h, size) + (size * (size + 64.0) if state["factored"] >= 0 else 0.0))
    state["debt"] += max(spent - fair_work, 0.0)
    state["work"] += spent
    state["passes"] += abs(steps)
    if state["factored"] < 0:
        state["plain_steps"] = abs(steps)
    gain = _dot(downhill, work.step)
    if steps == 0 or gain <= 0:
        return _SOLVED if steps == 0 else _UNFINISHED
    if rules.grouped:
        shorter = _curved_share(rules, state, h, lane, work, size) - 1
        _add(work.step[:size], shorter, work.step)
        _add(work.step_image, shorter, work.step_image)
    share = _projected_search(rules, state, h, lane, work, size, -gain)
    for t in range(size):
        lane.beta[lane.face[t]] += abs(share) * work.step[t]
    _add(lane.pull, abs(share), work.step_image)
    if share < 0:
        return _BLOCKED
    curved = rules.grouped and state["l1"] > 0 and gain > rules.precision * state["tolerance"]
    return _UNFINISHED if steps < 0 or curved else _SOLVED


@_merged
def _minimise(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch) -> bool:
    """Let coordinate descent choose the face and Newton's method solve on it. False if out of passes."""
    outcome, first = _UNFINISHED, True
    while True:
        if outcome != _BLOCKED:
            full = rules.grouped or (outcome == _UNFINISHED and not first)
            gain = _sweep(rules, state, h, lane, work, full)
            state["passes"] += 1
            # Among correlated columns, a small move of one may call for a large move of all.
            care = 1e-4 if state["factored"] >= 0 and not rules.grouped else 1.0
            if outcome == _SOLVED and gain <= care * rules.precision * state["tolerance"]:
                return True
        if state["passes"] > rules.maxit and (state["point"] > 0 or rules.infinity == 0):
            return False
        outcome, first = _newton(rules, state, h, lane, work), False


# Following the path.


@_inner
def _move_anchor(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch, gradient: Array) -> bool:
    """Make beta the anchor, given its exact gradient. If it is worse than the anchor, step back instead."""
    old = state["anchor_loss"] + _penalty(rules, state, lane, lane.anchor)
    new = state["loss"] + (_penalty(rules, state, lane, lane.beta) if old < np.inf else 0.0)
    slack = 1e-13 * (abs(state["anchor_loss"]) + state["half_null_deviance"])
    state["anchors"] += 1
    if not (new <= old + slack and new < np.inf) and rules.model != EXACT:
        keep = 0.5 if new < old + state["half_null_deviance"] else 0.1
        for c in range(len(lane.beta)):
            lane.beta[c] = lane.anchor[c] + keep * (lane.beta[c] - lane.anchor[c])
        _add(lane.pull, keep - 1, lane.pull)
        return False
    seen, assumed, change = 0.0, 0.0, work.product
    if h.storage == GRAM and rules.model != EXACT and not state["new_curvature"]:
        for c in range(len(lane.beta)):
            change[c] = gradient[c] - lane.anchor_gradient[c]
            seen += change[c] * (lane.beta[c] - lane.anchor[c])
            assumed += lane.pull[c] * (lane.beta[c] - lane.anchor[c])
    if min(seen, assumed) > 1e-10 * slack and seen > 1e-3 * assumed:
        # The BFGS update: H now predicts the change of gradient that was just seen.
        for c in range(len(lane.beta)):
            _add(h.matrix[c], change[c] / seen, change)
            _add(h.matrix[c], -lane.pull[c] / assumed, lane.pull)
    for c in range(len(lane.beta)):
        lane.anchor[c], lane.anchor_gradient[c] = lane.beta[c], gradient[c]
    _clear(lane.pull)
    state["anchor_loss"], state["new_curvature"] = state["loss"], 0
    return True


@_inner
def _trusted_loss(rules: Rules, state: Any, h: Curvature, lane: Lane, work: Scratch) -> float:
    """The model's loss at beta, or NaN if beta is too far from the anchor for the model to hold."""
    count = 0
    for j in lane.members[: state["members"]]:
        for c in range(j, len(lane.beta), rules.columns):
            if lane.beta[c] != lane.anchor[c]:
                work.places[count], work.step[count] = c, lane.beta[c] - lane.anchor[c]
                count += 1
    slope = 0.0
    for t in range(count):
        slope += work.step[t] * lane.anchor_gradient[work.places[t]]
    _read_many(h, work, work.places[:count], lane.pull, work.product)
    distance = _dot(work.step[:count], work.product)
    doubt = 0.0 if rules.model == EXACT else 1.0
    if rules.model == NEWTON:
        n, largest = h.weights.shape[1], 0.0
        for k in range(rules.outputs):
            weights, pull = h.weights[(k * rules.outputs + k) % len(h.weights)], lane.pull[k * n : (k + 1) * n]
            for i in range(n):
                largest = max(largest, abs(pull[i]) / (weights[i] + _TINY))
        # The curvature of a row changes by about as much as its eta does.
        doubt = min(1.0, 4 * largest * largest)
    return state["anchor_loss"] + slope + distance / 2 if doubt * distance <= state["tolerance"] else np.nan


@_inner
def _record(rules: Rules, state: Any, lane: Lane, path: Array, dev_ratio: Array, loss: float) -> int:
    """Store the solution, and return the lane's status under R's rules for ending a path."""
    point, active, changed = state["point"], 0, False
    for j in lane.members[: state["members"]]:
        used = False
        for c in range(j, len(lane.beta), rules.columns):
            path[c, point] = lane.beta[c]
            used |= lane.beta[c] != 0
            changed |= point > 0 and (path[c, point - 1] == 0) != (lane.beta[c] == 0)
        if used and j > 0:
            active += 1
            state["entered"] += 2 - lane.membership[j]
            lane.membership[j] = 2
    if state["entered"] > rules.pmax:
        return TOO_MANY_ENTERED
    explained = (state["null_loss"] - loss) / state["half_null_deviance"]
    dev_ratio[point] = explained
    state["point"], state["anchors"] = point + 1, 0
    state["steady"] = 1 if changed else state["steady"] + 1
    if point + 1 == len(dev_ratio):
        return FINISHED
    if point + 1 >= rules.first_stop:
        gain = explained - dev_ratio[point - rules.lag] if point >= rules.lag else np.inf
        stalled = gain < rules.least_gain + rules.least_relative_gain * explained
        if stalled or explained > rules.devmax or active > rules.dfmax:
            return FINISHED
    return PAUSED


@_inner
def _extrapolate(rules: Rules, state: Any, lane: Lane, work: Scratch, path: Array, lambdas: Array, most: int) -> int:
    """Guess the next solution from the last few. List the moves in `places` and `step`; return how many."""
    point, order = state["point"], 0
    known = point - (1 if rules.infinity > 0 and state["alpha"] < 1e-3 else 0)
    # A polynomial fits only as far back as the active set is the same, and on an even grid.
    while order < min(known, max(state["steady"], 2), most):
        if not 0.6 * lambdas[point - order - 1] < lambdas[point - order] < 0.9999 * lambdas[point - order - 1]:
            break
        order += 1
    if order < 2:
        return 0
    places, shares = work.dots, work.scales
    for t in range(order + 1):
        # The lasso's path is straight in lambda between knots; otherwise log lambda is smoother.
        places[t] = lambdas[point - t] if order == 2 else np.log(lambdas[point - t])
    if abs(places[0] - places[1]) > 3 * abs(places[1] - places[2]):
        return 0
    for t in range(1, order + 1):
        shares[t] = 1.0
        for other in range(1, order + 1):
            if other != t:
                shares[t] *= (places[0] - places[other]) / (places[t] - places[other])
    count = 0
    for j in lane.members[: state["members"]]:
        for c in range(j, len(lane.beta), rules.columns):
            if lane.beta[c] != 0:
                guess = 0.0
                for t in range(1, order + 1):
                    guess += shares[t] * path[c, point - t]
                move = guess - lane.beta[c]
                edge = _room(rules, state, lane, c, move)
                if (guess - edge) * move > 0:
                    guess = edge
                work.places[count], work.step[count] = c, guess - lane.beta[c]
                lane.beta[c] = guess
                count += 1
    return count


@_merged
def _follow(rules: Rules, batch: Batch, index: int, h: Curvature, lane: Lane, work: Scratch) -> int:
    """Take one lane as far as it can go, and return its status."""
    state, path, lambdas = batch.state[index], batch.path[index], batch.lambdas[index]
    has_gradient = state["status"] == HAS_GRADIENT
    while True:
        point = state["point"]
        strength = rules.infinity if point == 0 and rules.infinity > 0 else lambdas[point]
        state["l1"], state["l2"] = strength * state["alpha"], strength * (1 - state["alpha"])
        if len(batch.support) or point == 0:
            for c in range(len(lane.beta)):
                allowed = len(batch.support) == 0 or batch.support[index, point, c % rules.columns]
                lane.lower[c] = batch.lower_limits[state["set"], c] if allowed else 0.0
                lane.upper[c] = batch.upper_limits[state["set"], c] if allowed else 0.0
        if has_gradient:
            has_gradient = False
            if state["anchors"] > _MOST_ANCHORS_PER_POINT:
                return OUT_OF_PASSES
            if not _move_anchor(rules, state, h, lane, work, batch.new_gradient[index]):
                return NEEDS_GRADIENT
        else:
            count = _extrapolate(rules, state, lane, work, path, lambdas, 5 if h.storage == GRAM else 3)
            if count and h.storage != GRAM:
                # Without a Gram matrix, an exact gradient at the guess costs less than a solve.
                return NEEDS_GRADIENT
            if count:
                _image_of(h, work, work.places[:count], work.step, work.image)
                _add(lane.pull, 1.0, work.image)
        for j in lane.members[: state["members"] if len(batch.support) else 0]:
            for k in range(rules.outputs if lane.lower[j] == lane.upper[j] else 0):
                _push(h, lane.pull, k, j, -lane.beta[k * rules.columns + j])
                lane.beta[k * rules.columns + j] = 0.0
        if not _minimise(rules, state, h, lane, work):
            return OUT_OF_PASSES
        loss = _trusted_loss(rules, state, h, lane, work)
        if np.isnan(loss):
            return NEEDS_GRADIENT
        status = _record(rules, state, lane, path, batch.dev_ratio[index], loss)
        if status != PAUSED or state["work"] > rules.patience:
            return status


@njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)
def advance(rules: Rules, curvature: Curvature, batch: Batch, lanes: Array) -> None:
    """Advance each of `lanes` until it ends, needs an exact gradient, or has worked for long enough."""
    spent = 0.0
    for index in lanes:
        state = batch.state[index]
        v, i, m = batch.vectors[index], batch.indices[index], batch.images[index]
        size = batch.beta.shape[1]
        h = Curvature(
            curvature.storage,
            curvature.matrix[state["gram"]],
            curvature.weights[index],
            curvature.starts,
            curvature.rows,
            curvature.values,
            curvature.lengths,
        )
        l1, l2 = batch.l1[state["set"]], batch.l2[state["set"]]
        lane = Lane(l1, l2, v[0], v[1], batch.beta[index], v[2][:size], v[3][:size], m[0], i[0], i[1], i[2], batch.factor[index])
        work = Scratch(
            v[4], v[5], v[6], v[7], v[8][:size], v[9], v[10], v[11], v[12], v[13], v[14], v[15],
            i[3], i[4], i[5], i[6], m[1], m[2], m[3],
        )  # fmt: skip
        state["work"] = 0.0
        state["status"] = _follow(rules, batch, index, h, lane, work)
        spent += state["work"]
        if spent > rules.patience:
            return
