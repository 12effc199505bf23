"""The fit without a penalty."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from glmnet_bridge.core import checks
from glmnet_bridge.core.errors import EngineError, InputError, listing, warn
from glmnet_bridge.core.results import Path
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.options import FitOptions, refuse_unknown
from glmnet_bridge.models.specification import specify

_ABOUT_THE_PENALTY = ("lambdas", "penalty_factor", "relax", "dfmax", "pmax")


def big_glm(
    x: Any, y: Any = None, family: Any = "gaussian", *, path: bool = False, **options: Unpack[FitOptions]
) -> Fit:
    """Fit without a penalty, as R's `bigGlm` does: with sparse x, limits, weights and offsets.

    Parameters
    ----------
    path : approach the fit along the lasso path, which helps when there are few rows for each column
    x, y, family, **options : as in `glmnet`, less those that shape the penalty

    Returns
    -------
    A path whose one lambda is 0, so `coef(s=0)` is a Series.
    """
    refuse_unknown(options, FitOptions)
    if needless := [name for name in _ABOUT_THE_PENALTY if name in options]:
        raise InputError(f"big_glm has no penalty, so {listing(needless)} has no meaning. Use glmnet.")
    spec, engine = specify(x, y, family, options), get_engine(options.get("engine", "auto"))
    approach = engine.fit_paths(spec.problem, [1.0])[0].lambdas if checks.flag("path", path) else ()
    spec = replace(spec, problem=spec.problem.with_settings(lambdas=np.append(approach, 0.0)))
    whole = engine.fit_paths(spec.problem, [1.0])[0]
    if whole.lambdas[-1] > 0:
        raise EngineError("The fit without a penalty did not converge. Raise maxit, or use glmnet.")
    problem = spec.problem
    labelled = problem.family.has_classes and np.isin(problem.y, (0, 1)).all()
    if labelled and whole.dev_ratio[-1] > problem.settings.control.devmax:
        warn(
            "The predictors separate the classes, so without a penalty the coefficients have no finite "
            "optimum, and their size means nothing. Use cv_glmnet."
        )
    last = Path(whole.lambdas[-1:], whole.coefs[..., -1:], whole.dev_ratio[-1:], whole.nulldev, whole.passes)
    return Fit.of(spec, 1.0, last, engine.info)
