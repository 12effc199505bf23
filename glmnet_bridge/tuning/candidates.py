"""Every (alpha, lambda) of a sweep in one list, and the rule that picks one of them."""

from collections.abc import Iterable, Sequence

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.choice import RULES, choose
from glmnet_bridge.core.results import CVResult
from glmnet_bridge.models.cv_fit import Choice, CVFit


class Candidates:
    """The points of some fits' curves: each fit in turn, and within it falling lambda, then falling gamma.

    Attributes
    ----------
    simplest_first : their indices by fewest predictors, then the heaviest lasso penalty, then largest alpha
    """

    def __init__(self, fits: Iterable[CVFit]) -> None:
        self.fits = list(fits)
        self.gammas = sorted(self.fits[0].relaxed, reverse=True) or [1.0]
        self.lengths = [len(fit.lambdas) for fit in self.fits]
        blends = len(self.gammas)
        self.owner = np.repeat(np.arange(len(self.fits)), self.lengths).repeat(blends)
        self.alpha = np.array([fit.alpha for fit in self.fits])[self.owner]
        self.lambda_ = np.concatenate([fit.lambdas for fit in self.fits]).repeat(blends)
        self.nzero = np.concatenate([fit.nzero for fit in self.fits]).repeat(blends)
        self.position = np.concatenate([np.arange(length) for length in self.lengths]).repeat(blends)
        self.gamma = np.resize(self.gammas, len(self.owner))
        self.cvm, self.cvsd = self.measures(self.fits)
        # Automatic grids give every alpha the same products, but for rounding.
        lasso_penalty = (self.alpha * self.lambda_).astype(np.float32)
        self.simplest_first = np.lexsort((-self.alpha, -lasso_penalty, self.nzero))

    def measures(self, results: Sequence[CVFit | CVResult]) -> tuple[Floats, Floats]:
        """Each candidate's `cvm` and `cvsd` in a cross-validation of the same paths."""
        blends = [[result.relaxed.get(gamma, result.curve) for result in results] for gamma in self.gammas]
        parts = [list(zip(curves, self.lengths, strict=True)) for curves in blends]
        cvm = [np.concatenate([curve.cvm[:length] for curve, length in part]) for part in parts]
        cvsd = [np.concatenate([curve.cvsd[:length] for curve, length in part]) for part in parts]
        return np.array(cvm).ravel("F"), np.array(cvsd).ravel("F")

    def winner(self, cvm: Floats, cvsd: Floats, rule: str) -> int:
        """The alpha with the best measure wins, and the rule picks its lambda. Ties go to the simpler."""
        order, measure = self.simplest_first, self.fits[0].type_measure
        best = order[choose(cvm[order], cvsd[order], measure)[0]]
        path = np.flatnonzero(self.owner == self.owner[best])
        return int(path[choose(cvm[path], cvsd[path], measure)[RULES.index(rule)]])

    def __getitem__(self, index: int) -> Choice:
        columns = (self.alpha, self.lambda_, self.cvm, self.cvsd, self.nzero, self.position, self.gamma)
        return Choice(*(column[index].item() for column in columns))
