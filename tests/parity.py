"""The tolerances within which the two engines must agree at thresh=1e-14."""

import numpy as np

import glmnet_bridge as gb

TIGHT = {"thresh": 1e-14, "maxit": 10**6}


def relative(ours, theirs):
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.max(np.where(ours == theirs, 0, np.abs(ours / theirs - 1)))


def faults(ours, theirs, spread, grid=1e-9):
    """What is out of tolerance between two CV fits, and by how much. `spread` is each column's."""
    if len(ours.lambdas) != len(theirs.lambdas):
        return {"path length": len(ours.lambdas) - len(theirs.lambdas)}
    first, second = ours.glmnet_fit, theirs.glmnet_fit
    slopes = [fit.beta * spread[:, None] for fit in (first, second)]
    curves = zip([ours.curve, *ours.relaxed.values()], [theirs.curve, *theirs.relaxed.values()], strict=True)
    cvm, cvsd = np.max(
        [(relative(a.cvm, b.cvm), np.abs(a.cvsd - b.cvsd).max() / b.cvm.max()) for a, b in curves], 0
    )
    gaps = {
        "grid": (relative(ours.lambdas, theirs.lambdas), grid),
        "coefficients": (np.abs(slopes[0] - slopes[1]).max() / max(np.abs(slopes[1]).max(), 1e-300), 1e-4),
        "nulldev": (relative(first.nulldev, second.nulldev), 1e-8),
        "dev_ratio": (np.abs(first.dev_ratio - second.dev_ratio).max(), 1e-5),
        "cvm": (cvm, 1e-5),
        "cvsd": (cvsd, 1e-5),
        "choice": (abs(ours.index_min - theirs.index_min) + abs(ours.index_1se - theirs.index_1se), 0),
    }
    return {name: gap for name, (gap, limit) in gaps.items() if not gap <= limit}


def grid_tolerance(fit):
    """The grid comes from the null model, which R fits only roughly where that takes iterations."""
    problem = fit.training.problem
    unpenalised = not problem.penalty.factor.all()
    rough = (unpenalised or problem.offset is not None) and not fit.family.builtin
    return 1e-4 if rough else 1e-6 if unpenalised else 1e-9


def compare(ours, theirs):
    x = ours.glmnet_fit.training.problem.x
    spread = (x.toarray() if hasattr(x, "toarray") else x).std(axis=0)
    return faults(ours, theirs, spread, grid_tolerance(ours.glmnet_fit))


def both_engines(x, y, **options):
    return [gb.cv_glmnet(x, y, engine=engine, **{**TIGHT, **options}) for engine in ("python", "r")]
