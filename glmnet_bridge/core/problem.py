"""A checked problem: all that an engine needs, as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask, Matrix
from glmnet_bridge.core.families.base import Family


@dataclass(frozen=True)
class Control:
    """R's `glmnet.control` values that change a result, for one call.

    `epsnr` and `mxitnr` govern R's outer loop for family objects. None lets them follow `thresh`.
    """

    fdev: float = 1e-5
    devmax: float = 0.999
    mnlam: int = 5
    eps: float = 1e-6
    big: float = 9.9e35
    pmin: float = 1e-9
    exmx: float = 250.0
    prec: float = 1e-10
    mxit: int = 100
    epsnr: float | None = None
    mxitnr: int | None = None


@dataclass(frozen=True)
class Settings:
    """The arguments of `glmnet` that hold for any rows and columns. None means R's default."""

    lambdas: Floats | None = None
    nlambda: int = 100
    lambda_min_ratio: float | None = None
    standardize: bool = True
    intercept: bool = True
    thresh: float = 1e-7
    maxit: int = 100_000
    dfmax: int | None = None
    pmax: int | None = None
    relax: bool = False
    type_gaussian: str | None = None
    type_logistic: str = "Newton"
    control: Control = field(default_factory=Control)


@dataclass(frozen=True)
class Penalty:
    """The arguments of `glmnet` that have a value for each column: (p,) each.

    `factor` is as the user gave it, except that an excluded column has 1.
    """

    factor: Floats
    excluded: Mask
    lower: Floats
    upper: Floats

    def excluding(self, columns: Mask) -> "Penalty":
        return replace(self, factor=np.where(columns, 1.0, self.factor), excluded=self.excluded | columns)


@dataclass(frozen=True)
class Problem:
    """Data, family and settings.

    Attributes
    ----------
    x : (n, p). It may be the user's own array, so nothing writes to it.
    y : (n, K). Classes are shares in [0, 1]; Cox has the four columns named in `families.cox`.
    weights : (n,), including the row totals where y was given as counts
    offset : (n, K) or None
    """

    x: Matrix
    y: Floats
    weights: Floats
    offset: Floats | None
    family: Family
    penalty: Penalty
    settings: Settings

    @property
    def outputs(self) -> int:
        """K, the number of linear predictors."""
        return self.y.shape[1] if self.family.multivariate else 1

    def rows(self, rows: Ints | slice) -> "Problem":
        offset = None if self.offset is None else self.offset[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], weights=self.weights[rows], offset=offset)

    def with_settings(self, **changes: Any) -> "Problem":
        return replace(self, settings=replace(self.settings, **changes))


#: Given the training rows, the problem on all rows with what was learned from those rows alone.
Preparation = Callable[[Ints], Problem]


@dataclass(frozen=True)
class Refill:
    """A `Preparation` that changes only the values in the gaps of some columns of a dense x.

    An engine that knows this need not make a matrix for each fold.

    Attributes
    ----------
    targets : the columns with gaps
    gaps : (targets, n)
    markers : the columns that are 1 in those gaps and 0 elsewhere, if x has them
    filled : the value now in each column's gaps
    learn : from each row's group, and some training sets' groups (sets, groups), to their values
    """

    problem: Problem
    targets: Ints
    gaps: Mask
    markers: Ints | None
    filled: Floats
    learn: Callable[[Ints, Mask], Floats]

    def __call__(self, train: Ints) -> Problem:
        x, group = np.array(self.problem.x, order="K"), np.zeros(len(self.problem.y), dtype=np.intp)
        group[train] = 1
        (fills,) = self.learn(group, np.array([[False, True]]))
        for target, gaps, fill in zip(self.targets, self.gaps, fills, strict=True):
            x[gaps, target] = fill
        return replace(self.problem, x=x)
