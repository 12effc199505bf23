"""From a study's development rows to a problem whose preparation is learned again in each fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Ints, Matrix
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.problem import Problem, Refill
from glmnet_bridge.data.columns import is_categorical, is_numeric, levels_and_codes, numbers_of, require
from glmnet_bridge.data.design import Design
from glmnet_bridge.data.formulas.design import FormulaDesign
from glmnet_bridge.data.formulas.expressions import Expression
from glmnet_bridge.data.formulas.formula import Formula, Written
from glmnet_bridge.models.specification import Specification, specify
from glmnet_bridge.study.fills import fills_by_set
from glmnet_bridge.study.preparation import (
    MISSING,
    Fill,
    Level,
    Levels,
    Prepare,
    PreparedDesign,
    Step,
    Transformed,
    apply_steps,
)


@dataclass(frozen=True)
class Feature:
    """A column, read once: numbers with NaN for gaps, or codes into `levels` with −1 for gaps."""

    name: str
    values: Any
    levels: Sequence[Level] | None = None

    @classmethod
    def read(cls, column: pd.Series, as_category: bool = False) -> "Feature":
        if is_numeric(column) and not as_category:
            return cls(str(column.name), numbers_of(column))
        levels, codes = levels_and_codes(column)
        return cls(str(column.name), codes, levels)

    def gaps(self, rows: Ints | slice = slice(None)) -> Any:
        return np.isnan(self.values[rows]) if self.levels is None else self.values[rows] < 0

    def learn(self, prepare: Prepare, rows: Ints | slice = slice(None)) -> Step:
        if self.levels is None:
            return Fill.learn(self.name, self.values[rows], prepare)
        return Levels.learn(self.name, self.levels, self.values[rows], prepare)


class _AfterSteps(PreparedDesign):
    """The same encoder, for rows that have been filled and pooled already."""

    def transform(self, x: Any) -> Matrix:
        return self.design.transform(x)


class Predictors:
    """The development rows' predictors, and the steps learned from all of those rows."""

    def __init__(self, frame: pd.DataFrame, prepare: Prepare, formula: Formula | None) -> None:
        factors = formula.factor_columns if formula else ()
        self.frame, self.prepare, self.formula = frame, prepare, formula
        self.features = [Feature.read(column, name in factors) for name, column in frame.items()]
        self.steps = tuple(feature.learn(prepare) for feature in self.features)
        self._cleaned = apply_steps(self.steps, frame)
        self.gaps = {feature.name: int(feature.gaps().sum()) for feature in self.features}

    def specify(self, y: Any, family: Any, options: Mapping[str, Any], folds: Folds | None) -> Specification:
        """If these `folds` are the only ones to be fitted, what they all learn alike is not learned again."""
        encoder = self.encoder(self.steps, self._cleaned, y, options)
        spec = specify(self._cleaned, y, family, options, _AfterSteps(encoder.steps, encoder.design))
        spec = replace(spec, encoder=encoder)
        design = encoder.design
        varying = [feature for feature in self.features if self._depends_on_rows(feature)]
        if folds is not None:
            trains = [folds.train_rows(fold) for fold in range(len(folds))] if varying else []
            varying = [feature for feature in varying if self._differs(feature, trains)]
        has_knots = isinstance(design, FormulaDesign) and any(part.learned for part in design.variables)
        if not (varying or has_knots or isinstance(design, Transformed)):
            return spec
        if not isinstance(design, Design) or spec.prepare is not None:
            return replace(spec, prepare=Relearning(self, y, family, options))
        if all(feature.levels is None for feature in varying):
            return replace(spec, prepare=_refill(spec.problem, encoder, varying, self.prepare))
        return replace(spec, prepare=partial(_patched, spec.problem, encoder, varying, self.prepare))

    def _depends_on_rows(self, feature: Feature) -> bool:
        filled = self.gaps[feature.name] > 0 and self.prepare.impute is not None
        if feature.levels is None:
            return filled
        return self.prepare.pool_below > 0 or (filled and not self.prepare.indicators)

    def _differs(self, feature: Feature, trains: Sequence[Ints]) -> bool:
        """Whether any of the training sets codes a category otherwise than all rows do. Numbers may."""
        if feature.levels is None:
            return True
        steps = (
            Levels.learn(feature.name, feature.levels, feature.values[rows], self.prepare)
            for rows in (slice(None), *trains)
        )
        used = pd.unique(feature.values)
        return len({(step.levels, *step.positions(feature.levels)[used]) for step in steps}) > 1

    def encoder(
        self, steps: tuple[Step, ...], frame: pd.DataFrame, y: Any, options: Mapping[str, Any]
    ) -> PreparedDesign:
        """Learn the coding from training rows, given as `frame` after the `steps`, and their `y`."""
        coding = options.get("coding", "treatment")
        design: Design | FormulaDesign
        if self.formula is None:
            design = Design.learn(frame, coding)
        else:
            marks = tuple((Written(name, Expression(name)),) for name in frame.columns[len(steps) :])
            design = replace(self.formula, terms=self.formula.terms + marks).learn(frame, coding)
        if self.prepare.transformer is None:
            return PreparedDesign(steps, design)
        before = design if self.prepare.code_first or self.formula else None
        return PreparedDesign(steps, Transformed.learn(before, self.prepare.transformer, frame, y, coding))


@dataclass(frozen=True)
class Relearning:
    """The whole preparation again for each fold, where it is more than a patch to the matrix."""

    predictors: Predictors
    y: Any
    family: Any
    options: Mapping[str, Any]

    def encoder(self, train: Ints) -> PreparedDesign:
        predictors = self.predictors
        steps = tuple(feature.learn(predictors.prepare, train) for feature in predictors.features)
        y = self.y.iloc[train] if isinstance(self.y, pd.Series | pd.DataFrame) else self.y[train]
        return predictors.encoder(steps, apply_steps(steps, predictors.frame.iloc[train]), y, self.options)

    def __call__(self, train: Ints) -> Problem:
        spec = specify(self.predictors.frame, self.y, self.family, self.options, self.encoder(train))
        return spec.prepare(train) if spec.prepare else spec.problem


def check_predictors(frame: pd.DataFrame, prepare: Prepare) -> None:
    """Refuse what no fit or prediction could use, so that it can't surface only at the assessment."""
    for name, column in frame.items():
        if f"{name} {MISSING}" in frame.columns:
            raise InputError(f"The column '{name} {MISSING}' has the name of an indicator. Rename it.")
        if is_numeric(column):
            values = numbers_of(column)
            require(~np.isinf(values), f"Column {name!r}", "finite", column, values)
        elif not is_categorical(column):
            Design.learn(column.to_frame())
    if prepare.impute is None and prepare.transformer is None and (gaps := frame.isna().any()).any():
        raise InputError(
            f"Values are missing in {listing(gaps.index[gaps])}. Fill them in, or set impute to 'median'."
        )


def _refill(
    problem: Problem, encoder: PreparedDesign, features: Sequence[Feature], prepare: Prepare
) -> Refill:
    """Only numbers are filled in, so an engine can share its work between folds."""
    steps = {step.name: step for step in encoder.steps if isinstance(step, Fill)}
    fills, column = [steps[item.name] for item in features], {name: j for j, name in enumerate(encoder.names)}
    return Refill(
        problem,
        targets=np.array([column[fill.name] for fill in fills]),
        gaps=np.array([item.gaps() for item in features]),
        markers=np.array([column[fill.indicator_name] for fill in fills]) if prepare.indicators else None,
        filled=np.array([fill.value for fill in fills]),
        learn=partial(fills_by_set, [item.values for item in features], str(prepare.impute)),
    )


def _patched(
    problem: Problem, encoder: PreparedDesign, features: Sequence[Feature], prepare: Prepare, train: Ints
) -> Problem:
    """The development rows' matrix, with the fills and pools of `train` written over a copy.

    A column that `train` would not have made is constant on it, and so takes no part in its fit.
    """
    design, x = encoder.design, np.array(problem.x, order="K")
    assert isinstance(design, Design)
    steps = {step.name: step for step in encoder.steps}
    starts = {source: start for start, source in reversed(list(enumerate(design.sources)))}
    for feature in features:
        whole, step = steps[feature.name], feature.learn(prepare, train)
        if isinstance(step, Fill):
            x[feature.gaps(), starts[feature.name]] = step.value
        elif isinstance(whole, Levels) and feature.name in starts:
            base = int(design.coding == "treatment")
            block = x[:, starts[feature.name] :][:, : len(whole.levels) - base]
            _recode(block, feature, whole, step, base)
    return replace(problem, x=x)


def _recode(block: Floats, feature: Feature, whole: Levels, fold: Levels, base: int) -> None:
    """Each of the fold's levels takes the column that its first member has among all development rows."""
    members = [fold.pooled[0] if fold.pooled and level == fold.unseen else level for level in fold.levels]
    columns = whole.positions(members)[:-1] - base
    # If the fold has another base level, the usual base takes the column that this frees.
    columns[columns < 0] = columns[0]
    codes = fold.positions(feature.levels or ())[feature.values]
    rows = np.flatnonzero(codes >= base)
    block[:] = 0
    block[rows, columns[codes[rows]]] = 1
