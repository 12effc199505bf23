"""Single predictors that are nearly perfect out of fold. Strength alone proves no leak, so these warn."""

from collections.abc import Iterator, Sequence

import numpy as np

from glmnet_bridge.core import measures
from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.families.cox import STOP
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.study.findings import REMEDY_IF_REAL, WARN, Finding
from glmnet_bridge.study.leaks.signals import ranks, spaced
from glmnet_bridge.study.predictors import Feature
from glmnet_bridge.study.target import Outcomes

_NEARLY_PERFECT, _NEARLY_PERFECT_C = 0.8, 0.95
_MOST_ROWS, _MOST_SURVIVAL_ROWS, _MOST_BINS = 20_000, 2000, 48
# Each bin also holds this much of an average row, so that a bin without events predicts few, not none.
_PRIOR = 0.05


def strong_predictors(features: Sequence[Feature], outcomes: Outcomes, folds: Folds) -> Iterator[Finding]:
    """Each fold predicts by the mean outcome of its training rows in the same bin or level."""
    separable = outcomes.family.separable
    rows = spaced(np.arange(len(outcomes.y)), _MOST_ROWS if separable else _MOST_SURVIVAL_ROWS)
    sample, group, scored = outcomes.rows(rows), folds.group[rows], np.flatnonzero(folds.foldid[rows])
    held_out = sample.rows(scored)
    if not held_out.weights.any():
        return

    def score(bins: Ints) -> float:
        eta = _held_out_predictor(sample, bins, group, folds)[None, :, scored]
        name = "deviance" if separable else "C"
        return measures.score(sample.family, name, held_out.y, eta, held_out.weights).item()

    with np.errstate(all="ignore"):
        null = np.float64(score(np.zeros(len(rows), dtype=np.intp)))
        values = [score(_bins(feature, rows)) for feature in features]
        strengths = 1 - np.array(values) / null if separable else values
    for feature, strength in zip(features, strengths, strict=True):
        if strength >= (_NEARLY_PERFECT if separable else _NEARLY_PERFECT_C):
            feat = (
                f"explains {strength:.1%} of the deviance"
                if separable
                else f"has a C-index of {strength:.3f}"
            )
            evidence = f"On held-out folds, {feature.name!r} alone {feat}."
            yield Finding("near_perfect", WARN, (feature.name,), evidence, REMEDY_IF_REAL)


def _bins(feature: Feature, rows: Ints) -> Ints:
    """Codes from 0. Numbers are cut at quantiles, and evenly too, which follows a long tail."""
    values, gaps = feature.values[rows], feature.gaps(rows)
    if feature.levels is not None or gaps.all():
        return np.unique(values, return_inverse=True)[1]
    present = np.sort(values[~gaps])
    count = int(np.clip(np.sqrt(len(present)), 2, _MOST_BINS))
    quantiles = present[np.arange(1, count) * len(present) // count]
    edges = np.union1d(quantiles, np.linspace(present[0], present[-1], count // 2 + 2)[1:-1])
    return np.where(gaps, 0, 1 + np.searchsorted(edges, values))


def _held_out_predictor(outcomes: Outcomes, bins: Ints, group: Ints, folds: Folds) -> Floats:
    """η (K, n), with the offset, from the fold that scores each row."""
    family, y, weights, offset, _ = outcomes
    exposure = np.ones(len(y)) if offset is None else np.exp(offset[:, 0])
    if not family.separable:
        y = ranks(y[:, STOP])[:, None]
    width, fold = int(bins.max()) + 1, folds.test.argmax(axis=0)[group]

    def training_sums(values: Floats) -> Floats:
        cells = np.bincount(group * width + bins, values * weights, folds.train.shape[1] * width)
        sums = folds.train @ cells.reshape(-1, width)
        return sums[fold, bins] + (_PRIOR / len(y) * sums.sum(axis=1))[fold]

    rates = np.array([training_sums(column) for column in y.T]) / training_sums(exposure)
    if not family.separable:
        return -rates
    if family.has_classes:
        return family.link((rates * exposure).clip(1e-9, 1 - 1e-9))
    return family.link(rates * exposure)
