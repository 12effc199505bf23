"""The alpha sweep: one cross-validation for each alpha, all on the same folds and loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints, is_dask
from glmnet_bridge.core.choice import RULES
from glmnet_bridge.core.crossval import fold_moments
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.measures import LABELS
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.cv_fit import Choice, CVFit
from glmnet_bridge.models.cv_plan import plan_cv
from glmnet_bridge.models.dask_sweep import cross_validate_dask
from glmnet_bridge.models.fitting import cross_validate
from glmnet_bridge.models.options import CVOptions, refuse_unknown
from glmnet_bridge.models.specification import Specification, specify
from glmnet_bridge.tuning.candidates import Candidates
from glmnet_bridge.tuning.parallel import count_workers
from glmnet_bridge.tuning.summary import Summarised, seed_phrase

DEFAULT_ALPHAS = (0.0, 0.5, 1.0)
_STANDARD_ERRORS = 2
_SENTENCES = {
    "empty": "The selected model is empty: it uses no penalised predictor.",
    "path start": "The selected lambda is the largest that was tried. A larger one may do better.",
    "path end": "The optimum lies at the end of the path. A smaller lambda, or no penalty, may do better: "
    "pass lambdas that go lower.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Summarised):
    """The result of `alpha_sweep`.

    Attributes
    ----------
    fits : a `CVFit` for each alpha
    best : the selected alpha, `lambda_`, `cvm`, `cvsd` and `nzero`
    table : a row for each alpha, at the lambda that the rule chooses for it. `difference` is its
        measure less the winner's, paired by fold, with the standard error `difference_se`. `note` may
        say "tied" (within two such errors), "empty", "path start" or "path end".
    notes : the same cautions as sentences, for the selected model
    """

    fits: dict[float, CVFit]
    rule: str = "min"

    def __post_init__(self) -> None:
        if len({(fit.fold_hash, fit.type_measure) for fit in self.fits.values()}) != 1:
            raise InputError("Fits can be compared only on the same folds and measure. Use alpha_sweep.")

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates(self.fits.values())

    @cached_property
    def best(self) -> Choice:
        candidates = self.candidates
        return candidates[candidates.winner(candidates.cvm, candidates.cvsd, self.rule)]

    @property
    def best_fit(self) -> CVFit:
        return self.fits[self.best.alpha]

    @property
    def choices(self) -> list[Choice]:
        """The point that stands for each alpha in the table."""
        return [fit.choice(self.rule) for fit in self.fits.values()]

    @property
    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.choices).rename(columns={"lambda_": "lambda"}).drop(columns="position")
        if self.type_measure == "mse" or (
            self.best_fit.glmnet_fit.family.least_squares and self.type_measure == "deviance"
        ):
            table.insert(4, "rmse", np.sqrt(table["cvm"]))
        table = table.assign(**self._comparison(), selected=table["alpha"] == self.best.alpha)
        table["note"] = [", ".join(self._flags(choice)) for choice in self.choices]
        return table if self.best_fit.relaxed else table.drop(columns="gamma")

    @property
    def notes(self) -> list[str]:
        """Sentences on what should temper trust in the choice; none if nothing does."""
        flags = self._flags(self.best)
        return [*self._doubts(), *(sentence for flag, sentence in _SENTENCES.items() if flag in flags)]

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

    def _summary(self) -> tuple[str, pd.DataFrame, list[str]]:
        table, folds = self.table, f"{len(self.best_fit.plan.folds)} folds{seed_phrase(self.seed)}"
        return (
            f"{self._title()}: {LABELS[self.type_measure]}, {folds}, rule {self.rule!r}",
            table if any(table["note"]) else table.drop(columns="note"),
            [f"Selected: lambda {self.best.lambda_:.6g}, {self.best_fit.glmnet_fit.describe()}", *self.notes],
        )

    def _title(self) -> str:
        return "alpha_sweep"

    def _comparison(self) -> dict[str, Any]:
        difference, error = np.array([self._paired(choice) for choice in self.choices]).T
        return {"difference": difference, "difference_se": error}

    def _paired(self, choice: Choice) -> tuple[float, float]:
        """The mean over folds of the choice's measure less the winner's, and that mean's standard error."""
        ours, winners = self.fits[choice.alpha].curve_of(choice), self.best_fit.curve_of(self.best)
        gaps = ours.fold_losses[:, choice.position] - winners.fold_losses[:, self.best.position]
        mean, variance = fold_moments(gaps[:, None], winners.fold_weights)
        scored = np.count_nonzero(np.isfinite(gaps) & (winners.fold_weights > 0))
        return mean.item(), np.sqrt(variance.item() / (scored - 1)) if scored > 1 else np.inf

    def _is_tied(self, choice: Choice) -> bool:
        difference, error = self._paired(choice)
        return choice.alpha != self.best.alpha and abs(difference) <= _STANDARD_ERRORS * error

    def _flags(self, choice: Choice) -> list[str]:
        fit = self.fits[choice.alpha]
        path, last = fit.glmnet_fit, len(fit.lambdas) - 1
        # Ridge's null model has coefficients near 1e-36, and so a full count.
        empty = not path.df[choice.position] or (choice.position == 0 and path.starts_at_null)
        applies = {
            "tied": self._is_tied(choice),
            "empty": empty,
            "path start": choice.position == 0 and not empty,
            "path end": last in (choice.position, fit.index_min) and fit.lambdas[last] > 0,
        }
        return [flag for flag, holds in applies.items() if holds]

    def _doubts(self) -> list[str]:
        tied = [f"{choice.alpha:g}" for choice in self.choices if self._is_tied(choice)]
        if not tied:
            return []
        others = " or ".join(filter(None, (", ".join(tied[:-1]), tied[-1])))
        return [
            f"The selected alpha, {self.best.alpha:g}, can't be told apart from {others}: "
            "the paired difference is within two standard errors, so other folds may give another winner."
        ]


def alpha_sweep(
    x: Any,
    y: Any = None,
    alphas: Sequence[float] = DEFAULT_ALPHAS,
    rule: str = "min",
    *,
    family: Any = "gaussian",
    n_jobs: int | None = None,
    **options: Unpack[CVOptions],
) -> Sweep:
    """Cross-validate each alpha on the same folds and loss, and select one alpha and lambda.

    Parameters
    ----------
    alphas : from 0 (ridge) to 1 (the lasso)
    rule : the alpha with the best cross-validated measure wins. "min" takes its `lambda_min`, and
        "1se" its `lambda_1se`.
    n_jobs : the R engine's workers (by default 1), or the Python engine's threads (by default as many as
        BLAS uses); −1 for one on each core
    x, y, family, **options : as in `cv_glmnet`
    """
    refuse_unknown(options, CVOptions)
    if is_dask(x):
        alphas, rule = checks.mixing_values("alphas", alphas), checks.one_of("rule", rule, RULES)
        return Sweep({fit.alpha: fit for fit in cross_validate_dask(x, y, family, alphas, options)}, rule)
    return run_sweep(specify(x, y, family, options), alphas, rule, options, n_jobs)


def run_sweep(
    spec: Specification, alphas: Sequence[float], rule: str, options: CVOptions, n_jobs: int | None = None
) -> Sweep:
    """`alpha_sweep` on a problem that is already checked."""
    alphas, rule = checks.mixing_values("alphas", alphas), checks.one_of("rule", rule, RULES)
    plan = plan_cv(spec, options)
    engine = get_engine(options.get("engine", "auto"), n_jobs if n_jobs is None else count_workers(n_jobs))
    fits = cross_validate(spec, alphas, plan, engine)
    return Sweep(dict(zip(alphas, fits, strict=True)), rule)
