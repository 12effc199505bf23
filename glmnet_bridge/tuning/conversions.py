"""Other people's lambda: exact conversions to and from glmnet's.

Every convention minimises, up to a constant factor,  L + l1 Σ|β| + l2 Σβ² / 2,  where L is half the mean
deviance. From a strength s and a mix m it takes  l1 = s·m·a  and  l2 = s·(1 − m)·b;  only a and b differ.
"""

from typing import Any, NamedTuple

import numpy as np

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.lookup import resolve_family
from glmnet_bridge.data.response import read_response
from glmnet_bridge.models.specification import read_offset, read_weights

#: Each convention's names for the strength and for the mix. Ridge has no mix.
_NAMES = {
    "sklearn": ("alpha", "l1_ratio"),
    "sklearn_ridge": ("alpha",),
    "sklearn_logistic": ("C", "l1_ratio"),
    "statsmodels": ("alpha", "L1_wt"),
    "textbook": ("lambda_", "l1_ratio"),
}


class _Units(NamedTuple):
    a: float
    b: float


def lambda_to(
    convention: str,
    y: Any,
    *,
    alpha: float,
    lambda_: float,
    family: Any = "gaussian",
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
) -> dict[str, float]:
    """The arguments with which another tool fits glmnet's model at `alpha` and `lambda_`.

    The other tools don't standardise: use `standardize=False` here, or give them standardised columns.

    Parameters
    ----------
    convention : one of
        "sklearn" gives `alpha` and `l1_ratio`, for `ElasticNet` and, with ridge, `PoissonRegressor` and kin;
        "sklearn_ridge" gives `alpha`, for `Ridge`;
        "sklearn_logistic" gives `C` and `l1_ratio`, for `LogisticRegression`;
        "statsmodels" gives `alpha` and `L1_wt`, for `fit_regularized` of OLS or WLS, or else of GLM;
        "textbook" gives `lambda_` and `l1_ratio`, for RSS + λ·[l1_ratio·Σ|β| + (1 − l1_ratio)·Σβ²].
    y, family, weights, offset, intercept : those of the fit, since the conversion depends on them
    """
    ours, theirs = _units(convention, y, family, weights, offset, intercept)
    strength, mix = checks.number("lambda_", lambda_, 0), checks.number("alpha", alpha, 0, 1)
    if convention == "sklearn_ridge" and mix:
        raise InputError(f"Ridge can't fit alpha={alpha:g}. Convert to 'sklearn', for ElasticNet.")
    strength, mix = _convert(strength, mix, ours, theirs)
    if convention == "sklearn_logistic":
        strength = 1 / strength if strength else np.inf
    return dict(zip(_NAMES[convention], (strength, mix), strict=False))


def lambda_from(
    convention: str,
    y: Any,
    *,
    family: Any = "gaussian",
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    **penalty: float,
) -> dict[str, float]:
    """glmnet's `alpha` and `lambda_` for another tool's `penalty`, named as `lambda_to` returns it."""
    ours, theirs = _units(convention, y, family, weights, offset, intercept)
    name, *mix_name = names = _NAMES[convention]
    if set(penalty) != set(names):
        raise InputError(
            f"{convention!r} states its penalty as {listing(names)}; got {listing(penalty) or 'none'}."
        )
    inverted = convention == "sklearn_logistic"
    if inverted and penalty[name] == np.inf:
        strength = 0.0
    elif inverted:
        strength = 1 / checks.number(name, penalty[name], 1e-300)
    else:
        strength = checks.number(name, penalty[name], 0)
    mix = checks.number(mix_name[0], penalty[mix_name[0]], 0, 1) if mix_name else 0.0
    strength, mix = _convert(strength, mix, theirs, ours)
    return {"alpha": mix, "lambda_": strength}


def response_scale(
    family: Family, y: Floats, weights: Floats, offset: Floats | None, intercept: bool
) -> float:
    """What glmnet divides its ridge term by: the spread of y for family "gaussian", and otherwise 1."""
    if family.name != "gaussian":
        return 1.0
    z = (y if offset is None else y - offset)[:, 0]
    centre = np.average(z, weights=weights) if intercept else 0.0
    return float(np.sqrt(np.average(np.square(z - centre), weights=weights)))


def _convert(strength: float, mix: float, source: _Units, target: _Units) -> tuple[float, float]:
    lasso, ridge = mix * source.a / target.a, (1 - mix) * source.b / target.b
    return strength * (lasso + ridge), lasso / (lasso + ridge)


def _units(
    convention: str, y: Any, family: Any, weights: Any, offset: Any, intercept: bool
) -> tuple[_Units, _Units]:
    """glmnet's, and the convention's."""
    checks.one_of("convention", convention, _NAMES)
    family = resolve_family(family)
    if convention == "sklearn_logistic" and not family.has_classes:
        raise InputError(f"LogisticRegression needs classes, not family {family}. Add family='binomial'.")
    rows = np.shape(getattr(y, "time", y))[:1]
    if rows in ((), (0,)):
        raise InputError(f"y must be the outcome of the fit, with a value for each row; got {y!r}.")
    response = read_response(y, family, rows[0])
    w = read_weights(weights, response)
    offset = read_offset("offset", offset, len(w), family, response.y.shape[1])
    scale = response_scale(family, response.y, w, offset, checks.flag("intercept", intercept))
    if not scale:
        raise InputError("y is constant, so glmnet's lambda has no meaning. Pass the outcome of the fit.")
    per_weight = 1 / float(w.sum())
    # statsmodels' WLS rescales its weights to a mean of 1; its GLM does not.
    is_wls = str(family) in ("gaussian", "gaussian(link=identity)")
    theirs = {
        "sklearn": (1.0, 1.0),
        "sklearn_logistic": (per_weight, per_weight),
        "statsmodels": (1.0, 1.0) if is_wls else (len(w) * per_weight, len(w) * per_weight),
    }.get(convention, (per_weight / 2, per_weight))
    return _Units(1.0, 1 / scale), _Units(*theirs)
