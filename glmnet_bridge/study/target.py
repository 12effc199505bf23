"""What is predicted, stated before any fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.cox import EVENT, Cox
from glmnet_bridge.core.families.lookup import resolve_family
from glmnet_bridge.data.columns import named_columns, per_row, require
from glmnet_bridge.data.response import read_response
from glmnet_bridge.data.survival import Surv
from glmnet_bridge.models.specification import read_weights

_COLUMN_ROLES = ("prediction_date", "strata", "start", "weights", "exposure")
_STATEMENTS = {
    "unit": "what one row is, such as 'one policy'",
    "period": "over what time the outcome is measured, such as '12 months after renewal'",
    "predicted_at": "the moment of prediction, such as 'renewal'",
}


class Outcomes(NamedTuple):
    """Some rows' outcomes, laid out as in a problem. `offset` is the log of the exposure: (n, 1) or None."""

    family: Family
    y: Floats
    weights: Floats
    offset: Floats | None
    labels: tuple[Any, ...]

    def rows(self, rows: Ints) -> "Outcomes":
        offset = None if self.offset is None else self.offset[rows]
        return self._replace(y=self.y[rows], weights=self.weights[rows], offset=offset)

    def strata(self) -> Ints:
        """What a random split keeps in proportion: the class, or Cox's event. Otherwise all 0."""
        if isinstance(self.family, Cox):
            return self.y[:, EVENT].astype(np.intp)
        if not self.family.has_classes:
            return np.zeros(len(self.y), dtype=np.intp)
        return self.y.argmax(axis=1) if self.family.multivariate else (self.y[:, 0] > 0.5).astype(np.intp)


@dataclass(frozen=True)
class Target:
    """The outcome, what a row is, the period of measurement and the moment of prediction: all are required.

    Parameters
    ----------
    outcome : a column. Several for "mgaussian" or for class counts (failures, successes); the time for Cox.
    unit, period, predicted_at : in words
    family : as in `glmnet`
    exposure : a column of positive amounts, whose log is the offset of every fit and prediction
    weights : a column
    event : the class that a binomial model predicts; for Cox, the column that is 1 where the event occurred
    start, strata : columns, for Cox
    prediction_date : the column with each row's date of prediction; `predicted_at`, if that is a column
    drop_missing : leave out and count the rows that lack the outcome, which are otherwise an error
    """

    outcome: str | Sequence[str] = ""
    unit: str = ""
    period: str = ""
    predicted_at: str = ""
    family: Any = "gaussian"
    exposure: str | None = None
    weights: str | None = None
    event: Any = None
    start: str | None = None
    strata: str | None = None
    prediction_date: str | None = None
    drop_missing: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.outcome, list):
            object.__setattr__(self, "outcome", tuple(self.outcome))
        if not isinstance(self.outcome, str | tuple) or not self.outcome:
            raise InputError(f"The target needs outcome, the name of a column; got {self.outcome!r}.")
        stated = {name for name in _STATEMENTS if str(getattr(self, name) or "").strip()}
        if vague := [f"{name} ({meaning})" for name, meaning in _STATEMENTS.items() if name not in stated]:
            raise InputError(f"The target is vague. State {'; '.join(vague)}.")
        check_column_names(**{role: getattr(self, role) for role in _COLUMN_ROLES})
        checks.flag("drop_missing", self.drop_missing)
        family = self.model_family
        if self._is_survival and not (isinstance(self.event, str) and isinstance(self.outcome, str)):
            raise InputError("For Cox, outcome names the column of times and event the column of 0s and 1s.")
        if not self._is_survival and (self.start or self.strata):
            raise InputError(f"start and strata belong to family 'cox', not to {family}. Leave them out.")
        if self.exposure is not None and family.link_name not in ("log", "cloglog"):
            raise InputError(
                f"exposure is a log offset, which has no meaning with the {family.link_name} link of family "
                f"{family}. Use a family such as 'poisson', 'gamma' or 'tweedie(power=1.5)', or use weights."
            )

    @property
    def model_family(self) -> Family:
        return resolve_family(self.family)

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        columns = (self.outcome,) if isinstance(self.outcome, str) else tuple(self.outcome)
        return (*columns, self.event) if self._is_survival else columns

    @property
    def event_label(self) -> Any:
        """`event`, where it is a class and not a column."""
        return None if self._is_survival else self.event

    @property
    def roles(self) -> dict[str, str]:
        """Each column that the target names, and what it is there."""
        named = {getattr(self, role): role for role in _COLUMN_ROLES if getattr(self, role) is not None}
        return named | dict.fromkeys(self.outcome_columns, "outcome")

    def response(self, frame: pd.DataFrame) -> Any:
        """y as the fitting functions take it."""
        if self._is_survival:
            parts = (self.outcome, self.event, self.start, self.strata)
            return Surv(*(None if name is None else frame[name] for name in parts))
        names = self.outcome_columns
        return frame[names[0]] if len(names) == 1 else frame[list(names)]

    def read(self, frame: pd.DataFrame, labels: tuple[Any, ...] = ()) -> Outcomes:
        """Check and code the outcomes of `frame`. `labels` are a fitted model's."""
        family = self.model_family
        try:
            response = read_response(self.response(frame), family, len(frame), self.event_label, labels)
        except InputError as error:
            raise InputError(f"Outcome {self.outcome!r}: {error}") from None
        weights = read_weights(None if self.weights is None else frame[self.weights], response)
        return Outcomes(family, response.y, weights, log_exposure(frame, self.exposure), response.labels)

    def complete_rows(self, frame: pd.DataFrame) -> Ints:
        """The positions of the rows that have an outcome."""
        missing = frame[list(self.outcome_columns)].isna().any(axis=1).to_numpy()
        if missing.any() and not self.drop_missing:
            raise InputError(
                f"The outcome {self.outcome!r} is missing in {missing.sum():,} of {len(frame):,} rows. Fill "
                "it in, or set drop_missing in the target to leave those rows out and have them counted."
            )
        return np.flatnonzero(~missing)

    def __str__(self) -> str:
        return (
            f"{', '.join(self.outcome_columns)} for {self.unit}, measured over {self.period}, "
            f"predicted at {self.predicted_at}"
        )

    @property
    def _is_survival(self) -> bool:
        return isinstance(self.model_family, Cox)


def check_column_names(**names: Any) -> None:
    for argument, name in names.items():
        if name is not None and not isinstance(name, str):
            raise InputError(
                f"{argument} must be the name of one column; got {type(name).__name__}. Add it to the data."
            )


def log_exposure(data: Any, column: str | None) -> Floats | None:
    """The offset (n, 1) that an exposure column stands for."""
    if column is None:
        return None
    values, name = named_columns(data, [column])[column], f"The exposure {column!r}"
    exposure = per_row(name, values, len(values))
    require(exposure > 0, name, "positive", values, exposure)
    return np.log(exposure)
