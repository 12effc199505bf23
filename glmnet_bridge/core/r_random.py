"""R's default random numbers, so that `seed=s` gives the folds of R's `set.seed(s)`."""

import secrets

import numpy as np

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints

_LARGEST_SEED = 2**31 - 1
_STATE_SIZE, _DISCARDED = 624, 51
# Up to this many indices, a loop is faster than arrays.
_FEW = 2048
_MASKS = [(1 << (count - 1).bit_length()) - 1 for count in range(_FEW + 1)]


def resolve_seed(seed: int | None) -> int:
    """The seed, or a new one that R also accepts."""
    if seed is None:
        return secrets.randbelow(_LARGEST_SEED)
    return checks.whole_number("seed", seed, -_LARGEST_SEED, _LARGEST_SEED)


class RStream:
    """The stream after `set.seed(seed)`. Successive calls continue it, as they do in R."""

    def __init__(self, seed: int) -> None:
        state, value = [], seed
        for _ in range(_DISCARDED + _STATE_SIZE):
            value = (69069 * value + 1) % 2**32
            state.append(value)
        self._twister = np.random.MT19937(0)
        key = np.array(state[_DISCARDED:], dtype=np.uint32)
        self._twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": _STATE_SIZE}}

    def permutation(self, n: int) -> Ints:
        """R's `sample(n) - 1`. Each index is drawn with just enough bits, and again if it is too large."""
        runs, remaining = [], n
        while remaining:
            runs.append(self._many_indices(remaining) if remaining > _FEW else self._few_indices(remaining))
            remaining -= len(runs[-1])
        return _drawn_items(np.concatenate(runs) if runs else np.empty(0, dtype=np.intp))

    def _pieces(self, count: int) -> Ints:
        """R uses the top 16 bits of each of the generator's words."""
        return (self._twister.random_raw(count) >> 16).astype(np.intp)

    def _few_indices(self, remaining: int) -> Ints:
        """All the indices that are left, one by one."""
        indices = []
        while remaining:
            for piece in self._pieces(remaining).tolist():
                if (index := piece & _MASKS[remaining]) < remaining:
                    indices.append(index)
                    remaining -= 1
        return np.array(indices, dtype=np.intp)

    def _many_indices(self, remaining: int) -> Ints:
        """The indices from as many draws as are sure to use the same number of bits."""
        bits = (remaining - 1).bit_length()
        pieces = self._pieces((remaining - (1 << bits - 1)) * (1 if bits < 16 else 2))
        draws = (pieces if bits < 16 else pieces[::2] << 16 | pieces[1::2]) & ((1 << bits) - 1)
        # Whether a draw is kept depends on how many were kept before it. A few rounds settle that.
        kept, room = np.zeros(len(draws), dtype=bool), remaining - draws
        while not np.array_equal(kept, next_kept := kept.cumsum() - kept < room):
            kept = next_kept
        return draws[kept]


def _drawn_items(indices: Ints) -> Ints:
    """The items of 0 … n − 1 that are drawn if each step takes one at its index and moves the last there."""
    n, steps = len(indices), np.arange(len(indices))
    by_place = np.sort(indices << 32 | steps)
    place, step = by_place >> 32, by_place & 0xFFFFFFFF
    # The item that a step moves was put last by an earlier step, and so on back to one that started last.
    origin = steps.copy()
    np.put(origin, n - 1 - place, step)
    while not np.array_equal(origin, earlier := origin[origin]):
        origin = earlier
    items, again = indices.copy(), np.flatnonzero(place[1:] == place[:-1])
    items[step[again + 1]] = n - 1 - origin[step[again]]
    return items
