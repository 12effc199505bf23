"""A sweep over rows that come in groups: from their moments to paths and scores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask, is_sparse, row_blocks
from glmnet_bridge.core.crossval import CVPlan, FoldScore, aligned_coefs, row_scorer, score_fold, summarise
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.progress import progress
from glmnet_bridge.core.results import CVResult, Path
from glmnet_bridge.core.threads import in_parallel
from glmnet_bridge.engines.python.descent import factor_side
from glmnet_bridge.engines.python.moments import Moments, group_moments, mostly_filled
from glmnet_bridge.engines.python.objective import LeastSquares, Objective, squared_errors
from glmnet_bridge.engines.python.paths import Training
from glmnet_bridge.engines.python.refills import Shear, ShearedObjective
from glmnet_bridge.engines.python.rows import RowObjective, Rows

# The solver's arrays for one batch of training sets hold about this many numbers at most.
_BATCH_CELLS = 100_000_000
#: The most coefficients for which a family other than least squares keeps Gram matrices.
LARGEST_GRAM = 2000
_PROGRESS_STEPS = 1000
# Dummy columns are often this sparse, and then faster to read by their non-zeros.
_THIN, _WORTH_THINNING = 0.12, 200_000


class Data:
    """A problem's rows, in the groups from which training sets are made.

    The rows are read only by `sizes`, `moments`, `row_objective` and `score_rows`.
    """

    def __init__(self, problem: Problem, group: Ints, groups: int) -> None:
        self.problem, self.group, self.groups = problem, group, groups
        self.shear: Shear | None = None
        self.width = problem.x.shape[1]

    @staticmethod
    def of(problem: Problem, folds: Folds) -> "Data":
        return Data(problem, folds.group, folds.train.shape[1])

    def fit_paths(self, alphas: Sequence[float]) -> list[Path]:
        ((paths,),) = self._solve(alphas, np.ones((1, self.groups), dtype=bool))
        return [path.whole(1 + self.width) for path in paths]

    def cross_validate(self, alphas: Sequence[float], plan: CVPlan) -> list[CVResult]:
        full: list[Path] = []
        scores: list[FoldScore] = []
        for table in self._solve(alphas, np.vstack([np.ones(self.groups, dtype=bool), plan.folds.train])):
            full = full or [path.whole(1 + self.width) for path in table.pop(0)]
            scores += self._score(plan, full, dict(enumerate(table, len(scores))))
        if self.shear:
            full = [self.shear.without_dropped(path) for path in full]
        return summarise(self.problem, plan, full, scores)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.group, minlength=self.groups)

    @cached_property
    def moments(self) -> Moments:
        return moments_of(self.problem, self.group, self.groups, self.from_moments or self.shear is not None)

    def row_objective(self, members: Mask, totals: Floats) -> Objective:
        return RowObjective(self._rows, members, totals)

    def score_rows(self, plan: CVPlan, full: list[Path], paths: dict[int, list[Path]]) -> list[FoldScore]:
        """Score each fold's paths by predicting its rows."""

        def score(fold: int) -> FoldScore:
            return score_fold(plan, full, paths[fold], row_scorer(self.problem, plan, fold))

        return in_parallel(score, list(paths), self.problem.x.size)

    @cached_property
    def uses_gram(self) -> bool:
        """Whether a step on P × P matrices is cheaper than one on the rows, once their making is counted."""
        problem, x, columns = self.problem, self.problem.x, 1 + self.width
        per_column = x.size / self.width
        if problem.family.least_squares:
            fits = self.groups * columns**2 <= max(_BATCH_CELLS, x.size)
            return fits and columns <= max((6 if is_sparse(x) else 1.5) * per_column, 100)
        size = columns * problem.outputs
        fits = size <= LARGEST_GRAM and self.groups * size**2 <= _BATCH_CELLS
        # Only a Gram matrix holds Cox's whole curvature, so there it pays at any size.
        pays = x.size * problem.outputs >= 20_000 or not problem.family.separable
        return fits and pays and per_column >= 10 * columns

    @property
    def from_moments(self) -> bool:
        return self.problem.family.least_squares and self.uses_gram

    def scores_from_moments(self, plan: CVPlan) -> bool:
        return self.from_moments and plan.measure != "mae" and plan.grouped and not plan.keep

    @cached_property
    def centre(self) -> Floats:
        """A typical value of each column, which no single group's outliers can move."""
        problem = self.problem
        if problem.family.has_intercept and not problem.settings.intercept:
            return np.zeros(self.width)
        means = np.sort(self.moments.mean[self.moments.weight > 0, : self.width], axis=0)
        return means[len(means) // 2] * (mostly_filled(problem.x) if is_sparse(problem.x) else 1)

    @cached_property
    def _rows(self) -> Rows:
        return Rows.of(self.problem, self.group, self.centre, self.uses_gram)

    def _solve(self, alphas: Sequence[float], members: Mask) -> Iterator[list[list[Path]]]:
        """Paths by training set and alpha, in batches that fit in memory."""
        with progress("Fitting paths", _PROGRESS_STEPS) as report:
            for batch in row_blocks(len(members), self.cells_per_set(len(alphas)), _BATCH_CELLS):
                shear = self.shear and self.shear.of_sets(batch)
                training = self._training(members[batch], shear)
                table = training.solve(alphas, partial(_report_share, report, batch, len(members)))
                yield shear.paths(table) if shear else table

    def _training(self, members: Mask, shear: Shear | None) -> Training:
        moments = self.moments.merge(members)
        moments = shear.moments(moments) if shear else moments
        if self.from_moments:
            objective: Objective = LeastSquares(
                moments, len(self.problem.penalty.factor), self.problem.settings.intercept
            )
        else:
            objective = self.row_objective(members, moments.weight)
            objective = ShearedObjective(objective, shear) if shear else objective
        return Training(self.problem, objective, moments, members, members @ self.sizes)

    def _score(self, plan: CVPlan, full: list[Path], paths: dict[int, list[Path]]) -> list[FoldScore]:
        if not self.scores_from_moments(plan):
            return self.score_rows(plan, full, paths)
        if not paths:
            return []
        held_out, table = self.moments.merge(plan.folds.test[list(paths)]), list(paths.values())

        def score(folds: slice) -> list[FoldScore]:
            coefs = np.array([aligned_coefs(plan, full, row) for row in table[folds]])
            return squared_errors(held_out[folds], coefs, plan.measure == "rmse")

        blocks = row_blocks(len(table), sum(path.coefs.size for path in full) * (1 + len(plan.gammas)))
        return [each for some in in_parallel(score, blocks, 50 * self.width**2) for each in some]

    def cells_per_set(self, alphas: int) -> int:
        """About how many numbers the solver holds for one training set."""
        settings, outputs, n = self.problem.settings, self.problem.outputs, len(self.group)
        size = outputs * (1 + self.width)
        points = settings.nlambda if settings.lambdas is None else len(settings.lambdas)
        curvature = size**2 if self.uses_gram else n * outputs * (4 + outputs)
        # Only the corner of a factor that is in use takes up memory.
        factor = factor_side(size, 0 if self.uses_gram else n * outputs) ** 2 // 4
        lane = size * (points * (4 if settings.relax else 1) + 25) + curvature + factor
        return alphas * lane + self.groups * self.width + n


def in_best_storage(data: Data) -> Data:
    """The same data, made sparse if the solver is to read their rows and these are mostly zeros."""
    x = data.problem.x
    if is_sparse(x) or x.size < _WORTH_THINNING or data.uses_gram:
        return data
    sample = x[:: max(len(x) // 64, 1)]
    if np.count_nonzero(sample) > _THIN * sample.size:
        return data
    from scipy import sparse

    return Data(replace(data.problem, x=sparse.csr_array(x)), data.group, data.groups)


def moments_of(problem: Problem, group: Ints, groups: int, cross: bool) -> Moments:
    """Moments of x, followed by y − offset for least squares, and else by y and the offset."""
    y, offset = problem.y, problem.offset
    if offset is not None:
        y = y - offset if problem.family.least_squares else np.hstack([y, offset])
    extra = y if problem.family.has_intercept else y[:, :0]
    return group_moments(problem.x, extra, problem.weights, group, groups, cross)


def _report_share(report: Callable[[int], object], batch: slice, sets: int, share: float) -> None:
    report(int(_PROGRESS_STEPS * (batch.start + share * (batch.stop - batch.start)) / sets))
