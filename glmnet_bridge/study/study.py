"""`Study`: state the target, audit, tune on development rows, and assess once."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.core.choice import RULES
from glmnet_bridge.core.display import html_summary
from glmnet_bridge.core.errors import InputError, LeakageError, listing, suggestion
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.data.columns import as_frame
from glmnet_bridge.models.options import CVOptions, refuse_unknown
from glmnet_bridge.models.specification import Specification
from glmnet_bridge.study.assessment import Assessment, baseline_predictor
from glmnet_bridge.study.dataset import Dataset
from glmnet_bridge.study.findings import Audit
from glmnet_bridge.study.holdout import Candidate, Holdout, last_assessment
from glmnet_bridge.study.leaks.auditor import Auditor
from glmnet_bridge.study.ledger.store import Use, ledger_path, read_entries
from glmnet_bridge.study.metrics import metric_names
from glmnet_bridge.study.model import StudyModel
from glmnet_bridge.study.predictors import Relearning
from glmnet_bridge.study.preparation import Prepare
from glmnet_bridge.study.roles import Roles
from glmnet_bridge.study.split import Split
from glmnet_bridge.study.target import Target
from glmnet_bridge.tuning.nested import NestedCV, run_nested
from glmnet_bridge.tuning.repeats import run_repeats
from glmnet_bridge.tuning.resampling import MOST_REPEATS
from glmnet_bridge.tuning.stability import Stability, run_stability
from glmnet_bridge.tuning.sweep import DEFAULT_ALPHAS, Sweep, run_sweep

# Where a study states what `cv_glmnet` takes as an argument.
_STATED = {
    **dict.fromkeys(("data", "rule", "metric", "repeats", "formula"), "Study"),
    **dict.fromkeys(("family", "weights", "event"), "Target"),
    **dict.fromkeys(("foldid", "nfolds", "folds", "seed"), "Split"),
    "offset": "Target, as exposure",
    "type_measure": "Study, as metric",
}


class Study:
    """The guarded workflow. What it is given is fixed; to change any of it, make another study.

    Parameters
    ----------
    data : a pandas or polars frame, which is copied
    target : a `Target`
    known : the columns whose values exist at the moment of prediction. Only these become predictors.
    later : the columns that are recorded afterwards. Columns in neither list are left out too.
    id : a column that names each row's unit. If it repeats, the split must be grouped.
    split : a `Split`; by default 20% test rows at random, and 5 folds
    rule : "min" or "1se", as in `alpha_sweep`
    metric : what tuning compares: "rmse" for gaussian and "deviance" for the rest, or another
        `type_measure`. "rmse" is the root of the mean of one held-out squared error for each row.
    repeats : above 1, the rule is applied to that many shuffles of the folds, as in `repeated_sweep`
    formula : terms made of known columns, as in "~ age + log(cost) + age:region"
    prepare : a `Prepare`; by default missing values are filled in and marked
    recorded : for a known column, the column of dates on which its values were recorded
    waive : for a column, the reason to use it although the audit blocks it
    baseline : a constant prediction to compare with, in place of the null model; with exposure, a rate
    ledger : the ledger's file, in place of GLMNET_BRIDGE_LEDGER or the user's own

    Attributes
    ----------
    sweep, model : the result of `tune` and the model that it selected; None until then
    """

    def __init__(
        self,
        data: Any,
        target: Target,
        known: Sequence[str] = (),
        later: Sequence[str] = (),
        *,
        id: str | None = None,
        split: Split | None = None,
        rule: str = "min",
        metric: str | None = None,
        repeats: int = 1,
        formula: str | None = None,
        prepare: Prepare | None = None,
        recorded: Mapping[str, str] | None = None,
        waive: Mapping[str, str] | None = None,
        baseline: Any = None,
        ledger: str | os.PathLike[str] | None = None,
    ) -> None:
        self.target: Target = _instance("target", target, Target)
        self.split: Split = _instance("split", Split() if split is None else split, Split)
        self.prepare: Prepare = _instance("prepare", Prepare() if prepare is None else prepare, Prepare)
        self.rule, self.metric = checks.one_of("rule", rule, RULES), _read_metric(target, metric)
        self.repeats = checks.whole_number("repeats", repeats, 1, MOST_REPEATS)
        self.id, self.formula, self.baseline, self.ledger = id, formula, baseline, ledger_path(ledger)
        frame = _read_frame(data)
        dates = _instance("recorded", recorded or {}, Mapping)
        roles = Roles.read(frame.columns, target, self.split, known, later, id, dates, formula)
        self.known, self.later, self.undeclared = roles.known, roles.later, roles.having("undeclared")
        self._data = Dataset(frame, target, self.split, roles, self.prepare)
        if baseline is not None:
            baseline_predictor(self._data.outcomes, self._data.outcomes, baseline)
        self._auditor, self._sweep = Auditor(self._data), cast(Sweep | None, None)
        self._options: dict[str, Any] = {}
        self._waivers: dict[str, str] = {}
        self._assessment: Assessment | None = None
        for column, reason in _instance("waive", waive or {}, Mapping).items():
            self.waive(column, reason)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and "_data" in vars(self):
            raise AttributeError(f"A study's {name} is fixed before tuning. Make a new Study to change it.")
        super().__setattr__(name, value)

    def audit(self) -> Audit:
        """Look for leaks. It reads no test outcome, and can't show that there is none."""
        return self._auditor.audit(self._waivers)

    def waive(self, column: str, reason: str) -> None:
        """Let tuning go on despite a column's blocking findings. The audit and report show the reason."""
        checks.one_of("The waived column", column, self._data.roles.of)
        self._waivers[column] = _read_reason(f"The waiver for {column!r}", reason)

    def tune(
        self,
        /,
        alphas: Sequence[float] = DEFAULT_ALPHAS,
        *,
        n_jobs: int | None = None,
        **options: Unpack[CVOptions],
    ) -> Sweep:
        """Cross-validate each alpha on the development rows' folds, and select a model by the study's rule.

        `options` are those of `cv_glmnet`, such as `engine`, `relax` or `penalty_factor`, less those that
        the study states. It raises `LeakageError` while the audit blocks.
        """
        spec, settings = self._tuning(options, None if self.repeats > 1 else self._data.folds)
        if self.repeats > 1:
            sweep: Sweep = run_repeats(
                spec, alphas, self.rule, settings, self._data.draw_folds, self.repeats, n_jobs
            )
        else:
            sweep = run_sweep(spec, alphas, self.rule, {**settings, "foldid": self._data.folds}, n_jobs)
        self._sweep, self._options, self._assessment = sweep, dict(options), None
        return sweep

    def nested_cv(
        self,
        alphas: Sequence[float] = DEFAULT_ALPHAS,
        *,
        n_jobs: int | None = None,
        **options: Unpack[CVOptions],
    ) -> NestedCV:
        """The error of the whole of `tune`, from development rows alone. The outer folds are the study's."""
        spec, settings = self._tuning(options)
        return run_nested(spec, alphas, self.rule, settings, self._data.draw_folds, self.repeats, n_jobs)

    def selection_stability(
        self,
        alphas: Sequence[float] = (1.0,),
        *,
        repeats: int | None = None,
        n_jobs: int | None = None,
        **options: Unpack[CVOptions],
    ) -> Stability:
        """How often each predictor is chosen: over 10 shuffles of the folds, or once if they are fixed."""
        spec, settings = self._tuning(options)
        if repeats is None:
            repeats = 1 if self.split.time or self.split.has_own_folds else 10
        encoder_on = spec.prepare.encoder if isinstance(spec.prepare, Relearning) else None
        draw = self._data.draw_folds
        return run_stability(spec, alphas, self.rule, settings, draw, repeats, n_jobs, encoder_on)

    def assess(self, new_data: Any = None, *, reuse: str | None = None) -> Assessment:
        """Score the selected model on the test rows, once. The ledger records it before it is returned.

        The same model again gets the recorded result; any other raises `HoldoutError`.

        Parameters
        ----------
        new_data : fresh rows with their outcomes, to score in place of the test rows
        reuse : a reason to score spent rows again. The result is marked as not independent.
        """
        candidate = self._candidate()
        reuse = None if reuse is None else _read_reason("reuse", reuse)
        if new_data is not None:
            holdout = Holdout.of_new_rows(self._data, self.ledger, new_data, list(self._waivers))
        elif (own := self._holdout) is not None:
            holdout = own
        else:
            raise InputError("The study holds out no test rows. Pass new_data, or use nested_cv.")
        self._assessment = holdout.assess(candidate, reuse)
        return self._assessment

    def predict(self, data: Any, type: str = "response") -> Any:
        """The selected model's predictions for a frame that holds the predictors and any exposure."""
        return self._candidate().model.predict(data, type)

    def coef(self) -> Any:
        """The selected model's coefficients."""
        return self._candidate().model.coef()

    def specification(self) -> Specification:
        """The development rows as the last `tune` saw them."""
        return self._tuning(self._options)[0]

    def restore(self, sweep: Sweep, options: Mapping[str, Any]) -> None:
        """Take up this study's own sweep, which `tune(**options)` made in an earlier process."""
        self._refuse_leaks()
        if sweep.fold_hash != self._data.folds.hash or sweep.rule != self.rule:
            raise InputError("That sweep was not made by this study: its folds or rule differ. Tune again.")
        self._sweep, self._options, self._assessment = sweep, dict(options), None

    @property
    def development(self) -> pd.DataFrame:
        """A copy of the development rows, with the user's index."""
        return self._data.development.copy()

    @property
    def test_index(self) -> pd.Index:
        """The index labels of the test rows."""
        return self._data.frame.index[self._data.partition.test]

    @property
    def foldid(self) -> Ints:
        """The fold, from 1, that scores each development row; 0 if forward folds only train on it."""
        return self._data.folds.foldid.copy()

    @property
    def columns(self) -> pd.DataFrame:
        """Every column, whether it is a predictor, and why."""
        return self._data.roles.table(self._data.predictors.gaps, self._waivers)

    @property
    def row_counts(self) -> pd.DataFrame:
        return self._data.row_counts

    @property
    def overlap(self) -> pd.DataFrame:
        """What the two sides of the split have in common."""
        rows = [(check, found, finding is None) for check, found, finding in self._auditor.overlaps]
        return pd.DataFrame(rows, columns=["check", "found", "passed"])

    @property
    def hashes(self) -> dict[str, str]:
        return dict(self._data.hashes)

    @property
    def waivers(self) -> dict[str, str]:
        return dict(self._waivers)

    @property
    def options(self) -> dict[str, Any]:
        """The options of the last `tune`."""
        return dict(self._options)

    @property
    def sweep(self) -> Sweep | None:
        return self._sweep

    @property
    def model(self) -> StudyModel | None:
        return None if self._sweep is None else self._candidate().model

    @property
    def assessment(self) -> Assessment | None:
        """The selected model's last assessment, here or in an earlier process, or None. It spends nothing."""
        if self._assessment is None and self._sweep is not None:
            return last_assessment(self._data, self.ledger, self._holdout, self._candidate())
        return self._assessment

    @property
    def uses(self) -> list[Use]:
        """Each assessment in the ledger whose data hold any of this study's test rows."""
        return [] if self._holdout is None else self._holdout.uses_among(read_entries(self.ledger))

    def __repr__(self) -> str:
        return "\n".join(self._summary())

    def _repr_html_(self) -> str:
        return html_summary(*self._summary())

    def _summary(self) -> list[str]:
        counts = "; ".join(f"{rows:,} {step}" for step, rows in self.row_counts.itertuples(index=False))
        predictors, repeats = self._data.predictors, f" over {self.repeats} repeats" * (self.repeats > 1)
        filled = [name for name, gaps in predictors.gaps.items() if gaps]
        named = {"Predictors": predictors.gaps, "Filled in within each fold": filled}
        named |= {"Left out, recorded later": self.later, "Left out, not declared": self.undeclared}
        return [
            f"Study of {self.target} ({self.target.model_family})",
            f"{self.split.describe()} {len(self._data.folds)} folds; "
            f"rule {self.rule!r}{repeats} on {self.metric}.",
            f"Rows: {counts}.",
            *(f"{title}: {listing(names)}." for title, names in named.items() if names),
        ]

    @cached_property
    def _holdout(self) -> Holdout | None:
        return Holdout.of_study(self._data, self.ledger) if len(self._data.partition.test) else None

    def _refuse_leaks(self) -> None:
        if blocking := self._auditor.blocking(self._waivers):
            raise LeakageError("\n".join(["The audit blocks tuning.", *map(str, blocking)]))

    def _tuning(
        self, options: Mapping[str, Any], folds: Folds | None = None
    ) -> tuple[Specification, CVOptions]:
        for name in options.keys() & _STATED.keys():
            raise InputError(
                f"A study fixes {name} before tuning, for every candidate. Set it in {_STATED[name]}."
            )
        refuse_unknown(options, CVOptions)
        self._refuse_leaks()
        data, target = self._data, self.target
        stated = {"offset": data.outcomes.offset, "event": target.event_label, "seed": self.split.seed}
        stated["weights"] = None if target.weights is None else data.development[target.weights]
        stated["type_measure"] = "mse" if self.metric == "rmse" else self.metric
        if data.roles.formula is not None and not data.roles.formula.intercept:
            stated["intercept"] = False
        settings = {**options, **stated}
        spec = data.predictors.specify(target.response(data.development), target.family, settings, folds)
        return spec, cast(CVOptions, settings)

    def _candidate(self) -> Candidate:
        if (sweep := self._sweep) is None:
            raise InputError("The study has no model yet. Call tune() first.")
        fit, best = sweep.best_fit.glmnet_fit, sweep.best
        procedure = {
            "choice": [best.alpha, f"{best.lambda_:.5g}", best.gamma],
            "search": [
                sorted(sweep.fits),
                self.rule,
                self.metric,
                self.repeats,
                sweep.fold_hash,
                sweep.engine,
            ],
            "model": [str(fit.family), sorted(self._data.roles.predictors), self.target.weights],
            "baseline": None if self.baseline is None else np.asarray(self.baseline, dtype=float).tolist(),
        }
        model = StudyModel(fit, best.lambda_, best.gamma, self.target.exposure)
        return Candidate(
            model, procedure, tuple(dict.fromkeys([self.metric, *metric_names(fit.family)])), self.baseline
        )


def _instance(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}; got {value!r}.")
    return value


def _read_frame(data: Any) -> pd.DataFrame:
    if not hasattr(data, "columns"):
        raise InputError(f"A study needs a pandas or polars frame; got {type(data).__name__}.")
    frame = as_frame(data)
    if frame.columns.has_duplicates:
        raise InputError(
            f"The data repeat the column {listing(frame.columns[frame.columns.duplicated()])}. Rename one."
        )
    return frame


def _read_metric(target: Target, metric: str | None) -> str:
    family = target.model_family
    by_key = {name.lower(): name for name in family.measures}
    if metric is not None and str(metric).lower() not in by_key:
        raise InputError(f"Family {family} has no metric {metric!r}. {suggestion(metric, family.measures)}")
    return metric_names(family)[0] if metric is None else by_key[metric.lower()]


def _read_reason(name: str, reason: Any) -> str:
    if not isinstance(reason, str) or not reason.strip():
        raise InputError(f"{name} needs a reason in words, which goes on record; got {reason!r}.")
    return reason.strip()
