"""From a problem to the arguments of R's `glmnet`, changed only where R would otherwise go wrong."""

from dataclasses import asdict
from typing import Any

import numpy as np

from glmnet_bridge.core.arrays import Floats, Matrix, is_sparse
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.families.builtin import MultiGaussian, Multinomial
from glmnet_bridge.core.families.cox import EVENT, START, STOP, STRATUM, Cox
from glmnet_bridge.core.families.glm import GLM
from glmnet_bridge.core.problem import Penalty, Problem, Settings

# A relative change of the objective below this is rounding error, which never dies away.
_ROUNDING = 1e-15


def glmnet_request(problem: Problem, glmnet_major: int) -> dict[str, Any]:
    """What `run` in worker.R takes, but for alpha."""
    settings, family, x, penalty = problem.settings, problem.family, problem.x, problem.penalty
    if isinstance(family, Cox):
        x = _centred(x)
    if is_sparse(x) and not (settings.intercept or settings.standardize):
        x = _without_constants(x, problem.weights)
    if x.shape[1] == 1:
        x, penalty = _with_empty_column(x, penalty)
    offset = problem.offset
    arguments = {
        # Put in R's order here, so that it is done once for all alphas.
        "x": _sparse_parts(x) if is_sparse(x) else np.asfortranarray(x),
        "weights": None if (problem.weights == 1).all() else problem.weights,
        "offset": offset if offset is None or family.multivariate else offset[:, 0],
        "lambda": settings.lambdas,
        "nlambda": settings.nlambda,
        "lambda.min.ratio": settings.lambda_min_ratio,
        "standardize": settings.standardize,
        "intercept": settings.intercept if family.has_intercept else None,
        "exclude": np.flatnonzero(penalty.excluded) + 1 if penalty.excluded.any() else None,
        "penalty.factor": penalty.factor,
        "lower.limits": penalty.lower,
        "upper.limits": penalty.upper,
        "relax": settings.relax,
        "type.gaussian": settings.type_gaussian,
        "type.logistic": settings.type_logistic,
    }
    limits = {
        "thresh": settings.thresh,
        "maxit": settings.maxit,
        "dfmax": settings.dfmax,
        "pmax": settings.pmax and min(settings.pmax, x.shape[1]),
    }
    arguments |= _family_arguments(problem, glmnet_major)
    return {"arguments": arguments, "limits": limits, "control": _control(settings)}


def _control(settings: Settings) -> dict[str, Any]:
    """A family object's outer loop has its own tolerance, without which a tight `thresh` buys nothing."""
    control = asdict(settings.control)
    following = {
        # R's defaults are in this ratio.
        "epsnr": max(10 * settings.thresh, _ROUNDING),
        "mxitnr": 200 if settings.thresh < Settings.thresh else None,
    }
    return control | {name: value for name, value in following.items() if control[name] is None}


def _family_arguments(problem: Problem, glmnet_major: int) -> dict[str, Any]:
    family, y = problem.family, problem.y
    if isinstance(family, GLM):
        return {"y": y[:, 0], "family": asdict(family)}
    if isinstance(family, Cox):
        return {"y": _survival_parts(y), "family": "cox", "cox.ties": _ties(family, y, glmnet_major)}
    if isinstance(family, Multinomial):
        kind = "grouped" if family.grouped else "ungrouped"
        return {"y": _classes(y), "family": family.name, "type.multinomial": kind}
    if isinstance(family, MultiGaussian):
        return {"y": y, "family": family.name, "standardize.response": family.standardize_response}
    return {"y": _classes(np.hstack([1 - y, y])) if family.has_classes else y[:, 0], "family": family.name}


def _classes(shares: Floats) -> np.ndarray:
    """Codes where each row has one class, because only then does R warn of a rare one."""
    return shares.argmax(axis=1) if np.count_nonzero(shares) == len(shares) == shares.sum() else shares


def _ties(family: Cox, y: Floats, glmnet_major: int) -> str | None:
    if glmnet_major >= 5:
        return family.ties
    events = y[y[:, EVENT] > 0][:, [STOP, STRATUM]]
    if family.ties == "efron" and len(np.unique(events, axis=0)) < len(events):
        raise InputError(
            "cox_ties='efron' needs glmnet 5.0; this R's glmnet would use Breslow's method without a word. "
            "Use engine='python', or run `glmnet-bridge install-r`."
        )
    return None


def _survival_parts(y: Floats) -> dict[str, Any]:
    """Times become ranks, which give the same likelihood.

    glmnet 4.1 loses a censored row from the risk set of an event at the same time, if that time is
    256 or more. Half a rank later, the row is safely in it.
    """
    start, stop = 1.0 + np.unique(y[:, [START, STOP]], return_inverse=True)[1].reshape(-1, 2).T
    strata = np.unique(y[:, STRATUM], return_inverse=True)[1] + 1
    return {
        "start": start if np.isfinite(y[:, START]).any() else None,
        "stop": stop + (1 - y[:, EVENT]) / 2,
        "event": y[:, EVENT],
        "strata": strata if strata.max() > 1 else None,
    }


def _centred(x: Any) -> Matrix:
    """Cox's solution is the same, but glmnet 5.0 fails to reach it if a column is far from 0."""
    means = x.mean(axis=0)
    if not is_sparse(x):
        return x - means
    from scipy import sparse

    # Only a column with few zeros can be far from 0, and centring those adds few entries.
    means[np.bincount(x.indices, minlength=len(means)) <= x.shape[0] / 2] = 0
    return x - sparse.csr_array(np.ones((x.shape[0], 1))) @ sparse.csr_array(means[None])


def _without_constants(x: Any, weights: Floats) -> Matrix:
    """R would fit a constant column of a sparse matrix, though never one of a dense matrix."""
    rows = x[np.flatnonzero(weights)]
    return x.multiply((rows.max(axis=0) != rows.min(axis=0)).toarray().ravel()).tocsr()


def _with_empty_column(x: Matrix, penalty: Penalty) -> tuple[Matrix, Penalty]:
    """R refuses one column. Factors are scaled to a mean of 1, so both must be 1."""
    lower, upper = np.append(penalty.lower, -np.inf), np.append(penalty.upper, np.inf)
    return x @ np.array([[1.0, 0.0]]), Penalty(np.ones(2), np.zeros(2, dtype=bool), lower, upper)


def _sparse_parts(x: Any) -> dict[str, Any]:
    columns = x.tocsc()
    return {"i": columns.indices, "p": columns.indptr, "x": columns.data, "Dim": np.array(x.shape)}
