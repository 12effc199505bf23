"""Nested cross-validation: the error of the whole procedure, choosing included."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.core.choice import RULES
from glmnet_bridge.core.crossval import CVPlan, FoldScore, row_scorer, summarise
from glmnet_bridge.core.engine import Engine
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.measures import LABELS
from glmnet_bridge.core.r_random import RStream, resolve_seed
from glmnet_bridge.models.cv_fit import Choice
from glmnet_bridge.models.cv_plan import read_folds
from glmnet_bridge.models.options import CVOptions, refuse_unknown
from glmnet_bridge.models.specification import Specification, specify
from glmnet_bridge.tuning.parallel import spread
from glmnet_bridge.tuning.repeats import count_votes, in_batches, run_batch, run_repeats
from glmnet_bridge.tuning.resampling import FoldDrawer, plan_repeats, prepared_on, restrict, shuffled_folds
from glmnet_bridge.tuning.summary import Summarised, seed_phrase
from glmnet_bridge.tuning.sweep import DEFAULT_ALPHAS, Sweep, run_sweep


@dataclass(frozen=True, eq=False, repr=False)
class NestedCV(Summarised):
    """The result of `nested_cv`.

    Attributes
    ----------
    estimate, se : the measure on rows that had no part in tuning, and its standard error over outer folds
    table : for each outer fold, what was chosen without it, that choice's `inner_cvm`, and the `outer` score
    sweep : the same procedure on all rows, which gives the model to use
    foldid : (n,), the outer folds, from 1
    """

    estimate: float
    se: float
    table: pd.DataFrame
    sweep: Sweep
    foldid: Ints

    def _summary(self) -> tuple[str, pd.DataFrame, list[str]]:
        sweep, folds = self.sweep, f"{len(self.table)} outer folds{seed_phrase(self.sweep.seed)}"
        sentences = [
            f"Nested estimate: {self.estimate:.6g} (standard error {self.se:.3g})",
            f"On all rows: lambda {sweep.best.lambda_:.6g}, {sweep.best_fit.glmnet_fit.describe()}",
            f"Its own CV figure, {sweep.best.cvm:.6g}, was used to choose it and so tends to flatter it.",
        ]
        return f"nested_cv: {LABELS[sweep.type_measure]}, {folds}, rule {sweep.rule!r}", self.table, sentences


def nested_cv(
    x: Any,
    y: Any = None,
    alphas: Sequence[float] = DEFAULT_ALPHAS,
    rule: str = "min",
    *,
    outer_folds: int | None = None,
    repeats: int = 1,
    family: Any = "gaussian",
    n_jobs: int | None = None,
    **options: Unpack[CVOptions],
) -> NestedCV:
    """Estimate the error of `alpha_sweep`'s choice, for data too small for a test set.

    Each outer fold is scored by a model that was prepared, tuned and fitted without it.

    Parameters
    ----------
    outer_folds : by default as many as `nfolds`, which counts the inner ones
    foldid : the outer folds, at least 4. The inner folds are then the remaining ones, so groups stay whole.
    repeats : above 1, the procedure is `repeated_sweep` with that many repeats
    n_jobs : how many processes share the outer folds; −1 for one on each core. The result is the same.
    x, y, alphas, rule, family, **options : as in `alpha_sweep`
    """
    refuse_unknown(options, CVOptions)
    spec = specify(x, y, family, options)
    outer = (
        None if outer_folds is None else shuffled_folds(checks.whole_number("outer_folds", outer_folds, 3))
    )
    if options.get("foldid") is None:
        draw = shuffled_folds(options.get("nfolds", 10))
    elif outer:
        raise InputError("foldid already gives the outer folds. Leave out outer_folds.")
    else:
        draw = _remaining_folds(read_folds(len(spec.problem.y), options))
    return run_nested(spec, alphas, rule, options, draw, repeats, n_jobs, outer)


def run_nested(
    spec: Specification,
    alphas: Sequence[float],
    rule: str,
    options: CVOptions,
    draw: FoldDrawer,
    repeats: int = 1,
    n_jobs: int | None = None,
    draw_outer: FoldDrawer | None = None,
) -> NestedCV:
    """`nested_cv` on a problem that is already checked. `draw` also gives the outer folds, by default."""
    alphas, rule = checks.mixing_values("alphas", alphas), checks.one_of("rule", rule, RULES)
    seed = resolve_seed(options.get("seed"))
    rows, stream = np.arange(len(spec.problem.y)), RStream(seed)
    outer = plan_repeats(spec, options, partial(draw_outer or draw, rows, stream), 1, seed)[0]
    inner = []
    for fold, label in enumerate(outer.folds.labels):
        train = outer.folds.train_rows(fold)
        try:
            part = restrict(spec, spec.problem, train)
            inner.append((fold, plan_repeats(part, options, partial(draw, train, stream), repeats, seed)))
        except InputError as error:
            raise InputError(f"Within the training rows of outer fold {label!r}: {error}") from None

    task = partial(_tune_and_score, spec, alphas, rule, outer)
    choices, scores = zip(
        *spread("Outer folds", task, inner, options.get("engine", "auto"), n_jobs), strict=True
    )
    if repeats == 1:
        folds = replace(draw(rows, RStream(seed)), seed=outer.folds.seed)
        sweep = run_sweep(spec, alphas, rule, {**options, "foldid": folds}, n_jobs)
    else:
        sweep = run_repeats(spec, alphas, rule, {**options, "seed": seed}, draw, repeats, n_jobs)
    one_point = sweep.best_fit.glmnet_fit.path.head(1)
    curve = summarise(spec.problem, replace(outer, gammas=()), [one_point], scores)[0].curve
    table = pd.DataFrame(choices).rename(columns={"lambda_": "lambda", "cvm": "inner_cvm"})
    table = table[["alpha", "lambda", *(["gamma"] if outer.gammas else []), "nzero", "inner_cvm"]]
    table.insert(0, "fold", list(outer.folds.labels))
    table["outer"] = curve.fold_losses[:, 0]
    return NestedCV(curve.cvm.item(), curve.cvsd.item(), table, sweep, outer.folds.foldid)


def _tune_and_score(
    spec: Specification,
    alphas: Sequence[float],
    rule: str,
    outer: CVPlan,
    inner: tuple[int, list[CVPlan]],
    engine: Engine,
) -> tuple[Choice, FoldScore]:
    fold, plans = inner
    train = outer.folds.train_rows(fold)
    prepared = prepared_on(spec, train)
    part = restrict(spec, prepared, train)
    results = [run_batch(part, alphas, batch, engine) for batch in in_batches(part, alphas, plans, engine)]
    sweep = count_votes(part, alphas, rule, plans, results, engine.info)
    coefs = sweep.best_fit.glmnet_fit.coefficients_at(sweep.best.lambda_, gamma=sweep.best.gamma)[1]
    return sweep.best, row_scorer(prepared, outer, fold)(coefs, None)


def _remaining_folds(folds: Folds) -> FoldDrawer:
    if len(folds) < 4:
        raise InputError(
            f"foldid has {len(folds)} folds. Nesting needs 4: one to score and three to tune on."
        )
    labels = np.array(folds.labels, dtype=object)[folds.group]
    return lambda rows, stream: read_folds(len(rows), {"foldid": labels[rows]})
