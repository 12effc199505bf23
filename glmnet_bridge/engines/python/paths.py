"""The paths of some training sets, from their null models to the form in which R reports them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask, row_blocks
from glmnet_bridge.core.engine import report_short_path
from glmnet_bridge.core.families.builtin import Multinomial
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Path
from glmnet_bridge.core.threads import in_parallel
from glmnet_bridge.engines.python import conventions, kernels
from glmnet_bridge.engines.python.class_shift import settle_classes
from glmnet_bridge.engines.python.descent import Descent, Lanes, descend
from glmnet_bridge.engines.python.moments import Moments
from glmnet_bridge.engines.python.null_model import NullModels, fit_null_models
from glmnet_bridge.engines.python.objective import Objective
from glmnet_bridge.engines.python.rows import RowObjective
from glmnet_bridge.engines.python.wide_ridge import descend_rotated, suits_rotation

# Small rotated problems are solved together, which saves rounds of Python.
_ROTATED_CELLS = 1_000_000


@dataclass(frozen=True)
class Training:
    """Some training sets of one problem. Its rows are reached only through `objective`.

    Attributes
    ----------
    moments : as `data.moments_of` makes them
    members : (sets, groups)
    sizes : the rows in each set
    """

    problem: Problem
    objective: Objective
    moments: Moments
    members: Mask
    sizes: Ints

    def solve(
        self, alphas: Sequence[float], report: Callable[[float], object] = lambda share: None
    ) -> list[list[Path]]:
        """For each training set, a path for each alpha."""
        ridge_jobs = self._rotated_jobs() if 0 in alphas else []
        others = [alpha for alpha in alphas if alpha or not ridge_jobs]
        # Each job has serial steps, which the others can overlap.
        jobs = ridge_jobs.copy()
        if others:
            jobs.insert(0, partial(self._descend, others, report))
        found = in_parallel(lambda job: job(), jobs, self.problem.x.size)
        lanes = found.pop(0) if others else []
        paths = {alpha: lanes[index :: len(others)] for index, alpha in enumerate(others)}
        if ridge_jobs:
            paths[0] = list(chain.from_iterable(found))
        table = [[paths[alpha][index] for alpha in alphas] for index in range(len(self.sizes))]
        return self._relax(table) if self.problem.settings.relax else table

    def solve_side_by_side(self, alphas: Sequence[float]) -> tuple[list[Path], Floats] | None:
        """The first set's paths, and the other sets' coefficients as (sets − 1, K, P, alphas · L).

        This spares making a `Path` for every lane. It needs Gram matrices, and is None unless all lanes
        have the same lambdas and reach the last of them.
        """
        settings = self.problem.settings
        if settings.lambdas is None or settings.relax:
            return None
        lanes, rules = self._lanes(alphas), conventions.path_rules(self.problem)
        solved = descend(self.objective, self._null.sets, lanes, rules, settings.thresh)
        if (solved.status != kernels.FINISHED).any():
            return None
        first = self._paths(solved, lanes, len(alphas))
        coefs = np.moveaxis(solved.coefs[len(alphas) :].reshape(-1, len(alphas), *first[0].coefs.shape), 1, 3)
        return first, coefs.reshape(*coefs.shape[:3], -1)

    @cached_property
    def _null(self) -> NullModels:
        return fit_null_models(self.problem, self.objective, self.moments, self.members)

    def _lanes(self, mixes: Sequence[float]) -> Lanes:
        """A lane for each set and, within it, each alpha."""
        null, count, alphas = self._null, len(self.sizes), np.array(mixes, dtype=float)
        grids = conventions.lambda_grids(self.problem, self.sizes, null.bare_lambda, null.full_lambda, alphas)
        return Lanes(np.arange(count).repeat(len(alphas)), np.tile(alphas, count), np.concatenate(grids))

    def _descend(self, alphas: Sequence[float], report: Callable[[float], object]) -> list[Path]:
        lanes, rules = self._lanes(alphas), conventions.path_rules(self.problem)
        thresh = self.problem.settings.thresh
        return self._paths(descend(self.objective, self._null.sets, lanes, rules, thresh, report), lanes)

    def _rotated_jobs(self) -> list[Callable[[], list[Path]]]:
        """Jobs that give the sets' ridge paths in turn, or none if rotation does not suit."""
        sets, rules = self._null.sets, conventions.path_rules(self.problem)
        if not (
            isinstance(self.objective, RowObjective) and suits_rotation(self.objective.rows, sets, rules)
        ):
            return []
        rows, lanes, thresh = self.objective.rows, self._lanes([0]), self.problem.settings.thresh

        def of_sets(some: slice) -> list[Path]:
            lambdas = lanes.lambdas[some]
            solved = descend_rotated(rows, sets.only(some), self.moments.weight[some], lambdas, rules, thresh)
            return self._paths(solved, Lanes(lanes.set[some], lanes.alpha[some], lambdas))

        return [
            partial(of_sets, some) for some in row_blocks(len(self.sizes), len(rows.y) ** 2, _ROTATED_CELLS)
        ]

    def _paths(self, solved: Descent, lanes: Lanes, first: int | None = None) -> list[Path]:
        """Restate all lanes, and return their paths, or those of the `first` ones."""
        self._restate(solved, lanes)
        for lane in np.flatnonzero(solved.status != kernels.FINISHED):
            limit = "maxit" if solved.status[lane] == kernels.OUT_OF_PASSES else "pmax"
            report_short_path(limit, int(solved.points[lane]), self.problem)
        nulldev = (2 * self._null.sets.half_null_deviance * self.moments.weight)[lanes.set].tolist()
        in_order = solved.columns.shape[1] == self._width and (np.diff(solved.columns) == 1).all()
        shapes = np.column_stack([solved.points, solved.widths, solved.passes])[:first].tolist()
        return [
            Path(
                lanes.lambdas[lane, :count],
                solved.coefs[lane, :, :width, :count],
                solved.dev_ratio[lane, :count],
                nulldev[lane],
                passes,
                columns=None if in_order else solved.columns[lane, :width],
            )
            for lane, (count, width, passes) in enumerate(shapes)
        ]

    def _restate(self, solved: Descent, lanes: Lanes) -> None:
        """Turn the solver's coefficients into those of x as it was given."""
        family, coefs = self.problem.family, solved.coefs
        if isinstance(family, Multinomial):
            for lane in range(len(coefs)):
                settle_classes(
                    coefs[lane], solved.columns[lane], self._null.sets, lanes, lane, family.grouped
                )
        if not self.problem.settings.intercept:
            coefs[:, :, 0] = 0
            return
        centres = self.objective.centre[lanes.set[:, None], solved.columns[:, 1:] - 1]
        coefs[:, :, :1] -= centres[:, None, None] @ coefs[:, :, 1:]
        if isinstance(family, Multinomial):
            coefs[:, :, 0] -= coefs[:, :, 0].mean(axis=1, keepdims=True)

    def _relax(self, table: list[list[Path]]) -> list[list[Path]]:
        """Refit each point's active columns without a penalty: a second path, with lambda 0 throughout."""
        paths = [path.whole(self._width) for row in table for path in row]
        owner = np.arange(len(table)).repeat(len(table[0]))
        eligible = [path.refittable(self.sizes[index]) for path, index in zip(paths, owner, strict=True)]
        support = np.zeros((len(paths), max(map(len, eligible)) or 1, self._width), dtype=bool)
        for allowed, path, points in zip(support, paths, eligible, strict=True):
            allowed[: len(points)] = (path.coefs[..., points] != 0).any(axis=0).T
            allowed[len(points) :], allowed[:, 0] = allowed[max(len(points) - 1, 0)], True
        lanes = Lanes(owner, np.ones(len(paths)), np.zeros(support.shape[:2]), support)
        rules, thresh = conventions.plain_rules(self.problem), self.problem.settings.thresh
        refits = self._paths(descend(self.objective, self._null.sets, lanes, rules, thresh), lanes)
        relaxed = map(Path.with_refits, paths, [refit.whole(self._width) for refit in refits], eligible)
        return [[next(relaxed) for _ in row] for row in table]

    @property
    def _width(self) -> int:
        return 1 + len(self.problem.penalty.factor)
