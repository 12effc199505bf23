"""From what R returns to results, warnings and errors."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from glmnet_bridge.core import measures
from glmnet_bridge.core.arrays import Floats, Mask
from glmnet_bridge.core.choice import choose
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.engine import report_short_path
from glmnet_bridge.core.errors import ConvergenceWarning, EngineError, RWarning, warn
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Curve, CVResult, Path

# The folds' fits are not returned, so their `jerr` is known only from these warnings.
_SHORT_PATHS = {
    "maxit": re.compile(r"Convergence for (\d+)th lambda"),
    "pmax": re.compile(r"exceeds pmax=\d+ at (\d+)th lambda"),
}
_DIVERGED = 1e30
# Shares are how counts are sent, and an empty model is reported as a short path.
_NOISE = re.compile("non-integer #successes|an empty model has been returned")


def short_paths(answer: dict[str, Any]) -> list[tuple[str, int]]:
    """For each path that a limit ended, the limit and the number of points before it."""
    return [
        (limit, int(match[1]) - 1)
        for text in answer["warnings"]
        for limit, pattern in _SHORT_PATHS.items()
        if (match := pattern.search(text))
    ]


def pass_on(answers: Sequence[dict[str, Any]], problem: Problem) -> list[Any]:
    """Give R's warnings and errors as ours, each once, and return the values."""
    ends = {end for answer in answers for end in short_paths(answer) if not _is_refit(end, answer, problem)}
    for limit, points in dict(sorted(ends, reverse=True)).items():
        report_short_path(limit, points, problem)
    for text in dict.fromkeys(text for answer in answers for text in answer["warnings"]):
        if not any(pattern.search(text) for pattern in (_NOISE, *_SHORT_PATHS.values())):
            warn(text, RWarning)
    for answer in answers:
        if "error" in answer:
            raise EngineError(f"R's glmnet failed: {answer['error'].rstrip('.')}. Try engine='python'.")
    return [answer["value"] for answer in answers]


def _is_refit(end: tuple[str, int], answer: dict[str, Any], problem: Problem) -> bool:
    """A fit without a point, beside a path that has some, is a relaxed refit; `_with_refits` drops it."""
    has_path = "value" in answer and np.isfinite(answer["value"].get("lambda", np.inf)).all()
    return end[1] == 0 and problem.settings.relax and problem.family.builtin and bool(has_path)


def read_path(fit: dict[str, Any], problem: Problem) -> Path:
    lambdas, given = fit["lambda"], problem.settings.lambdas
    # R's copy of given lambdas can differ in the last bit.
    lambdas = (lambdas if given is None else given[: len(lambdas)]).copy()
    coefs, passes = _coefficients(fit, problem), int(fit["npasses"].sum())
    path = Path(lambdas, coefs, fit["dev.ratio"].copy(), _null_deviance(fit, problem), passes)
    return _before_divergence(_with_refits(fit, path, problem) if "relaxed" in fit else path)


def _is_model(coefs: Floats, dev_ratio: Floats) -> Mask:
    """Where R's descent diverges it says nothing, and leaves NaN, zeros or its stand-in for infinity."""
    return np.isfinite(dev_ratio) & (np.abs(coefs) < _DIVERGED).all(axis=(0, 1))


def _before_divergence(path: Path) -> Path:
    sound = _is_model(path.coefs, path.dev_ratio) & np.isfinite(path.lambdas)
    if sound.all():
        return path
    points = int(sound.argmin())
    cause = f"R's glmnet did not converge at lambda number {points + 1}, where its descent diverged"
    if points == 0:
        raise EngineError(f"{cause}, so there is no model. Try engine='python'.")
    warn(f"{cause}; the path ends before it. Try engine='python'.", ConvergenceWarning)
    return path.head(points)


def may_have_diverged(cv: dict[str, Any], problem: Problem) -> bool:
    """Whether the full fit, or the held-out predictions at the last lambda, show signs of it."""
    eta = np.array([_held_out(curve, problem)[-1] for curve in cv["curves"]])
    offset = 0.0 if problem.offset is None else problem.offset.T
    is_empty = not problem.settings.intercept and (eta == offset).all(axis=1).any()
    return bool(is_empty or not (np.abs(eta) < _DIVERGED).all() or np.isnan(cv["fit"]["dev.ratio"]).any())


def _with_refits(fit: dict[str, Any], path: Path, problem: Problem) -> Path:
    """R leaves out the points with too many predictors, and puts an empty model where a refit failed."""
    refits = fit["relaxed"]
    points, coefs = np.flatnonzero(np.isin(fit["lambda"], refits["lambda"])), _coefficients(refits, problem)
    sound = coefs.any(axis=(0, 1)) | (refits["dev.ratio"] >= path.dev_ratio[points] - 1e-9)
    sound &= _is_model(coefs, refits["dev.ratio"])
    if not sound.all():
        warn(
            f"Some relaxed refits did not converge within maxit={problem.settings.maxit} passes, and are "
            "left out. Raise maxit.",
            ConvergenceWarning,
        )
    kept = Path(path.lambdas[points[sound]], coefs[..., sound], refits["dev.ratio"][sound], path.nulldev)
    return path.with_refits(kept, points[sound])


def _null_deviance(fit: dict[str, Any], problem: Problem) -> float:
    """For several responses R centres it even without an intercept, though not in `dev.ratio`."""
    if problem.family.name != "mgaussian" or problem.settings.intercept:
        return fit["nulldev"].item()
    y = problem.y if problem.offset is None else problem.y - problem.offset
    return float(problem.weights @ np.square(y).sum(axis=1))


def _coefficients(fit: dict[str, Any], problem: Problem) -> Floats:
    count, width = len(fit["lambda"]), problem.x.shape[1]
    coefs = np.zeros((problem.outputs, 1 + width, count))
    if problem.family.has_intercept:
        coefs[:, 0] = fit["a0"].reshape(problem.outputs, count, order="F")
    for slopes, beta in zip(coefs[:, 1:], fit["beta"], strict=True):
        # A lone column was sent with an empty one.
        points, real = np.repeat(np.arange(count), np.diff(beta["p"])), beta["i"] < width
        slopes[beta["i"][real], points[real]] = beta["x"][real]
    return coefs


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
