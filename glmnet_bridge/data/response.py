"""From the user's y to the numbers that a family models."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import InputError, listing, suggestion
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.cox import Cox
from glmnet_bridge.data.columns import labelled_rows, per_row, plain, require, to_pandas
from glmnet_bridge.data.design import LARGEST_VALUE
from glmnet_bridge.data.survival import Surv

_MOST_CLASSES = 500


class Response(NamedTuple):
    """
    Attributes
    ----------
    y : (n, columns), as in a problem
    labels : the classes (for two, the event is last) or the responses' names; else empty
    totals : the row totals of counts, which multiply the weights
    """

    y: Floats
    labels: tuple[Any, ...] = ()
    totals: Floats | None = None


def read_response(
    y: Any, family: Family, rows: int, event: Any = None, labels: tuple[Any, ...] = ()
) -> Response:
    """Check and code y. `labels` are a fitted model's, when y is new data to score it on."""
    y = to_pandas(y)
    if y is None:
        raise InputError("y is missing. Pass the outcome after x.")
    if isinstance(y, str):
        raise InputError(f"y must hold the outcome's values. To name a column, use '{y} ~ .' with data=.")
    if event is not None and (family.multivariate or not family.has_classes):
        raise InputError(f"event= names the modelled class of a binomial outcome; the family is {family}.")
    if isinstance(family, Cox) != isinstance(y, Surv):
        raise InputError("family='cox' and y=Surv(time, event) go together; only one of them was given.")
    if isinstance(y, Surv):
        return Response(y.to_array(rows))
    if family.has_classes:
        if np.ndim(y) == 2 and np.shape(y)[1] > 1:
            return _counts(y, family, rows, event)
        return _classes(y, family, rows, event, labels)
    values = per_row("y", y, rows)
    if (values.shape[1] > 1) != family.multivariate:
        raise InputError(
            f"y has {values.shape[1]} column(s). Family 'mgaussian' takes two or more, and the others one."
        )
    require(np.abs(values) <= LARGEST_VALUE, "y", f"within ±{LARGEST_VALUE:g}", y, values)
    require(family.accepts(values), f"For family {family}, y", family.domain, y, values)
    return Response(values, _column_labels(y, "y") if family.multivariate else ())


def _classes(y: Any, family: Family, rows: int, event: Any, labels: tuple[Any, ...]) -> Response:
    levels, codes = labelled_rows("y", y, rows)
    shares = all(isinstance(level, int | float) and 0 <= level <= 1 for level in levels)
    if shares and not family.builtin and event is None and not set(levels) <= {0, 1}:
        return Response(per_row("y", y, rows), (0, 1))
    if unknown := [level for level in levels if labels and level not in labels]:
        raise InputError(f"y has the class {listing(unknown)}, but the model knows only {listing(labels)}.")
    classes = list(labels or levels)
    if len(classes) < 2:
        raise InputError(f"y has only the class {listing(classes)}. A model needs rows of another class too.")
    if len(classes) > (_MOST_CLASSES if family.multivariate else 2):
        remedy = (
            "Pass proportions as two columns of counts (failures, successes)" if shares else "Use family="
        )
        raise InputError(
            f"y has {len(classes):,} different values ({listing(classes, 4)}), too many for family {family}. "
            + remedy
            + (
                "."
                if shares
                else f"'multinomial' for up to {_MOST_CLASSES} classes, or 'gaussian' for amounts."
            )
        )
    if event is not None and _position(event, classes) == 0:
        classes.reverse()
    indicators = np.eye(len(classes))[[classes.index(level) for level in levels]]
    return Response((indicators if family.multivariate else indicators[:, 1:])[codes], tuple(classes))


def _counts(y: Any, family: Family, rows: int, event: Any) -> Response:
    counts, classes = per_row("y", y, rows), _column_labels(y, "")
    require(counts >= 0, "A count in y", "zero or positive", y, counts)
    if not family.multivariate and len(classes) != 2:
        raise InputError(f"y has {len(classes)} columns; binomial counts need two (failures, successes).")
    if event is not None and _position(event, list(classes)) == 0:
        counts, classes = counts[:, ::-1], classes[::-1]
    totals = counts.sum(axis=1)
    shares = np.where(totals[:, None] > 0, counts / np.maximum(totals, 1e-300)[:, None], 1 / len(classes))
    return Response(shares if family.multivariate else shares[:, 1:], classes, totals)


def _position(event: Any, classes: list[Any]) -> int:
    """Where the event is among the classes. A command line gives it as text."""
    for position, label in enumerate(classes):
        if label == event or (
            isinstance(event, str) and event in (str(label), str(label).removesuffix(".0"))
        ):
            return position
    raise InputError(f"event={event!r} is not a class of y. {suggestion(event, classes)}")


def _column_labels(y: Any, prefix: str) -> tuple[Any, ...]:
    if isinstance(y, pd.DataFrame):
        return tuple(plain(name) for name in y.columns)
    return tuple(f"{prefix}{index + 1}" if prefix else index for index in range(np.shape(y)[1]))
