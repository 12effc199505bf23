"""From what R returns to results, warnings and errors."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from glmnet_bridge.core import measures
from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.choice import choose
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.engine import report_short_path
from glmnet_bridge.core.errors import EngineError, RWarning, warn
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Curve, CVResult, Path

# The folds' fits are not returned, so their `jerr` is known only from this warning.
_SHORT_PATH = re.compile(r"error code -(\d+)")
_PMAX_CODES = 10_000
# Shares are how counts are sent, and the other two repeat what the error code says.
_NOISE = re.compile("non-integer #successes|an empty model has been returned")


def short_paths(answer: dict[str, Any]) -> list[tuple[str, int]]:
    """For each path that a limit ended, the limit and the number of points before it."""
    codes = [int(match[1]) for text in answer["warnings"] if (match := _SHORT_PATH.search(text))]
    return [("pmax" if code > _PMAX_CODES else "maxit", code % _PMAX_CODES - 1) for code in codes]


def pass_on(answers: Sequence[dict[str, Any]], problem: Problem) -> list[Any]:
    """Give R's warnings and errors as ours, each once, and return the values."""
    ends = sorted({end for answer in answers for end in short_paths(answer)}, reverse=True)
    for limit, points in dict(ends).items():
        report_short_path(limit, points, problem)
    for text in dict.fromkeys(text for answer in answers for text in answer["warnings"]):
        if not (_SHORT_PATH.search(text) or _NOISE.search(text)):
            warn(text, RWarning)
    for answer in answers:
        if "error" in answer:
            raise EngineError(f"R's glmnet failed: {answer['error'].rstrip('.')}. Try engine='python'.")
    return [answer["value"] for answer in answers]


def read_path(fit: dict[str, Any], problem: Problem) -> Path:
    lambdas, width = fit["lambda"].copy(), problem.x.shape[1]
    if problem.settings.lambdas is not None:
        # R's copy can differ in the last bit.
        lambdas = problem.settings.lambdas[: len(lambdas)].copy()
    coefs = np.zeros((problem.outputs, 1 + width, len(lambdas)))
    if problem.family.has_intercept:
        coefs[:, 0] = fit["a0"].reshape(problem.outputs, -1, order="F")
    for slopes, beta in zip(coefs[:, 1:], fit["beta"], strict=True):
        points, real = np.repeat(np.arange(len(lambdas)), np.diff(beta["p"])), beta["i"] < width
        slopes[beta["i"][real], points[real]] = beta["x"][real]
    if not (np.isfinite(coefs).all() and np.isfinite(lambdas).all()):
        raise EngineError("R's glmnet returned a model that is not finite. Try engine='python'.")
    relaxed = read_path(fit["relaxed"], problem) if "relaxed" in fit else None
    return Path(
        lambdas, coefs, fit["dev.ratio"].copy(), fit["nulldev"].item(), int(fit["npasses"][0]), relaxed
    )


def read_cv(cv: dict[str, Any], problem: Problem, plan: CVPlan) -> CVResult:
    path = read_path(cv["fit"], problem)
    plain, *relaxed = (_read_curve(curve, problem, plan) for curve in cv["curves"])
    preval = _held_out(cv["curves"][0], problem).copy() if plan.keep else None
    return CVResult(path, plain, dict(zip(plan.gammas, relaxed, strict=True)), preval)


def _held_out(curve: dict[str, Any], problem: Problem) -> Floats:
    """(L, K, n)."""
    return curve["preval"].T.reshape(-1, problem.outputs, len(problem.y))


def _read_curve(curve: dict[str, Any], problem: Problem, plan: CVPlan) -> Curve:
    """R's `cvm` and `cvsd`. It drops the folds' losses, so those are found from its held-out predictions."""
    cvm, cvsd, eta = curve["cvm"].copy(), curve["cvsd"].copy(), _held_out(curve, problem)
    # A relaxed fit's choice is made over all its curves together, so it could be any point of this one.
    points = np.arange(len(cvm)) if plan.gammas else np.array(choose(cvm, cvsd, plan.measure))
    losses, totals, eta = np.full((len(plan.folds), len(cvm)), np.nan), np.zeros(len(plan.folds)), eta[points]
    for fold in range(len(plan.folds)):
        rows = plan.folds.test_rows(fold)
        y, weights = problem.y[rows], problem.weights[rows]
        totals[fold] = weights.sum()
        if totals[fold]:
            losses[fold, points] = measures.score(problem.family, plan.measure, y, eta[..., rows], weights)
    return Curve(cvm, cvsd, losses, totals)
