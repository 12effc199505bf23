"""A cross-validated path, and the two points chosen on it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.choice import RULES, choose
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.measures import LABELS
from glmnet_bridge.core.results import Curve
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.refit import RefitOptions

_RULE_OF_S = {f"lambda{joint}{rule}": rule for joint in "._" for rule in RULES}


class Choice(NamedTuple):
    """A point on a cross-validated path. `position` counts from 0; `gamma` is 1 unless the fit is relaxed."""

    alpha: float
    lambda_: float
    cvm: float
    cvsd: float
    nzero: int
    position: int
    gamma: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class CVFit:
    """The result of `cv_glmnet`.

    Attributes
    ----------
    glmnet_fit : the path on all rows
    lambdas, cvm, cvsd, cvup, cvlo, nzero : (L,)
    lambda_min, lambda_1se : the lambda of the best `cvm`, and the largest within one `cvsd` of that
    gamma_min, gamma_1se : for a relaxed fit, the blends chosen together with those lambdas
    relaxed : for a relaxed fit, each gamma's curve; `cvm` is that of gamma = 1
    foldid : (n,), from 1
    seed : what drew the folds, unless they were given
    fit_preval : with `keep`, the held-out linear predictors: (n, L) or (n, K, L)
    """

    glmnet_fit: Fit
    plan: CVPlan
    curve: Curve
    relaxed: dict[float, Curve] = field(default_factory=dict)
    preval: Floats | None = None

    @property
    def lambdas(self) -> Floats:
        return self.glmnet_fit.lambdas

    @property
    def cvm(self) -> Floats:
        return self.curve.cvm

    @property
    def cvsd(self) -> Floats:
        return self.curve.cvsd

    @property
    def cvup(self) -> Floats:
        return self.cvm + self.cvsd

    @property
    def cvlo(self) -> Floats:
        return self.cvm - self.cvsd

    @cached_property
    def nzero(self) -> Ints:
        """R's count: `df`, except as R counts for several classes or responses."""
        fit = self.glmnet_fit
        if fit.family.grouped:
            return fit.df + fit.a0.any(axis=0)
        if fit.family.multivariate:
            return np.ceil(np.median(np.count_nonzero(fit.beta, axis=1), axis=0)).astype(int)
        return fit.df

    @property
    def lambda_min(self) -> float:
        return self.choice("min").lambda_

    @property
    def lambda_1se(self) -> float:
        return self.choice("1se").lambda_

    @property
    def index_min(self) -> int:
        return self.choice("min").position

    @property
    def index_1se(self) -> int:
        return self.choice("1se").position

    @property
    def gamma_min(self) -> float:
        return self.choice("min").gamma

    @property
    def gamma_1se(self) -> float:
        return self.choice("1se").gamma

    @property
    def alpha(self) -> float:
        return self.glmnet_fit.alpha

    @property
    def type_measure(self) -> str:
        return self.plan.measure

    @property
    def foldid(self) -> Ints:
        return self.plan.folds.foldid

    @property
    def fold_hash(self) -> str:
        return self.plan.folds.hash

    @property
    def seed(self) -> int | None:
        return self.plan.folds.seed

    @property
    def engine(self) -> str:
        return self.glmnet_fit.engine

    @property
    def engine_version(self) -> str:
        return self.glmnet_fit.engine_version

    @property
    def fit_preval(self) -> Floats | None:
        if self.preval is None:
            return None
        return self.preval.T if self.glmnet_fit.family.multivariate else self.preval[:, 0].T

    def choice(self, rule: str) -> Choice:
        """The point that the rule "min" or "1se" chooses."""
        return self._choices[checks.one_of("rule", rule, RULES)]

    def curve_of(self, choice: Choice) -> Curve:
        return self.relaxed.get(choice.gamma, self.curve)

    def coef(
        self,
        s: Any = "lambda.1se",
        *,
        exact: bool = False,
        gamma: float | None = None,
        **training: Unpack[RefitOptions],
    ) -> Any:
        """As `Fit.coef`; `s` may also be "lambda.1se" or "lambda.min", which bring their own gamma."""
        return self.predict(None, s, "coefficients", exact=exact, gamma=gamma, **training)

    def predict(
        self,
        newx: Any = None,
        s: Any = "lambda.1se",
        type: str = "link",
        newoffset: Any = None,
        *,
        exact: bool = False,
        gamma: float | None = None,
        **training: Unpack[RefitOptions],
    ) -> Any:
        """As `Fit.predict`, with `s` as in `coef`."""
        s, gamma = self.locate(s, gamma)
        return self.glmnet_fit.predict(newx, s, type, newoffset, exact=exact, gamma=gamma, **training)

    def locate(self, s: Any, gamma: float | None = None) -> tuple[Any, float]:
        """The lambda and gamma that `s` stands for."""
        if not isinstance(s, str):
            return s, self.gamma_1se if gamma is None else gamma
        choice = self.choice(_RULE_OF_S[checks.one_of("s", s, _RULE_OF_S)])
        return choice.lambda_, choice.gamma if gamma is None else gamma

    def __repr__(self) -> str:
        choices = pd.DataFrame(self._choices.values(), index=list(RULES))
        names = {"lambda_": "Lambda", "position": "Index", "cvm": "Measure", "cvsd": "SE", "nzero": "Nonzero"}
        names = {"gamma": "Gamma", **names} if self.relaxed else names
        # A fit that was saved in R may not hold its folds.
        folds = f", {len(self.plan.folds)} folds" if self.plan.folds.test.any() else ""
        lines = [
            f"cv_glmnet: {self.glmnet_fit.describe()}",
            f"Measure: {LABELS[self.type_measure]}{folds}",
            "",
            choices[list(names)].rename(columns=names).to_string(float_format="{:.6g}".format),
        ]
        for rule, choice in self._choices.items():
            if not self.glmnet_fit.df[choice.position]:
                lines.append(f"The model at lambda.{rule} is empty: it has no predictor.")
        return "\n".join(lines)

    @cached_property
    def _choices(self) -> dict[str, Choice]:
        curves = self.relaxed or {1.0: self.curve}
        # The simplest candidate has the largest lambda, and then the largest gamma.
        gammas = sorted(curves, reverse=True)
        cvm = np.stack([curves[gamma].cvm for gamma in gammas], axis=1).ravel()
        cvsd = np.stack([curves[gamma].cvsd for gamma in gammas], axis=1).ravel()
        choices = {}
        for rule, index in zip(RULES, choose(cvm, cvsd, self.type_measure), strict=True):
            position, blend = divmod(index, len(gammas))
            values = (self.lambdas[position].item(), cvm[index].item(), cvsd[index].item())
            choices[rule] = Choice(self.alpha, *values, int(self.nzero[position]), position, gammas[blend])
        return choices
