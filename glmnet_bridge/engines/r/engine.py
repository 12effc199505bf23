"""The R engine: R's own `glmnet` and `cv.glmnet`, in worker processes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.engine import Engine, cross_validate_by_fold, report_short_path
from glmnet_bridge.core.families.cox import Cox
from glmnet_bridge.core.problem import Control, Preparation, Problem, Settings
from glmnet_bridge.core.results import CVResult, EngineInfo, Path
from glmnet_bridge.engines.r import pool, reply
from glmnet_bridge.engines.r.request import glmnet_request
from glmnet_bridge.engines.r.runtime import PrivateR, Runtime, StartError, chosen_runtime

# R extrapolates the first lambda from the next two, and without them reports about 1e36.
_POINTS_FOR_FIRST_LAMBDA = 3


class REngine(Engine):
    """`n_jobs` workers share a sweep's alphas, with the same results as one."""

    def __init__(self, n_jobs: int = 1) -> None:
        self._runtime, self._n_jobs = chosen_runtime(), n_jobs

    @property
    def info(self) -> EngineInfo:
        return engine_info(self._runtime)

    def fit_paths(self, problem: Problem, alphas: Sequence[float]) -> list[Path]:
        fits = reply.pass_on(self._ask("fit_path", problem, alphas), problem)
        paths = [reply.read_path(fit, problem) for fit in fits]
        if _ignores_size_limits(problem):
            paths = [_within_size_limits(path, problem) for path in paths]
        for alpha, path in zip(alphas, paths, strict=True):
            if _lacks_first_lambda(problem, len(path.lambdas)):
                # The relaxed refits share this array.
                path.lambdas[0] = self._first_lambda(problem, alpha)
        return paths

    def cross_validate(
        self, problem: Problem, alphas: Sequence[float], plan: CVPlan, prepare: Preparation | None = None
    ) -> list[CVResult]:
        if prepare is None and _suits_cv_glmnet(problem, plan):
            options = {
                "foldid": plan.folds.foldid,
                "type.measure": plan.measure,
                "alignment": plan.alignment,
                "grouped": plan.grouped,
                "gamma": np.array(plan.gammas) if plan.gammas else None,
            }
            answers = self._ask("cross_validate", problem, alphas, options)
            if all(_is_whole(answer, problem) for answer in answers):
                return [reply.read_cv(cv, problem, plan) for cv in reply.pass_on(answers, problem)]
        return cross_validate_by_fold(self, problem, alphas, plan, prepare)

    def _ask(
        self, function: str, problem: Problem, alphas: Sequence[float], options: dict[str, Any] | None = None
    ) -> list[dict[str, Any]]:
        request = glmnet_request(problem, int(_versions(self._runtime)["glmnet"].partition(".")[0]))
        arguments = request["arguments"] | (options or {})
        requests = [request | {"arguments": arguments | {"alpha": float(alpha)}} for alpha in alphas]
        return pool.call_each(self._runtime, function, requests, self._n_jobs)

    def _first_lambda(self, problem: Problem, alpha: float) -> float:
        """From a path that is long enough for R to report it, and too short to reach any limit."""
        probe = problem.with_settings(
            nlambda=_POINTS_FOR_FIRST_LAMBDA,
            lambda_min_ratio=0.99,
            maxit=max(problem.settings.maxit, Settings.maxit),
            dfmax=None,
            pmax=None,
            relax=False,
            control=Control(),
        )
        return reply.pass_on(self._ask("fit_path", probe, [alpha]), probe)[0]["lambda"][0]


def is_set_up() -> bool:
    """Whether "auto" takes R. Only starting the user's own R shows that it has glmnet; it then stays warm."""
    runtime = chosen_runtime()
    return not runtime.missing() and (isinstance(runtime, PrivateR) or _starts(runtime))


def engine_info(runtime: Runtime) -> EngineInfo:
    return EngineInfo("r", "glmnet {glmnet}, R {R}".format_map(_versions(runtime)))


def _versions(runtime: Runtime) -> dict[str, str]:
    if missing := runtime.missing():
        raise StartError(runtime, *missing)
    with pool.borrow(runtime) as worker:
        return worker.versions()


@cache
def _starts(runtime: Runtime) -> bool:
    try:
        return bool(_versions(runtime))
    except StartError:
        return False


def _suits_cv_glmnet(problem: Problem, plan: CVPlan) -> bool:
    """If not, R fits each fold and the shared routine scores it.

    Cox never does: `cv.glmnet` gives no way to the folds' deviances, and 4.1 scales them differently.
    """
    return (
        plan.folds.is_partition
        and plan.measure != "rmse"
        and not isinstance(problem.family, Cox)
        and not _ignores_size_limits(problem)
        and not _lacks_first_lambda(problem, problem.settings.nlambda)
    )


def _is_whole(answer: dict[str, Any], problem: Problem) -> bool:
    """Whether `cv.glmnet` gave a curve along the whole path, from folds whose models were all real."""
    if "error" in answer or any(end[1] < _POINTS_FOR_FIRST_LAMBDA for end in reply.short_paths(answer)):
        return False
    if reply.may_have_diverged(answer["value"], problem):
        return False
    points = len(answer["value"]["fit"]["lambda"])
    curves = answer["value"]["curves"]
    return not _lacks_first_lambda(problem, points) and all(len(curve["cvm"]) == points for curve in curves)


def _lacks_first_lambda(problem: Problem, points: int) -> bool:
    return problem.family.builtin and problem.settings.lambdas is None and points < _POINTS_FOR_FIRST_LAMBDA


def _ignores_size_limits(problem: Problem) -> bool:
    """R ignores `dfmax` and `pmax` for family objects, and 4.1 does for some Cox models too."""
    limited = problem.settings.dfmax is not None or problem.settings.pmax is not None
    return limited and (not problem.family.builtin or isinstance(problem.family, Cox))


def _within_size_limits(path: Path, problem: Problem) -> Path:
    """End the path where R ends a built-in family's."""
    settings, width = problem.settings, problem.x.shape[1]
    dfmax = width if settings.dfmax is None else settings.dfmax
    too_many = (path.df > dfmax) & (np.arange(len(path.df)) >= settings.control.mnlam - 1)
    if settings.lambdas is None and too_many.any():
        path = path.head(int(too_many.argmax()) + 1)
    ever_active = np.logical_or.accumulate(path.coefs[0, 1:] != 0, axis=1).sum(axis=0)
    points = int(np.count_nonzero(ever_active <= (settings.pmax or 2 * dfmax + 20)))
    if points < len(path.lambdas):
        report_short_path("pmax", points, problem)
    return path.head(points)
