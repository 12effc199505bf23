"""A fitted path: its coefficients and predictions, whichever engine made it."""

from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats, Ints, Matrix
from glmnet_bridge.core.errors import InputError, listing, warn
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.results import EngineInfo, Path, linear_predictor
from glmnet_bridge.data.columns import check_alignment
from glmnet_bridge.data.design import Encoder, fingerprint
from glmnet_bridge.models.options import read_lambdas, refuse_unknown
from glmnet_bridge.models.refit import RefitOptions, refit
from glmnet_bridge.models.specification import Specification, formula_offset, read_offset

INTERCEPT = "(Intercept)"
PREDICTION_TYPES = ("link", "response", "class", "coefficients", "nonzero")
# A lambda that was printed to six digits and typed in again is still on the path.
_ROUNDING = 1e-5
_SEPARATED = 0.9999


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The result of `glmnet`.

    Attributes
    ----------
    lambdas, df, dev_ratio : (L,)
    a0 : (L,), or (K, L) for K classes or responses; zeros for Cox
    beta : (p, L), or (K, p, L)
    nulldev : the deviance of the model with only the intercept and offset
    feature_names : the p coded columns
    labels : the classes (for two, the event is last) or the responses' names
    engine, engine_version : what made the fit
    """

    path: Path
    family: Family
    alpha: float
    encoder: Encoder
    labels: tuple[Any, ...]
    has_offset: bool
    nobs: int
    engine: str
    engine_version: str
    #: Whether the first point is the null model, which also stands for every larger lambda.
    starts_at_null: bool
    #: The training data, for exact refits. They are never saved or pickled.
    training: Specification | None = field(default=None)

    @classmethod
    def of(cls, spec: Specification, alpha: float, path: Path, engine: EngineInfo) -> "Fit":
        problem = spec.problem
        _warn_of_separation(problem.family, path)
        at_null = (
            problem.settings.lambdas is None or not path.coefs[:, 1:, 0][:, problem.penalty.factor > 0].any()
        )
        has_offset, nobs = problem.offset is not None, len(problem.y)
        return cls(
            path, problem.family, alpha, spec.encoder, spec.labels, has_offset, nobs, *engine, at_null, spec
        )

    @property
    def lambdas(self) -> Floats:
        return self.path.lambdas

    @property
    def a0(self) -> Floats:
        return self._by_output(self.path.coefs[:, 0])

    @property
    def beta(self) -> Floats:
        return self._by_output(self.path.coefs[:, 1:])

    @property
    def df(self) -> Ints:
        return self.path.df

    @property
    def dev_ratio(self) -> Floats:
        return self.path.dev_ratio

    @property
    def nulldev(self) -> float:
        return self.path.nulldev

    @property
    def npasses(self) -> int:
        return self.path.passes

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.encoder.names

    @property
    def event(self) -> Any:
        """The class whose probability a binomial model gives; None for other families."""
        return self.labels[-1] if self.family.has_classes and not self.family.multivariate else None

    def deviance(self) -> Floats:
        """The training deviance at each lambda."""
        return (1 - self.dev_ratio) * self.nulldev

    def coef(
        self, s: Any = None, *, exact: bool = False, gamma: float = 1.0, **training: Unpack[RefitOptions]
    ) -> Any:
        """Coefficients on the scale of x, "(Intercept)" first.

        Parameters
        ----------
        s : one lambda, several, or None for the whole path. Between fitted values it interpolates.
        exact : refit at `s` in place of interpolating. This also reaches beyond the path.
        gamma : for a relaxed fit, from 1 (penalised) to 0 (refitted without a penalty)
        **training : for `exact`, `x=` and `y=` with the fit's other arguments, such as `weights=`, as R
            demands. Only a loaded or unpickled model needs them.

        Returns
        -------
        A Series for one `s`. A frame with a column for each `s`, each class or response, or each pair.
        """
        lambdas, coefs = self.coefficients_at(s, exact, gamma, **training)
        levels = {"output": list(self.labels)} if self.family.multivariate else {}
        levels |= {} if _is_single(s) else {"lambda": list(lambdas)}
        values = coefs.transpose(1, 0, 2).reshape(coefs.shape[1], -1)
        table = pd.DataFrame(values, index=[INTERCEPT, *self.feature_names], copy=True)
        table = table if self.family.has_intercept else table.iloc[1:]
        if not levels:
            return table[0].rename(float(lambdas[0]))
        columns = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        return table.set_axis(columns if len(levels) > 1 else columns.get_level_values(0), axis=1)

    def predict(
        self,
        newx: Any = None,
        s: Any = None,
        type: str = "link",
        newoffset: Any = None,
        *,
        exact: bool = False,
        gamma: float = 1.0,
        **training: Unpack[RefitOptions],
    ) -> Any:
        """Predictions: (n,) for one `s`, or (n, K) for K classes or responses; else `s` is the last axis.

        Parameters
        ----------
        newx : like the x of the fit. A frame's columns are matched by name.
        type : "link", "response", "class", "coefficients", or "nonzero" for positions from 0
        newoffset : needed if, and only if, the fit had an offset. One number stands for every row.
        s, exact, gamma, **training : as in `coef`
        """
        if checks.one_of("type", type, PREDICTION_TYPES) == "coefficients":
            return self.coef(s, exact=exact, gamma=gamma, **training)
        if type == "class" and not self.family.has_classes:
            raise InputError(
                f"type='class' needs classes, and family {self.family} has none. Use 'response'."
            )
        coefs = self.coefficients_at(s, exact, gamma, **training)[1]
        if type == "nonzero":
            positions = [np.flatnonzero(column) for column in np.abs(coefs[:, 1:]).sum(axis=0).T]
            return positions[0] if _is_single(s) else positions
        eta = self.linear_predictor(newx, coefs, newoffset)
        if type == "class":
            values = self._classes(eta)
        else:
            values = self._by_output((self.family.mean(eta) if type == "response" else eta).swapaxes(0, 1))
            values = values.swapaxes(0, 1) if self.family.multivariate else values
        return values[0].T if _is_single(s) else values.T

    def coefficients_at(
        self, s: Any, exact: bool = False, gamma: float = 1.0, **training: Unpack[RefitOptions]
    ) -> tuple[Floats, Floats]:
        """The lambdas that `s` stands for, and their coefficients as (K, 1 + p, lambdas)."""
        refuse_unknown(training, RefitOptions)
        if training and not exact:
            raise InputError(
                f"{listing(training)} describes the training data, for exact=True. "
                "The rows to predict are newx, and their offset is newoffset."
            )
        if checks.number("gamma", gamma, 0, 1) != 1 and self.path.relaxed is None:
            raise InputError("gamma blends a relaxed fit. Fit again with relax=True.")
        if s is None:
            path = self.path.blend(gamma)
            return path.lambdas, path.coefs
        if isinstance(s, str):
            raise InputError(f"s={s!r} needs a cross-validated fit. Give a number, or use cv_glmnet.")
        lambdas = read_lambdas("s", s)
        refits = exact and not np.isin(lambdas, self.lambdas).all()
        path = refit(self, lambdas, training) if refits else self.path
        low, high = path.lambdas[-1], path.lambdas[0]
        ceiling = np.inf if self.starts_at_null else high * (1 + _ROUNDING)
        if len(outside := lambdas[(lambdas < low * (1 - _ROUNDING)) | (lambdas > ceiling)]):
            call = f"s={outside[0]:g}, exact=True"
            raise InputError(
                f"s={outside[0]:g} is outside the fitted path, which runs from lambda {high:g} "
                f"down to {low:g}. "
                + ("Raise maxit." if exact else f"Refit there with coef({call}) or predict(newx, {call}).")
            )
        return lambdas, path.blend(gamma).at(lambdas)

    def linear_predictor(self, newx: Any, coefs: Floats, newoffset: Any) -> Floats:
        """η as (models, K, n). As in R, a missing value matters only where its coefficient is not 0."""
        if newx is None:
            raise InputError("Predictions need newx, the rows to predict.")
        newoffset = formula_offset(self.encoder, newx) if newoffset is None else newoffset
        if self.has_offset != (newoffset is not None):
            raise InputError(
                "The model was fitted with an offset, so predictions need newoffset (such as log exposure)."
                if self.has_offset
                else "newoffset was given, but the model was fitted without an offset. Leave it out."
            )
        check_alignment(newx, newoffset=newoffset)
        x = self.encoder.transform(newx)
        if np.isscalar(newoffset):
            newoffset = np.full((x.shape[0], len(coefs)), newoffset)
        offset = read_offset("newoffset", newoffset, x.shape[0], self.family, len(coefs))
        with np.errstate(invalid="ignore"):
            eta = linear_predictor(x, coefs, offset)
        if not np.isfinite(eta).all():
            for model in range(coefs.shape[-1]):
                eta[model] = _using_active_columns(x, coefs[..., model : model + 1], offset)
        return eta

    def describe(self) -> str:
        """One line: the family, alpha, the event and the engine."""
        event = "" if self.event is None else f", event {self.event!r}"
        return f"{self.family}{event}, alpha {self.alpha:g}, engine {self.engine} ({self.engine_version})"

    def __repr__(self) -> str:
        table = pd.DataFrame({"Df": self.df, "%Dev": 100 * self.dev_ratio, "Lambda": self.lambdas})
        formats = {"%Dev": "{:.2f}".format, "Lambda": "{:.4g}".format}
        return f"glmnet: {self.describe()}\n\n{table.to_string(formatters=formats, max_rows=20, min_rows=12)}"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "training": None}

    def training_data(self, purpose: str) -> Specification:
        """The data of the fit, if they are still at hand and unchanged."""
        if self.training is None:
            raise InputError(
                f"{purpose} needs the training data, which a saved model does not hold. Fit it again."
            )
        if not np.allclose(
            fingerprint(self.training.problem.x), self.training.fingerprint, rtol=1e-9, atol=1e-9
        ):
            raise InputError(
                f"{purpose} needs the training data, but x has changed since the fit. Fit it again."
            )
        return self.training

    def _by_output(self, values: Floats) -> Floats:
        return values if self.family.multivariate else values[0]

    def _classes(self, eta: Floats) -> Any:
        missing = np.isnan(eta).any(axis=1)
        codes = (
            eta.argmax(axis=1)
            if self.family.multivariate
            else (self.family.mean(eta)[:, 0] > 0.5).astype(int)
        )
        classes = pd.Index(self.labels).to_numpy()[codes]
        return np.where(missing, None, classes) if missing.any() else classes


def _warn_of_separation(family: Family, path: Path) -> None:
    if family.has_classes and path.lambdas[-1] == 0 and path.dev_ratio[-1] > _SEPARATED:
        warn(
            "The predictors separate the classes, so at lambda 0 the coefficients have no finite optimum "
            "and their size is arbitrary. Use a positive lambda."
        )


def _is_single(s: Any) -> bool:
    return s is not None and np.ndim(s) == 0


def _using_active_columns(x: Matrix, coefs: Floats, offset: Floats | None) -> Floats:
    active = np.flatnonzero(coefs[:, 1:].any(axis=(0, 2)))
    with np.errstate(invalid="ignore"):
        return linear_predictor(x[:, active], coefs[:, np.append(0, active + 1)], offset)[0]
