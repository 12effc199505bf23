"""What is learned from training rows before a fit: values to fill in, levels to pool, a transformer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats, Ints, Matrix, is_sparse
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.data.columns import levels_and_codes, named_columns, numbers_of
from glmnet_bridge.data.design import Column, Design
from glmnet_bridge.data.formulas.design import FormulaDesign

MISSING, OTHER = "(missing)", "(other)"
Level = str | int | float | bool


@dataclass(frozen=True)
class Prepare:
    """How a study prepares its predictors. All of it is learned again on each fold's training rows.

    Parameters
    ----------
    impute : "median" or "mean". With None, a missing value is an error, unless `transformer` fills it.
    indicators : add the column "x (missing)" for a number that has gaps, and the level "(missing)" for a
        category. Without them, a missing category takes the commonest level.
    pool_below : levels with fewer training rows than this become the one level "(other)"
    transformer : any scikit-learn transformer. It is cloned and fitted to a frame of predictors, and y.
    code_first : whether the transformer gets categories as columns of 0 and 1, or as they are
    """

    impute: str | None = "median"
    indicators: bool = True
    pool_below: int = 0
    transformer: Any = None
    code_first: bool = True

    def __post_init__(self) -> None:
        if self.impute is not None:
            checks.one_of("impute", self.impute, ("median", "mean"))
        checks.flag("indicators", self.indicators)
        checks.flag("code_first", self.code_first)
        checks.whole_number("pool_below", self.pool_below, 0)
        if self.transformer is not None and not hasattr(self.transformer, "fit_transform"):
            raise InputError(f"transformer must be a scikit-learn transformer; got {self.transformer!r}.")


@dataclass(frozen=True)
class Fill:
    """A numeric predictor: the value that replaces a missing one, and whether a column marks those rows."""

    name: str
    value: float | None
    indicator: bool

    @classmethod
    def learn(cls, name: str, values: Floats, prepare: Prepare) -> "Fill":
        if prepare.impute is None:
            return cls(name, None, False)
        present = values[~np.isnan(values)]
        centre = _median if prepare.impute == "median" else _mean
        value = float(centre(present)) if len(present) else 0.0
        return cls(name, value, prepare.indicators and len(present) < len(values))

    @property
    def indicator_name(self) -> str:
        return f"{self.name} {MISSING}"

    def changes(self, column: pd.Series) -> dict[str, Any]:
        values = numbers_of(column)
        gaps, changed = np.isnan(values), {}
        if self.value is not None and gaps.any():
            changed[self.name] = np.where(gaps, self.value, values)
        elif column.dtype != np.float64:
            changed[self.name] = values
        return changed | ({self.indicator_name: gaps.astype(float)} if self.indicator else {})


@dataclass(frozen=True)
class Levels:
    """A categorical predictor.

    Attributes
    ----------
    levels : those of the model, the base first. "(other)" stands where the first of `pooled` stood.
    pooled : the training levels that became "(other)"
    unseen : what a new level is treated as: "(other)" if there is one, else the commonest level
    missing : what a missing value is treated as
    """

    name: str
    levels: tuple[Level, ...]
    pooled: tuple[Level, ...]
    unseen: Level
    missing: Level | None

    @classmethod
    def learn(cls, name: str, found: Sequence[Level], codes: Ints, prepare: Prepare) -> "Levels":
        """Learn from the training rows' `codes`, which index `found` and are −1 where missing."""
        gaps, *counts = np.bincount(codes + 1, minlength=len(found) + 1).tolist()
        rows = {level: count for level, count in zip(found, counts, strict=True) if count}
        if prepare.pool_below and OTHER in rows:
            raise InputError(f"Column {name!r} has a level {OTHER!r}, the name of pooled levels. Rename it.")
        commonest = max(rows, key=rows.__getitem__, default=MISSING)
        missing = MISSING if gaps and prepare.indicators else commonest
        if prepare.impute or not rows:
            rows[missing] = rows.get(missing, 0) + gaps
        kept = {level: level if count >= prepare.pool_below else OTHER for level, count in rows.items()}
        pooled = tuple(level for level, count in rows.items() if count < prepare.pool_below)
        levels, unseen = tuple(dict.fromkeys(kept.values())), OTHER if pooled else commonest
        return cls(name, levels, pooled, unseen, kept[missing] if prepare.impute else None)

    def positions(self, found: Sequence[Level]) -> Ints:
        """Where in `levels` each of `found` goes, and last where a missing value goes (−1 for nowhere)."""
        index: dict[Level | None, int] = {level: position for position, level in enumerate(self.levels)}
        return np.array(
            [*(index.get(level, index[self.unseen]) for level in found), index.get(self.missing, -1)]
        )

    def changes(self, column: pd.Series) -> dict[str, Any]:
        found, codes = levels_and_codes(column)
        levels = pd.Index(self.levels, dtype=object)
        return {self.name: pd.Categorical.from_codes(self.positions(found)[codes], levels)}

    def note_on_new_levels(self, column: pd.Series) -> str | None:
        (found, codes), seen = levels_and_codes(column), {*self.levels, *self.pooled}
        counts = np.bincount(codes + 1, minlength=len(found) + 1)[1:]
        new = {
            level: count for level, count in zip(found, counts, strict=True) if count and level not in seen
        }
        if not new:
            return None
        return (
            f"Column {self.name!r} has {listing(new)} in {sum(new.values()):,} row(s), which the development "
            f"rows lack; they are treated as {self.unseen!r}."
        )


Step = Fill | Levels


@dataclass(frozen=True)
class Transformed:
    """A fitted scikit-learn transformer, with the coding before and after it. It can't be saved."""

    before: Design | FormulaDesign | None
    transformer: Any
    after: Design

    @classmethod
    def learn(
        cls, before: Design | FormulaDesign | None, transformer: Any, frame: pd.DataFrame, y: Any, coding: str
    ) -> "Transformed":
        from sklearn.base import clone

        given = _coded(before, frame)
        fitted = clone(transformer).fit(given, y)
        return cls(before, fitted, Design.learn(_output(fitted, given), coding))

    @property
    def names(self) -> tuple[str, ...]:
        return self.after.names

    @property
    def sources(self) -> tuple[str, ...]:
        return self.after.sources

    def transform(self, x: pd.DataFrame) -> Matrix:
        return self.after.transform(_output(self.transformer, _coded(self.before, x)))


@dataclass(frozen=True)
class PreparedDesign:
    """An `Encoder` that fills and pools each predictor by its step, and then codes the result by `design`."""

    steps: tuple[Step, ...]
    design: Design | FormulaDesign | Transformed

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.names

    @property
    def sources(self) -> tuple[str, ...]:
        marks = {
            step.indicator_name: step.name for step in self.steps if isinstance(step, Fill) and step.indicator
        }
        return tuple(marks.get(source, source) for source in self.design.sources)

    @property
    def columns(self) -> tuple[Column, ...]:
        """The predictors as the user gives them."""
        return tuple(
            Column(step.name, (*step.levels, *step.pooled) if isinstance(step, Levels) else None)
            for step in self.steps
        )

    def transform(self, x: Any) -> Matrix:
        return self.design.transform(apply_steps(self.steps, x))

    def notes_on_new_levels(self, x: Any) -> list[str]:
        steps = [step for step in self.steps if isinstance(step, Levels)]
        frame = named_columns(x, [step.name for step in steps])
        return [note for step in steps if (note := step.note_on_new_levels(frame[step.name]))]


def apply_steps(steps: Sequence[Step], data: Any) -> pd.DataFrame:
    """The predictors, filled and pooled, followed by the indicators. If none needs it, they aren't copied."""
    frame = named_columns(data, [step.name for step in steps])
    changed: dict[str, Any] = {}
    for step in steps:
        changed |= step.changes(frame[step.name])
    if not changed:
        return frame
    unchanged = {str(name): column.array for name, column in frame.items()}
    return pd.DataFrame(unchanged | changed, index=frame.index)


def _median(values: Floats) -> float:
    """Reorders `values`. One partition is several times quicker than `np.median`, and each fold needs it."""
    middle = len(values) // 2
    values.partition(middle)
    return values[middle] if len(values) % 2 else (values[:middle].max() + values[middle]) / 2


def _mean(values: Floats) -> float:
    """Exact for equal values. Any rounding would turn a constant column into a marker of its gaps."""
    return values.mean().clip(values.min(), values.max())


def _coded(design: Design | FormulaDesign | None, frame: pd.DataFrame) -> pd.DataFrame:
    if design is None:
        return frame
    return pd.DataFrame(np.asarray(design.transform(frame)), index=frame.index, columns=list(design.names))


def _output(transformer: Any, frame: pd.DataFrame) -> Any:
    output = transformer.transform(frame)
    if isinstance(output, pd.DataFrame) or is_sparse(output):
        return output
    try:
        names = list(transformer.get_feature_names_out())
    except AttributeError:
        return output
    return pd.DataFrame(output, index=frame.index, columns=names).infer_objects()
