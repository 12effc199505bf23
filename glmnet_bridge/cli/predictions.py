"""From a model's file and a table to a table of predictions."""

import sys
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import glmnet_bridge as gb
from glmnet_bridge.cli.study_files import tuned_study
from glmnet_bridge.core.errors import InputError, listing, warn
from glmnet_bridge.core.files import atomic_path
from glmnet_bridge.data.columns import require, to_numbers
from glmnet_bridge.data.tables import read_table
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.report.spreadsheets import add_sheet, new_workbook, write_csv
from glmnet_bridge.report.terms import input_columns, offset_terms, selected_model
from glmnet_bridge.study.model import StudyModel
from glmnet_bridge.study.preparation import PreparedDesign
from glmnet_bridge.study.study_file import read_study_file


def open_model(path: Path, s: str | None) -> tuple[StudyModel, dict[str, Any], list[Path]]:
    """The model, the reading options that hold for any of its tables, and the files that it rests on."""
    if path.suffix.lower() != ".toml":
        return (
            _at_lambda(gb.read_rds(path) if path.suffix.lower() == ".rds" else gb.load(path), s),
            {},
            [path],
        )
    study_file, model = read_study_file(path), _at_lambda(tuned_study(path), s)
    stated, needed = study_file.reading, [column.name for column in input_columns(model)]
    # How values are spelt carries over to a new file; where its table lies does not.
    reading = {name: stated[name] for name in stated.keys() & {"na", "decimal", "ignore_case"}}
    reading["number"] = [name for name in stated.get("number", ()) if name in needed]
    return model, reading, [path, study_file.data_path]


def _at_lambda(result: Any, s: str | None) -> StudyModel:
    if not isinstance(result, Fit | CVFit):
        if s is not None:
            raise InputError("This model's lambda was selected by its rule. Leave out --lambda.")
        return selected_model(result)
    if isinstance(result, CVFit) and (s is None or s.startswith("lambda")):
        return StudyModel(result.glmnet_fit, *result.locate(s or "lambda.1se"))
    if s is None:
        raise InputError("This model is a whole path, with no selected lambda. Give a number with --lambda.")
    value = click.FLOAT(s)
    return (
        StudyModel(result, value)
        if isinstance(result, Fit)
        else StudyModel(result.glmnet_fit, *result.locate(value))
    )


def predict_file(
    model: StudyModel,
    file: Path,
    kind: str,
    keep: tuple[str, ...],
    offset: str | None,
    reading: dict[str, Any],
) -> pd.DataFrame:
    """The file's row names and kept columns, followed by the predictions."""
    if model.fit.has_offset and not (offset or offset_terms(model)):
        raise InputError("The model was fitted with an offset. Name the column that holds it with --offset.")
    if offset and offset_terms(model):
        raise InputError(f"The model computes its own offset, {offset_terms(model)[0]}. Leave out --offset.")
    needed = {column.name: column.levels or "number" for column in input_columns(model)}
    needed |= {offset: "number"} if offset else {}
    types = dict.fromkeys(keep, "text") | needed
    frame = read_table(file, columns=list(types), types=types, **reading)
    has_names = not isinstance(frame.index, pd.RangeIndex)
    frame = frame if has_names else frame.set_axis(frame.index + 1)
    for name, column in frame.select_dtypes("floating").items():
        numbers = to_numbers(str(name), column)
        require(~np.isinf(numbers), f"Column {name!r}", "finite", frame, numbers)
    if isinstance(model.fit.encoder, PreparedDesign) and not offset:
        values = model.predict(frame, kind)
    else:
        values = model.fit.predict(frame, model.lambda_, kind, frame.get(offset), gamma=model.gamma)
    names = [f"prediction_{label}" for label in model.fit.labels] if np.ndim(values) == 2 else ["prediction"]
    predictions = pd.DataFrame(values, frame.index, names)
    if blank := int(predictions.isna().any(axis=1).sum()):
        gaps = frame[list(needed)].isna().any()
        cause = f": values are missing in {listing(gaps.index[gaps])}" if gaps.any() else ""
        warn(f"{blank:,} of {len(frame):,} rows have a blank prediction{cause}.")
    if clash := set(keep) & set(names):
        raise InputError(
            f"The output has its own column {listing(clash)}. Rename it in {file}, or don't keep it."
        )
    table = pd.concat([frame[list(dict.fromkeys(keep))], predictions], axis=1)
    return table.reset_index(names="row", allow_duplicates=True) if has_names else table


def write_predictions(table: pd.DataFrame, output: Path | None) -> None:
    if output is None:
        write_csv(table, sys.stdout)
        return
    with atomic_path(output) as scratch:
        if output.suffix.lower() == ".xlsx":
            with new_workbook(scratch) as book:
                add_sheet(book, "Predictions", table)
        elif output.suffix.lower() == ".parquet":
            table.to_parquet(scratch, index=False)
        else:
            write_csv(table, scratch)
    click.echo(f"Wrote {len(table):,} predictions to {output}.", err=True)
