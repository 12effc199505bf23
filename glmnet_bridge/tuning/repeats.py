"""The sweep on many shuffles of the folds, and the candidate that wins most often."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints, row_blocks
from glmnet_bridge.core.choice import RULES
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.engine import Engine
from glmnet_bridge.core.results import Curve, CVResult, EngineInfo, Path
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.cv_fit import Choice, CVFit
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.options import CVOptions, refuse_unknown
from glmnet_bridge.models.specification import Specification, specify
from glmnet_bridge.tuning.candidates import Candidates
from glmnet_bridge.tuning.parallel import spread
from glmnet_bridge.tuning.resampling import FoldDrawer, folds_for_repeats, plan_shuffles
from glmnet_bridge.tuning.sweep import DEFAULT_ALPHAS, Sweep

_NO_PATH = Path(np.empty(0), np.empty((0, 0, 0)), np.empty(0), 0.0)


class Batch(NamedTuple):
    """Repeats that an engine is given in one call."""

    plans: Sequence[CVPlan]
    is_first: bool


@dataclass(frozen=True, eq=False, repr=False)
class RepeatedSweep(Sweep):
    """The result of `repeated_sweep`: a `Sweep` whose curves are means over the repeats.

    Attributes
    ----------
    votes : alpha, lambda and wins of each candidate that won a repeat, the selected one first
    best : the most frequent winner, which `coef` and `predict` use. Ties go to the simpler model.
    best_by_mean : what the rule chooses from the mean curves
    table : a row for each alpha, at its most frequent winner, with all of that alpha's `wins`
    foldids : (repeats, n), from 1. `foldid`, `fold_hash` and the fold losses are the first repeat's.
    winners : (repeats,), each repeat's winner as an index of `candidates`
    """

    winners: Ints = field(kw_only=True)
    foldids: Ints = field(kw_only=True)

    @cached_property
    def best(self) -> Choice:
        return self.candidates[self._ranking[0]]

    @property
    def best_by_mean(self) -> Choice:
        return Sweep(self.fits, self.rule).best

    @property
    def repeats(self) -> int:
        return len(self.winners)

    @property
    def votes(self) -> pd.DataFrame:
        candidates = self.candidates
        columns = {"alpha": candidates.alpha, "lambda": candidates.lambda_}
        columns |= {"gamma": candidates.gamma} if self.best_fit.relaxed else {}
        return pd.DataFrame(columns).assign(wins=self._wins).iloc[self._ranking].reset_index(drop=True)

    @property
    def choices(self) -> list[Choice]:
        leaders = {self.candidates.alpha[index]: self.candidates[index] for index in self._ranking[::-1]}
        return [leaders.get(alpha) or fit.choice(self.rule) for alpha, fit in self.fits.items()]

    @cached_property
    def _wins(self) -> Ints:
        return np.bincount(self.winners, minlength=len(self.candidates.owner))

    @cached_property
    def _ranking(self) -> Ints:
        order = self.candidates.simplest_first
        return order[np.argsort(-self._wins[order], kind="stable")][: np.count_nonzero(self._wins)]

    def _title(self) -> str:
        return f"repeated_sweep, {self.repeats} repeats"

    def _comparison(self) -> dict[str, Any]:
        return {"wins": np.bincount(self.candidates.owner[self.winners], minlength=len(self.fits))}

    def _is_tied(self, choice: Choice) -> bool:
        # The votes show which candidates are close.
        return False

    def _doubts(self) -> list[str]:
        wins, by_mean = self._wins.max(), self.best_by_mean
        doubts = []
        if 2 * wins <= self.repeats:
            doubts.append(
                f"No candidate has a majority: the selected one won {wins} of {self.repeats} repeats."
            )
        if by_mean != self.best:
            doubts.append(
                f"By mean loss the choice is alpha {by_mean.alpha:g}, lambda {by_mean.lambda_:.6g}."
            )
        return doubts


def repeated_sweep(
    x: Any,
    y: Any = None,
    alphas: Sequence[float] = DEFAULT_ALPHAS,
    rule: str = "min",
    *,
    repeats: int = 20,
    family: Any = "gaussian",
    n_jobs: int | None = None,
    **options: Unpack[CVOptions],
) -> RepeatedSweep:
    """Run `alpha_sweep` on many shuffles of the folds, and select the most frequent winner.

    Within a repeat every candidate has the same folds. The candidates are each alpha with each of
    `lambdas`, or with its automatic grid, which comes from all rows and so is the same in every repeat.
    For a grid in the units of scikit-learn's `ElasticNet`, pass its `l1_ratio` values as `alphas` and its
    `alpha` values as `lambdas`, with `family="gaussian(link=identity)"` and `standardize=False`.

    Parameters
    ----------
    repeats : how many shuffles. They are those of successive `cv.glmnet` calls after `set.seed(seed)`.
    foldid : (repeats, n) labels, in place of random folds
    n_jobs : how many processes share the repeats; −1 for one on each core. The result is the same.
    x, y, alphas, rule, family, **options : as in `alpha_sweep`
    """
    refuse_unknown(options, CVOptions)
    spec, draw = specify(x, y, family, options), folds_for_repeats(options, repeats)
    return run_repeats(spec, alphas, rule, options, draw, repeats, n_jobs)


def run_repeats(
    spec: Specification,
    alphas: Sequence[float],
    rule: str,
    options: CVOptions,
    draw: FoldDrawer,
    repeats: int,
    n_jobs: int | None = None,
) -> RepeatedSweep:
    """`repeated_sweep` on a problem that is already checked, with folds from `draw`."""
    alphas, rule = checks.mixing_values("alphas", alphas), checks.one_of("rule", rule, RULES)
    plans, engine = plan_shuffles(spec, options, draw, repeats), options.get("engine", "auto")
    local = get_engine(engine)
    batches = spread(
        "Repeats", partial(run_batch, spec, alphas), in_batches(spec, alphas, plans, local), engine, n_jobs
    )
    return count_votes(spec, alphas, rule, plans, batches, local.info)


def in_batches(
    spec: Specification, alphas: Sequence[float], plans: Sequence[CVPlan], engine: Engine
) -> list[Batch]:
    """The batches don't depend on `n_jobs`, so neither does the last bit of a result."""
    size = engine.batch_size(spec.problem, alphas, plans[0], spec.prepare)
    return [Batch(plans[some], some.start == 0) for some in row_blocks(len(plans), 1, size)]


def run_batch(
    spec: Specification, alphas: Sequence[float], batch: Batch, engine: Engine
) -> list[list[CVResult]]:
    """Each repeat's curves. Every repeat has the same paths, so only the first batch keeps them."""
    runs = engine.repeat(spec.problem, alphas, batch.plans, spec.prepare)
    if batch.is_first:
        return runs
    return [[CVResult(_NO_PATH, result.curve, result.relaxed) for result in run] for run in runs]


def count_votes(
    spec: Specification,
    alphas: Sequence[float],
    rule: str,
    plans: Sequence[CVPlan],
    batches: Iterable[list[list[CVResult]]],
    engine: EngineInfo,
) -> RepeatedSweep:
    """Join what `run_batch` returned."""
    results, fits = list(chain.from_iterable(batches)), {}
    for alpha, runs in zip(alphas, zip(*results, strict=True), strict=True):
        # Rounding can move the point at which a path stops.
        length = min(len(run.curve.cvm) for run in runs)
        curve = _mean_curve([run.curve for run in runs], length)
        relaxed = {
            gamma: _mean_curve([run.relaxed[gamma] for run in runs], length) for gamma in runs[0].relaxed
        }
        fits[alpha] = CVFit(Fit.of(spec, alpha, runs[0].path.head(length), engine), plans[0], curve, relaxed)
    candidates = Candidates(fits.values())
    winners = np.array([candidates.winner(*candidates.measures(result), rule) for result in results])
    return RepeatedSweep(fits, rule, winners=winners, foldids=np.array([plan.folds.foldid for plan in plans]))


def _mean_curve(curves: Sequence[Curve], length: int) -> Curve:
    """Repeats share their rows, so `cvsd` is averaged too: more repeats don't shrink it."""
    cvm = np.mean([curve.cvm[:length] for curve in curves], axis=0)
    cvsd = np.mean([curve.cvsd[:length] for curve in curves], axis=0)
    return Curve(cvm, cvsd, curves[0].fold_losses[:, :length], curves[0].fold_weights)
