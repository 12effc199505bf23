"""A workbook whose formulas turn a row of inputs into the model's prediction."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from xlsxwriter.utility import xl_col_to_name

from glmnet_bridge.core.errors import InputError
from glmnet_bridge.data.columns import named_columns
from glmnet_bridge.data.formulas.design import offset_expression
from glmnet_bridge.report.bases import basis_formulas, is_basis
from glmnet_bridge.report.cell_formulas import INVERSE_LINKS, constant, expression_formula, variable_formula
from glmnet_bridge.report.spreadsheets import MOST_ROWS, add_sheet, check_size, new_workbook
from glmnet_bridge.report.terms import JOINT, Term, coded_design, input_columns, level_text, model_terms
from glmnet_bridge.study.model import StudyModel
from glmnet_bridge.study.preparation import Fill, Levels, Step

# Stands for the row's number in a formula. No text in a workbook can hold it.
_ROW = "\0"
_LONGEST_FORMULA = 8192


class _Columns:
    """The scoring sheet's columns, from left to right: the inputs, and then formulas."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self.titles = list(inputs)
        self.formulas: dict[int, str] = {}
        self.inputs = {name: f"{xl_col_to_name(at)}{_ROW}" for at, name in enumerate(inputs)}

    def add(self, title: str, formula: str) -> str:
        """Append a column, and return the reference to its cell."""
        if len(formula.replace(_ROW, str(MOST_ROWS))) >= _LONGEST_FORMULA:
            raise InputError(
                f"The formula for {title!r} would pass a spreadsheet's limit of {_LONGEST_FORMULA:,} "
                "characters. Use fewer knots or bands, or score with a saved model and predict."
            )
        self.formulas[len(self.titles)] = formula
        self.titles.append(title)
        check_size(1, len(self.titles))
        return f"{xl_col_to_name(len(self.titles) - 1)}{_ROW}"


def write_workbook(
    model: StudyModel, steps: Sequence[Step], table: pd.DataFrame, rows: Any, path: Path
) -> None:
    """The sheets are Score (a row for each case), Table (the scoring table) and, for a study, Levels."""
    terms = [term for term in model_terms(model) if term.is_used or not term.variables]
    offsets = [(text, offset_expression(text)) for text in getattr(coded_design(model), "offsets", ())]
    parts = [*(variable.expression for term in terms for variable in term.variables), *dict(offsets).values()]
    needed = {model.exposure, *(name for part in parts for name in part.columns)}
    needed |= {step.name for step in steps if isinstance(step, Fill) and step.indicator_name in needed}
    steps = [step for step in steps if step.name in needed]
    inputs = [column for column in input_columns(model) if column.name in needed]
    if rows is None:
        rows = pd.DataFrame({column.name: [(column.levels or (1,))[0]] for column in inputs}, index=[0])
    columns = _Columns([column.name for column in inputs])
    cells = _prepare(columns, steps)
    shift = [columns.add(text, expression_formula(text, part, cells)) for text, part in offsets]
    if model.exposure:
        shift.append(columns.add(f"log({model.exposure})", f"LN({columns.inputs[model.exposure]})"))
    _add_predictions(columns, model, terms, table, _values(columns, terms, cells), shift)

    given = named_columns(rows, list(columns.inputs))
    with new_workbook(path) as book:
        sheet = add_sheet(book, "Score", _with_titles(given, columns.titles))
        marked = book.add_format({"bg_color": "#FFF4CC"})
        for position, formula in columns.formulas.items():
            is_result = position >= len(columns.titles) - len(model.fit.path.coefs)
            for row in range(1, len(given) + 1):
                # With no stored result, every program computes the formula on opening.
                text = "=" + formula.replace(_ROW, str(row + 1))
                look = marked if is_result else None
                if "SUMPRODUCT" in text:
                    # Some programs apply EXACT or EXP to a whole range only in an array formula.
                    sheet.write_array_formula(row, position, row, position, text, look, "")
                else:
                    sheet.write_formula(row, position, text, look, "")
        add_sheet(book, "Table", table)
        if known := [step for step in steps if isinstance(step, Levels)]:
            lists = {step.name: pd.Series(list(map(level_text, step.levels))) for step in known}
            add_sheet(book, "Levels", pd.DataFrame(lists))


def _with_titles(given: pd.DataFrame, titles: list[str]) -> pd.DataFrame:
    numbered = given.set_axis(range(given.shape[1]), axis=1)
    return numbered.reindex(columns=range(len(titles))).set_axis(titles, axis=1)


def _prepare(columns: _Columns, steps: Sequence[Step]) -> dict[str, str]:
    """The value of each column once gaps are filled and levels pooled. A blank is never taken for 0."""
    cells = {name: f"IF(LEN({cell})=0,NA(),{cell})" for name, cell in columns.inputs.items()}
    lists = 0
    for step in steps:
        cell = columns.inputs[step.name]
        if isinstance(step, Fill):
            if_blank, otherwise = step.value, f"1*{cell}"
            cells[step.indicator_name] = f"(1*(LEN({cell})=0))"
        else:
            letter, lists = xl_col_to_name(lists), lists + 1
            is_known = f"SUMPRODUCT(1*EXACT(Levels!${letter}$2:${letter}${len(step.levels) + 1},{cell}))>0"
            if_blank, otherwise = step.missing, f"IF({is_known},{cell},{constant(step.unseen)})"  # type: ignore[assignment]
        blank = "NA()" if if_blank is None else constant(if_blank)
        cells[step.name] = columns.add(f"{step.name}, as used", f"IF(LEN({cell})=0,{blank},{otherwise})")
    return cells


def _values(columns: _Columns, terms: list[Term], cells: dict[str, str]) -> dict[str, list[str]]:
    """The formula for each column of each variable. A basis gets columns of its own in the sheet."""
    values = {}
    for name, variable in {variable.name: variable for term in terms for variable in term.variables}.items():
        values[name] = [variable_formula(variable, cells)]
        if is_basis(variable):
            formulas = basis_formulas(variable, columns.add(f"{name}, argument", values[name][0]))
            values[name] = [columns.add(f"{name}, basis {at}", text) for at, text in enumerate(formulas, 1)]
    return values


def _add_predictions(
    columns: _Columns,
    model: StudyModel,
    terms: list[Term],
    table: pd.DataFrame,
    values: dict[str, list[str]],
    shift: list[str],
) -> None:
    family = model.fit.family
    outputs = list(map(level_text, model.fit.labels)) if family.multivariate else [""]
    added = table[table["step"] == "add"].assign(output=lambda rows: rows.get("output", ""))
    places = added.groupby(["output", "term"]).groups
    suffixes = [f" [{output}]" if output else "" for output in outputs]
    sums = []
    for output, suffix in zip(outputs, suffixes, strict=True):
        names = [term.name or "(Intercept)" for term in terms]
        parts = [
            columns.add(f"Term {name}{suffix}", _term_formula(term, places[output, name], table, values))
            for term, name in zip(terms, names, strict=True)
        ]
        sums.append("+".join([f"SUM({parts[0]}:{parts[-1]})" if parts else "0", *shift]))
    totals = [columns.add(f"Total{suffix}", total) for suffix, total in zip(suffixes, sums, strict=True)]
    for suffix, total in zip(suffixes, totals, strict=True):
        columns.add(
            f"Prediction{suffix}", INVERSE_LINKS[family.link_name].format(total, f"{totals[0]}:{totals[-1]}")
        )


def _term_formula(term: Term, places: Any, table: pd.DataFrame, values: dict[str, list[str]]) -> str:
    """The coefficient, looked up in the table's rows `places`, times the term's numbers."""

    def span(name: str) -> str:
        letter = xl_col_to_name(list(table.columns).index(name))
        return f"Table!${letter}${places[0] + 2}" + (
            f":${letter}${places[-1] + 2}" if len(places) > 1 else ""
        )

    def product(choices: tuple[int, ...]) -> str:
        """With one column of each variable."""
        labels: list[str] = []
        numbers: list[str] = []
        coefficient = span("coefficient")
        for variable, choice in zip(term.variables, choices, strict=True):
            (numbers if variable.levels is None else labels).append(values[variable.name][choice])
            if len(values[variable.name]) > 1:
                labels.append(constant(f"basis {choice + 1}"))
        if labels:
            # Unlike VLOOKUP, EXACT tells "a" from "A" and has no wildcards.
            found = f"EXACT({span('level')},{f'&{constant(JOINT)}&'.join(labels)})"
            coefficient = f"IF(SUMPRODUCT(1*{found})=0,NA(),SUMPRODUCT({found}*{coefficient}))"
        return "*".join([coefficient, *numbers])

    widths = (range(len(values[variable.name])) for variable in term.variables)
    return "+".join(map(product, itertools.product(*widths)))
