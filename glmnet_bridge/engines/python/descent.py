"""Moving a batch of lanes down their paths: the kernel solves, and the objective supplies exact gradients."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask, equal_runs
from glmnet_bridge.core.threads import in_parallel, thread_count
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.objective import Objective
from glmnet_bridge.engines.python.refresher import Refresher

_LARGEST_FACTOR = 2500
_NARROW = 200


@dataclass(frozen=True)
class Sets:
    """What differs between training sets.

    Attributes
    ----------
    l1, l2 : (sets, P). The penalty on b is λ·[α·l1·|b| + (1 − α)·l2·b²/2].
    lower, upper : (sets, K, P); both 0 for a column that is left out
    start : (sets, K, P)
    null_loss, half_null_deviance : (sets,)
    members : (sets, groups)
    """

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats
    start: Floats
    null_loss: Floats
    half_null_deviance: Floats
    members: Mask

    @property
    def used(self) -> Mask:
        """(sets, P): the columns that are not left out."""
        return self.lower[:, 0] < self.upper[:, 0]

    def only(self, some: slice) -> "Sets":
        return replace(self, **{field.name: getattr(self, field.name)[some] for field in fields(self)})


class Lanes(NamedTuple):
    """For each lane: its training set, alpha and lambdas, and optionally the columns allowed at each."""

    set: Ints
    alpha: Floats
    lambdas: Floats
    support: Mask | None = None


class Descent(NamedTuple):
    """Lane i filled `points[i]` points for the centred columns `columns[i, :widths[i]]`; the others stayed 0.

    `coefs` is (lanes, K, columns, L). Where `widths` is P, the columns are not always in their order.
    """

    coefs: Floats
    columns: Ints
    widths: Ints
    dev_ratio: Floats
    points: Ints
    passes: Ints
    status: Ints
    #: (lanes, K, P)
    last: Floats


def descend(
    objective: Objective,
    sets: Sets,
    lanes: Lanes,
    rules: kernels.Rules,
    thresh: float,
    report: Callable[[float], object] = lambda share: None,
) -> Descent:
    """Solve every lane's path. `report` is told the share of the points that are done."""
    start = sets.start[lanes.set]
    curvature, places = objective.curvature(start, lanes.set)
    batch = _allocate(sets, lanes, start, curvature, objective.sizes)
    state, coefs = batch.state, batch.beta.reshape(start.shape)
    by_rows = curvature.storage != kernels.GRAM
    state["matrix"], state["guide"] = places, -1
    _set_tolerances(state, thresh, start.shape[1:], by_rows)
    bounded = any((np.isfinite(limits) & (limits != 0)).any() for limits in (sets.lower, sets.upper))
    rules, refresher = rules._replace(model=objective.model, bounded=bounded), None
    spaces: list[kernels.Scratch] = []
    if not by_rows and objective.model == kernels.APPROXIMATE:
        teams = lanes.alpha if objective.shares_gram and lanes.support is None else np.arange(len(start))
        refresher = Refresher(objective, lanes.set, sets.members, teams, start, curvature.matrix)
    elif not by_rows and not rules.infinity and lanes.support is None:
        _set_guides(state)
    status, points, guide = state["status"], state["point"], state["guide"]
    while (unfinished := status < kernels.FINISHED).any():
        running = np.flatnonzero(
            unfinished & ~((guide >= 0) & (unfinished[guide] | unfinished[state["twin"]]))
        )
        waiting = np.flatnonzero(status == kernels.NEEDS_GRADIENT)
        if len(waiting):
            weights = [curvature.weights[lane] for lane in waiting] if by_rows else None
            asked = coefs if len(waiting) == len(coefs) else coefs[waiting]
            state["loss"][waiting], gradient = objective.evaluate(asked, lanes.set[waiting], weights)
            batch.new_gradient[waiting] = gradient.reshape(len(waiting), -1)
            status[waiting] = kernels.HAS_GRADIENT
            state["passes"][waiting] += 1
            if refresher:
                refresher.consider(state, coefs, waiting)
        _advance(rules, curvature, batch, spaces, running)
        report(float(np.where(status < kernels.FINISHED, points / lanes.lambdas.shape[1], 1).mean()))
    outputs = start.shape[1]
    widths, used = state["members"] // outputs, int(state["members"].max())
    path = batch.path[:, :used].reshape(len(start), -1, outputs, batch.path.shape[-1]).swapaxes(1, 2)
    columns = batch.members[:, :used:outputs]
    return Descent(path, columns, widths, batch.dev_ratio, points, state["passes"], status, coefs)


def _set_guides(state: np.ndarray) -> None:
    """For given lambdas: a set's first alpha follows the first set's, and any other the alpha before."""
    index = np.arange(len(state))
    state["twin"] = index % np.count_nonzero(state["set"] == 0)
    state["guide"] = np.where(state["set"] == 0, -1, np.where(state["twin"] == 0, 0, index - 1))


def _set_tolerances(state: np.ndarray, thresh: float, shape: tuple[int, ...], by_rows: bool) -> None:
    """R bounds each coordinate's last move by `thresh`. These bounds are tuned to end closer than R."""
    scale, (outputs, columns) = thresh * 2 * state["half_null_deviance"], shape
    state["tolerance"] = scale * min(1, (outputs * columns / 40) ** 2)
    state["precision"] = scale * (np.where(state["alpha"] > 0, 2e-3 / outputs, 2e-4) if by_rows else 2e-5)


def _allocate(
    sets: Sets, lanes: Lanes, start: Floats, curvature: kernels.Curvature, sizes: Floats
) -> kernels.Batch:
    (count, outputs, columns), points = start.shape, lanes.lambdas.shape[1]
    size, rows = outputs * columns, curvature.weights.shape[-1]
    state = np.zeros(count, dtype=kernels.STATE)
    state["alpha"], state["set"], state["factored"], state["anchor_loss"] = lanes.alpha, lanes.set, -1, np.inf
    state["null_loss"], state["half_null_deviance"] = (
        sets.null_loss[lanes.set],
        sets.half_null_deviance[lanes.set],
    )
    state["factor"] = np.arange(count)
    # Narrow paths list every column from the start, and so come out in order.
    listed = start.any(axis=(0, 1)) | (np.arange(columns) == 0) | (columns <= _NARROW or not rows)
    first = (np.flatnonzero(listed)[:, None] + columns * np.arange(outputs)).ravel()
    members = np.zeros((count, size), dtype=np.intp)
    state["members"], members[:, : len(first)] = len(first), first
    side = factor_side(size, rows * outputs)
    return kernels.Batch(
        state=state,
        lambdas=np.ascontiguousarray(lanes.lambdas),
        l1=np.tile(sets.l1, outputs),
        l2=np.tile(sets.l2, outputs),
        lower_limits=sets.lower.reshape(-1, size),
        upper_limits=sets.upper.reshape(-1, size),
        support=np.empty((0, 0, 0), dtype=bool) if lanes.support is None else lanes.support,
        beta=start.reshape(count, size).copy(),
        new_gradient=np.empty((count, size)),
        path=np.zeros((count, size, points)),
        dev_ratio=np.zeros((count, points)),
        vectors=np.zeros((count, kernels.VECTORS, size)),
        face=np.zeros((count, size), dtype=np.intp),
        members=members,
        membership=np.tile(listed, (count, 1)).astype(np.uint8),
        sizes=sizes,
        pull=np.zeros((count, rows * outputs or size)),
        factor=np.empty((count, side, side)),
    )


def factor_side(coordinates: int, rows: int) -> int:
    """The largest face that gets a factor. Far beyond the rows, the ridge term makes one needless."""
    return min(coordinates, _LARGEST_FACTOR, 3 * rows + 32 if rows else coordinates)


def _advance(
    rules: kernels.Rules,
    curvature: kernels.Curvature,
    batch: kernels.Batch,
    spaces: list[kernels.Scratch],
    running: Ints,
) -> None:
    """`spaces` grows to one for each thread."""
    expected = (
        batch.state["work"][running].sum() / 5 or len(running) * batch.path[0].size * curvature.columns / 100
    )
    shares = min(thread_count(expected), len(running))
    spaces += [
        kernels.Scratch.allocate(batch.beta.shape[1], batch.pull.shape[1]) for _ in range(len(spaces), shares)
    ]
    # Neighbouring lanes share cache lines, so they stay on one thread.
    parts = [
        (space, running[run]) for space, run in zip(spaces, equal_runs(len(running), shares), strict=False)
    ]
    # Run as plain Python, the kernel would warn of the infinite limits that it compares with.
    with np.errstate(invalid="ignore"):
        in_parallel(lambda part: kernels.advance(rules, curvature, batch, *part), parts, expected)
