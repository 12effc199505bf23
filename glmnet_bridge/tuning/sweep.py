"""The alpha sweep: one cross-validation for each alpha, all on the same folds and loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.core.choice import RULES, choose
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.measures import LABELS
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.cv_fit import Choice, CVFit
from glmnet_bridge.models.cv_plan import plan_cv
from glmnet_bridge.models.fitting import cross_validate
from glmnet_bridge.models.options import CVOptions, refuse_unknown
from glmnet_bridge.models.specification import Specification, specify

DEFAULT_ALPHAS = (0.0, 0.5, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The result of `alpha_sweep`.

    Attributes
    ----------
    fits : a `CVFit` for each alpha
    best : the selected alpha, `lambda_`, `cvm`, `cvsd` and `nzero`
    table : a row for each alpha, at the lambda that the rule chooses for it
    """

    fits: dict[float, CVFit]
    rule: str = "min"

    def __post_init__(self) -> None:
        if len({(fit.fold_hash, fit.type_measure) for fit in self.fits.values()}) != 1:
            raise InputError("Fits can be compared only on the same folds and measure. Use alpha_sweep.")

    @cached_property
    def best(self) -> Choice:
        # Between equal losses, the model with fewer predictors wins, and then the sparser penalty.
        rivals = sorted((fit.choice("min") for fit in self.fits.values()), key=lambda c: (c.nzero, -c.alpha))
        cvm, measure = np.array([rival.cvm for rival in rivals]), next(iter(self.fits.values())).type_measure
        winner = rivals[choose(cvm, np.zeros(len(cvm)), measure)[0]]
        return self.fits[winner.alpha].choice(self.rule)

    @property
    def best_fit(self) -> CVFit:
        return self.fits[self.best.alpha]

    @property
    def table(self) -> pd.DataFrame:
        table = pd.DataFrame([fit.choice(self.rule) for fit in self.fits.values()])
        table = table.rename(columns={"lambda_": "lambda"}).drop(columns="position")
        if self.type_measure == "mse" or (
            self.best_fit.glmnet_fit.family.least_squares and self.type_measure == "deviance"
        ):
            table.insert(4, "rmse", np.sqrt(table["cvm"]))
        table["selected"] = table["alpha"] == self.best.alpha
        return table if self.best_fit.relaxed else table.drop(columns="gamma")

    @property
    def type_measure(self) -> str:
        return self.best_fit.type_measure

    @property
    def foldid(self) -> Ints:
        return self.best_fit.foldid

    @property
    def fold_hash(self) -> str:
        return self.best_fit.fold_hash

    @property
    def seed(self) -> int | None:
        return self.best_fit.seed

    @property
    def engine(self) -> str:
        return self.best_fit.engine

    @property
    def engine_version(self) -> str:
        return self.best_fit.engine_version

    def coef(self) -> Any:
        """The selected model's coefficients."""
        return self.predict(None, "coefficients")

    def predict(self, newx: Any, type: str = "response", newoffset: Any = None) -> Any:
        """The selected model's predictions, by default on the response scale."""
        return self.best_fit.predict(newx, self.best.lambda_, type, newoffset, gamma=self.best.gamma)

    def __repr__(self) -> str:
        folds = self.best_fit.plan.folds
        seed = "" if self.seed is None else f" (seed {self.seed})"
        lines = [
            f"alpha_sweep: {LABELS[self.type_measure]}, {len(folds)} folds{seed}, rule {self.rule!r}",
            "",
            self.table.drop(columns="selected").to_string(index=False, float_format="{:.6g}".format),
            "",
            f"Selected: lambda {self.best.lambda_:.6g}, {self.best_fit.glmnet_fit.describe()}",
        ]
        return "\n".join(lines)


def alpha_sweep(
    x: Any,
    y: Any = None,
    alphas: Sequence[float] = DEFAULT_ALPHAS,
    rule: str = "min",
    *,
    family: Any = "gaussian",
    **options: Unpack[CVOptions],
) -> Sweep:
    """Cross-validate each alpha on the same folds and loss, and select one alpha and lambda.

    Parameters
    ----------
    alphas : from 0 (ridge) to 1 (the lasso)
    rule : the alpha with the best cross-validated measure wins. "min" takes its `lambda_min`, and
        "1se" its `lambda_1se`.
    x, y, family, **options : as in `cv_glmnet`
    """
    refuse_unknown(options, CVOptions)
    return run_sweep(specify(x, y, family, options), alphas, rule, options)


def run_sweep(spec: Specification, alphas: Sequence[float], rule: str, options: CVOptions) -> Sweep:
    """`alpha_sweep` on a problem that is already checked."""
    alphas, rule = checks.mixing_values("alphas", alphas), checks.one_of("rule", rule, RULES)
    plan = plan_cv(spec, options)
    fits = cross_validate(spec, alphas, plan, get_engine(options.get("engine", "auto")))
    return Sweep(dict(zip(alphas, fits, strict=True)), rule)
