"""The outcome in the forms that a leak may reveal, and how closely one column follows such a form."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.core.families.cox import EVENT, STOP, Cox
from glmnet_bridge.study.target import Outcomes

#: Fewer rows than this can follow the outcome exactly by accident, as a table of averages does.
FEWEST_ROWS = 50
#: The fewest rows that must differ from the commonest value.
FEWEST_UNUSUAL = 5
_SCREENED_ROWS = 600


@dataclass(frozen=True)
class Signal:
    """`name` finishes "reveals ...". With several `classes`, the values index them and have no order.

    `groups` are the split's: rows of one group can't vouch for each other.
    """

    name: str
    values: Floats
    classes: tuple[object, ...] = ()
    groups: Ints | None = None

    @property
    def is_nominal(self) -> bool:
        return len(self.classes) > 2

    @cached_property
    def is_binary(self) -> bool:
        return bool(((self.values == self.values.min()) | (self.values == self.values.max())).all())

    @cached_property
    def sample(self) -> Ints:
        """Rows on which to try a check first, since what is exact on all rows is exact on these too."""
        unusual = np.flatnonzero(self.values != np.median(spaced(self.values, _SCREENED_ROWS)))
        return np.union1d(
            spaced(np.arange(len(self.values)), _SCREENED_ROWS), spaced(unusual, _SCREENED_ROWS // 4)
        )

    def trend(self, order: Ints) -> float:
        """How steadily the sample's values rise or fall in this order: 1 if they are sorted by it."""
        return abs(float(self._scaled_ranks[order] @ np.arange(len(order))))

    @cached_property
    def _scaled_ranks(self) -> Floats:
        centred = ranks(self.values[self.sample]) - len(self.sample) / 2
        return centred / (np.sort(centred) @ np.arange(len(centred)))


def outcome_signals(outcomes: Outcomes, observed: pd.DataFrame, groups: Ints | None) -> list[Signal]:
    """`observed` holds the outcome's own columns."""
    family, y, weights, offset, labels = outcomes
    if isinstance(family, Cox):
        signals = [Signal("the time", y[:, STOP]), Signal("the event", y[:, EVENT])]
    elif observed.shape[1] > 1:
        signals = [
            Signal(f"the outcome {name!r}", column.to_numpy(float)) for name, column in observed.items()
        ]
        if family.has_classes:
            signals.append(Signal(f"the share of {labels[-1]!r}", y[:, -1]))
    elif family.multivariate:
        signals = [Signal("the class", y.argmax(axis=1).astype(float), tuple(labels))]
    else:
        amount = Signal("the outcome", y[:, 0])
        signals = [amount]
        if not amount.is_binary and (amount.values == 0).any():
            signals.append(Signal("whether the outcome is zero", (amount.values != 0).astype(float)))
        if offset is not None:
            signals.append(Signal("the outcome for each unit of exposure", y[:, 0] * np.exp(-offset[:, 0])))
        if not amount.is_binary and np.ptp(weights) > 0:
            signals.append(Signal("the outcome times its weight", y[:, 0] * weights))
    return [replace(signal, groups=groups) for signal in signals if np.ptp(signal.values) > 0]


def spaced(values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` values, from all along the array but in no rhythm that sorted data could share."""
    if len(values) <= count:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), count, replace=False))]


def fractional(values: Floats) -> Mask:
    """Which values are amounts rather than whole numbers. A gap is neither."""
    return np.abs(np.modf(values)[0]) > 0


def is_varied(values: Floats) -> bool:
    """Whether there are enough rows, and enough unusual ones, for an exact relation to mean something."""
    if len(values) < FEWEST_ROWS:
        return False
    return int((values != np.partition(values, len(values) // 2)[len(values) // 2]).sum()) >= FEWEST_UNUSUAL


def ranks(values: Floats) -> Floats:
    """Equal values share their mean rank."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[codes]


def correlation(first: Floats | Mask, second: Floats) -> float:
    first, second = first - first.mean(), second - second.mean()
    scale = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / scale) if scale > 0 else 0.0


def rank_agreement(values: Floats, signal: Signal, rows: Ints) -> float:
    """Spearman's correlation without its sign; for classes, the least AUC between neighbouring classes."""
    outcome = signal.values[rows]
    if not (signal.is_binary or signal.is_nominal):
        return abs(correlation(ranks(values), ranks(outcome)))
    classes = sorted((np.sort(values[outcome == label]) for label in np.unique(outcome)), key=np.mean)
    shares = [
        (np.searchsorted(low, high) + np.searchsorted(low, high, "right")).mean() / (2 * len(low))
        for low, high in pairwise(classes)
    ]
    return float(min(shares, default=0.0))
