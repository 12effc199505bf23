"""Reading a `glmnet` or `cv.glmnet` object that R saved."""

import lzma
import math
import os
import pathlib
import warnings
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.glm import PARAMETERS
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.measures import resolve_measure
from glmnet_bridge.core.results import Curve, Path
from glmnet_bridge.data.design import MOST_CELLS, Column, Design
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.options import read_family
from glmnet_bridge.storage.rds_format import Node, read_object
from glmnet_bridge.storage.rds_layout import CLASSES, DISTRIBUTIONS, EXTRAS_FIELD, Extras
from glmnet_bridge.storage.record import require

Fields = dict[str, Node]
# statmod's tweedie names its links by their power.
_POWER_LINKS = {"mu^0": "log", "mu^1": "identity", "mu^-1": "inverse", "mu^0.5": "sqrt", "mu^-2": "1/mu^2"}
# Where statmod and MASS keep the parameter, among the variables of the variance function.
_ENCLOSED_PARAMETERS = {"tweedie": "var.power", "negative_binomial": ".Theta"}
# The parser meets a damaged file with whichever of these comes first.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, AssertionError, NameError, RuntimeError)


def read_rds(path: str | os.PathLike[str], alpha: float | None = None) -> Any:
    """Read a `glmnet` or `cv.glmnet` object that R's `saveRDS`, or `write_rds`, wrote. No R is needed.

    A model from R predicts from its coded columns: a matrix, or a frame with the same names.

    Parameters
    ----------
    alpha : R records alpha only if the call spelt out the number. If not, give it here, or it is NaN;
        predictions don't depend on it.

    Returns
    -------
    A `Fit` or a `CVFit`.
    """
    alpha = None if alpha is None else checks.number("alpha", alpha, 0, 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            model = read_object(pathlib.Path(path).expanduser())
        if "cv.glmnet" in model.classes:
            return _read_cv(model.fields, _read_fit(model.fields["glmnet.fit"], alpha))
        return _read_fit(model, alpha)
    except OSError as error:
        raise InputError(
            f"Can't read {path}: {error.strerror or error}. Check the path and the file."
        ) from None
    except (*_DAMAGE, EOFError, MemoryError, zlib.error, lzma.LZMAError) as error:
        reason = str(error).rstrip(".") if isinstance(error, ValueError) else "it is cut short or damaged"
        raise InputError(
            f"Can't read a model from {path}: {reason}. In R, use saveRDS on a result of glmnet or cv.glmnet."
        ) from None


def _read_fit(model: Node, alpha: float | None) -> Fit:
    require("glmnet" in model.classes, f"it holds an object of class {listing(model.classes) or 'none'}")
    fields = model.fields
    arguments = fields["call"].fields if "call" in fields else {}
    family = _read_family(model, arguments)
    path = _read_path(fields, family)
    if "relaxed" in fields:
        refits = _read_path(fields["relaxed"].fields, family)
        path = path.with_refits(refits, np.flatnonzero(np.isin(path.lambdas, refits.lambdas)))
    if alpha is None:
        stated = arguments["alpha"].numbers if "alpha" in arguments else [1.0]
        alpha = float(np.clip(stated[0], 0, 1)) if len(stated) else math.nan
    fit = Fit(
        path=path,
        family=family,
        alpha=alpha,
        encoder=_read_design(_betas(fields)[0], path.coefs.shape[1] - 1),
        labels=_read_labels(fields, family),
        has_offset=bool(fields["offset"].numbers[0]),
        nobs=int(fields["nobs"].numbers[0]),
        engine="r",
        engine_version="read from an .rds file",
        starts_at_null=bool("lambda" not in arguments or path.df[0] == 0),
    )
    return _with_extras(fit, fields[EXTRAS_FIELD].texts[0]) if EXTRAS_FIELD in fields else fit


def _with_extras(fit: Fit, text: str) -> Fit:
    try:
        extras = dict(Extras.model_validate_json(text))
    except ValueError:
        raise ValueError("it was edited, or written by a newer glmnet_bridge") from None
    encoder, labels = extras["predictors"].build(), tuple(extras["labels"])
    require(encoder.names == fit.feature_names and len(labels) == len(fit.labels), "it was edited")
    kept = {name: extras[name] for name in ("engine", "engine_version", "starts_at_null")}
    return replace(fit, encoder=encoder, labels=labels, **kept)


def _read_family(model: Node, arguments: Fields) -> Family:
    fields = model.fields
    names = [name for name, kind in CLASSES.items() if kind in model.classes]
    require(names, f"its class {listing(model.classes)} is not one of glmnet's families")
    options = {
        "type_multinomial": "grouped" if _is_true(fields, "grouped") else "ungrouped",
        "standardize_response": names[0] == "mgaussian" and _is_true(arguments, "standardize.response"),
    }
    if names[0] == "cox" and "cox.ties" in arguments and arguments["cox.ties"].texts == ["efron"]:
        options["cox_ties"] = "efron"
    return read_family(_family_text(fields["family"].fields) if names[0] == "glm" else names[0], options)


def _is_true(fields: Fields, name: str) -> bool:
    return name in fields and bool(fields[name].numbers.any())


def _family_text(family: Fields) -> str:
    title, link = family["family"].texts[0].partition("(")[0], family["link"].texts[0]
    names = {title: name for name, title in DISTRIBUTIONS.items()} | {"quasibinomial": "binomial"}
    require(title in names, f"its family {title!r} is not supported")
    name, text = names[title], f"link={_POWER_LINKS.get(link, link)}"
    if name in PARAMETERS:
        parameter = family.get("parameter") or family["variance"].fields[_ENCLOSED_PARAMETERS[name]]
        text += f", {PARAMETERS[name]}={float(parameter.numbers[0])}"
    return f"{name}({text})"


def _betas(fields: Fields) -> list[Node]:
    return fields["beta"].elements or [fields["beta"]]


def _read_path(fields: Fields, family: Family) -> Path:
    lambdas, betas = fields["lambda"].numbers.astype(float), _betas(fields)
    require(len(lambdas) and np.isfinite(lambdas).all(), "R's fit is empty, as after a failure to converge")
    require((np.diff(lambdas) <= 0).all(), "its lambdas don't fall")
    width = int(fields["dim"].numbers[0])
    require(len(betas) * width * len(lambdas) <= MOST_CELLS, "the path is too large")
    require(family.multivariate or len(betas) == 1, "its coefficients don't suit its family")
    coefs = np.zeros((len(betas), 1 + width, len(lambdas)))
    if family.has_intercept:
        coefs[:, 0] = fields["a0"].numbers.reshape(len(betas), len(lambdas), order="F")
    for slopes, beta in zip(coefs[:, 1:], betas, strict=True):
        slots = {name: beta.attributes[name].numbers for name in ("i", "p", "x", "Dim")}
        require(tuple(slots["Dim"]) == slopes.shape and slots["p"].max() == len(slots["x"]), "it is damaged")
        slopes[slots["i"], np.repeat(np.arange(len(lambdas)), np.diff(slots["p"]))] = slots["x"]
    passes = int(fields["npasses"].numbers.sum()) if "npasses" in fields else 0
    dev_ratio = fields["dev.ratio"].numbers.reshape(lambdas.shape)
    return Path(lambdas, coefs, dev_ratio, float(fields["nulldev"].numbers[0]), passes)


def _read_design(beta: Node, width: int) -> Design:
    """By name, unless R's matrix had no names, or names that don't tell the columns apart."""
    names, unnamed = beta.attributes["Dimnames"].elements[0].texts, Design(width)
    if len(set(names)) != width or tuple(names) == unnamed.names:
        return unnamed
    return Design(tuple(map(Column, names)))


def _read_labels(fields: Fields, family: Family) -> tuple[Any, ...]:
    if family.multivariate:
        labels = tuple(fields["beta"].fields)
        return labels if len(labels) == len(_betas(fields)) else tuple(range(len(_betas(fields))))
    if not family.has_classes:
        return ()
    return tuple(fields["classnames"].texts if "classnames" in fields else ()) or (0, 1)


def _read_cv(fields: Fields, fit: Fit) -> CVFit:
    measure = resolve_measure(fit.family, fields["name"].attributes["names"].texts[0])
    if "foldid" in fields:
        folds = Folds.from_codes(np.unique(fields["foldid"].numbers, return_inverse=True)[1])
    else:
        # R keeps its folds only with keep=TRUE. In these, no row is scored.
        never = np.zeros((1, 1), dtype=bool)
        folds = Folds(np.zeros(fit.nobs, dtype=np.int8), never, never, (1,))
    relaxed = {}
    if "relaxed" in fields:
        blends = fields["relaxed"].fields
        for gamma, scores in zip(blends["gamma"].numbers.tolist(), blends["statlist"].elements, strict=True):
            relaxed[float(gamma)] = _read_curve(scores.fields, fit.lambdas, len(folds))
    plan = CVPlan(folds, measure, gammas=tuple(relaxed))
    return CVFit(fit, plan, _read_curve(fields, fit.lambdas, len(folds)), relaxed)


def _read_curve(scores: Fields, lambdas: Floats, folds: int) -> Curve:
    """R leaves out the lambdas that it could not score, and keeps no fold's loss."""
    cvm, cvsd = np.full((2, len(lambdas)), np.nan)
    scored = np.isin(lambdas, scores["lambda"].numbers)
    cvm[scored], cvsd[scored] = scores["cvm"].numbers, scores["cvsd"].numbers
    return Curve(cvm, cvsd, np.full((folds, len(lambdas)), np.nan), np.full(folds, np.nan))
