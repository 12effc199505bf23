"""The same solver on rows that are never together in memory. Only sums by fold come back from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.core.crossval import CVPlan, FoldScore
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Path
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.data import Data, moments_of
from glmnet_bridge.engines.python.moments import Moments
from glmnet_bridge.engines.python.objective import Objective, starting_curvature, typical_extremes
from glmnet_bridge.engines.python.rows import RowObjective, Rows


class Partitions(Protocol):
    def total(self, function: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
        """One pass: the sums over partitions of each item of `function(problem, fold codes, *arguments)`."""


class PartitionedData(Data):
    """`problem` has no rows; they are in `partitions`, and `sizes` counts them by fold."""

    uses_gram = True

    def __init__(self, problem: Problem, partitions: Partitions, sizes: Ints) -> None:
        super().__init__(problem, np.empty(0, dtype=np.intp), len(sizes))
        self._partitions, self.sizes = partitions, sizes

    @cached_property
    def moments(self) -> Moments:
        return self._partitions.total(_moments, self.groups, self.from_moments)[0]

    def row_objective(self, members: Mask, totals: Floats) -> Objective:
        return _SummedObjective(self._partitions, _TrainingSets(self.centre, members, totals))

    def score_rows(self, plan: CVPlan, full: list[Path], paths: dict[int, list[Path]]) -> list[FoldScore]:
        is_root = plan.measure == "rmse"
        sums, weights = self._partitions.total(
            _losses, replace(plan, measure="mse") if is_root else plan, full, paths
        )
        losses = sums / weights[:, None]
        return list(map(FoldScore, np.sqrt(losses) if is_root else losses, weights))


@dataclass(frozen=True)
class _TrainingSets:
    centre: Floats
    members: Mask
    totals: Floats


class _SummedObjective(Objective):
    model = kernels.APPROXIMATE
    # Reading the partitions is most of any pass, and a pass for gradients serves all lanes.
    gram_overhead = 60

    def __init__(self, partitions: Partitions, sets: _TrainingSets) -> None:
        self._partitions, self._sets = partitions, sets
        self.centre = np.broadcast_to(sets.centre, (len(sets.members), len(sets.centre)))
        self.sizes = typical_extremes(*partitions.total(_call, sets, _power_sums))

    def evaluate(
        self, coefs: Floats, sets: Ints, weights: list[Floats] | None = None
    ) -> tuple[Floats, Floats]:
        loss, gradient = self._partitions.total(_call, self._sets, RowObjective.evaluate, coefs, sets)
        return loss, gradient

    def deviance(self, coefs: Floats, sets: Ints) -> Floats:
        return self._partitions.total(_call, self._sets, RowObjective.deviance, coefs, sets)[0]

    def gram(self, coefs: Floats, sets: Ints) -> Floats:
        return self._partitions.total(_call, self._sets, RowObjective.gram, coefs, sets)[0]

    def curvature(self, coefs: Floats, sets: Ints) -> tuple[kernels.Curvature, Ints]:
        return starting_curvature(self, coefs, sets)


def _moments(problem: Problem, group: Ints, groups: int, cross: bool) -> tuple[Moments]:
    return (moments_of(problem, group, groups, cross),)


def _power_sums(objective: RowObjective) -> Floats:
    return objective.rows.z.power_sums


def _call(
    problem: Problem, group: Ints, sets: _TrainingSets, method: Callable[..., Any], *arguments: Any
) -> tuple[Floats, ...]:
    result = method(
        RowObjective(Rows.of(problem, group, sets.centre, True), sets.members, sets.totals), *arguments
    )
    return result if isinstance(result, tuple) else (result,)


def _losses(
    problem: Problem, group: Ints, plan: CVPlan, full: list[Path], paths: dict[int, list[Path]]
) -> tuple[Floats, Floats]:
    """Each fold's total loss and weight in one partition."""
    plan = replace(plan, folds=replace(plan.folds, group=group))
    scores = Data(problem, group, len(plan.folds)).score_rows(plan, full, paths)
    totals = [score.loss * score.weight if score.weight else np.zeros_like(score.loss) for score in scores]
    return np.array(totals), np.array([score.weight for score in scores])
