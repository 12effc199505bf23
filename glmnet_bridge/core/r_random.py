"""R's default random numbers, so that `seed=s` gives the folds of R's `set.seed(s)`."""

import secrets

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

    def permutation(self, n: int) -> Ints:
        """R's `sample(n) - 1`. Each index is drawn with just enough bits, and again if it is too large."""
        pool, remaining = list(range(n)), n
        while remaining:
            bits = (remaining - 1).bit_length()
            # At least this many more draws are made with these bits.
            for index in self._draw(remaining - (1 << bits) // 2, bits):
                if index < remaining:
                    remaining -= 1
                    pool[index], pool[remaining] = pool[remaining], pool[index]
        return np.fromiter(reversed(pool), np.intp, n)

    def _draw(self, count: int, bits: int) -> list[int]:
        """Random integers, built from the top 16 bits of one or two of the generator's words."""
        pieces = self._twister.random_raw(count if bits < 16 else 2 * count) >> 16
        return ((pieces if bits < 16 else pieces[::2] << 16 | pieces[1::2]) & ((1 << bits) - 1)).tolist()
