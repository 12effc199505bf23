"""Test metrics and the selection rule, as functions of plain numbers."""

from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks, measures
from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.choice import RULES, choose
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.lookup import resolve_family
from glmnet_bridge.data.columns import check_alignment, named_columns, per_row, to_numbers
from glmnet_bridge.data.response import read_response
from glmnet_bridge.models.specification import read_weights

_SMALLEST_SHARE = 1e-15


def metric_names(family: Family) -> tuple[str, ...]:
    """What an assessment reports for a family, its default metric first."""
    if family.least_squares:
        return ("rmse", "mae", "mse")
    if not family.separable:
        return ("deviance", "C")
    if family.has_classes:
        return ("deviance", *([] if family.multivariate else ["auc"]), *(["class"] if family.builtin else []))
    return ("deviance", "rmse", "mae")


def to_link(name: str, family: Family, predicted: Any, rows: int, outputs: int) -> Floats:
    """Predictions on the response scale, or one constant for all rows, as η: (1, K, n)."""
    values = to_numbers(name, predicted)
    if values.shape == ((outputs,) if outputs > 1 else ()):
        values = np.broadcast_to(values, (rows, outputs))
    if values.shape not in ((rows, outputs), (rows,) if outputs == 1 else None):
        raise InputError(
            f"{name} has shape {values.shape}, but must be one constant or have a line for each of {rows:,} "
            f"rows, with {outputs} value(s) in it."
        )
    values = per_row(name, values, rows)
    if family.has_classes and ((values >= 0) & (values <= 1)).all():
        values = values.clip(_SMALLEST_SHARE, 1 - _SMALLEST_SHARE)
    with np.errstate(all="ignore"):
        eta = np.log(values) if not family.separable else family.link(values)
    if not np.isfinite(eta).all():
        raise InputError(f"{name} must be on the response scale of family {family}, inside its range.")
    return eta.T[None]


def score(
    observed: Any, predicted: Any, family: Any = "gaussian", *, weights: Any = None, event: Any = None
) -> dict[str, float]:
    """The metrics that `Study.assess` reports, for any predictions.

    Parameters
    ----------
    observed, family, weights, event : as y and its companions in `glmnet`
    predicted : on the response scale: (n,), (n, K), or one constant for every row

    Returns
    -------
    "rmse", "mae" and "mse" for gaussian; else "deviance" for a row, and the family's other measures.
    """
    family = resolve_family(family)
    if not len(observed):
        raise InputError("observed is empty. Give at least one row.")
    if isinstance(observed, pd.Series):
        check_alignment(observed.to_frame(), predicted=predicted, weights=weights)
    response = read_response(observed, family, len(observed), event)
    outputs = response.y.shape[1] if family.multivariate else 1
    eta, weights = (
        to_link("predicted", family, predicted, len(observed), outputs),
        read_weights(weights, response),
    )
    return {
        name: measures.score(family, name, response.y, eta, weights).item() for name in metric_names(family)
    }


def select(candidates: Any, rule: str = "min", measure: str = "mse") -> pd.Series:
    """Apply a sweep's selection rule to a table of cross-validated candidates.

    Parameters
    ----------
    candidates : rows of (alpha, lambda, cvm), with cvsd too for "1se"; or a frame with those columns
    rule : "min" takes the best `cvm`; "1se" takes that alpha's largest lambda within one `cvsd` of it
    measure : what `cvm` holds, which says whether high or low is good

    Returns
    -------
    The chosen row, with "rmse" added if the measure is "mse".
    """
    names = ["alpha", "lambda", "cvm", "cvsd"]
    needed = names if checks.one_of("rule", rule, RULES) == "1se" else names[:3]
    checks.one_of("measure", measure, measures.LABELS)
    if isinstance(candidates, pd.DataFrame):
        candidates = named_columns(candidates, needed)
    values = to_numbers("candidates", candidates)
    if values.ndim != 2 or not len(values) or not len(needed) <= values.shape[1] <= len(names):
        raise InputError(f"candidates must be rows of ({', '.join(needed)}); got shape {values.shape}.")
    table = pd.DataFrame(per_row("candidates", values, len(values)), columns=names[: values.shape[1]])
    table = table.sort_values(["lambda", "alpha"], ascending=False)
    best = table.iloc[choose(table["cvm"].to_numpy(), np.zeros(len(table)), measure)[0]]
    if rule == "1se":
        path = table[table["alpha"] == best["alpha"]]
        best = path.iloc[choose(path["cvm"].to_numpy(), path["cvsd"].to_numpy(), measure)[1]]
    return pd.Series({**best, "rmse": np.sqrt(best["cvm"])}, name=best.name) if measure == "mse" else best
