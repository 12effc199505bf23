"""The scoring table: a model as steps that a spreadsheet can follow."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.display import shown
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.files import atomic_path
from glmnet_bridge.report.bases import basis_formulas, is_basis
from glmnet_bridge.report.cell_formulas import INVERSE_LINKS, variable_formula
from glmnet_bridge.report.spreadsheets import write_csv
from glmnet_bridge.report.terms import (
    JOINT,
    Term,
    coefficient_table,
    level_text,
    model_terms,
    offset_terms,
    selected_model,
)
from glmnet_bridge.report.workbook import write_workbook
from glmnet_bridge.study.model import StudyModel
from glmnet_bridge.study.preparation import MISSING, Fill, PreparedDesign, Step, Transformed

FORMAT = "glmnet_bridge scoring table, version 1"


def scoring_table(model: Any) -> pd.DataFrame:
    """The selected model of a study, a sweep or a cross-validated fit, as steps in order.

    Returns
    -------
    A frame of `step` ("replace", "basis", "add" or "predict"), `term`, `level`, `coefficient`,
    `replacement` and `how`, which says the step in words. Log and logit links add `relativity`, and several
    outputs `output`.
    """
    model = selected_model(model)
    _check(model)
    terms = {term.name: term for term in model_terms(model)}
    added = coefficient_table(model)

    def how(row: Any) -> str:
        variables = terms[row.term].variables if row.term in terms else ()
        numbers = [
            f"that basis of {variable.name}" if variable.width > 1 else variable.name
            for variable in variables
            if variable.levels is None
        ]
        labels = [variable.name for variable in variables if variable.levels is not None]
        condition = f" if {JOINT.join(labels)} is {row.level}" if labels else ""
        return f"Add {JOINT.join(['coefficient', *numbers])}{condition}{' (base level)' if row.base else ''}"

    added = added.assign(step="add", how=list(map(how, added.itertuples())))
    rows = [*(row for step in _steps(model) for row in replacements(step)), *_bases(terms.values())]
    table = pd.DataFrame([*rows, *added.to_dict("records"), *_last_steps(model)])
    order = ["step", "output", "term", "level", "coefficient", "relativity", "replacement", "how"]
    return table[[name for name in order if name in table]]


def write_scoring_table(model: Any, path: str | os.PathLike[str], rows: Any = None) -> None:
    """Write `scoring_table` as .csv, or as an .xlsx workbook whose formulas compute predictions.

    Parameters
    ----------
    rows : a frame for the workbook to score. By default it has one made-up row, and none of your data.
    """
    suffix = checks.one_of(
        "The ending of a scoring table's name", Path(path).suffix.lower(), (".csv", ".xlsx")
    )
    if rows is not None and suffix == ".csv":
        raise InputError("Only a workbook can score rows. Name an .xlsx file, or leave rows out.")
    model = selected_model(model)
    table = scoring_table(model)
    with atomic_path(path) as scratch:
        if suffix == ".csv":
            write_csv(table, scratch)
        else:
            write_workbook(model, _steps(model), table, rows, scratch)


def _steps(model: StudyModel) -> tuple[Step, ...]:
    return model.fit.encoder.steps if isinstance(model.fit.encoder, PreparedDesign) else ()


def _check(model: StudyModel) -> None:
    """Refuse a model that a spreadsheet could not follow."""
    if isinstance(getattr(model.fit.encoder, "design", None), Transformed):
        raise InputError("A spreadsheet can't apply a scikit-learn transformer. Score with study.predict.")
    if model.fit.has_offset and not offset_terms(model):
        raise InputError(
            "The model's offset was given as numbers, so no column tells a spreadsheet what it is. "
            "Fit with offset() in a formula, or with an exposure in a study."
        )
    for term in model_terms(model):
        for variable in term.variables if term.is_used else ():
            variable_formula(variable, dict.fromkeys(variable.expression.columns, ""))


def replacements(step: Step) -> list[dict[str, Any]]:
    """The rows of the table that say what stands in for a blank, a pooled level or a new one."""

    def row(level: str, replacement: Any, which: str) -> dict[str, Any]:
        value = replacement if isinstance(step, Fill) else level_text(replacement)
        how = f"If {step.name} is {which}, use {shown(value, 6)}"
        return {"step": "replace", "term": step.name, "level": level, "replacement": value, "how": how}

    if isinstance(step, Fill):
        rows = [] if step.value is None else [row(MISSING, step.value, "blank")]
        if step.indicator:
            rows[0]["how"] += f"; {step.indicator_name} is then 1, and otherwise 0"
        return rows
    rows = [] if step.missing is None else [row(MISSING, step.missing, "blank")]
    rows += [row(level_text(level), step.unseen, level_text(level)) for level in step.pooled]
    return [*rows, row("(any other)", step.unseen, "none of its levels in this table")]


def _bases(terms: Iterable[Term]) -> list[dict[str, Any]]:
    used = {variable.name: variable for term in terms if term.is_used for variable in term.variables}
    return [
        {
            "step": "basis",
            "term": name,
            "level": f"basis {at}",
            "how": f"With x for the first argument, compute {formula}",
        }
        for name, variable in used.items()
        if is_basis(variable)
        for at, formula in enumerate(basis_formulas(variable, "x"), 1)
    ]


def _last_steps(model: StudyModel) -> list[dict[str, Any]]:
    fit = model.fit
    rows = [
        {"step": "add", "term": text, "coefficient": 1.0, "how": f"Add {text}"}
        for text in offset_terms(model)
    ]
    formula = INVERSE_LINKS[fit.family.link_name].format("total", "every output's total")
    what = "The relative risk" if not fit.family.has_intercept else "The prediction"
    what = what if fit.event is None else f"The probability of {level_text(fit.event)}"
    made = f"alpha {fit.alpha:g}, lambda {model.lambda_:.6g}, family {fit.family}, engine {fit.engine}"
    return [
        *rows,
        {"step": "predict", "how": f"{what} is {formula}"},
        {"step": "about", "how": f"{FORMAT}: {made}"},
    ]
