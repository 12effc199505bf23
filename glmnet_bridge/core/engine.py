"""What an engine does, and the cross-validation that any engine can do one fold at a time."""

from collections.abc import Sequence
from typing import Protocol

from glmnet_bridge.core.crossval import CVPlan, row_scorer, score_fold, summarise
from glmnet_bridge.core.errors import ConvergenceWarning, EngineError, warn
from glmnet_bridge.core.problem import Preparation, Problem
from glmnet_bridge.core.progress import progress
from glmnet_bridge.core.results import CVResult, EngineInfo, Path


class Engine(Protocol):
    """An engine receives a whole sweep, so that it can share work between alphas and folds."""

    @property
    def info(self) -> EngineInfo: ...

    def fit_paths(self, problem: Problem, alphas: Sequence[float]) -> list[Path]:
        """A path on all rows for each alpha."""

    def cross_validate(
        self, problem: Problem, alphas: Sequence[float], plan: CVPlan, prepare: Preparation | None = None
    ) -> list[CVResult]:
        """A path and its curve for each alpha. `prepare` is applied to each fold."""

    def batch_size(
        self, problem: Problem, alphas: Sequence[float], plan: CVPlan, prepare: Preparation | None
    ) -> int:
        """How many plans like this one `repeat` should be given at once."""
        return 1

    def repeat(
        self, problem: Problem, alphas: Sequence[float], plans: Sequence[CVPlan], prepare: Preparation | None
    ) -> list[list[CVResult]]:
        """`cross_validate` for each of some plans that differ in their folds."""
        return [self.cross_validate(problem, alphas, plan, prepare) for plan in plans]


def cross_validate_by_fold(
    engine: Engine,
    problem: Problem,
    alphas: Sequence[float],
    plan: CVPlan,
    prepare: Preparation | None = None,
) -> list[CVResult]:
    """Fit each fold as a problem of its own, prepared on its training rows if `prepare` is given."""
    with progress("Fitting folds", len(plan.folds) + 1) as report:
        full, scores = engine.fit_paths(problem, alphas), []
        for fold in range(len(plan.folds)):
            report(fold + 1)
            train = plan.folds.train_rows(fold)
            prepared = prepare(train) if prepare else problem
            paths = engine.fit_paths(prepared.rows(train), alphas)
            scores.append(score_fold(plan, full, paths, row_scorer(prepared, plan, fold)))
    return summarise(problem, plan, full, scores)


def report_short_path(limit: str, points: int, problem: Problem) -> None:
    """Say that `limit` ("maxit" or "pmax") ended a path after `points` points; with none, fail."""
    cause = {
        "maxit": f"The fit did not converge within maxit={problem.settings.maxit} passes",
        "pmax": "More predictors entered than pmax allows",
    }[limit]
    if points == 0:
        raise EngineError(f"{cause} at the first lambda, so there is no model. Raise {limit} or lambda.")
    warn(
        f"{cause} at lambda number {points + 1}; the path ends before it. Raise {limit}.", ConvergenceWarning
    )
