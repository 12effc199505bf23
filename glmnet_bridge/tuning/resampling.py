"""Drawing folds again and again, on all rows or on some of them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.r_random import RStream, resolve_seed
from glmnet_bridge.data.design import fingerprint
from glmnet_bridge.models.cv_plan import plan_cv, read_folds
from glmnet_bridge.models.specification import Specification, row_option

#: Given some rows' positions, folds over just those rows. All its randomness comes from the stream.
FoldDrawer = Callable[[Ints, RStream], Folds]

MOST_REPEATS = 10_000


def shuffled_folds(nfolds: int) -> FoldDrawer:
    """The folds of successive `cv.glmnet` calls."""
    return lambda rows, stream: Folds.draw(len(rows), nfolds, 0, stream)


def folds_for_repeats(options: Mapping[str, Any], repeats: int) -> FoldDrawer:
    """Shuffled folds, or each row of `foldid` in turn."""
    if options.get("foldid") is None:
        return shuffled_folds(options.get("nfolds", 10))
    given = np.atleast_2d(np.asarray(row_option(options, "foldid"), dtype=object))
    if given.ndim != 2 or len(given) != repeats:
        raise InputError(
            f"foldid has shape {given.shape}, but repeats is {repeats!r}. Give a row of fold labels for each "
            "repeat, or leave foldid out to have them drawn."
        )
    remaining = iter(given)
    return lambda rows, stream: read_folds(len(rows), {"foldid": next(remaining)})


def plan_shuffles(
    spec: Specification, options: Mapping[str, Any], draw: FoldDrawer, repeats: int
) -> list[CVPlan]:
    """`plan_repeats` on all rows, from the start of the seed's stream."""
    seed = resolve_seed(options.get("seed"))
    return plan_repeats(
        spec, options, partial(draw, np.arange(len(spec.problem.y)), RStream(seed)), repeats, seed
    )


def plan_repeats(
    spec: Specification, options: Mapping[str, Any], draw: Callable[[], Folds], repeats: int, seed: int | None
) -> list[CVPlan]:
    """A checked plan for each repeat, so that impossible folds are refused before any fit."""
    if options.get("keep"):
        raise InputError("keep=True holds the predictions of one cross-validation. Use it in alpha_sweep.")
    repeats = checks.whole_number("repeats", repeats, 1, MOST_REPEATS)
    seed = seed if options.get("foldid") is None else None
    plans = [plan_cv(spec, {**options, "foldid": replace(draw(), seed=seed)}) for _ in range(repeats)]
    if repeats > 1 and all(_same_folds(plans[0].folds, plan.folds) for plan in plans):
        raise InputError(
            f"All {repeats} repeats have the same folds, so their agreement would mean nothing. "
            "Folds that are fixed, follow time or hold one row each can't be shuffled: use repeats=1."
        )
    return plans


def prepared_on(spec: Specification, train: Ints) -> Problem:
    """The problem on all rows, with what was learned from `train` alone."""
    return spec.prepare(train) if spec.prepare else spec.problem


def restrict(spec: Specification, prepared: Problem, rows: Ints) -> Specification:
    """The specification as if `rows` were all the data. `prepared` is `prepared_on(spec, rows)`."""
    problem = prepared.rows(rows)
    prepare = (lambda train: prepared_on(spec, rows[train]).rows(rows)) if spec.prepare else None
    return replace(spec, problem=problem, fingerprint=fingerprint(problem.x), prepare=prepare)


def _same_folds(ours: Folds, theirs: Folds) -> bool:
    """Whether they differ at most in their numbering."""
    return np.array_equal(pd.factorize(ours.foldid)[0], pd.factorize(theirs.foldid)[0])
