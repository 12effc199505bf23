"""`write_r_script`: a study's tuning as plain R, with the development rows and folds as CSV files."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, is_sparse
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.files import atomic_path
from glmnet_bridge.core.measures import higher_is_better
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.version import __version__
from glmnet_bridge.engines.r.request import glmnet_request
from glmnet_bridge.engines.r.runtime import script
from glmnet_bridge.models.specification import Specification
from glmnet_bridge.report.templating import fill
from glmnet_bridge.study.study import Study
from glmnet_bridge.tuning.repeats import RepeatedSweep
from glmnet_bridge.tuning.sweep import Sweep

# What the script need not say, since R does so anyway.
_R_DEFAULTS = {
    "nlambda": 100,
    "standardize": True,
    "intercept": True,
    "penalty.factor": 1,
    "lower.limits": -math.inf,
    "upper.limits": math.inf,
    "relax": False,
    "type.logistic": "Newton",
}


def write_r_script(study: Study, path: str | os.PathLike[str]) -> None:
    """Write an R script that repeats the study's tuning with glmnet alone.

    Its data go into a folder beside it, "tuning_data" for "tuning.R": the coded development rows, their
    folds, and whatever was prepared differently in each fold. No test row is written.
    """
    if not isinstance(study, Study) or study.sweep is None:
        raise InputError("write_r_script needs a Study that has been tuned. Call tune() first.")
    sweep, spec, path = study.sweep, study.specification(), Path(path).expanduser()
    plan, request = sweep.best_fit.plan, glmnet_request(spec.problem, 5)
    arguments = request["arguments"]
    x, y = _dense(arguments.pop("x")), arguments.pop("y")
    by_fold = spec.prepare is not None or not plan.folds.is_partition
    if by_fold and (plan.alignment != "lambda" or not plan.grouped):
        raise InputError(
            "This study's folds are fitted one by one, and the script does that only with alignment='lambda' "
            "and grouped=True. Tune with those, on folds of at least three rows."
        )
    rows = {name: arguments.pop(name) for name in ("weights", "offset")}
    tables = {"x": _named(x), "y": _outcome(y), "folds": _named(_foldids(sweep).T, "shuffle")}
    tables |= {name: pd.DataFrame({name: values}) for name, values in rows.items() if values is not None}
    if not plan.folds.is_partition:
        tables["training"] = _named(plan.folds.train[:, plan.folds.group].T.astype(int), "fold")
    tables |= dict(_prepared_folds(spec, sweep, x))
    family, folder = arguments.pop("family"), path.with_name(f"{path.stem}_data")
    text = fill(
        "tuning.R",
        {"r": r_literal},
        version=__version__,
        folder=folder.name,
        files=list(tables),
        names=[*spec.encoder.names, "(filler)"][: x.shape[1]],
        classes=list(map(str, spec.labels)),
        family=family,
        family_functions=script("families.R").read_text(encoding="utf-8") if isinstance(family, dict) else "",
        y_columns=list(tables["y"]),
        arguments={name: value for name, value in arguments.items() if not _is_default(name, value)},
        limits={name: value for name, value in request["limits"].items() if value is not None},
        control={name: value for name, value in request["control"].items() if value is not None},
        by_fold=by_fold,
        plan=plan,
        sign=-1 if higher_is_better(plan.measure) else 1,
        sweep=sweep,
    )
    _write(path, text, folder, tables)


def r_literal(value: Any) -> str:
    """A value as R code. Text is written in ASCII with escapes, so it can only ever be text."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        items = list(map(r_literal, value))
        lines = [", ".join(items[start : start + 6]) for start in range(0, len(items), 6)]
        return "c({})".format(",\n  ".join(lines))
    if isinstance(value, str):
        plain = (
            char if " " <= char <= "~" and char not in '"\\' else f"\\U{{{ord(char):x}}}" for char in value
        )
        return f'"{"".join(plain)}"'
    if value is None or isinstance(value, bool):
        return {None: "NULL", True: "TRUE", False: "FALSE"}[value]
    return repr(value).replace("inf", "Inf")


def _is_default(name: str, value: Any) -> bool:
    return value is None or (name in _R_DEFAULTS and bool(np.all(value == _R_DEFAULTS[name])))


def _dense(x: Any) -> Floats:
    if isinstance(x, dict) or is_sparse(x):
        raise InputError(
            "The script's data are CSV, and this study's transformer gives a sparse matrix. Make it dense."
        )
    return x


def _named(matrix: Any, prefix: str = "x") -> pd.DataFrame:
    """Users' names stay out of the CSV files, where a spreadsheet might run them."""
    return pd.DataFrame(matrix, columns=[f"{prefix}{index + 1}" for index in range(matrix.shape[1])])


def _outcome(y: Any) -> pd.DataFrame:
    if isinstance(y, dict):
        return pd.DataFrame({name: values for name, values in y.items() if values is not None})
    return _named(y.reshape(len(y), -1), "y")


def _foldids(sweep: Sweep) -> Any:
    return sweep.foldids if isinstance(sweep, RepeatedSweep) else sweep.foldid[None]


def _prepared_folds(spec: Specification, sweep: Sweep, x: Floats) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each fold, the columns that its own preparation changes; all of them if it gives another width."""
    if spec.prepare is None:
        return
    folds = sweep.best_fit.plan.folds
    for shuffle, foldid in enumerate(_foldids(sweep), 1):
        for fold in range(len(folds)):
            problem = spec.prepare(
                np.flatnonzero(foldid != fold + 1) if shuffle > 1 else folds.train_rows(fold)
            )
            _check_same_penalty(spec.problem, problem)
            own = _dense(glmnet_request(problem, 5)["arguments"]["x"])
            if own.shape != x.shape:
                yield f"whole_{shuffle}_{fold + 1}", _named(own)
            elif (changed := (own != x).any(axis=0)).any():
                yield f"changes_{shuffle}_{fold + 1}", _named(own).loc[:, changed]


def _check_same_penalty(whole: Problem, fold: Problem) -> None:
    for name, values in vars(whole.penalty).items():
        own = getattr(fold.penalty, name)
        if not (np.array_equal(values, own) or len({*values, *own}) == 1):
            raise InputError(
                "In this study the excluded or specially penalised columns change from fold to fold, which "
                "the script can't repeat. Give exclude as a list of names, and keep the columns fixed."
            )


def _write(path: Path, text: str, folder: Path, tables: dict[str, pd.DataFrame]) -> None:
    """Nothing is replaced until every file has been written."""
    with ExitStack() as files:
        files.enter_context(atomic_path(path)).write_text(text, encoding="utf-8")
        folder.mkdir(exist_ok=True)
        for name, table in tables.items():
            table.to_csv(files.enter_context(atomic_path(folder / f"{name}.csv")), index=False)
