"""`sweep` on a folder of Parquet files, which Dask reads a part at a time."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glmnet_bridge.cli.roles import Roles
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.data.columns import per_row
from glmnet_bridge.data.design import Column, Design
from glmnet_bridge.data.formulas.design import FormulaDesign
from glmnet_bridge.data.tables import require_columns
from glmnet_bridge.report.terms import structure
from glmnet_bridge.study.target import log_exposure
from glmnet_bridge.tuning.sweep import Sweep, alpha_sweep


def sweep_folder(folder: Path, roles: Roles, reading: dict[str, Any], **options: Any) -> Sweep:
    if find_spec("dask") is None:
        raise InputError(f"{folder} is a folder, which needs Dask. Run: pip install 'glmnet_bridge[dask]'")
    family = roles.checked_family()
    if (
        roles.formula
        or roles.drop_missing
        or reading
        or family.multivariate
        or not family.separable
        or roles.outcome[1:]
    ):
        raise InputError(
            "A folder is read as it is stored, for one outcome. --formula, --drop-missing, the options for "
            "reading a file, several outcomes and the families multinomial and cox need a single file."
        )
    import dask.dataframe

    if not any(folder.rglob("*.parq*")) and not any(folder.rglob("*.pq")):
        raise InputError(f"{folder} is a folder with no .parquet file. Name a table, or a folder of them.")
    try:
        frame = dask.dataframe.read_parquet(folder)
        require_columns([*roles.reserved, *roles.offset_columns, *roles.drop], frame.columns)
        sweep = alpha_sweep(
            frame.drop(columns=list({*roles.offset_columns, *roles.drop} - {*roles.reserved})),
            roles.outcome[0],
            family=family,
            event=roles.event,
            weights=roles.weights,
            foldid=roles.foldid,
            offset=frame.map_partitions(_offset, roles, meta=(None, float)) if roles.offset_columns else None,
            **options,
        )
    except pa.ArrowException as error:
        raise InputError(
            f"Can't read {folder}: {error} Each file must be whole, with the same columns."
        ) from None
    return _finding_its_offset(sweep, roles) if roles.offset_columns else sweep


def _offset(part: pd.DataFrame, roles: Roles) -> pd.Series:
    logs = log_exposure(part, roles.exposure)
    given = per_row("The offset", part[roles.offset], len(part)) if roles.offset else 0
    return pd.Series(np.ravel(given + (0 if logs is None else logs)), part.index)


def _finding_its_offset(sweep: Sweep, roles: Roles) -> Sweep:
    """The same model as a formula's, which computes its offset from the rows that it predicts."""
    design = sweep.best_fit.glmnet_fit.encoder
    assert isinstance(design, Design)
    assert isinstance(design.columns, tuple)
    columns = (*design.columns, *map(Column, roles.offset_columns))
    encoder = FormulaDesign(columns, *structure(design), tuple(roles.offsets))
    fits = {
        alpha: replace(cv, glmnet_fit=replace(cv.glmnet_fit, encoder=encoder))
        for alpha, cv in sweep.fits.items()
    }
    return replace(sweep, fits=fits)
