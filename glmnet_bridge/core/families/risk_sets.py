"""Sums over the rows at risk at each event, and over the events at which each row is at risk."""

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask


class RiskSets:
    """Walks each stratum back in time: a row joins at its stop time and leaves at its start time.

    Each of those moves has a slot, and a running sum over the slots gives the risk sets. Strata of
    like size are padded into one rectangle, so that no stratum's sum carries another's rounding error.

    Attributes
    ----------
    events : the rows with an event, by stratum and then by falling time
    tie : for each event, the index of its (stratum, time)
    tie_starts : for each (stratum, time), its first event
    """

    def __init__(self, start: Floats, stop: Floats, event: Mask, strata: Floats) -> None:
        n = len(stop)
        self._leavers = np.flatnonzero(np.isfinite(start))
        rows = np.concatenate([np.arange(n), self._leavers])
        times = np.concatenate([stop, start[self._leavers]])
        is_event = np.concatenate([event, np.zeros(len(self._leavers), dtype=bool)])
        stratum = np.unique(strata, return_inverse=True)[1][rows]
        # Events come last at their time: rows censored then are in, and rows starting then are out.
        order = np.lexsort((is_event, -times, stratum))
        slots = np.empty(len(rows), dtype=np.intp)
        slots[order], self._rectangles, size = _lay_out(stratum[order])
        self._joins, self._leaves = slots[:n], slots[n:]
        self._source = np.zeros(size, dtype=np.intp)
        self._source[slots] = rows
        self._sign = np.zeros(size)
        self._sign[self._joins], self._sign[self._leaves] = 1, -1

        self.events = order[is_event[order]]
        first = np.ones(len(self.events), dtype=bool)
        first[1:] = (np.diff(stop[self.events]) != 0) | (np.diff(stratum[self.events]) != 0)
        self.tie_starts, self.tie = np.flatnonzero(first), first.cumsum() - 1
        self.has_ties = not first.all()
        self._tie_slots = self._joins[self.events[np.roll(first, -1)]]
        self._event_slots = self._tie_slots[self.tie]

    def tie_sums(self, values: Floats) -> Floats:
        """(models, events) to (models, event times)."""
        return np.add.reduceat(values, self.tie_starts, axis=-1) if self.has_ties else values

    def sum_over_rows(self, values: Floats) -> Floats:
        """(models, n) to (models, events)."""
        moves = values.take(self._source, axis=-1)
        moves *= self._sign
        self._accumulate(moves, 1)
        return moves.take(self._event_slots, axis=-1)

    def sum_over_events(self, values: Floats) -> Floats:
        """(models, events) to (models, n)."""
        steps = np.zeros((len(values), len(self._source)))
        steps[:, self._tie_slots] = self.tie_sums(values)
        self._accumulate(steps, -1)
        sums = steps.take(self._joins, axis=-1)
        sums[:, self._leavers] -= steps[:, self._leaves]
        return sums

    def _accumulate(self, values: Floats, direction: int) -> None:
        for slots, width in self._rectangles:
            by_stratum = values[:, slots].reshape(len(values), -1, width)[..., ::direction]
            np.cumsum(by_stratum, axis=-1, out=by_stratum)


def _lay_out(stratum: Ints) -> tuple[Ints, list[tuple[slice, int]], int]:
    """Give slots to moves sorted by stratum. Also return the rectangles (slots, width) and the slot count."""
    sizes = np.bincount(stratum)
    size_class = np.ceil(np.log2(sizes))
    first_slot = np.zeros_like(sizes)
    rectangles, used = [], 0
    for value in np.unique(size_class):
        members = np.flatnonzero(size_class == value)
        width = int(sizes[members].max())
        first_slot[members] = used + width * np.arange(len(members))
        rectangles.append((slice(used, used + width * len(members)), width))
        used += width * len(members)
    first_move = sizes.cumsum() - sizes
    return np.arange(len(stratum)) + (first_slot - first_move)[stratum], rectangles, used
