"""scikit-learn estimators: thin shells over the alpha sweep."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import InputError, suggestion
from glmnet_bridge.core.families.lookup import resolve_family
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.data.columns import check_alignment, require, to_pandas
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.cv_plan import read_folds
from glmnet_bridge.models.options import CVOptions
from glmnet_bridge.models.specification import Specification, specify
from glmnet_bridge.tuning.sweep import DEFAULT_ALPHAS, run_sweep

# In scikit-learn a weight must equal repeated rows to seven digits. R takes the same steps for both. The
# Python engine chooses its steps by their cost, so its two fits agree only as far as they have converged.
# That is cheap on small data, and on large data would cost several times the sweep.
_SMALL_THRESH, _SMALL_CELLS = 1e-15, 10_000


@dataclass(eq=False, repr=False, kw_only=True)
class _Glmnet(BaseEstimator):
    alphas: Any = DEFAULT_ALPHAS
    rule: str = "min"
    family: Any = None
    nfolds: int | None = None
    seed: int | None = 1
    cv: Any = None
    type_measure: str | None = None
    offset_column: Any = None
    lambdas: Any = None
    nlambda: int = 100
    lambda_min_ratio: float | None = None
    standardize: bool = True
    intercept: bool = True
    coding: str = "treatment"
    penalty_factor: Any = None
    lower_limits: Any = None
    upper_limits: Any = None
    exclude: Any = None
    relax: bool = False
    gamma: Any = None
    thresh: float | None = None
    maxit: int | None = None
    dfmax: int | None = None
    pmax: int | None = None
    control: Any = None
    engine: str = "auto"
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
        foldid: Any = None,
    ) -> Self:
        """Sweep, and keep the selected model. `groups` go to the splitter `cv`; `foldid` replaces it."""
        X, y = to_pandas(X), to_pandas(y)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        check_alignment(X, y=y, sample_weight=sample_weight, offset=offset, groups=groups, foldid=foldid)
        X, offset = self._predictors(X, offset, reset=True)
        outcome, family = self._outcome(y)
        names = CVOptions.__annotations__.keys() & {field.name for field in fields(self)}
        options: Any = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        options |= {"weights": sample_weight, "offset": offset, "foldid": foldid}
        is_small = np.prod(X.shape) <= _SMALL_CELLS
        if (
            self.thresh is None
            and "thresh" not in (self.control or {})
            and is_small
            and self._runs_in_python()
        ):
            options["thresh"] = _SMALL_THRESH
        spec = specify(X, outcome, family, options)
        if groups is not None and (self.cv is None or foldid is not None):
            raise InputError("groups need a splitter that uses them, such as cv=GroupKFold(5).")
        if foldid is None:
            options["foldid"] = self._random_folds(spec) if self.cv is None else self._split(X, y, groups)
        self.sweep_ = run_sweep(spec, self.alphas, self.rule, options, self.n_jobs)
        self._keep_choice()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _runs_in_python(self) -> bool:
        return get_engine(self.engine).info.name == "python"

    def _outcome(self, y: Any) -> tuple[Any, Any]:
        """y as the sweep takes it, and its family."""
        raise NotImplementedError

    def _random_folds(self, spec: Specification) -> Folds:
        """R's folds, unless a class has fewer rows than there are folds: then each class is dealt evenly."""
        y = spec.problem.y
        nfolds = min(10, len(y)) if self.nfolds is None else self.nfolds
        folds = read_folds(len(y), {"nfolds": nfolds, "seed": self.seed})
        if not is_classifier(self):
            return folds
        classes = np.column_stack([1 - y.sum(axis=1), y]).argmax(axis=1)
        if np.unique(classes, return_counts=True)[1].min() >= len(folds):
            return folds
        place = np.lexsort((folds.group, classes)).argsort()
        return replace(folds, group=place % len(folds))

    def _split(self, X: Any, y: Any, groups: Any) -> Folds:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        folds = Folds.from_splits(X.shape[0], list(splitter.split(X, y, groups)))
        if folds.test.sum(axis=0).max() > 1:
            raise InputError(
                "cv scores a row more than once. Use a splitter such as KFold, or repeated_sweep."
            )
        return folds

    def _keep_choice(self) -> None:
        best, fit = self.sweep_.best, self.sweep_.best_fit.glmnet_fit
        self.alpha_, self.lambda_ = best.alpha, best.lambda_
        coefs = fit.coefficients_at(best.lambda_, gamma=best.gamma)[1][..., 0]
        coefs = coefs if is_classifier(self) or fit.family.multivariate else coefs[0]
        self.intercept_, self.coef_ = coefs.T[0].copy(), coefs[..., 1:].copy()
        self.coef_names_ = np.array(fit.feature_names, dtype=object)

    def _predictors(self, X: Any, offset: Any, reset: bool) -> tuple[Any, Any]:
        """A frame stays a frame, so that its categories are coded as everywhere else."""
        X = to_pandas(X)
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_min_samples=3 if reset else 1)
        if self.offset_column is None:
            return X, offset
        columns = getattr(X, "columns", ())
        if offset is not None or self.offset_column not in columns:
            hint = suggestion(self.offset_column, columns) if offset is None and len(columns) else ""
            raise InputError(f"offset_column must name a column of a frame X, in place of offset=. {hint}")
        return X.drop(columns=self.offset_column), X[self.offset_column]

    def _predict(self, X: Any, type: str, offset: Any) -> Floats:
        check_is_fitted(self)
        X, offset = self._predictors(X, offset, reset=False)
        if offset is None and self.sweep_.best_fit.glmnet_fit.has_offset:
            raise InputError(
                "The model was fitted with an offset. Pass offset= here too, or set offset_column, "
                "which also reaches score, Pipeline and GridSearchCV."
            )
        values = self.sweep_.predict(X, type, offset)
        require(~np.isnan(values), "A prediction", "made from values that are not missing", X, values)
        return values


@dataclass(eq=False, repr=False, kw_only=True)
class GlmnetRegressor(RegressorMixin, _Glmnet):
    """An elastic net whose alpha and lambda are chosen by `alpha_sweep`, whose arguments it takes.

    Parameters
    ----------
    family : any family of amounts or counts, or "mgaussian" for several outcomes
    nfolds, seed : R's random folds; by default 10, or one for each row if there are fewer.
        They are stratified only if a class has fewer rows than there are folds.
    cv : a scikit-learn splitter, or (train, test) pairs, in place of those folds
    offset_column : the column of a frame X that holds the offset, such as log exposure

    Attributes
    ----------
    alpha_, lambda_ : the selected mix and strength
    coef_, intercept_ : the selected model; `coef_names_` names the coded columns
    sweep_ : the whole `Sweep`
    """

    family: Any = "gaussian"
    standardize_response: bool = False

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The mean outcome, on the response scale."""
        return self._predict(X, "response", offset)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.family == "mgaussian"
        tags.target_tags.single_output = self.family != "mgaussian"
        tags.target_tags.positive_only = self.family not in ("gaussian", "mgaussian")
        return tags

    def _outcome(self, y: Any) -> tuple[Any, Any]:
        family = resolve_family(self.family)
        if family.has_classes or not family.separable:
            raise InputError(f"Family {family} is not a regression. Use GlmnetClassifier or alpha_sweep.")
        y = check_array(y, ensure_2d=False, input_name="y")
        return (y if family.multivariate else column_or_1d(y, warn=True)), family


@dataclass(eq=False, repr=False, kw_only=True)
class GlmnetClassifier(ClassifierMixin, _Glmnet):
    """Penalised classification, with the parameters and attributes of `GlmnetRegressor`.

    Parameters
    ----------
    family : by default "binomial" for two classes and "multinomial" for more; or a link, such as "probit"

    Attributes
    ----------
    classes_ : the sorted labels, in the order of `predict_proba`'s columns
    """

    type_multinomial: str = "ungrouped"

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The linear predictor: (n,) in favour of `classes_[1]` for two classes, else (n, K)."""
        eta = self._predict(X, "link", offset)
        return eta[:, 1] - eta[:, 0] if eta.shape[1:] == (2,) else eta

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        shares = self._predict(X, "response", offset)
        return shares if shares.ndim == 2 else np.column_stack([1 - shares, shares])

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The likeliest class."""
        likeliest = self.predict_proba(X, offset).argmax(axis=1)
        return self.classes_[likeliest]

    def _outcome(self, y: Any) -> tuple[Any, Any]:
        y = column_or_1d(y, warn=True)
        require(~pd.isna(y), "y", "given and not NaN", y, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        usual = (
            "multinomial" if len(self.classes_) > 2 or self.type_multinomial != "ungrouped" else "binomial"
        )
        family = resolve_family(self.family or usual)
        if not family.has_classes:
            raise InputError(f"Family {family} has no classes. Use GlmnetRegressor.")
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(self.classes_))), family
