"""From the cross-validation arguments to a checked plan."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from glmnet_bridge.core import checks
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.errors import InputError, warn
from glmnet_bridge.core.families.cox import Cox
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.measures import resolve_measure
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.r_random import resolve_seed
from glmnet_bridge.core.validation import check_folds
from glmnet_bridge.data.columns import labelled_rows
from glmnet_bridge.models.specification import Specification, row_option

_DEFAULT_GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)
_MOST_FOLDS = 10_000


def read_folds(rows: int, options: Mapping[str, Any]) -> Folds:
    """The folds given as `foldid` (labels, or ready `Folds`), or else drawn as R draws them."""
    foldid = row_option(options, "foldid")
    if isinstance(foldid, Folds):
        return foldid
    if foldid is None:
        nfolds = checks.whole_number("nfolds", options.get("nfolds", 10), 3, _MOST_FOLDS)
        return Folds.draw(rows, nfolds, resolve_seed(options.get("seed")))
    labels, codes = labelled_rows("foldid", foldid, rows)
    checks.whole_number("The number of folds in foldid", len(labels), 3, _MOST_FOLDS)
    return Folds.from_codes(codes, labels)


def plan_cv(spec: Specification, options: Mapping[str, Any]) -> CVPlan:
    folds = read_folds(len(spec.problem.y), options)
    check_folds(spec.problem, folds, spec.labels)
    return read_plan(spec.problem, folds, np.count_nonzero(folds.foldid) / len(folds), options)


def read_plan(problem: Problem, folds: Folds, fold_size: float, options: Mapping[str, Any]) -> CVPlan:
    """`fold_size` is the folds' average number of rows."""
    settings = problem.settings
    measure = resolve_measure(problem.family, options.get("type_measure"))
    alignment = checks.one_of("alignment", options.get("alignment", "lambda"), ("lambda", "fraction"))
    grouped = checks.flag("grouped", options.get("grouped", True))
    if (settings.nlambda if settings.lambdas is None else len(settings.lambdas)) < 2:
        raise InputError("Cross-validation needs at least two lambdas. Give more, or use glmnet for one fit.")
    if alignment == "fraction" and settings.lambdas is not None:
        raise InputError("alignment='fraction' has no meaning with given lambdas. Leave out one of the two.")
    gamma = options.get("gamma")
    if gamma is not None and not settings.relax:
        raise InputError("gamma blends a relaxed fit. Add relax=True, or leave gamma out.")
    gammas = sorted(checks.mixing_values("gamma", _DEFAULT_GAMMAS if gamma is None else gamma))
    if measure == "auc" and fold_size < 10:
        raise InputError(
            f"AUC needs at least 10 rows in a fold, and these folds average {fold_size:.1f}. "
            "Use fewer folds, or type_measure='deviance'."
        )
    if isinstance(problem.family, Cox):
        if fold_size < 10 and not grouped and measure == "deviance":
            warn("With fewer than 10 rows in a fold, Cox deviance is scored with grouped=True, as in R.")
            grouped = True
    elif fold_size < 3 and grouped:
        warn("With fewer than 3 rows in a fold, cvsd is computed over rows (grouped=False), as in R.")
        grouped = False
    keep = checks.flag("keep", options.get("keep", False))
    return CVPlan(folds, measure, alignment, grouped, keep, tuple(gammas) if settings.relax else ())
