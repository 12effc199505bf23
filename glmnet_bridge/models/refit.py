"""`exact=True`: a path fitted again, with more lambdas on it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Path
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.options import FitOptions
from glmnet_bridge.models.specification import formula_offset, specify

if TYPE_CHECKING:
    from glmnet_bridge.models.fit import Fit

# Two engines at the default `thresh` explain the same share of the deviance to about this.
_SAME_DEV_RATIO = 1e-3
# Up to this share of its last `dev_ratio`, a path depends on its penalty and has converged well.
_COMPARED = 0.8


class RefitOptions(FitOptions, total=False):
    """The training data, and those of the fit's arguments that shaped it."""

    x: Any
    y: Any


def refit(fit: "Fit", lambdas: Floats, given: Mapping[str, Any]) -> Path:
    """The fit's path down to `lambdas`, on the data that are `given`, or else on those that it holds."""
    problem = _read(fit, given) if given else fit.training_data("Without x= and y=, exact=True").problem
    leading = fit.lambdas if given else fit.lambdas[fit.lambdas > lambdas.min()]
    grid = np.unique(np.append(leading, lambdas))[::-1].copy()
    engine = get_engine(given.get("engine", fit.engine if fit.training else "auto"))
    path = engine.fit_paths(problem.with_settings(lambdas=grid, dfmax=None, pmax=None), [fit.alpha])[0]
    if given and not _retraces(fit, path):
        raise InputError(
            "These data and arguments do not give the fitted path again. With exact=True, pass the x and y "
            "of the fit, and each of its weights, offset, penalty_factor, limits, exclude, standardize and "
            "intercept that was set."
        )
    return path


def _read(fit: "Fit", given: Mapping[str, Any]) -> Problem:
    if given.get("x") is None or given.get("y") is None:
        raise InputError("The training data for exact=True need both x= and y=.")
    if np.isnan(fit.alpha):
        raise InputError("exact=True needs the fit's alpha, which R did not record. Give it to read_rds.")
    options = {"offset": formula_offset(fit.encoder, given["x"]), "relax": fit.path.relaxed is not None}
    # Proportions have the labels 0 and 1, but no classes to name.
    options["event"] = None if fit.labels == (0, 1) else fit.event
    if fit.training:
        # As in R, only the data have to be given again.
        held = fit.training.problem
        kept = ("standardize", "intercept", "thresh", "maxit")
        options |= {name: getattr(held.settings, name) for name in kept}
    problem = specify(given["x"], given["y"], fit.family, options | dict(given), fit.encoder).problem
    if fit.training:
        problem = replace(problem, penalty=problem.penalty.excluding(held.penalty.excluded))
    return problem


def _retraces(fit: "Fit", path: Path) -> bool:
    """The first point is left out, because on an automatic ridge path it is no solution."""
    early = slice(int(fit.starts_at_null), np.argmax(fit.dev_ratio >= _COMPARED * fit.dev_ratio[-1]) + 1)
    _, ours, theirs = np.intersect1d(fit.lambdas[early], path.lambdas, return_indices=True)
    gaps = fit.dev_ratio[early][ours] - path.dev_ratio[theirs]
    return bool(np.isclose(path.nulldev, fit.nulldev, rtol=1e-5) and (np.abs(gaps) < _SAME_DEV_RATIO).all())
