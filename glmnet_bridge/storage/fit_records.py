"""The stored form of paths and their cross-validation."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.measures import resolve_measure
from glmnet_bridge.core.results import Curve, Path
from glmnet_bridge.data.design import MOST_CELLS, Design
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.options import read_family
from glmnet_bridge.storage.encoder_records import EncoderRecord, encoder_record
from glmnet_bridge.storage.record import (
    Codes,
    Count,
    Label,
    Record,
    Scores,
    Share,
    floats,
    if_known,
    require,
    scores,
)


class PathRecord(Record):
    """`coefficients` is (classes or responses, used, lambdas).

    `used` lists the coded columns that ever enter the model, from 1; 0 is the intercept.
    """

    lambdas: Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=1)]
    used: Annotated[list[Count], Field(min_length=1)]
    coefficients: list[list[list[float]]]
    dev_ratio: Scores
    nulldev: float
    passes: Count

    @classmethod
    def of(cls, path: Path) -> Self:
        used = np.union1d(0, np.flatnonzero(path.coefs.any(axis=(0, 2))))
        return cls(
            lambdas=path.lambdas.tolist(),
            used=used.tolist(),
            coefficients=path.coefs[:, used].tolist(),
            dev_ratio=scores(path.dev_ratio),
            nulldev=float(path.nulldev),
            passes=int(path.passes),
        )

    def build(self, outputs: int, width: int, relaxed: Path | None = None) -> Path:
        lambdas = np.array(self.lambdas)
        require((np.diff(lambdas) <= 0).all(), "the lambdas don't fall")
        require(relaxed is None or len(relaxed.lambdas) == len(lambdas), "the relaxed path has other lambdas")
        require(outputs * width * len(lambdas) <= MOST_CELLS, "the path is too large")
        coefs = np.zeros((outputs, 1 + width, len(lambdas)))
        coefs[:, self.used] = floats(self.coefficients, outputs, len(self.used), len(lambdas))
        return Path(lambdas, coefs, floats(self.dev_ratio, len(lambdas)), self.nulldev, self.passes, relaxed)


class AlphaRecord(Record):
    alpha: Share | None
    starts_at_null: bool
    path: PathRecord
    relaxed: PathRecord | None

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls(
            alpha=if_known(fit.alpha),
            starts_at_null=bool(fit.starts_at_null),
            path=PathRecord.of(fit.path),
            relaxed=PathRecord.of(fit.path.relaxed) if fit.path.relaxed else None,
        )


class FitsRecord(Record):
    """A path for each alpha, and all that they share. The family is in the words of `glmnet`'s arguments."""

    family: str
    type_multinomial: str
    standardize_response: bool
    cox_ties: str
    labels: list[Label]
    has_offset: bool
    rows: Count
    engine: str
    engine_version: str
    predictors: EncoderRecord
    alphas: Annotated[list[AlphaRecord], Field(min_length=1)]

    @classmethod
    def of(cls, fits: Sequence[Fit]) -> Self:
        first = fits[0]
        shared = [(fit.family, fit.encoder, fit.labels, fit.has_offset) for fit in fits]
        require(shared.count(shared[0]) == len(fits), "its fits differ in family or predictors")
        return cls(
            family=str(first.family),
            type_multinomial="grouped" if first.family.grouped and first.family.has_classes else "ungrouped",
            standardize_response=getattr(first.family, "standardize_response", False),
            cox_ties=getattr(first.family, "ties", "breslow"),
            labels=list(first.labels),
            has_offset=first.has_offset,
            rows=int(first.nobs),
            engine=first.engine,
            engine_version=first.engine_version,
            predictors=encoder_record(first.encoder),
            alphas=[AlphaRecord.of(fit) for fit in fits],
        )

    def build(self) -> list[Fit]:
        family, encoder, labels = read_family(self.family, dict(self)), self.predictors.build(), self.labels
        fitting = len(labels) >= 2 if family.multivariate else len(labels) == 2 * family.has_classes
        require(fitting and len(set(labels)) == len(labels), "the labels don't suit the family")
        unnamed = encoder.columns if isinstance(encoder, Design) else None
        shape = (
            len(labels) if family.multivariate else 1,
            unnamed if isinstance(unnamed, int) else len(encoder.names),
        )
        return [
            Fit(
                path=item.path.build(*shape, item.relaxed.build(*shape) if item.relaxed else None),
                family=family,
                alpha=np.nan if item.alpha is None else item.alpha,
                encoder=encoder,
                labels=tuple(labels),
                has_offset=self.has_offset,
                nobs=self.rows,
                engine=self.engine,
                engine_version=self.engine_version,
                starts_at_null=item.starts_at_null,
            )
            for item in self.alphas
        ]


class CurveRecord(Record):
    cvm: Scores
    cvsd: Scores
    fold_losses: list[Scores]
    fold_weights: Scores

    @classmethod
    def of(cls, curve: Curve) -> Self:
        return cls(
            cvm=scores(curve.cvm),
            cvsd=scores(curve.cvsd),
            fold_losses=scores(curve.fold_losses),
            fold_weights=scores(curve.fold_weights),
        )

    def build(self, folds: int, points: int) -> Curve:
        return Curve(
            cvm=floats(self.cvm, points),
            cvsd=floats(self.cvsd, points),
            fold_losses=floats(self.fold_losses, folds, points),
            fold_weights=floats(self.fold_weights, folds),
        )


class FoldsRecord(Record):
    """Each row's group, and for each fold the groups that it trains on and is scored on.

    Rows from Dask are not listed; `digest` is then the folds' hash.
    """

    group: Codes
    train: Codes
    test: Codes
    seed: int | None
    digest: str | None

    @classmethod
    def of(cls, folds: Folds) -> Self:
        seed = None if folds.seed is None else int(folds.seed)
        return cls(
            group=Codes.of(folds.group),
            train=Codes.of(folds.train),
            test=Codes.of(folds.test),
            seed=seed,
            digest=folds.digest,
        )

    def build(self) -> Folds:
        group, train, test = self.group.build(), self.train.build() > 0, self.test.build() > 0
        agree = group.ndim == 1 and train.ndim == 2 and train.shape == test.shape
        require(agree and len(train) and group.max(initial=0) < train.shape[1], "the folds are inconsistent")
        return Folds(group, train, test, tuple(range(1, len(train) + 1)), self.seed, self.digest)


class ValidationRecord(Record):
    """`curves` has, for each alpha, the plain curve and then one for each of `gammas`."""

    measure: str
    alignment: Literal["lambda", "fraction"]
    grouped: bool
    gammas: list[Share]
    folds: FoldsRecord
    curves: list[list[CurveRecord]]

    @classmethod
    def of(cls, fits: Sequence[CVFit]) -> Self:
        plan, gammas = fits[0].plan, list(fits[0].relaxed)
        alignment: Any = plan.alignment
        return cls(
            measure=plan.measure,
            alignment=alignment,
            grouped=plan.grouped,
            gammas=[float(gamma) for gamma in gammas],
            folds=FoldsRecord.of(plan.folds),
            curves=[
                [CurveRecord.of(c) for c in (fit.curve, *(fit.relaxed[g] for g in gammas))] for fit in fits
            ],
        )

    def build(self, fits: Sequence[Fit]) -> list[CVFit]:
        folds, measure = self.folds.build(), resolve_measure(fits[0].family, self.measure)
        plan = CVPlan(folds, measure, self.alignment, self.grouped, gammas=tuple(self.gammas))
        results = []
        for fit, curves in zip(fits, self.curves, strict=True):
            require(not self.gammas or fit.path.relaxed, "the relaxed path is absent")
            plain, *relaxed = (curve.build(len(folds), len(fit.lambdas)) for curve in curves)
            results.append(CVFit(fit, plan, plain, dict(zip(self.gammas, relaxed, strict=True))))
        return results
