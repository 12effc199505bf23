"""A selected model as a sum of terms in the user's own columns and levels."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.data.columns import is_numeric, to_numbers
from glmnet_bridge.data.design import Column, Design
from glmnet_bridge.data.formulas.design import FormulaDesign, Part, Variable
from glmnet_bridge.data.tables import cell_text
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.fit import INTERCEPT
from glmnet_bridge.study.model import StudyModel
from glmnet_bridge.study.preparation import PreparedDesign, Transformed
from glmnet_bridge.study.study import Study
from glmnet_bridge.tuning.sweep import Sweep

JOINT = " × "
#: The links under which a coefficient's exponential is a relativity.
RATIO_LINKS = ("log", "logit")
_PERCENTILES = (1, 5, 10, 25, 50, 75, 90, 95, 99)


class Term(NamedTuple):
    """The product of some variables: the numeric ones, times the coefficient of the others' levels.

    Attributes
    ----------
    coefficients : (K,) for each combination of levels, as text; None where that is the base
    """

    variables: tuple[Variable, ...]
    coefficients: dict[str, Floats | None]

    @property
    def name(self) -> str:
        return JOINT.join(variable.name for variable in self.variables)

    @property
    def is_used(self) -> bool:
        return any(values is not None and values.any() for values in self.coefficients.values())


def selected_model(result: Any) -> StudyModel:
    """The one point on a path with which a study, a sweep or a cross-validated fit predicts."""
    if isinstance(result, Study):
        if result.model is None:
            raise InputError("The study has no model yet. Tune it first.")
        return result.model
    if isinstance(result, CVFit):
        return StudyModel(result.glmnet_fit, result.lambda_1se, result.gamma_1se)
    if isinstance(result, Sweep):
        return StudyModel(result.best_fit.glmnet_fit, result.best.lambda_, result.best.gamma)
    if not isinstance(result, StudyModel):
        raise InputError(
            f"A {type(result).__name__} has no selected lambda. Use a study, a sweep or cv_glmnet's result."
        )
    return result


def coded_design(model: StudyModel) -> Design | FormulaDesign:
    """The last step from the user's columns to the matrix."""
    encoder = model.fit.encoder
    design = encoder.design if isinstance(encoder, PreparedDesign) else encoder
    design = design.after if isinstance(design, Transformed) else design
    assert isinstance(design, Design | FormulaDesign)
    return design


def input_columns(model: StudyModel) -> tuple[Column, ...]:
    """The columns that a prediction reads, the exposure included."""
    encoder: Any = model.fit.encoder
    columns = tuple(map(Column, encoder.names)) if isinstance(encoder.columns, int) else encoder.columns
    lacks_exposure = model.exposure not in (None, *(column.name for column in columns))
    return (*columns, Column(str(model.exposure))) if lacks_exposure else columns


def offset_terms(model: StudyModel) -> list[str]:
    """The offsets that the model computes from a row's own columns."""
    design = coded_design(model)
    written = design.offsets if isinstance(design, FormulaDesign) else ()
    return [*written, *([f"log({model.exposure})"] if model.exposure else [])]


def model_terms(model: StudyModel) -> list[Term]:
    """The intercept, if there is one, and then the terms in the order of the matrix."""
    coefs = model.fit.coefficients_at(model.lambda_, gamma=model.gamma)[1][..., 0].T
    variables, parts = structure(coded_design(model))
    slopes = iter(coefs[1:])
    terms = [Term((), {"": coefs[0]})] if model.fit.family.has_intercept else []
    for term in parts:
        members = [variables[part.variable] for part in term]
        # The matrix varies a term's first variable fastest.
        coded = [member.suffixes(part.drops_baseline) for member, part in zip(members, term, strict=True)]
        fitted = {levels[::-1]: next(slopes) for levels in itertools.product(*coded[::-1])}
        every = itertools.product(*(member.suffixes(False) for member in members))
        terms.append(Term(tuple(members), {_label(members, levels): fitted.get(levels) for levels in every}))
    return terms


def coefficient_table(model: StudyModel) -> pd.DataFrame:
    """A row for each output, term and level: whether it is the base, its coefficient and any relativity."""
    fit = model.fit
    outputs = list(map(level_text, fit.labels)) if fit.family.multivariate else [""]
    terms = model_terms(model)
    rows = [
        (output, term.name or INTERCEPT, level, values is None, 0.0 if values is None else values[index])
        for index, output in enumerate(outputs)
        for term in terms
        for level, values in term.coefficients.items()
    ]
    table = pd.DataFrame(rows, columns=["output", "term", "level", "base", "coefficient"])
    if fit.family.link_name in RATIO_LINKS:
        with np.errstate(over="ignore"):
            # A spline's column has no unit for a relativity to be per.
            bases = [term.name for term in terms if any(variable.width > 1 for variable in term.variables)]
            table["relativity"] = np.exp(table["coefficient"]).mask(table["term"].isin(bases))
    return table if fit.family.multivariate else table.drop(columns="output")


def curves(model: StudyModel, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each spline or polynomial of one column, at percentiles of these rows, against its median."""
    fit, tables = model.fit, {}
    for term in model_terms(model):
        if len(term.variables) != 1 or not term.is_used or fit.family.multivariate:
            continue
        (variable,) = term.variables
        name, *others = variable.expression.columns
        if variable.width == 1 or others or name not in rows or not is_numeric(rows[name]):
            continue
        values = np.nanpercentile(to_numbers(name, rows[name]), _PERCENTILES, method="nearest")
        basis = variable.evaluate({name: values}, pd.RangeIndex(len(values)))
        effect = (basis - basis[_PERCENTILES.index(50)]) @ np.ravel(
            np.array(list(term.coefficients.values()))
        )
        table = pd.DataFrame({"percentile": _PERCENTILES, "value": values, "effect": effect})
        is_ratio = fit.family.link_name in RATIO_LINKS
        tables[term.name] = table.assign(relativity=np.exp(effect)) if is_ratio else table
    return tables


def level_text(level: Any) -> str:
    """A level as a spreadsheet writes it."""
    if isinstance(level, bool):
        return str(level).upper()
    return level if isinstance(level, str) else cell_text(level)


def _label(members: list[Variable], levels: tuple[Any, ...]) -> str:
    pairs = zip(members, levels, strict=True)
    return JOINT.join(
        f"basis {level}" if member.levels is None else level_text(level)
        for member, level in pairs
        if member.levels is not None or member.width > 1
    )


def structure(design: Design | FormulaDesign) -> tuple[tuple[Variable, ...], tuple[tuple[Part, ...], ...]]:
    """The variables and terms of any design, as a formula has them."""
    if isinstance(design, FormulaDesign):
        return design.variables, design.terms
    columns = tuple(map(Column, design.names)) if isinstance(design.columns, int) else design.columns
    variables = tuple(Variable(column.name, levels=column.levels) for column in columns)
    return variables, tuple((Part(index, design.coding == "treatment"),) for index in range(len(columns)))
