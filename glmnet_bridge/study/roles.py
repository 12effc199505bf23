"""What each column of a study's data is for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.data.formulas.formula import Formula
from glmnet_bridge.data.tables import require_columns
from glmnet_bridge.study.split import Split
from glmnet_bridge.study.target import Target, check_column_names

_REASONS = {
    "outcome": "the outcome",
    "exposure": "the exposure, whose log is the offset",
    "weights": "the rows' weights",
    "start": "the start of each row's time at risk",
    "strata": "the strata of the baseline hazard",
    "prediction_date": "the date of each prediction",
    "recorded": "the date on which a predictor was recorded",
    "id": "the identifier",
    "group": "the groups that the split keeps whole",
    "time": "the time order that the split follows",
    "test": "marks the test rows",
    "folds": "the folds",
    "known": "known at prediction, but not in the formula",
    "later": "recorded after the moment of prediction",
    "undeclared": "not declared as known at prediction",
}


@dataclass(frozen=True)
class Roles:
    """
    Attributes
    ----------
    of : each column's role, in the data's order
    predictors : the known columns that the model reads
    recorded : for some predictors, the column with the date on which each value was recorded
    """

    of: dict[str, str]
    known: tuple[str, ...]
    later: tuple[str, ...]
    predictors: tuple[str, ...]
    formula: Formula | None
    id: str | None
    recorded: dict[str, str]
    prediction_date: str | None

    @classmethod
    def read(
        cls,
        columns: pd.Index,
        target: Target,
        split: Split,
        known: Any,
        later: Any,
        id: str | None,
        recorded: Mapping[str, str],
        formula: str | None,
    ) -> "Roles":
        check_column_names(id=id)
        known, later = _names("known", known), _names("later", later)
        dated = target.prediction_date or (target.predicted_at if recorded else None)
        if recorded and not target.prediction_date and dated not in columns:
            raise InputError("recorded= compares dates. Name the target's prediction_date column too.")
        special = dict.fromkeys(recorded.values(), "recorded") | ({dated: "prediction_date"} if dated else {})
        special |= ({} if id is None else {id: "id"}) | split.roles | target.roles
        require_columns([*special, *known, *later, *recorded], columns)
        _check_known(known, later, recorded, target)
        parsed = None if formula is None else _read_formula(formula, known, target)
        declared = dict.fromkeys(later, "later") | dict.fromkeys(known, "known") | special
        of = {name: declared.get(name, "undeclared") for name in columns}
        return cls(of, known, later, parsed.columns if parsed else known, parsed, id, dict(recorded), dated)

    def having(self, *roles: str) -> tuple[str, ...]:
        return tuple(name for name, role in self.of.items() if role in roles)

    def table(self, gaps: Mapping[str, int], waivers: Mapping[str, str]) -> pd.DataFrame:
        rows = []
        for name, role in self.of.items():
            reasons = ["a predictor, known at prediction"] if name in gaps else []
            reasons += [] if reasons and role == "known" else [_REASONS[role]]
            reasons += [f"missing in {gaps[name]:,} development rows"] if gaps.get(name) else []
            reasons += [f"audit waived: {waivers[name]}"] if name in waivers else []
            rows.append((name, role, name in gaps, "; ".join(reasons)))
        return pd.DataFrame(rows, columns=["column", "role", "used", "reason"])


def _names(argument: str, names: Any) -> tuple[str, ...]:
    if names is None or isinstance(names, str):
        return () if names is None else (names,)
    if not isinstance(names, Iterable):
        raise InputError(f"{argument} must be a list of column names; got {names!r}.")
    # A set has another order in each process, and so would the coefficients.
    return tuple(dict.fromkeys(sorted(map(str, names)) if isinstance(names, set) else map(str, names)))


def _check_known(
    known: tuple[str, ...], later: tuple[str, ...], recorded: Mapping[str, str], target: Target
) -> None:
    if not known:
        raise InputError(
            f"No column is declared known. List in known the columns whose values exist at the moment of "
            f"prediction ({target.predicted_at}); only those become predictors."
        )
    if both := [name for name in later if name in known]:
        raise InputError(f"{listing(both)} is declared both known and later. Keep it in one list.")
    if outcomes := [name for name in target.outcome_columns if name in known]:
        raise InputError(f"The outcome {listing(outcomes)} can't be a predictor. Remove it from known.")
    if unknown := [name for name in recorded if name not in known]:
        raise InputError(
            f"recorded names {listing(unknown)}, which is not in known. Add it, or remove it here."
        )


def _read_formula(text: str, known: tuple[str, ...], target: Target) -> Formula:
    outcomes = target.outcome_columns
    try:
        formula = Formula.parse(text, [*known, *outcomes], reserved=outcomes)
    except InputError as error:
        raise InputError(f"{error} A study's formula may use only the columns declared known.") from None
    if used := [name for name in formula.columns if name not in known]:
        raise InputError(f"The outcome {listing(used)} can't be a predictor. Remove it right of ~.")
    if formula.outcomes and tuple(item.expression.column for item in formula.outcomes) != outcomes:
        raise InputError(f"The target states the outcome ({listing(outcomes)}). Leave the left of ~ empty.")
    if formula.offsets:
        raise InputError(
            "In a study, the target's exposure gives the offset. Remove offset() from the formula."
        )
    return replace(formula, outcomes=())
