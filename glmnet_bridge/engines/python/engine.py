"""The Python engine's two jobs, and its choice between Gram matrices and rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask, is_sparse, row_blocks
from glmnet_bridge.core.crossval import CVPlan, FoldScore, Scorer, row_scorer, score_fold, summarise
from glmnet_bridge.core.engine import cross_validate_by_fold
from glmnet_bridge.core.families.builtin import MultiGaussian
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.progress import progress
from glmnet_bridge.core.results import CVResult, EngineInfo, Path
from glmnet_bridge.core.version import __version__
from glmnet_bridge.engines.python.descent import factor_side
from glmnet_bridge.engines.python.moments import Moments, group_moments, mostly_filled
from glmnet_bridge.engines.python.objective import LeastSquares, Objective, squared_error_scorer
from glmnet_bridge.engines.python.paths import Training
from glmnet_bridge.engines.python.rows import RowObjective, Rows
from glmnet_bridge.engines.python.threads import in_parallel, own_threads

# The solver's arrays for one batch of training sets hold about this many numbers at most.
_BATCH_CELLS = 100_000_000


@dataclass(frozen=True)
class PythonEngine:
    """`threads` is by default as many as BLAS would use."""

    threads: int | None = None

    info = EngineInfo("python", f"glmnet_bridge {__version__}")

    def fit_paths(self, problem: Problem, alphas: Sequence[float]) -> list[Path]:
        if _scales_response(problem):
            return [_fit_scaled(self, problem, alpha) for alpha in alphas]
        with own_threads(problem.x.size, self.threads):
            data = Data(problem, np.zeros(len(problem.y), dtype=np.intp), 1)
            return data.fit_paths(alphas)

    def cross_validate(self, problem: Problem, alphas: Sequence[float], plan: CVPlan) -> list[CVResult]:
        if _scales_response(problem):
            return cross_validate_by_fold(self, problem, alphas, plan)
        with own_threads(problem.x.size, self.threads):
            return Data(problem, plan.folds.group, plan.folds.train.shape[1]).cross_validate(alphas, plan)


class Data:
    """A problem's rows, in groups from which training sets are made."""

    def __init__(self, problem: Problem, group: Ints, groups: int) -> None:
        self.problem, self._group, self._groups = problem, group, groups

    def fit_paths(self, alphas: Sequence[float]) -> list[Path]:
        ((paths,),) = self.solve(alphas, np.ones((1, self._groups), dtype=bool))
        return [path.whole(1 + len(self.problem.penalty.factor)) for path in paths]

    def cross_validate(self, alphas: Sequence[float], plan: CVPlan) -> list[CVResult]:
        everything = np.ones((1, self._groups), dtype=bool)
        full: list[Path] = []
        scores: list[FoldScore] = []
        for table in self.solve(alphas, np.vstack([everything, plan.folds.train])):
            full = full or [path.whole(1 + len(self.problem.penalty.factor)) for path in table.pop(0)]
            scores += self.score(plan, full, table, len(scores))
        return summarise(self.problem, plan, full, scores)

    def score(self, plan: CVPlan, full: list[Path], table: list[list[Path]], first: int) -> list[FoldScore]:
        """Score the paths of the folds from `first` on."""
        folds, p = range(first, first + len(table)), len(self.problem.penalty.factor)
        scorers: list[Scorer] = [row_scorer(self.problem, plan, fold) for fold in folds]
        size = self.problem.x.size
        if self.from_moments and plan.measure != "mae" and plan.grouped and not plan.keep:
            held_out, size = self.moments.merge(plan.folds.test[first : folds.stop]), 50 * p * p
            scorers = [
                squared_error_scorer(held_out, index, p, plan.measure == "rmse")
                for index in range(len(table))
            ]
        return in_parallel(
            lambda job: score_fold(plan, full, *job), list(zip(table, scorers, strict=True)), size
        )

    def solve(self, alphas: Sequence[float], members: Mask) -> Iterator[list[list[Path]]]:
        """Paths by training set and alpha, in batches that fit in memory."""
        batches = row_blocks(len(members), self._cells_per_set(len(alphas)), _BATCH_CELLS)
        with progress("Fitting paths", 1000) as report:
            for batch in batches:
                moments = self.moments.merge(members[batch])
                objective = self.objective(members[batch], moments)
                training = Training(
                    self.problem, objective, moments, members[batch], members[batch] @ self.sizes
                )
                first, count = batch.start, batch.stop - batch.start
                yield training.solve(
                    alphas,
                    lambda share, first=first, count=count: report(
                        int(1000 * (first + share * count) / len(members))
                    ),
                )

    def objective(self, members: Mask, moments: Moments) -> Objective:
        if self.from_moments:
            return LeastSquares(moments, len(self.problem.penalty.factor), self.problem.settings.intercept)
        return RowObjective(self._rows, members, moments.weight)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self._group, minlength=self._groups)

    @cached_property
    def moments(self) -> Moments:
        problem = self.problem
        if problem.family.least_squares:
            extra = problem.y if problem.offset is None else problem.y - problem.offset
        elif not problem.settings.intercept:
            extra = problem.y[:, :0]
        else:
            extra = problem.y if problem.offset is None else np.hstack([problem.y, problem.offset])
        return group_moments(problem.x, extra, problem.weights, self._group, self._groups, self.from_moments)

    @property
    def from_moments(self) -> bool:
        return self.problem.family.least_squares and self.uses_gram

    @cached_property
    def uses_gram(self) -> bool:
        """Whether a step on P × P matrices is cheaper than one on the rows, once their making is counted."""
        problem, columns = self.problem, 1 + self.problem.x.shape[1]
        per_column = problem.x.size / (columns - 1)
        if problem.family.least_squares:
            fits = self._groups * columns**2 <= max(_BATCH_CELLS, problem.x.size)
            return fits and columns <= max(1.5 * per_column * (4 if is_sparse(problem.x) else 1), 100)
        size = columns * problem.outputs
        fits = size <= 2000 and self._groups * size**2 <= _BATCH_CELLS
        return (
            fits
            and per_column >= 10 * columns
            and (problem.x.size * problem.outputs >= 20_000 or not problem.family.separable)
        )

    @cached_property
    def centre(self) -> Floats:
        """A typical value of each column, which no single group's outliers can move."""
        problem = self.problem
        if problem.family.has_intercept and not problem.settings.intercept:
            return np.zeros(problem.x.shape[1])
        means = np.sort(self.moments.mean[self.moments.weight > 0, : problem.x.shape[1]], axis=0)
        return means[len(means) // 2] * (mostly_filled(problem.x) if is_sparse(problem.x) else 1)

    @cached_property
    def _rows(self) -> Rows:
        return Rows.of(self.problem, self._group, self.centre, self.uses_gram)

    def _cells_per_set(self, alphas: int) -> int:
        problem, (n, p) = self.problem, self.problem.x.shape
        size, lambdas = problem.outputs * (1 + p), problem.settings.lambdas
        points = (problem.settings.nlambda if lambdas is None else len(lambdas)) * (
            1 + problem.settings.relax
        )
        curvature = size**2 if self.uses_gram else n * problem.outputs * (4 + problem.outputs)
        factor = factor_side(size, 0 if self.uses_gram else n * problem.outputs) ** 2
        return alphas * (size * (points + 25) + curvature + factor // 4) + self._groups * p + n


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
