"""From a file, and the roles that options give its columns, to the arguments of a fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import pandas as pd

from glmnet_bridge.core.errors import InputError, listing, suggestion, warn
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.cox import Cox
from glmnet_bridge.core.families.lookup import resolve_family
from glmnet_bridge.data.columns import is_categorical, is_numeric, per_row
from glmnet_bridge.data.formulas.formula import Formula
from glmnet_bridge.data.survival import Surv
from glmnet_bridge.data.tables import cell_text, read_header, read_table, require_columns
from glmnet_bridge.study.target import log_exposure

_FEW_ROWS = 20
# What R users' tools, and the Rdatasets collection, call the column of row names.
_ROW_NAMES = ("rownames", "rowname", "row.names")


@dataclass(frozen=True)
class Roles:
    """The options of `role_options`."""

    outcome: tuple[str, ...] = ()
    family: str = "gaussian"
    event: str | None = None
    start: str | None = None
    strata: str | None = None
    weights: str | None = None
    offset: str | None = None
    exposure: str | None = None
    foldid: str | None = None
    drop: tuple[str, ...] = ()
    formula: str | None = None
    drop_missing: bool = False

    def read(self, file: Path, reading: dict[str, Any]) -> dict[str, Any]:
        """x, y and the other arguments that come from the file, by name."""
        family = self.checked_family()
        formula = " + ".join([self.formula or "~ .", *self.offsets]) if self.formula or self.offsets else None
        frame, available = self._read_columns(file, reading, formula)
        frame = self._complete_rows(
            frame if frame.index.dtype.kind != "i" else frame.set_axis(frame.index + 1)
        )
        data = frame.reindex(columns=available)
        _check_predictors(data, reading.get("text", ()), has_formula=self.formula is not None)
        # The formula computes this too, but would not say that the exposure is at fault.
        log_exposure(frame, self.exposure)
        return {
            **({"x": formula, "data": data} if formula else {"x": data}),
            "y": self._outcome(frame, family),
            "family": family,
            "event": None if isinstance(family, Cox) else self.event,
            "weights": frame[self.weights] if self.weights else None,
            "foldid": frame[self.foldid] if self.foldid else None,
        }

    @property
    def reserved(self) -> list[str]:
        """The columns that are never predictors."""
        status = self.event.partition("=")[0] if self.event and self.family.lower() == "cox" else None
        return [*self.outcome, *filter(None, (status, self.start, self.strata, self.weights, self.foldid))]

    @property
    def offset_columns(self) -> list[str]:
        return list(filter(None, (self.offset, self.exposure)))

    @property
    def offsets(self) -> list[str]:
        """An offset goes into a formula, so that a saved model finds it in the rows that it predicts."""
        given = [f"offset(`{self.offset}`)"] if self.offset else []
        return given + ([f"offset(log(`{self.exposure}`))"] if self.exposure else [])

    def checked_family(self) -> Family:
        """The family, if the other roles suit it."""
        family = resolve_family(self.family)
        if not (self.outcome or self.formula):
            raise InputError("Name the column to predict with --outcome, or give a --formula.")
        is_cox = isinstance(family, Cox)
        if is_cox and self.outcome and (len(self.outcome) > 1 or not self.event):
            raise InputError("Family cox needs one --time column, and --event for the column of events.")
        if (self.start or self.strata or (is_cox and self.event)) and not (is_cox and self.outcome):
            raise InputError("--start, --strata and a column of events go with --family cox and --time.")
        if self.exposure and family.link_name not in ("log", "cloglog"):
            raise InputError(
                f"--exposure scales a rate, which needs a log link; family {family} has none. "
                "Use --family poisson, gamma or 'tweedie(power=1.5)', or else --weights or --offset."
            )
        return family

    def _read_columns(
        self, file: Path, reading: dict[str, Any], formula: str | None
    ) -> tuple[pd.DataFrame, list[str]]:
        """The columns in use, and the names from which predictors may be made."""
        if formula is None:
            frame = read_table(file, drop=self.drop, **reading)
            require_columns(self.reserved, frame.columns)
            return frame, [name for name in frame.columns if name not in (*self.reserved, *_ROW_NAMES)]
        header = read_header(file, **reading)
        require_columns([*self.reserved, *self.drop, *self.offset_columns], header)
        barred = {*self.reserved, *self.drop, *_ROW_NAMES} - {self.offset, self.exposure}
        available = [name for name in header if name not in barred]
        parsed = Formula.parse(formula, available)
        parts = (*parsed.outcomes, *parsed.variables, *parsed.offsets, *parsed.strata)
        used = {*self.reserved, *(name for part in parts for name in part.expression.columns)}
        return read_table(file, columns=[name for name in header if name in used], **reading), available

    def _complete_rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        missing = frame.isna()
        incomplete = missing.any(axis=1)
        if not incomplete.any():
            return frame
        problem = (
            f"{incomplete.sum():,} of {len(frame):,} rows have a missing value in "
            f"{listing(frame.columns[missing.any()])}"
        )
        if incomplete.all() or not self.drop_missing:
            raise InputError(
                f"{problem}, first in data row {incomplete.argmax() + 1:,}. Leave out those rows with "
                "--drop-missing or a column with --drop, or use a study (see init), which can impute."
            )
        click.echo(f"{problem} and are left out.", err=True)
        return frame[~incomplete]

    def _outcome(self, frame: pd.DataFrame, family: Family) -> Any:
        if not self.outcome:
            return None
        for name in self.outcome:
            if is_numeric(frame[name]):
                per_row(f"The outcome {name!r}", frame[name], len(frame))
            elif not family.has_classes:
                raise InputError(
                    f"The outcome {name!r} holds {listing(frame[name].unique(), 3)}, but family {family} "
                    "needs numbers. For classes, use --family binomial or --family multinomial."
                )
        y = frame[list(self.outcome)] if len(self.outcome) > 1 else frame[self.outcome[0]]
        if not isinstance(family, Cox):
            return y
        return Surv(y, _events(frame, self.event or ""), frame.get(self.start), frame.get(self.strata))


def _events(frame: pd.DataFrame, event: str) -> pd.Series:
    name, has_label, label = event.partition("=")
    labels = frame[name].map(cell_text)
    if has_label and not (labels == label).any():
        raise InputError(f"Column {name!r} never has {label!r}. {suggestion(label, labels.unique())}")
    if not has_label and not frame[name].isin([0, 1, False, True]).all():
        raise InputError(
            f"Column {name!r} holds {listing(labels.unique(), 4)}, not 0 and 1. "
            f"Say which value is the event, as in --event '{name}={labels.max()}'."
        )
    return labels == label if has_label else frame[name]


def _check_predictors(data: pd.DataFrame, declared_text: tuple[str, ...], has_formula: bool) -> None:
    """Every column is a predictor by default, so stop those that were surely not meant as one."""
    rows = len(data)
    for name, column in data.items():
        leave_out = f"Leave it out with --drop {name!r}"
        if pd.api.types.is_datetime64_any_dtype(column):
            raise InputError(f"Column {name!r} holds dates, which can't be a predictor. {leave_out}.")
        if is_categorical(column) and name not in declared_text:
            if (levels := column.nunique()) > max(rows / 2, _FEW_ROWS):
                raise InputError(
                    f"Column {name!r} has {levels:,} different labels in {rows:,} rows, as an identifier "
                    f"would. {leave_out}, or keep it with --text {name!r}."
                )
        elif (
            not has_formula
            and column.dtype.kind == "i"
            and rows > _FEW_ROWS
            and column.diff()[1:].eq(1).all()
        ):
            warn(f"Column {name!r} counts the rows, and is used as a predictor. {leave_out}.")
