"""R's conventions around the solver: scaling, the null model, the lambda grid and the reported path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.core.engine import report_short_path
from glmnet_bridge.core.errors import EngineError
from glmnet_bridge.core.families.builtin import Gaussian, Multinomial
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Path
from glmnet_bridge.engines.python import kernels
from glmnet_bridge.engines.python.class_shift import settle_classes
from glmnet_bridge.engines.python.descent import Descent, Lanes, Sets, descend
from glmnet_bridge.engines.python.moments import Moments
from glmnet_bridge.engines.python.objective import Objective
from glmnet_bridge.engines.python.rows import RowObjective
from glmnet_bridge.engines.python.threads import in_parallel
from glmnet_bridge.engines.python.wide_ridge import descend_rotated, suits_rotation

# R starts the grid of a smaller alpha where it would start for this one.
_SMALLEST_GRID_ALPHA = 1e-3
# The grid is proportional to the null model's gradient, so that model is fitted almost exactly.
_NULL_THRESH = 1e-22


@dataclass(frozen=True)
class Training:
    """Some training sets of one problem. Its rows are reached only through `objective`.

    Attributes
    ----------
    moments : as `data.moments_of` makes them
    sizes : the rows in each set
    """

    problem: Problem
    objective: Objective
    moments: Moments
    members: Mask
    sizes: Ints

    def solve(self, alphas: Sequence[float], report: Callable[[float], object]) -> list[list[Path]]:
        """For each training set, a path for each alpha."""
        sets, gradients = self._null_models()
        count, mixes = len(self.sizes), np.array(alphas, dtype=float)
        paths: dict[float, list[Path]] = {}
        rotate = 0 in alphas and isinstance(self.objective, RowObjective) and self._rotates(sets)
        if rotate:
            grids = self._grids(sets, gradients, np.zeros(1))[:, 0]
            paths[0] = in_parallel(lambda index: self._ridge(sets, index, grids[index]), range(count), np.inf)
            mixes = mixes[mixes > 0]
        if len(mixes):
            grids = self._grids(sets, gradients, mixes)
            lanes = Lanes(
                np.arange(count).repeat(len(mixes)), np.tile(mixes, count), grids.reshape(-1, grids.shape[-1])
            )
            found = self._paths(self._descend(self.objective, sets, lanes, self._rules, report), sets, lanes)
            paths |= {alpha: found[index :: len(mixes)] for index, alpha in enumerate(mixes.tolist())}
        table = [[paths[alpha][index] for alpha in alphas] for index in range(count)]
        return self._relax(table, sets) if self.problem.settings.relax else table

    @cached_property
    def _columns(self) -> tuple[Floats, Floats, Floats, Floats]:
        """`Sets.l1`, `l2`, `lower` and `upper`."""
        problem, p = self.problem, len(self.problem.penalty.factor)
        penalty, settings = problem.penalty, problem.settings
        variance = self.moments.variance
        left_out = (variance[:, :p] == 0) | penalty.excluded
        factor = np.where(left_out & (not problem.family.builtin), 1.0, penalty.factor)
        factor *= p / np.maximum(factor.sum(axis=1, keepdims=True), 1e-300)
        l1, l2 = np.zeros((2, len(variance), 1 + p))
        l2[:, 1:] = factor * variance[:, :p] if settings.standardize else factor
        l1[:, 1:] = np.sqrt(factor * l2[:, 1:])
        if type(problem.family) is Gaussian:
            # R standardises y for this family alone, which rescales the ridge term.
            l2 /= np.sqrt(variance[:, p:] + (0 if settings.intercept else self.moments.mean[:, p:] ** 2))
        lower, upper = np.zeros((2, len(variance), problem.outputs, 1 + p))
        lower[..., 1:] = np.where(left_out[:, None], 0, penalty.lower)
        upper[..., 1:] = np.where(left_out[:, None], 0, penalty.upper)
        if settings.intercept or self._spare_intercept:
            lower[..., 0], upper[..., 0] = -np.inf, np.inf
        return l1, l2, lower, upper

    @property
    def _spare_intercept(self) -> bool:
        """Cox's loss ignores an intercept, but with one its diagonal curvature is nearer the truth."""
        by_rows = isinstance(self.objective, RowObjective) and not self.objective.rows.uses_gram
        return by_rows and not self.problem.family.has_intercept

    @cached_property
    def _plain_rules(self) -> kernels.Rules:
        """Rules under which a path has no early end."""
        problem = self.problem
        return kernels.Rules(problem.outputs, problem.family.grouped, problem.settings.maxit)

    @cached_property
    def _rules(self) -> kernels.Rules:
        family, penalty, settings = self.problem.family, self.problem.penalty, self.problem.settings
        dfmax = kernels.NO_LIMIT if settings.dfmax is None else settings.dfmax
        rules = self._plain_rules._replace(pmax=settings.pmax or min(2 * dfmax + 20, kernels.NO_LIMIT))
        if settings.lambdas is not None:
            return rules
        control, rule = settings.control, family.stop_rule
        rules = rules._replace(
            infinity=float(control.big),
            dfmax=dfmax,
            first_stop=control.mnlam,
            devmax=float(control.devmax),
            lag=rule.lag,
        )
        if family.builtin and ((penalty.lower == 0) | (penalty.upper == 0)).any():
            # A limit of 0 can hold the path flat for a while, so R's test of the gain is off.
            return rules
        return rules._replace(
            least_gain=control.fdev * rule.constant, least_relative_gain=control.fdev * rule.slope
        )

    def _descend(
        self,
        objective: Objective,
        sets: Sets,
        lanes: Lanes,
        rules: kernels.Rules,
        report: Callable[[float], object] = lambda share: None,
    ) -> Descent:
        return descend(
            objective, sets, lanes, rules, self.problem.settings.thresh, self.problem.family.separable, report
        )

    def _null_models(self) -> tuple[Sets, tuple[Floats, Floats]]:
        """The sets, starting at their null models, and the gradients without and with unpenalised columns."""
        problem, objective, (l1, l2, lower, upper) = self.problem, self.objective, self._columns
        every = np.arange(len(l1))
        start = np.zeros((len(l1), problem.outputs, l1.shape[1]))
        if problem.settings.intercept:
            start[..., 0] = self._first_guess()
        sets = Sets(
            l1,
            l2,
            lower,
            upper,
            start,
            np.full(len(l1), np.inf),
            objective.deviance(start, every) / 2,
            self.members,
        )
        free = (l1 == 0) & sets.used
        if problem.settings.intercept and problem.offset is not None and not problem.family.least_squares:
            start = self._fit_unpenalised(sets, free & (np.arange(l1.shape[1]) == 0))
            sets = replace(sets, start=start, half_null_deviance=objective.deviance(start, every) / 2)
        null_loss, bare = objective.evaluate(start, every)
        sets = replace(sets, null_loss=null_loss)
        if not free[:, 1:].any():
            return sets, (bare, bare)
        sets = replace(sets, start=self._fit_unpenalised(sets, free))
        return sets, (bare, objective.evaluate(sets.start, every)[1])

    def _first_guess(self) -> Floats:
        """The intercept of the null model, exactly unless there is an offset."""
        problem, outputs = self.problem, self.problem.outputs
        means = self.moments.mean[:, len(problem.penalty.factor) :]
        if problem.family.least_squares:
            return means
        with np.errstate(all="ignore"):
            guess = problem.family.link(means[:, :outputs]) - (
                0 if problem.offset is None else means[:, outputs:]
            )
        return np.where(np.isfinite(guess), guess, 0)

    def _fit_unpenalised(self, sets: Sets, columns: Mask) -> Floats:
        count = len(columns)
        lanes = Lanes(np.arange(count), np.ones(count), np.zeros((count, 1)), columns[:, None].copy())
        rules = self._plain_rules._replace(maxit=max(self.problem.settings.maxit, 10_000))
        solved = descend(self.objective, sets, lanes, rules, _NULL_THRESH, self.problem.family.separable)
        if not solved.points.all():
            raise EngineError(
                "The null model (intercept, offset and unpenalised columns) does not converge. Check the "
                "offset's scale, and give a penalty to any column that separates the outcome."
            )
        return solved.last

    def _grids(self, sets: Sets, gradients: tuple[Floats, Floats], alphas: Floats) -> Floats:
        """(sets, alphas, L)."""
        family, settings, p = self.problem.family, self.problem.settings, sets.l1.shape[1] - 1
        if settings.lambdas is not None:
            return np.tile(settings.lambdas, (len(self.sizes), len(alphas), 1))
        counted = (sets.l1 > 0) & (self.moments.variance[:, np.arange(-1, p)] > 0)
        counted[:, 1:] &= ~self.problem.penalty.excluded
        bare, full = (
            np.divide(size, sets.l1, where=counted, out=np.zeros_like(size)).max(axis=1, keepdims=True)
            for size in (np.linalg.norm(g, 2 if family.grouped else np.inf, axis=1) for g in gradients)
        )
        # For ridge, most of R's solvers take the gradient before they fit the unpenalised columns.
        covariance = (settings.type_gaussian or ("covariance" if p < 500 else "naive")) == "covariance"
        early = family.builtin and not (type(family) is Gaussian and covariance)
        largest = np.where((alphas == 0) & early, bare, full) / np.maximum(alphas, _SMALLEST_GRID_ALPHA)
        ratio = (
            np.where(self.sizes < p, 0.01, 1e-4)
            if settings.lambda_min_ratio is None
            else settings.lambda_min_ratio
        )
        ratio = np.maximum(np.reshape(ratio, (-1, 1, 1)), settings.control.eps if family.builtin else 0)
        return largest[..., None] * ratio ** (np.arange(settings.nlambda) / max(settings.nlambda - 1, 1))

    def _rotates(self, sets: Sets) -> bool:
        assert isinstance(self.objective, RowObjective)
        unlimited = self._rules.pmax == kernels.NO_LIMIT and self._rules.dfmax == kernels.NO_LIMIT
        return unlimited and suits_rotation(self.objective.rows, sets)

    def _ridge(self, sets: Sets, index: int, lambdas: Floats) -> Path:
        assert isinstance(self.objective, RowObjective)
        total = self.moments.weight[index : index + 1]
        solved = descend_rotated(
            self.objective.rows,
            sets.only(index),
            total,
            lambdas,
            lambda *job: self._descend(*job, self._rules),
        )
        return self._paths(solved, sets, Lanes(np.array([index]), np.zeros(1), lambdas[None]))[0]

    def _paths(self, solved: Descent, sets: Sets, lanes: Lanes) -> list[Path]:
        problem, coefs = self.problem, solved.coefs
        if isinstance(problem.family, Multinomial):
            for lane in range(len(coefs)):
                settle_classes(coefs[lane], solved.columns[lane], sets, lanes, lane, problem.family.grouped)
        if problem.settings.intercept:
            coefs[:, :, :1] -= (
                self.objective.centre[lanes.set[:, None], solved.columns[:, 1:] - 1][:, None, None]
                @ coefs[:, :, 1:]
            )
            if isinstance(problem.family, Multinomial):
                coefs[:, :, 0] -= coefs[:, :, 0].mean(axis=1, keepdims=True)
        else:
            coefs[:, :, 0] = 0
        for lane in np.flatnonzero(solved.status != kernels.FINISHED):
            limit = "maxit" if solved.status[lane] == kernels.OUT_OF_PASSES else "pmax"
            report_short_path(limit, int(solved.points[lane]), problem)
        nulldev = (2 * sets.half_null_deviance * self.moments.weight)[lanes.set].tolist()
        in_order = solved.columns.shape[1] == sets.l1.shape[1] and (np.diff(solved.columns) == 1).all()
        return [
            Path(
                lanes.lambdas[lane, :count],
                coefs[lane, :, :width, :count],
                solved.dev_ratio[lane, :count],
                nulldev[lane],
                passes,
                columns=None if in_order else solved.columns[lane, :width],
            )
            for lane, (count, width, passes) in enumerate(
                np.column_stack([solved.points, solved.widths, solved.passes]).tolist()
            )
        ]

    def _relax(self, table: list[list[Path]], sets: Sets) -> list[list[Path]]:
        """Refit each point's active columns without a penalty: a second path, with lambda 0 throughout."""
        paths = [path.whole(sets.l1.shape[1]) for row in table for path in row]
        owner = np.arange(len(table)).repeat(len(table[0]))
        eligible = [path.refittable(self.sizes[index]) for path, index in zip(paths, owner, strict=True)]
        support = np.zeros((len(paths), max(map(len, eligible)) or 1, sets.l1.shape[1]), dtype=bool)
        for allowed, path, points in zip(support, paths, eligible, strict=True):
            allowed[: len(points)] = path.coefs.any(axis=0).T[points]
            allowed[len(points) :], allowed[:, 0] = allowed[max(len(points) - 1, 0)], True
        lanes = Lanes(owner, np.ones(len(paths)), np.zeros(support.shape[:2]), support)
        refits = self._paths(self._descend(self.objective, sets, lanes, self._plain_rules), sets, lanes)
        relaxed = map(Path.with_refits, paths, [refit.whole(sets.l1.shape[1]) for refit in refits], eligible)
        return [[next(relaxed) for _ in row] for row in table]
