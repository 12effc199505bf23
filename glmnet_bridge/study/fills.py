"""The values that many training sets fill a column's gaps with, from one reading of the column."""

from math import isqrt

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask


def fills_by_set(columns: list[Floats], statistic: str, group: Ints, members: Mask) -> Floats:
    """(sets, columns): the "mean" or "median" on each union of groups, or 0 where it has only gaps."""
    shares, sizes = members.astype(float), np.bincount(group, minlength=members.shape[1])
    fills = np.zeros((len(members), len(columns)))
    for fill, values in zip(fills.T, columns, strict=True):
        gaps = np.isnan(values)
        counts = shares @ (sizes - np.bincount(group[gaps], minlength=len(sizes)))
        if statistic == "mean":
            fill[:] = shares @ np.bincount(group, np.where(gaps, 0, values), len(sizes)) / counts.clip(1)
        elif (some := counts > 0).any():
            fill[some] = _medians(values, group, shares if some.all() else shares[some], counts[some])
    return fills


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
