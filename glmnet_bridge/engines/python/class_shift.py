"""Adding one number to a column's coefficients for all classes changes no probability, only the penalty."""

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.engines.python.descent import Lanes, Sets


def settle_classes(coefs: Floats, columns: Ints, sets: Sets, lanes: Lanes, lane: int, grouped: bool) -> None:
    """Shift one lane's coefficients (K, columns, L) to their least penalty; among equals, as R does."""
    index, alpha = lanes.set[lane], lanes.alpha[lane]
    moved = np.flatnonzero(coefs.any(axis=(0, 2)))
    values, columns = coefs[:, moved], columns[moved, None]
    shift = mean = values.mean(axis=0)
    if alpha > 0 and not grouped:
        shift, l1, l2 = np.median(values, axis=0), sets.l1[index, columns], sets.l2[index, columns]
        if alpha < 1:
            # θ·Σ|b − c| + Σ(b − c)²/2 is least at the median of the b and K + 1 points around their mean.
            theta = alpha * l1 / ((1 - alpha) * np.where(l2 > 0, l2, 1))
            around = mean + theta * np.linspace(-1, 1, len(values) + 1)[:, None, None]
            shift = np.where(
                lanes.lambdas[lane] > 0, np.median(np.concatenate([values, around]), axis=0), shift
            )
        shift = np.where(l1 > 0, shift, mean)
    lowest = values.max(axis=0) - sets.upper[index, 0, columns]
    coefs[:, moved] = values - shift.clip(lowest, values.min(axis=0) - sets.lower[index, 0, columns])
