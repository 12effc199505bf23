"""The values that many training sets fill a column's gaps with, from one reading of the column."""

from math import isqrt

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask


def fills_by_set(columns: list[Floats], statistic: str, group: Ints, members: Mask) -> Floats:
    """(sets, columns): the "mean" or "median" on each union of groups, or 0 where it has only gaps."""
    shares, sizes = members.astype(float), np.bincount(group, minlength=members.shape[1])
    fills, centres = np.zeros((len(members), len(columns))), _means if statistic == "mean" else _medians
    for fill, values in zip(fills.T, columns, strict=True):
        counts = shares @ (sizes - np.bincount(group[np.isnan(values)], minlength=len(sizes)))
        if (some := counts > 0).any():
            fill[some] = centres(values, group, shares if some.all() else shares[some], counts[some])
    return fills


def _means(values: Floats, group: Ints, shares: Floats, counts: Floats) -> Floats:
    """Held within each set's range, so that a constant column stays constant."""
    lows, highs = np.full((2, shares.shape[1]), np.nan)
    np.fmin.at(lows, group, values)
    np.fmax.at(highs, group, values)
    means = shares @ np.bincount(group, np.where(np.isnan(values), 0, values), len(lows)) / counts
    lows, highs = (np.where(shares, ends, np.nan) for ends in (lows, highs))
    return means.clip(np.fmin.reduce(lows, axis=1), np.fmax.reduce(highs, axis=1))


def _medians(values: Floats, group: Ints, shares: Floats, counts: Floats) -> Floats:
    """They are nearly always close to the median of all rows, so only a band around that is tallied."""
    ordered, groups = np.sort(values), shares.shape[1]
    present, ranks = int(ordered.searchsorted(np.nan)), np.array([(counts - 1) // 2, counts // 2])
    reach = min(present - int(counts.min()), 2 * isqrt(present)) + 1
    while True:
        low, high = ordered[max(present // 2 - reach, 0)], ordered[min(present // 2 + reach, present - 1)]
        is_below = values < low
        inside = np.flatnonzero((values <= high) & ~is_below)
        levels, codes = np.unique(values[inside], return_inverse=True)
        tally = np.bincount(group[inside] * len(levels) + codes, minlength=groups * len(levels))
        below = shares @ np.bincount(group, is_below, groups)
        up_to = below[:, None] + (shares @ tally.reshape(groups, -1)).cumsum(axis=1)
        if (below <= ranks[0]).all() and (ranks[1] < up_to[:, -1]).all():
            return levels[(up_to <= ranks[..., None]).sum(axis=-1)].mean(axis=0)
        reach *= 8
