"""R's default random numbers, so that `seed=s` gives the folds of R's `set.seed(s)`."""

import secrets
from collections.abc import Iterator

import numpy as np

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints

_LARGEST_SEED = 2**31 - 1
_STATE_SIZE, _DISCARDED = 624, 51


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
        self._pieces = self._sixteen_bit_pieces()

    def permutation(self, n: int) -> Ints:
        """R's `sample(n) - 1`."""
        pool, order, piece = list(range(n)), [], self._pieces.__next__
        for bits in range((n - 1).bit_length(), -1, -1):
            mask, fewest = (1 << bits) - 1, (1 << bits) // 2
            remaining = len(pool)
            while remaining > fewest:
                index = (piece() if bits < 16 else piece() << 16 | piece()) & mask
                if index < remaining:
                    order.append(pool[index])
                    remaining -= 1
                    pool[index] = pool[remaining]
            del pool[remaining:]
        return np.array(order)

    def _sixteen_bit_pieces(self) -> Iterator[int]:
        while True:
            yield from (self._twister.random_raw(4096) >> 16).tolist()
