"""Shares of correctly ordered pairs. A pair weighs wᵢ·wⱼ, and tied scores count a half."""

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.families.cox import EVENT, START, STOP


def auc(share: Floats, scores: Floats, weights: Floats) -> Floats:
    """AUC of each row of `scores` (models, n); NaN if only one class is present."""
    events, others = weights * share, weights * (1 - share)
    pairs = events.sum() * others.sum()
    if pairs == 0:
        return np.full(len(scores), np.nan)
    ordered = np.empty(len(scores))
    for model, rank in enumerate(map(_ranks, scores)):
        at_rank = np.bincount(rank, others)
        ordered[model] = np.bincount(rank, events) @ (at_rank.cumsum() - at_rank / 2)
    return ordered / pairs


def concordance(y: Floats, scores: Floats, weights: Floats) -> Floats:
    """Harrell's C, a high score meaning an early event; NaN without pairs. Strata are ignored, as in R."""
    n, leavers = len(y), np.flatnonzero(np.isfinite(y[:, START]))
    events = np.flatnonzero(y[:, EVENT])
    # Walking back in time, each event meets the rows then at risk, other events at its time apart.
    rows = np.concatenate([np.arange(n), leavers, events])
    times = np.concatenate([y[:, STOP], y[leavers, START], y[events, STOP]])
    turn = np.concatenate([2 * y[:, EVENT], np.zeros(len(leavers)), np.ones(len(events))])
    order = np.lexsort((turn, -times))
    joining = np.concatenate([weights, -weights[leavers], np.zeros(len(events))])[order]
    meeting = np.concatenate([np.zeros(n + len(leavers)), weights[events]])[order]
    pairs = meeting @ joining.cumsum()
    if pairs <= 1e-12 * meeting.sum() * weights.sum():
        return np.full(len(scores), np.nan)
    ranks = np.array([_ranks(row)[rows[order]] for row in scores], dtype=np.min_scalar_type(n))
    return np.array([_ordered_weight(rank, joining, meeting) for rank in ranks]) / pairs


def _ranks(scores: Floats) -> Ints:
    return np.unique(scores, return_inverse=True)[1]


def _ordered_weight(rank: Ints, joining: Floats, meeting: Floats) -> float:
    """Σ meeting[i] · joining[j] over j before i with a lower rank, and half of it for equal ranks.

    Two ranks first differ at one bit, so each bit is counted among ranks that agree above it.
    """

    def within(key: Ints, earlier: Floats, later: Floats) -> float:
        order = np.argsort(key, kind="stable")
        running = np.concatenate([[0], earlier[order].cumsum()])
        sizes = np.bincount(key)
        return later[order] @ running[:-1] - np.bincount(key, later) @ running[sizes.cumsum() - sizes]

    total = within(rank, joining, meeting) / 2
    for bit in range(int(rank.max()).bit_length()):
        high = (rank >> bit) & 1
        total += within(rank >> bit >> 1, joining * (1 - high), meeting * high)
    return total
