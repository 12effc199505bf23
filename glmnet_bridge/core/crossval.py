"""The one cross-validation routine: from the folds' paths to curves, by R's conventions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from glmnet_bridge.core import measures
from glmnet_bridge.core.arrays import Floats, Ints, row_blocks
from glmnet_bridge.core.families.base import weighted_sum
from glmnet_bridge.core.families.cox import Cox
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.results import Curve, CVResult, Path, linear_predictor


@dataclass(frozen=True)
class CVPlan:
    """How to cross-validate, with R's switches for small folds already applied."""

    folds: Folds
    measure: str
    alignment: str = "lambda"
    grouped: bool = True
    keep: bool = False
    gammas: tuple[float, ...] = ()


class FoldScore(NamedTuple):
    """Some models' scores on one fold.

    Attributes
    ----------
    loss : (models,)
    weight : the held-out rows' total weight
    spread : (models,), the weighted variance of the rows' losses, for `grouped=False`
    eta : (models, K, held-out rows), for `keep=True`
    """

    loss: Floats
    weight: float
    spread: Floats | None = None
    eta: Floats | None = None


#: Scores coefficients (K, 1 + columns, models) on a fold; `columns` are those of x, or None for all.
Scorer = Callable[[Floats, Ints | None], FoldScore]


def score_fold(plan: CVPlan, full: Sequence[Path], paths: Sequence[Path], scorer: Scorer) -> FoldScore:
    """Score one fold's paths at the full paths' lambdas: each alpha in turn, and within it each gamma."""
    if len(paths) > 1 and any(path.columns is not None for path in paths):
        parts = [score_fold(plan, [master], [path], scorer) for master, path in zip(full, paths, strict=True)]
        loss, weight, spread, eta = zip(*parts, strict=True)
        return FoldScore(np.concatenate(loss), weight[0], _join(spread), _join(eta))
    columns = paths[0].columns
    return scorer(aligned_coefs(plan, full, paths), None if columns is None else columns[1:] - 1)


def aligned_coefs(plan: CVPlan, full: Sequence[Path], paths: Sequence[Path]) -> Floats:
    """(K, columns, models) in the order of `score_fold`, from paths that all hold the same columns."""
    aligned = []
    for master, path in zip(full, paths, strict=True):
        for blend in map(path.blend, (1.0, *plan.gammas)):
            if plan.alignment == "lambda":
                aligned.append(blend.at(master.lambdas))
            else:
                aligned.append(
                    blend.coefs[..., np.arange(len(master.lambdas)).clip(max=len(path.lambdas) - 1)]
                )
    return np.concatenate(aligned, axis=-1) if len(aligned) > 1 else aligned[0]


def _join(parts: Sequence[Any]) -> Floats | None:
    return None if parts[0] is None else np.concatenate(parts)


def row_scorer(problem: Problem, plan: CVPlan, fold: int) -> Scorer:
    """Score by predicting the fold's held-out rows of `problem`."""
    if isinstance(problem.family, Cox):
        # As in R, folds that were fitted with Efron's ties are scored with Breslow's.
        problem = replace(problem, family=Cox())

    def scorer(coefs: Floats, columns: Ints | None) -> FoldScore:
        held_out = problem.rows(plan.folds.test_rows(fold))
        score = _score_rows(held_out, plan, coefs, columns)
        if isinstance(problem.family, Cox) and plan.measure == "deviance" and plan.grouped:
            return score._replace(loss=_deviance_added(problem, plan, fold, coefs, columns) / score.weight)
        return score

    return scorer


def summarise(
    problem: Problem, plan: CVPlan, full: Sequence[Path], scores: Iterable[FoldScore]
) -> list[CVResult]:
    """Join the folds' scores, in the order of `score_fold`, into a result for each alpha."""
    scores = list(scores)
    losses = np.array([score.loss for score in scores])
    weights = np.array([score.weight for score in scores])
    if plan.measure == "rmse":
        weights = (weights > 0).astype(float)
    cvm, variance = fold_moments(losses, weights)
    units = len(scores)
    if not plan.grouped and measures.is_row_mean(problem.family, plan.measure):
        variance = variance + fold_moments(np.array([score.spread for score in scores]), weights)[0]
        units = int(np.count_nonzero(plan.folds.foldid))
    cvsd = np.sqrt(variance / max(units - 1, 1))
    preval = None
    if plan.keep:
        preval = np.full((len(cvm), problem.outputs, len(problem.y)), np.nan)
        for fold, score in enumerate(scores):
            preval[..., plan.folds.test_rows(fold)] = score.eta
    results, start = [], 0
    for path in full:
        count = len(path.lambdas)
        parts = [slice(start + k * count, start + (k + 1) * count) for k in range(1 + len(plan.gammas))]
        plain, *relaxed = (Curve(cvm[part], cvsd[part], losses[:, part], weights) for part in parts)
        kept = None if preval is None else preval[parts[0]]
        results.append(CVResult(path, plain, dict(zip(plan.gammas, relaxed, strict=True)), kept))
        start = parts[-1].stop
    return results


def fold_moments(losses: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and variance over folds of `losses` (folds, models), skipping NaN as R does."""
    scored = np.isfinite(losses)
    shares = weights[:, None] * scored
    with np.errstate(invalid="ignore", over="ignore"):
        total = shares.sum(axis=0)
        values = np.where(scored, losses, 0.0)
        mean = (shares * values).sum(axis=0) / total
        return mean, (shares * np.square(values - mean)).sum(axis=0) / total


def _score_rows(rows: Problem, plan: CVPlan, coefs: Floats, columns: Ints | None) -> FoldScore:
    family, weight, models = rows.family, float(rows.weights.sum()), coefs.shape[-1]
    x = rows.x if columns is None else rows.x[:, columns]
    loss, spread = np.full(models, np.nan), np.full(models, np.nan)
    kept = np.empty((models, rows.outputs, len(rows.y))) if plan.keep else None
    for block in row_blocks(models, min(len(rows.y) * rows.outputs, 1 << 12)):
        eta = linear_predictor(x, coefs[..., block], rows.offset)
        if kept is not None:
            kept[block] = eta
        if weight == 0:
            continue
        loss[block] = measures.score(family, plan.measure, rows.y, eta, rows.weights)
        if not plan.grouped and measures.is_row_mean(family, plan.measure):
            gaps = measures.row_losses(family, plan.measure, rows.y, eta) - loss[block, None]
            spread[block] = weighted_sum(np.square(gaps), rows.weights) / weight
    return FoldScore(loss, weight, spread, kept)


def _deviance_added(problem: Problem, plan: CVPlan, fold: int, coefs: Floats, columns: Ints | None) -> Floats:
    """What the held-out rows add to the training rows' Cox deviance; alone, their risk sets are too thin."""
    folds, likelihood = plan.folds, problem.family.likelihood(problem.y)
    train = problem.weights * folds.train[fold][folds.group]
    both = train + problem.weights * folds.test[fold][folds.group]
    x, added = problem.x if columns is None else problem.x[:, columns], np.empty(coefs.shape[-1])
    for block in row_blocks(len(added), min(len(train), 1 << 13)):
        eta = linear_predictor(x, coefs[..., block], problem.offset)
        added[block] = likelihood.deviance(eta, both) - likelihood.deviance(eta, train)
    return added
