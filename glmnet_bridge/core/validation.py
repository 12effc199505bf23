"""Finding, before any engine starts, the data on which a fit would fail or mean nothing."""

from collections.abc import Sequence

import numpy as np

from glmnet_bridge.core.arrays import Ints, Matrix, is_sparse
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.families.cox import EVENT, Cox
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.problem import Problem

_FEW_ROWS = 32


def check_problem(problem: Problem, labels: Sequence[object]) -> None:
    penalty = problem.penalty
    if not penalty.factor[~penalty.excluded].any():
        raise InputError(
            "Every column is excluded or has penalty_factor 0, so there is no path. "
            "Penalise at least one, or use big_glm for a fit without a penalty."
        )
    family = problem.family
    if family.link_name in ("inverse", "1/mu^2", "sqrt", "identity") and not family.least_squares:
        # Without an intercept, the null model's mean comes from the offset alone.
        offset = np.zeros(1) if problem.offset is None else problem.offset
        if not problem.settings.intercept and (offset <= 0).any():
            raise InputError(f"Family {family} has no valid null model without an intercept. Use a log link.")
    if fault := _fault(problem, np.flatnonzero(problem.weights), labels):
        raise InputError(f"The data have {fault}. No model can be fitted; check the columns and weights.")


def check_folds(problem: Problem, folds: Folds, labels: Sequence[object]) -> None:
    weighted, unproven = problem.weights > 0, np.ones(len(folds), dtype=bool)
    # More rows never add a fault, so one sound group vouches for every fold that trains on it.
    for group in range(2):
        if not _fault(problem, np.flatnonzero((folds.group == group) & weighted), labels):
            unproven &= ~folds.train[:, group]
    for fold in np.flatnonzero(unproven):
        rows, label = np.flatnonzero(folds.train[fold][folds.group] & weighted), folds.labels[fold]
        if fault := _fault(problem, rows, labels):
            raise InputError(
                f"Without fold {label!r}, the training rows have {fault}. Merge rare classes or add data; "
                "if the folds are not stratified, give folds that spread the rare rows evenly."
            )


def _fault(problem: Problem, rows: Ints, labels: Sequence[object]) -> str | None:
    """What is wrong with these rows. Nearly always a few of them show that nothing is."""
    if len(rows) < 2:
        return "fewer than 2 rows with a positive weight"
    few = rows[:: max(len(rows) // _FEW_ROWS, 1)]
    if _outcome_fault(problem, few, labels) and (fault := _outcome_fault(problem, rows, labels)):
        return fault
    penalised = (problem.penalty.factor > 0) & ~problem.penalty.excluded
    if not any(_varies(problem.x[some])[penalised].any() for some in (few[[0, -1]], few, rows)):
        return "no penalised predictor that varies: every such column is constant"
    return None


def _outcome_fault(problem: Problem, rows: Ints, labels: Sequence[object]) -> str | None:
    family, y = problem.family, problem.y[rows]
    if isinstance(family, Cox):
        return None if y[:, EVENT].any() else "no event"
    if family.has_classes:
        counts, totals = (
            np.count_nonzero(shares if family.multivariate else np.hstack([1 - shares, shares]), axis=0)
            for shares in (y, problem.y)
        )
        rare = int(counts.argmin())
        if counts[rare] < 2:
            return (
                f"{counts[rare]} row(s) of class {labels[rare]!r} ({totals[rare]} in all), and a fit needs 2"
            )
        return None
    if family.least_squares and problem.offset is not None:
        y = y - problem.offset[rows]
    elif problem.offset is not None or not problem.settings.intercept:
        return None if y.any() else "a y that is always 0"
    constant = (y == (y[0] if problem.settings.intercept else 0)).all(axis=0)
    if constant.all() or (constant.any() and getattr(family, "standardize_response", False)):
        return f"a constant y (always {y[0, constant.argmax()]:g})"
    return None


def _varies(x: Matrix) -> np.ndarray:
    high, low = x.max(axis=0), x.min(axis=0)
    return (high != low).toarray().ravel() if is_sparse(x) else high != low
