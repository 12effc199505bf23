"""The outcome of a Cox model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.data.columns import labelled_rows, per_row, require


@dataclass(frozen=True, eq=False)
class Surv:
    """Survival times, as R's `Surv` and `stratifySurv` give them.

    Parameters
    ----------
    time : when each row ends
    event : 1 or True if it ends in the event, 0 or False if it is censored
    start : when each row begins, for (start, time] data
    strata : labels; each stratum has a baseline hazard of its own
    """

    time: Any
    event: Any
    start: Any = None
    strata: Any = None

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "Surv":
        """The rows at these positions."""
        return Surv(*(None if part is None else np.asarray(part)[rows] for part in vars(self).values()))

    def to_array(self, rows: int) -> Floats:
        """The checked columns (start, stop, event, stratum code)."""
        stop, event = _column("time", self.time, rows), _column("event", self.event, rows)
        require(
            (event == 0) | (event == 1),
            "event",
            "0 (censored) or 1 (for R's 1 and 2, pass event == 2)",
            self.event,
            event,
        )
        require(stop > 0, "time", "positive", self.time, stop)
        start = np.full(rows, -np.inf) if self.start is None else _column("start", self.start, rows)
        require(start < stop, "start", "earlier than time", self.start, start)
        strata = np.zeros(rows) if self.strata is None else labelled_rows("strata", self.strata, rows)[1]
        return np.column_stack([start, stop, event, strata])


def _column(name: str, values: Any, rows: int) -> Floats:
    array = per_row(name, values, rows)
    if array.shape[1] != 1:
        raise InputError(f"{name} must be one column; got {array.shape[1]}.")
    return array[:, 0]
