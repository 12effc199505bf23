"""The kinds of model that a file can hold."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from glmnet_bridge.models.cv_fit import Choice, CVFit
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.storage.fit_records import FitsRecord, ValidationRecord
from glmnet_bridge.storage.record import Codes, Count, Record, Share, if_known, require
from glmnet_bridge.study.model import StudyModel
from glmnet_bridge.tuning.candidates import Candidates
from glmnet_bridge.tuning.repeats import RepeatedSweep
from glmnet_bridge.tuning.sweep import Sweep


class FitRecord(Record):
    kind: Literal["fit"] = "fit"
    fits: FitsRecord

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls(fits=FitsRecord.of([fit]))

    def build(self) -> Fit:
        (fit,) = self.fits.build()
        return fit


class PointRecord(Record):
    """A point on a path; `position` counts its lambdas from 0."""

    alpha: Share | None
    position: Count
    gamma: Share

    @classmethod
    def of(cls, choice: Choice) -> Self:
        return cls(alpha=if_known(choice.alpha), position=choice.position, gamma=choice.gamma)

    def confirm(self, choice: Choice) -> None:
        """A choice is worked out again from the curves, and must never move."""
        require(self == self.of(choice), "the selected model is not the one that its curves select")

    def index(self, candidates: Candidates) -> int:
        same = (candidates.alpha == self.alpha) & (candidates.gamma == self.gamma)
        return int(np.flatnonzero(same & (candidates.position == self.position))[0])


class CVRecord(Record):
    kind: Literal["cv_fit"] = "cv_fit"
    lambda_min: PointRecord
    lambda_1se: PointRecord
    fits: FitsRecord
    validation: ValidationRecord

    @classmethod
    def of(cls, fit: CVFit) -> Self:
        return cls(
            lambda_min=PointRecord.of(fit.choice("min")),
            lambda_1se=PointRecord.of(fit.choice("1se")),
            fits=FitsRecord.of([fit.glmnet_fit]),
            validation=ValidationRecord.of([fit]),
        )

    def build(self) -> CVFit:
        (fit,) = self.validation.build(self.fits.build())
        self.lambda_min.confirm(fit.choice("min"))
        self.lambda_1se.confirm(fit.choice("1se"))
        return fit


class RepeatsRecord(Record):
    winners: Annotated[list[PointRecord], Field(min_length=1)]
    foldids: Codes


class SweepRecord(Record):
    kind: Literal["sweep"] = "sweep"
    rule: Literal["min", "1se"]
    selected: PointRecord
    fits: FitsRecord
    validation: ValidationRecord
    repeats: RepeatsRecord | None

    @classmethod
    def of(cls, sweep: Sweep) -> Self:
        fits, repeats = list(sweep.fits.values()), None
        if isinstance(sweep, RepeatedSweep):
            winners = [PointRecord.of(sweep.candidates[index]) for index in sweep.winners]
            repeats = RepeatsRecord(winners=winners, foldids=Codes.of(sweep.foldids))
        rule: Any = sweep.rule
        return cls(
            rule=rule,
            selected=PointRecord.of(sweep.best),
            fits=FitsRecord.of([fit.glmnet_fit for fit in fits]),
            validation=ValidationRecord.of(fits),
            repeats=repeats,
        )

    def build(self) -> Sweep:
        sweep = Sweep({fit.alpha: fit for fit in self.validation.build(self.fits.build())}, self.rule)
        if self.repeats:
            winners = np.array([winner.index(sweep.candidates) for winner in self.repeats.winners])
            sweep = RepeatedSweep(
                sweep.fits, self.rule, winners=winners, foldids=self.repeats.foldids.build()
            )
        self.selected.confirm(sweep.best)
        return sweep


class StudyModelRecord(Record):
    kind: Literal["study_model"] = "study_model"
    selected_lambda: float
    gamma: Share
    exposure: str | None
    fits: FitsRecord

    @classmethod
    def of(cls, model: StudyModel) -> Self:
        fits = FitsRecord.of([model.fit])
        return cls(selected_lambda=model.lambda_, gamma=model.gamma, exposure=model.exposure, fits=fits)

    def build(self) -> StudyModel:
        (fit,) = self.fits.build()
        require(self.fits.predictors.kind == "prepared", "the preparation is absent")
        fit.coefficients_at(self.selected_lambda, gamma=self.gamma)
        return StudyModel(fit, self.selected_lambda, self.gamma, self.exposure)


class Contents(Record):
    model: Annotated[FitRecord | CVRecord | SweepRecord | StudyModelRecord, Field(discriminator="kind")]

    @classmethod
    def of(cls, model: object) -> Self:
        if isinstance(model, Fit):
            return cls(model=FitRecord.of(model))
        if isinstance(model, CVFit):
            return cls(model=CVRecord.of(model))
        if isinstance(model, Sweep):
            return cls(model=SweepRecord.of(model))
        chosen = getattr(model, "model", model)
        if isinstance(chosen, StudyModel):
            return cls(model=StudyModelRecord.of(chosen))
        raise ValueError("only a fit, a cross-validated fit, a sweep or a tuned study can be saved")
