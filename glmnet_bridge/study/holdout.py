"""Scoring a model on test rows once: the ledger has the result before anyone sees it."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.errors import HoldoutError, InputError, LeakageError
from glmnet_bridge.data.columns import as_frame, named_columns
from glmnet_bridge.study.assessment import Assessment, baseline_predictor, measure
from glmnet_bridge.study.dataset import Dataset
from glmnet_bridge.study.leaks.layout import timing
from glmnet_bridge.study.ledger.fingerprint import Fingerprint, Sample
from glmnet_bridge.study.ledger.hashing import digest
from glmnet_bridge.study.ledger.recognition import is_spent
from glmnet_bridge.study.ledger.store import Use, open_ledger, read_entries
from glmnet_bridge.study.model import StudyModel
from glmnet_bridge.study.partition import group_codes
from glmnet_bridge.study.predictors import check_predictors
from glmnet_bridge.study.times import read_times

# Predictions this close, against their spread, are one model on another day or from another file format.
_SAME_MODEL = 1e-4
_WAYS_ON = (
    "Keep the model that was assessed, assess this one on fresh rows with assess(new_data) or --new-data, "
    "or give a reason with assess(reuse='...') or --reuse, which marks the result as not independent."
)


@dataclass(frozen=True)
class Candidate:
    """A tuned model and what is declared of it. `procedure` holds plain values that identify the tuning."""

    model: StudyModel
    procedure: dict[str, Any]
    metrics: tuple[str, ...]
    baseline: Any

    @property
    def fitted(self) -> str:
        """Equal for equal coefficients from the same procedure."""
        return _hash(self.procedure, np.sort(np.asarray(self.model.coef(), np.float32), axis=None).tolist())


@dataclass(frozen=True)
class Holdout:
    """Rows to score: a study's test rows, or new ones. `is_development` if some shaped the model."""

    data: Dataset
    sample: Sample
    ledger: Path
    notes: tuple[str, ...] = ()
    is_development: bool = False

    @classmethod
    def of_study(cls, data: Dataset, ledger: Path) -> "Holdout":
        parts = {"development": data.partition.development, "test": data.partition.test}
        return cls(data, _sample(data, data.frame, parts), ledger)

    @classmethod
    def of_new_rows(cls, data: Dataset, ledger: Path, new_data: Any, waived: Sequence[str]) -> "Holdout":
        roles, given = data.roles, as_frame(new_data)
        dates = [*roles.recorded.values(), roles.prediction_date] if roles.recorded else []
        needed = [
            *roles.predictors,
            *roles.having("outcome", "exposure", "weights", "start", "strata"),
            *dates,
        ]
        named_columns(given, list(dict.fromkeys(filter(None, [*needed, data.split.group]))))
        frame = given.loc[:, ~given.columns.duplicated()].take(data.target.complete_rows(given))
        if not len(frame):
            raise InputError("new_data has no row with an outcome. Give the rows to assess.")
        check_predictors(frame[list(roles.predictors)], data.predictors.prepare)
        for finding in timing(frame, roles):
            if finding.blocks and finding.columns[0] not in waived:
                raise LeakageError(f"In new_data, {finding.message}")
        sample, lost = _sample(data, frame, {}), len(given) - len(frame)
        notes = [f"{lost:,} new row(s) lack the outcome and are left out."] if lost else []
        is_development = is_spent(sample, _sample(data, data.development, {}).fingerprint)
        return cls(data, sample, ledger, (*notes, *_departures(data, frame)), is_development)

    @property
    def is_new(self) -> bool:
        return self.sample.frame is not self.data.frame

    @cached_property
    def rows(self) -> pd.DataFrame:
        return self.sample.frame[self.sample.tested]

    def assess(self, candidate: Candidate, reuse: str | None) -> Assessment:
        trial, entries = _Trial(self, candidate), read_entries(self.ledger)
        if use := self._earlier(trial, self.uses_among(entries), reuse):
            return trial.assessment(use, recorded=True)
        use, fingerprint = replace(trial.score(), reuse=reuse), self.sample.fingerprint
        # The slow work is done, so the lock is short; but another process may have come first meanwhile.
        with open_ledger(self.ledger, write=True) as ledger:
            since = islice(ledger.entries(), len(entries), None)
            if earlier := self._earlier(trial, self.uses_among(since), reuse):
                return trial.assessment(earlier, recorded=True)
            ledger.add(use, fingerprint)
        return trial.assessment(use, recorded=False)

    def uses_among(self, entries: Iterable[tuple[Use, Fingerprint]]) -> list[Use]:
        """The assessments of data that hold any of these rows."""
        return [use for use, fingerprint in entries if is_spent(self.sample, fingerprint)]

    def _earlier(self, trial: "_Trial", uses: list[Use], reuse: str | None) -> Use | None:
        """This model's own earlier use. Any other use is a refusal, unless there is a reason."""
        if (own := trial.among(uses)) or reuse is not None:
            return own
        if uses:
            raise HoldoutError(
                f"These test rows are spent: at {uses[0].at} their data were used to assess {uses[0].model} "
                f"(ledger {self.ledger}). A second look would make the test part of the tuning. {_WAYS_ON}"
            )
        if self.is_development:
            raise HoldoutError(
                "new_data holds development rows, to which the model was fitted, so its score would be "
                "training error. Pass only fresh rows."
            )
        return None


def last_assessment(
    data: Dataset, ledger: Path, own: Holdout | None, candidate: Candidate
) -> Assessment | None:
    """The candidate's latest assessment, of the study's `own` test rows or of new ones. Nothing is spent."""
    fitted, entries = candidate.fitted, read_entries(ledger)
    spent = own.uses_among(entries) if own else []
    trial = _Trial(own, candidate) if own and spent else None
    tested = trial and trial.among(spent)
    for use, _ in reversed(entries):
        if trial and use is tested:
            return trial.assessment(use, recorded=True)
        if use.fitted == fitted:
            return _without_rows(use, data, candidate, recorded=True)
    return None


class _Trial:
    """One candidate's predictions for one set of test rows."""

    def __init__(self, holdout: Holdout, candidate: Candidate) -> None:
        self.holdout, self.candidate, data = holdout, candidate, holdout.data
        fit = candidate.model.fit
        self.outcomes = data.target.read(holdout.rows, fit.labels)._replace(family=fit.family)
        self.eta = candidate.model.linear_predictor(holdout.rows)
        if lacking := int((~np.isfinite(self.eta)).any(axis=(0, 1)).sum()):
            raise InputError(
                f"The model gives no prediction for {lacking:,} test row(s): a formula or transformer can't "
                "be computed there, as with the log of 0. Nothing was spent; correct the model or the rows."
            )
        outcome = holdout.sample.outcome[holdout.sample.tested]
        self.procedure = _hash(candidate.procedure, digest(outcome))
        self.sketch = _sketch(self.eta[0], outcome / 2.0**64 - 0.5)

    def among(self, uses: Sequence[Use]) -> Use | None:
        tolerance = _SAME_MODEL * self.sketch[0] + 1e-9 * np.abs(self.sketch).max()
        same = (use for use in uses if use.procedure == self.procedure)
        return next((use for use in same if np.allclose(use.sketch, self.sketch, 0, tolerance)), None)

    def score(self) -> Use:
        data, rows, candidate = self.holdout.data, self.holdout.rows, self.candidate
        units = np.arange(len(rows)) if data.split.group is None else group_codes(rows, data.split.group)
        eta = np.concatenate([self.eta, baseline_predictor(data.outcomes, self.outcomes, candidate.baseline)])
        numbers = measure(self.outcomes, eta, candidate.metrics, units, data.split.seed)
        predictors = len(data.roles.predictors)
        model = f"{self.holdout.sample.outcome_name} on {predictors:,} predictor(s): {candidate.model!r}"
        now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
        notes = [*self.holdout.notes, *candidate.model.encoder.notes_on_new_levels(rows)]
        fitted = candidate.fitted if self.holdout.is_new else ""
        return Use(now, model, None, self.procedure, self.sketch, numbers, fitted, len(rows), notes)

    def assessment(self, use: Use, *, recorded: bool) -> Assessment:
        family, y, weights, offset, _ = self.outcomes
        predicted = family.mean(self.eta)[0].T
        return replace(
            _without_rows(use, self.holdout.data, self.candidate, recorded=recorded),
            observed=y[:, 0] if y.shape[1] == 1 else y,
            predicted=predicted if family.multivariate else predicted[:, 0],
            weights=weights,
            exposure=None if offset is None else np.exp(offset[:, 0]),
        )


def _without_rows(use: Use, data: Dataset, candidate: Candidate, *, recorded: bool) -> Assessment:
    constant, numbers, fit = candidate.baseline, use.numbers, candidate.model.fit
    per_unit = "" if data.target.exposure is None else " for each unit of exposure"
    null = "the null model of the development rows"
    return Assessment(
        metrics=dict(numbers["metrics"]),
        baseline=dict(numbers["baseline"]),
        intervals=_pairs(numbers["intervals"]),
        difference_intervals=_pairs(numbers["difference_intervals"]),
        reuse=use.reuse,
        assessed_at=use.at,
        recorded=recorded,
        model=use.model,
        baseline_name=null if constant is None else f"the constant {constant}{per_unit}",
        resampled="rows" if data.split.group is None else "groups",
        notes=tuple(use.notes),
        family=fit.family,
        labels=fit.labels,
        rows=use.rows,
    )


def _hash(*stated: Any) -> str:
    return hashlib.sha256(json.dumps(stated, sort_keys=True, default=str).encode()).hexdigest()


def _sample(data: Dataset, frame: pd.DataFrame, parts: dict[str, Ints]) -> Sample:
    # An id that repeats names a unit, and with the time it names a row.
    ids = [name for name in (data.roles.id, data.split.time) if name and name in frame.columns]
    ids = [] if data.roles.id not in ids else ids[:1] if data.frame[data.roles.id].is_unique else ids
    return Sample(frame, data.target.outcome_columns, data.roles.predictors, ids, parts)


def _departures(data: Dataset, frame: pd.DataFrame) -> list[str]:
    """How new rows differ from what the split stands for."""
    group, time, notes = data.split.group, data.split.time, []
    if group is not None and (seen := frame[group].isin(data.development[group]).sum()):
        notes.append(f"{seen:,} new row(s) belong to groups that are also in the development rows.")
    if (
        time in frame.columns
        and not data.structure.before(np.nanmin(read_times(frame[time]).to_numpy())).all()
    ):
        notes.append("Not all new rows come after the development rows and their gap.")
    return notes


def _sketch(eta: Floats, outcome: Floats) -> list[float]:
    """The spread first. No moment depends on the order of the rows."""
    centred = eta - eta.mean(axis=1, keepdims=True)
    moments = (eta.mean(axis=1), np.abs(centred).mean(axis=1), centred @ outcome / np.sqrt(len(outcome)))
    return [float(centred.std()), *np.concatenate(moments).tolist()]


def _pairs(intervals: dict[str, Any]) -> dict[str, tuple[float, float]]:
    return {name: (low, high) for name, (low, high) in intervals.items()}
