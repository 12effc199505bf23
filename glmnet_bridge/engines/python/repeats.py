"""Several cross-validations of one small least-squares problem, solved as one set of lanes.

Alone, each would spend most of its time in setting up.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from glmnet_bridge.core.crossval import CVPlan, aligned_coefs, summarise
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import CVResult
from glmnet_bridge.engines.python.data import Data
from glmnet_bridge.engines.python.moments import Moments
from glmnet_bridge.engines.python.objective import LeastSquares, squared_errors
from glmnet_bridge.engines.python.paths import Training

# Beyond these, the lanes leave the processor's cache, and the setting up is small beside the solving.
_MOST_PLANS, _MOST_CELLS = 20, 3_000_000


def plans_at_once(problem: Problem, alphas: Sequence[float], plan: CVPlan) -> int:
    data = Data.of(problem, plan.folds)
    fitting = _MOST_CELLS // (len(plan.folds) * data.cells_per_set(len(alphas)))
    return min(max(fitting, 1), _MOST_PLANS) if data.scores_from_moments(plan) else 1


def cross_validate_together(
    problem: Problem, alphas: Sequence[float], plans: Sequence[CVPlan]
) -> list[list[CVResult]]:
    """The plans differ only in their folds, and `Data.scores_from_moments` holds for them."""
    trained: list[Moments] = []
    held_out, sizes = [], []
    for plan in plans:
        data, folds = Data.of(problem, plan.folds), plan.folds
        members = folds.train if trained else np.vstack([np.ones(data.groups, dtype=bool), folds.train])
        both = data.moments.merge(np.concatenate([members, folds.test]))
        trained.append(both[: len(members)])
        held_out.append(both[len(members) :])
        sizes.append(members @ data.sizes)
    moments, plan = Moments.joined(trained), plans[0]
    objective = LeastSquares(moments, data.width, problem.settings.intercept)
    no_groups = np.empty((len(moments.weight), 0), dtype=bool)
    training = Training(problem, objective, moments, no_groups, np.concatenate(sizes))
    if solved := training.solve_side_by_side(alphas):
        full, coefs = solved
    else:
        full, *table = training.solve(alphas)
        coefs = np.array([aligned_coefs(plan, full, paths) for paths in table])
    full = [path.whole(1 + data.width) for path in full]
    scores = iter(squared_errors(Moments.joined(held_out), coefs, plan.measure == "rmse"))
    return [summarise(problem, plan, full, islice(scores, len(plan.folds))) for plan in plans]
