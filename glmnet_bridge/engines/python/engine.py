"""The Python engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.engine import Engine, cross_validate_by_fold
from glmnet_bridge.core.families.builtin import MultiGaussian
from glmnet_bridge.core.problem import Preparation, Problem, Refill
from glmnet_bridge.core.results import CVResult, EngineInfo, Path
from glmnet_bridge.core.threads import own_threads
from glmnet_bridge.core.version import __version__
from glmnet_bridge.engines.python.data import Data, in_best_storage
from glmnet_bridge.engines.python.refills import Shear, with_markers
from glmnet_bridge.engines.python.repeats import cross_validate_together, plans_at_once


@dataclass(frozen=True)
class PythonEngine(Engine):
    """`threads` is by default as many as BLAS would use."""

    threads: int | None = None

    info = EngineInfo("python", f"glmnet_bridge {__version__}")

    def fit_paths(self, problem: Problem, alphas: Sequence[float]) -> list[Path]:
        if _scales_response(problem):
            return [_fit_scaled(self, problem, alpha) for alpha in alphas]
        with own_threads(_size(problem), self.threads):
            return in_best_storage(Data(problem, np.zeros(len(problem.y), dtype=np.intp), 1)).fit_paths(
                alphas
            )

    def cross_validate(
        self, problem: Problem, alphas: Sequence[float], plan: CVPlan, prepare: Preparation | None = None
    ) -> list[CVResult]:
        data = Data.of(problem, plan.folds)
        if isinstance(prepare, Refill) and data.uses_gram:
            data = Data.of(with_markers(prepare), plan.folds)
            data.shear = Shear.of(prepare, plan.folds) if data.uses_gram else None
        if _scales_response(problem) or (prepare and not data.shear):
            return cross_validate_by_fold(self, problem, alphas, plan, prepare)
        with own_threads(_size(problem), self.threads):
            return in_best_storage(data).cross_validate(alphas, plan)

    def batch_size(
        self, problem: Problem, alphas: Sequence[float], plan: CVPlan, prepare: Preparation | None
    ) -> int:
        return 1 if prepare or _scales_response(problem) else plans_at_once(problem, alphas, plan)

    def repeat(
        self, problem: Problem, alphas: Sequence[float], plans: Sequence[CVPlan], prepare: Preparation | None
    ) -> list[list[CVResult]]:
        if all(self.batch_size(problem, alphas, plan, prepare) > 1 for plan in plans):
            return cross_validate_together(problem, alphas, plans)
        return super().repeat(problem, alphas, plans, prepare)


def _size(problem: Problem) -> int:
    """The values that a pass reads; a row's loss costs about as much as 20 of them."""
    return (problem.x.size + 20 * len(problem.y)) * problem.outputs


def _scales_response(problem: Problem) -> bool:
    return isinstance(problem.family, MultiGaussian) and problem.family.standardize_response


def _fit_scaled(engine: PythonEngine, problem: Problem, alpha: float) -> Path:
    """Fit responses scaled to unit variance, and scale the coefficients back."""
    y = problem.y if problem.offset is None else problem.y - problem.offset
    mean = np.average(y, axis=0, weights=problem.weights)
    spread = np.sqrt(np.average(np.square(y - mean), axis=0, weights=problem.weights))
    penalty = problem.penalty
    penalty = replace(penalty, lower=penalty.lower / spread[:, None], upper=penalty.upper / spread[:, None])
    scaled = replace(problem, y=y / spread, offset=None, family=MultiGaussian(), penalty=penalty)
    (path,) = engine.fit_paths(scaled, [alpha])
    nulldev = float(problem.weights @ np.square(y - mean * problem.settings.intercept).sum(axis=1))

    def unscale(path: Path) -> Path:
        relaxed = path.relaxed and unscale(path.relaxed)
        return replace(path, coefs=path.coefs * spread[:, None, None], nulldev=nulldev, relaxed=relaxed)

    return unscale(path)
