"""Writing a model as the object that R's glmnet would have made."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.choice import RULES
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.families.glm import GLM
from glmnet_bridge.core.files import atomic_path
from glmnet_bridge.core.measures import LABELS
from glmnet_bridge.core.results import Curve, Path
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.storage.encoder_records import encoder_record
from glmnet_bridge.storage.rds_format import RObject, call, closure, s4_object, symbol, to_r, write_object
from glmnet_bridge.storage.rds_layout import CLASSES, DISTRIBUTIONS, EXTRAS_FIELD, Extras
from glmnet_bridge.tuning.sweep import Sweep


def write_rds(model: Fit | CVFit | Sweep, path: str | os.PathLike[str]) -> None:
    """Write an .rds file that R's `predict`, `coef`, `plot` and `print` accept. No R is needed.

    In R, `newx` is the coded matrix, with the columns of `feature_names` in that order.

    Parameters
    ----------
    model : the result of `glmnet` or `cv_glmnet`, from either engine. Of a sweep, the selected alpha's
        cross-validated fit is written; R then takes `s="lambda.min"` or `s="lambda.1se"`.
    """
    model = model.best_fit if isinstance(model, Sweep) else model
    if not isinstance(model, Fit | CVFit):
        raise InputError(
            f"write_rds takes the result of glmnet, cv_glmnet or alpha_sweep; got a {type(model).__name__}."
        )
    item = _cv_object(model) if isinstance(model, CVFit) else _fit_object(model, model.path)
    with atomic_path(path) as scratch:
        write_object(item, scratch)


def _fit_object(fit: Fit, path: Path) -> RObject:
    family, steps, labels = fit.family, _steps(len(path.lambdas)), tuple(map(str, fit.labels))
    betas = [_sparse(slopes, fit.feature_names) for slopes in path.coefs[:, 1:]]
    fields: dict[str, Any] = {"a0": to_r(path.coefs[0, 0], names=steps) if family.has_intercept else None}
    fields["beta"] = betas[0]
    if family.multivariate:
        fields["a0"] = to_r(path.coefs[:, 0], dimnames=[labels, steps])
        fields["beta"] = dict(zip(labels, betas, strict=True))
        fields["dfmat"] = to_r(np.count_nonzero(path.coefs[:, 1:], axis=1), dimnames=[labels, steps])
    fields |= {
        "df": path.df,
        "dim": np.array(path.coefs[0, 1:].shape),
        "lambda": path.lambdas,
        "dev.ratio": path.dev_ratio,
        "nulldev": float(path.nulldev),
        "npasses": min(int(path.passes), 2**31 - 1),
        "jerr": 0,
        "offset": fit.has_offset,
        "call": _call("glmnet", fit),
        "nobs": int(fit.nobs),
    }
    if isinstance(family, GLM):
        fields["family"] = _family_object(family)
    elif family.has_classes:
        fields |= {"classnames": labels} | ({"grouped": family.grouped} if family.multivariate else {})
    if path is fit.path:
        fields[EXTRAS_FIELD] = _extras(fit)
    if path.relaxed:
        fields["relaxed"] = _fit_object(fit, replace(path.relaxed, passes=0))
    return to_r(fields, class_=("relaxed",) * bool(path.relaxed) + (CLASSES[family.name], "glmnet"))


def _cv_object(cv: CVFit) -> RObject:
    # R's plain choices are those on the curve of gamma = 1.
    plain, fit = replace(cv, relaxed={}), cv.glmnet_fit
    fields = _scores(cv, cv.curve) | {
        "call": _call("cv.glmnet", fit),
        "name": to_r(LABELS[cv.type_measure], names=cv.type_measure),
        "glmnet.fit": _fit_object(fit, fit.path),
        "lambda.min": plain.lambda_min,
        "lambda.1se": plain.lambda_1se,
        "index": to_r(np.array([[plain.index_min], [plain.index_1se]]) + 1, dimnames=[RULES, "Lambda"]),
    }
    if cv.plan.folds.is_partition:
        fields["foldid"] = cv.foldid
    if cv.relaxed:
        gammas, choices = sorted(cv.relaxed), {rule: cv.choice(rule) for rule in RULES}
        index = np.array([[choice.position, gammas.index(choice.gamma)] for choice in choices.values()]) + 1
        fields["relaxed"] = {
            "statlist": {f"g:{gamma:g}": _scores(cv, cv.relaxed[gamma]) for gamma in gammas},
            "gamma": np.array(gammas),
            **{f"lambda.{rule}": choice.lambda_ for rule, choice in choices.items()},
            **{f"gamma.{rule}": choice.gamma for rule, choice in choices.items()},
            **{f"nzero.{rule}": choice.nzero for rule, choice in choices.items()},
            "index": to_r(index, dimnames=[RULES, ("Lambda", "Gamma")]),
        }
    return to_r(fields, class_=("cv.relaxed",) * bool(cv.relaxed) + ("cv.glmnet",))


def _scores(cv: CVFit, curve: Curve) -> dict[str, Any]:
    return {
        "lambda": cv.lambdas,
        "cvm": curve.cvm,
        "cvsd": curve.cvsd,
        "cvup": curve.cvm + curve.cvsd,
        "cvlo": curve.cvm - curve.cvsd,
        "nzero": to_r(cv.nzero, names=_steps(len(cv.lambdas))),
    }


def _call(function: str, fit: Fit) -> RObject:
    """The arguments that R's object records nowhere else."""
    arguments = {
        "family": str(fit.family),
        "alpha": float(fit.alpha),
        "cox.ties": getattr(fit.family, "ties", None),
        "standardize.response": getattr(fit.family, "standardize_response", None),
    }
    return call(function, **{name: value for name, value in arguments.items() if value is not None})


def _family_object(family: GLM) -> RObject:
    """The names and the link's functions, which are all that prediction needs."""
    link = call(call("::", symbol("stats"), symbol("make.link")), family.link_name)
    functions = {
        name: closure(argument, call(call("$", link, symbol(name)), symbol(argument)))
        for name, argument in (("linkfun", "mu"), ("linkinv", "eta"), ("mu.eta", "eta"))
    }
    names = {"family": DISTRIBUTIONS[family.distribution], "link": family.link_name}
    return to_r({**names, "parameter": family.parameter, **functions}, class_="family")


def _extras(fit: Fit) -> str:
    try:
        return Extras(
            version=1,
            predictors=encoder_record(fit.encoder),
            labels=list(fit.labels),
            engine=fit.engine,
            engine_version=fit.engine_version,
            starts_at_null=bool(fit.starts_at_null),
        ).model_dump_json()
    except ValueError as error:
        raise InputError(f"Can't write this model's predictors or labels: {error}") from None


def _sparse(slopes: Floats, names: tuple[str, ...]) -> RObject:
    points, rows = np.nonzero(slopes.T)
    return s4_object(
        "dgCMatrix",
        "Matrix",
        i=rows,
        p=np.append(0, np.count_nonzero(slopes, axis=0).cumsum()),
        Dim=np.array(slopes.shape),
        Dimnames=[names, _steps(slopes.shape[1])],
        x=slopes[rows, points],
        factors=[],
    )


def _steps(count: int) -> tuple[str, ...]:
    return tuple(f"s{point}" for point in range(count))
