"""The paths of some training sets, from their null models to the form in which R reports them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.core.engine import report_short_path
from glmnet_bridge.core.families.builtin import Multinomial
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Path
from glmnet_bridge.engines.python import conventions, kernels
from glmnet_bridge.engines.python.class_shift import settle_classes
from glmnet_bridge.engines.python.descent import Descent, Lanes, descend
from glmnet_bridge.engines.python.moments import Moments
from glmnet_bridge.engines.python.null_model import NullModels, fit_null_models
from glmnet_bridge.engines.python.objective import Objective
from glmnet_bridge.engines.python.rows import RowObjective, Rows
from glmnet_bridge.engines.python.threads import in_parallel
from glmnet_bridge.engines.python.wide_ridge import descend_rotated, suits_rotation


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
        sets, rules, count = self._null.sets, conventions.path_rules(self.problem), len(self.sizes)
        objective, paths = self.objective, {}
        if (
            0 in alphas
            and isinstance(objective, RowObjective)
            and suits_rotation(objective.rows, sets, rules)
        ):
            paths[0.0] = self._wide_ridge(objective.rows, rules)
        if others := [alpha for alpha in alphas if alpha not in paths]:
            lanes = self._lanes(np.array(others, dtype=float))
            found = self._paths(
                descend(objective, sets, lanes, rules, self.problem.settings.thresh, report), lanes
            )
            paths |= {alpha: found[index :: len(others)] for index, alpha in enumerate(others)}
        table = [[paths[alpha][index] for alpha in alphas] for index in range(count)]
        return self._relax(table) if self.problem.settings.relax else table

    def solve_side_by_side(self, alphas: Sequence[float]) -> tuple[list[Path], Floats] | None:
        """The first set's paths, and the other sets' coefficients as (sets − 1, K, P, alphas · L).

        This spares making a `Path` for every lane. It needs Gram matrices, and is None unless all lanes
        have the same lambdas and reach the last of them.
        """
        settings = self.problem.settings
        if settings.lambdas is None or settings.relax:
            return None
        lanes, rules = self._lanes(np.array(alphas, dtype=float)), conventions.path_rules(self.problem)
        solved = descend(self.objective, self._null.sets, lanes, rules, settings.thresh)
        if (solved.status != kernels.FINISHED).any():
            return None
        first = self._paths(solved, lanes, len(alphas))
        coefs = np.moveaxis(solved.coefs[len(alphas) :].reshape(-1, len(alphas), *first[0].coefs.shape), 1, 3)
        return first, coefs.reshape(*coefs.shape[:3], -1)

    @cached_property
    def _null(self) -> NullModels:
        return fit_null_models(self.problem, self.objective, self.moments, self.members)

    def _lanes(self, alphas: Floats) -> Lanes:
        """A lane for each set and, within it, each alpha."""
        null, count = self._null, len(self.sizes)
        grids = conventions.lambda_grids(self.problem, self.sizes, null.bare_lambda, null.full_lambda, alphas)
        return Lanes(np.arange(count).repeat(len(alphas)), np.tile(alphas, count), np.concatenate(grids))

    def _wide_ridge(self, rows: Rows, rules: kernels.Rules) -> list[Path]:
        lanes, sets, thresh = self._lanes(np.zeros(1)), self._null.sets, self.problem.settings.thresh

        def of_set(index: int) -> Path:
            one = slice(index, index + 1)
            solved = descend_rotated(
                rows, sets.only(index), self.moments.weight[one], lanes.lambdas[index], rules, thresh
            )
            return self._paths(solved, Lanes(lanes.set[one], lanes.alpha[one], lanes.lambdas[one]))[0]

        return in_parallel(of_set, range(len(self.sizes)), rows.z.values.size)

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
