"""`compare_engines`: the same sweep on both engines, and a verdict on whether they agree."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.choice import RULES
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.display import html_summary
from glmnet_bridge.core.engine import Engine
from glmnet_bridge.core.errors import ConvergenceWarning, EngineUnavailableError, InputError
from glmnet_bridge.core.progress import progress
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.cv_plan import plan_cv
from glmnet_bridge.models.fitting import cross_validate
from glmnet_bridge.models.options import CVOptions, refuse_unknown
from glmnet_bridge.models.specification import Specification, specify
from glmnet_bridge.tuning.compare_gaps import TOLERANCES, Gaps
from glmnet_bridge.tuning.compare_statsmodels import check_statsmodels_can, statsmodels_gap
from glmnet_bridge.tuning.optimality import residual
from glmnet_bridge.tuning.sweep import DEFAULT_ALPHAS, Sweep

# R's error falls only as the root of `thresh`, so on strongly correlated columns it needs the second.
THRESHOLDS = (1e-14, 1e-20)
# Ten times R's default. Passes cost nothing unless they are needed, but a stalled fit uses them all.
MOST_PASSES = 1_000_000
_FEWEST_POINTS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare_engines`.

    Attributes
    ----------
    agree : whether every alpha passed
    conclusion : the same as a sentence, which tells a disagreement from an R that did not converge
    table : a row for each alpha: the relative gaps, each engine's optimality residual and seconds,
        the `thresh` used, `agree`, and the `verdict` in words
    sweeps : each engine's sweep, by its name
    notes : what a reader must know, such as that an engine did not converge
    """

    table: pd.DataFrame
    sweeps: dict[str, Sweep]
    notes: tuple[str, ...] = ()

    @property
    def agree(self) -> bool:
        return bool(self.table["agree"].all())

    @property
    def conclusion(self) -> str:
        if self.agree:
            return "They agree."
        failed = self.table["verdict"][~self.table["agree"]]
        if failed.str.match("undecided.* they agree").all():
            return "Agreement is NOT shown, because R did not converge."
        return "They DO NOT agree."

    def __repr__(self) -> str:
        numbers = self.table.drop(columns=["agree", "verdict"]).set_index("alpha").astype(object).T
        return "\n".join(
            [self._title(), "", numbers.to_string(float_format="{:.2g}".format), "", *self._verdicts()]
        )

    def _repr_html_(self) -> str:
        return html_summary(self._title(), self.table.drop(columns=["agree", "verdict"]), *self._verdicts())

    def _title(self) -> str:
        names = [f"{name} ({sweep.engine_version})" for name, sweep in self.sweeps.items()]
        return "compare_engines: " + ", ".join(names + ["statsmodels"] * ("statsmodels_gap" in self.table))

    def _verdicts(self) -> list[str]:
        verdicts = [f"alpha {row.alpha:g}: {row.verdict}" for row in self.table.itertuples()]
        return [*verdicts, *self.notes, self.conclusion]


class _Run(NamedTuple):
    fit: CVFit
    seconds: float
    warnings: list[warnings.WarningMessage]

    @property
    def converged(self) -> bool:
        return not any("not converge" in str(warning.message) for warning in self.warnings)


def compare_engines(
    x: Any,
    y: Any = None,
    alphas: Sequence[float] = DEFAULT_ALPHAS,
    rule: str = "min",
    *,
    family: Any = "gaussian",
    statsmodels: bool = False,
    **options: Unpack[CVOptions],
) -> Comparison:
    """Run a sweep on both engines, on the same folds and at a tight tolerance, and measure the gaps.

    They agree if the paths have the same length and choices, the grids match to 1e-9, `cvm` and `cvsd`
    to 1e-5, and predictions and standardised coefficients to 1e-4. Where the optimum is not unique,
    the same objective stands in for the same coefficients.

    Parameters
    ----------
    statsmodels : also have statsmodels check the Python engine at three lambdas. R is then optional.
    x, y, alphas, rule, family, **options : as in `alpha_sweep`, without `engine` and `n_jobs`. Unless given,
        `thresh` is 1e-14 (1e-20 for an alpha that differs at that) and `maxit` a million.
    """
    refuse_unknown(options, CVOptions)
    if "engine" in options:
        raise InputError("compare_engines runs both engines. Leave out engine.")
    alphas, rule = checks.mixing_values("alphas", alphas), checks.one_of("rule", rule, RULES)
    spec = specify(x, y, family, options)
    if checks.flag("statsmodels", statsmodels):
        check_statsmodels_can(spec.problem)
    plan, (engines, notes) = plan_cv(spec, options), _engines(statsmodels)
    rows, fits = [], []
    with progress("Comparing", len(alphas)) as report:
        for alpha in alphas:
            for attempt in _attempts(spec, options):
                stall = _stall(engines["r"], attempt, alpha) if "r" in engines else None
                part = attempt if stall is None else _first_half(attempt, stall)
                runs = {name: _run(engine, part, alpha, plan) for name, engine in engines.items()}
                row = _judge(runs, part, statsmodels)
                if stall is not None:
                    row |= {"agree": False, "verdict": _undecided(part, stall, runs, row["verdict"])}
                if row["agree"] or stall is not None or not all(run.converged for run in runs.values()):
                    break
            rows.append(row)
            fits.append({name: run.fit for name, run in runs.items()})
            notes += [f"{name}, alpha {alpha:g}: {w.message}" for name in runs for w in runs[name].warnings]
            report(len(rows))
    sweeps = {name: Sweep({fit[name].alpha: fit[name] for fit in fits}, rule) for name in engines}
    return Comparison(pd.DataFrame(rows), sweeps, tuple(dict.fromkeys(notes)))


def _engines(r_is_optional: bool) -> tuple[dict[str, Engine], list[str]]:
    """The engines, with R already started so that its start is not timed, and notes."""
    engines = {name: get_engine(name) for name in ("r", "python")}
    try:
        return {engine.info.name: engine for engine in engines.values()}, []
    except EngineUnavailableError as error:
        if r_is_optional:
            return {"python": engines["python"]}, [f"R took no part. {error}"]
        raise EngineUnavailableError(
            f"{error} Without R, statsmodels=True (--statsmodels) still gives an independent check."
        ) from error


def _attempts(spec: Specification, options: CVOptions) -> list[Specification]:
    """The problem at each tolerance to try. What the user gave is kept."""
    stated = {**(options.get("control") or {}), **options}
    settings = spec.problem.settings
    maxit = settings.maxit if stated.get("maxit") else MOST_PASSES

    thresholds = [settings.thresh] if stated.get("thresh") else THRESHOLDS
    return [_with_settings(spec, thresh=thresh, maxit=maxit) for thresh in thresholds]


def _with_settings(spec: Specification, **changes: Any) -> Specification:
    prepare = spec.prepare
    in_fold = prepare and (lambda train: prepare(train).with_settings(**changes))
    return replace(spec, problem=spec.problem.with_settings(**changes), prepare=in_fold)


def _stall(engine: Engine, spec: Specification, alpha: float) -> Floats | None:
    """The lambdas reached, if the path on all rows uses up `maxit`. Each fold would then do so too."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        (path,) = engine.fit_paths(spec.problem.with_settings(relax=False), [alpha])
    stalled = any("within maxit" in str(warning.message) for warning in caught)
    return path.lambdas if stalled and len(path.lambdas) >= 2 * _FEWEST_POINTS else None


def _first_half(spec: Specification, lambdas: Floats) -> Specification:
    """Passes pile up at the end of a path, so its first half is quick."""
    half = lambdas[: len(lambdas) // 2].copy()
    if spec.problem.settings.lambdas is not None:
        return _with_settings(spec, lambdas=half)
    return _with_settings(spec, nlambda=len(half), lambda_min_ratio=float(half[-1] / half[0]))


def _undecided(spec: Specification, reached: Floats, runs: dict[str, _Run], verdict: str) -> str:
    return (
        f"undecided: r did not converge beyond lambda number {len(reached)} within "
        f"maxit={spec.problem.settings.maxit}. On the first {len(runs['python'].fit.lambdas)} they {verdict}"
    )


def _run(engine: Engine, spec: Specification, alpha: float, plan: CVPlan) -> _Run:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        start = time.perf_counter()
        (fit,) = cross_validate(spec, [alpha], plan, engine)
        return _Run(fit, time.perf_counter() - start, caught)


def _judge(runs: dict[str, _Run], spec: Specification, statsmodels: bool) -> dict[str, Any]:
    """One row of the table."""
    problem, ours = spec.problem, runs["python"].fit
    row: dict[str, Any] = {"alpha": ours.alpha, "thresh": problem.settings.thresh}
    faults, remark = [], ""
    if "r" in runs:
        gaps = Gaps.between(ours, runs["r"].fit, problem)
        row, faults = row | gaps._asdict(), gaps.faults(problem)
        if gaps.coef_gap > TOLERANCES["coef"]:
            remark = " in objective and predictions; the coefficients are not unique"
    if statsmodels:
        row["statsmodels_gap"] = statsmodels_gap(ours, problem)
        faults += [] if row["statsmodels_gap"] <= TOLERANCES["coef"] else ["statsmodels' coefficients"]
    for name, run in runs.items():
        residuals = residual(problem, ours.alpha, run.fit.glmnet_fit.path)
        row |= {f"residual_{name}": np.fmax.reduce(residuals), f"seconds_{name}": run.seconds}
    stalled = "".join(f"; {name} did not converge" for name, run in runs.items() if not run.converged)
    if faults and any("pmax" in str(warning.message) for run in runs.values() for warning in run.warnings):
        stalled += "; pmax ended a path, and R also counts predictors that enter only in passing"
    verdict = f"differ in {', '.join(faults)}" if faults else f"agree{remark}"
    return row | {"agree": not faults, "verdict": verdict + stalled}
