"""R's two choices of a point on a cross-validation curve."""

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import EngineError
from glmnet_bridge.core.measures import higher_is_better

RULES = ("min", "1se")
# Equal error rates differ in their last bits, depending on the order of summation.
_TIE = 1e-13


def choose(cvm: Floats, cvsd: Floats, measure: str) -> tuple[int, int]:
    """The indices for "min" and "1se" among candidates listed from the simplest on."""
    loss = -cvm if higher_is_better(measure) else cvm
    least = np.fmin.reduce(loss)
    if np.isnan(least):
        raise EngineError(
            f"No fold could be scored by {measure!r}. Use fewer folds, so that each has both outcomes."
        )
    slack = _TIE * abs(least)
    best = int((loss <= least + slack).argmax())
    return best, int((loss <= loss[best] + cvsd[best] + slack).argmax())
