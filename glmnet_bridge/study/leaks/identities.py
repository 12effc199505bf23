"""A few columns that add up to the outcome, or multiply to it."""

from collections.abc import Iterator, Sequence

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.study.findings import BLOCK, Finding
from glmnet_bridge.study.leaks.signals import FEWEST_UNUSUAL, Signal
from glmnet_bridge.study.predictors import Feature

_MOST_TERMS, _MOST_STEPS, _FEWEST_ROWS = 4, 200, 15
_UNEXPLAINED = 1e-6
# A sample that misses the largest values has less variance, against the same rounding.
_UNEXPLAINED_IN_SAMPLE = 1e-4
_REMEDY = (
    "Remove them from known, or waive the finding for each with a reason if all are known at prediction."
)


def identities(features: Sequence[Feature], signals: Sequence[Signal]) -> Iterator[Finding]:
    remaining = [feature for feature in features if feature.levels is None]
    sums = [(signal, False) for signal in signals if not signal.is_nominal]
    products = [(signal, True) for signal, _ in sums if signal.values.min() > 0]
    for signal, in_logs in sums + products:
        while remaining and (finding := _identity(remaining, signal, in_logs)):
            yield finding
            remaining = [feature for feature in remaining if feature.name not in finding.columns]


def _identity(features: Sequence[Feature], signal: Signal, in_logs: bool) -> Finding | None:
    """A gap may stand for zero, as a blank amount does, or for a value that is not known."""
    outcome, log = (np.log(signal.values), "the log of ") if in_logs else (signal.values, "")
    x, y = _matrix(features, signal.sample, in_logs), outcome[signal.sample]
    gaps = np.isnan(x)
    attempts = [(True, np.arange(len(y)))]
    if gaps.any():
        attempts.append((False, np.flatnonzero(~gaps[:, gaps.mean(axis=0) < 0.25].any(axis=1))))
    for blank_is_zero, rows in attempts:
        terms = [features[index] for index in _search(np.nan_to_num(x[rows]), y[rows])]
        if not terms:
            continue
        whole = _matrix(terms, slice(None), in_logs)
        kept = slice(None) if blank_is_zero else ~np.isnan(whole).any(axis=1)
        unexplained, slopes = _regress(np.nan_to_num(whole[kept]), outcome[kept])
        if unexplained < _UNEXPLAINED:
            total = " ".join(
                f"{slope:+.4g} × {log}{term.name!r}" for slope, term in zip(slopes, terms, strict=True)
            )
            evidence = f"Up to a constant, {log}{signal.name} equals {total} (1 − R² is {unexplained:.1e})."
            return Finding("linear_identity", BLOCK, tuple(term.name for term in terms), evidence, _REMEDY)
    return None


def _matrix(features: Sequence[Feature], rows: Ints | slice, in_logs: bool) -> Floats:
    x = np.array([feature.values[rows] for feature in features]).T
    return np.log(np.where(x > 0, x, np.nan)) if in_logs else x


def _search(x: Floats, y: Floats) -> list[int]:
    """Add columns until nothing is unexplained, then drop those that are not needed."""
    if len(y) < _FEWEST_ROWS or (y != np.median(y)).sum() < FEWEST_UNUSUAL:
        return []
    chosen = _forward(_standardised(x), _standardised(y[:, None])[:, 0])
    while len(chosen) > 1:
        part = _standardised(x[:, chosen])
        inverse = np.linalg.pinv(part.T @ part, hermitian=True)
        loss = np.square(inverse @ (part.T @ _standardised(y[:, None])[:, 0])) / inverse.diagonal()
        if loss.min() > _UNEXPLAINED and len(chosen) <= _MOST_TERMS:
            break
        del chosen[loss.argmin()]
    return sorted(chosen)


def _forward(x: Floats, y: Floats) -> list[int]:
    """Forward selection by a growing Cholesky factor of x'x. Empty unless it explains y."""
    steps = min(x.shape[1], len(y) // 3, _MOST_STEPS)
    factor, chosen = np.zeros((steps, x.shape[1])), []
    left, products, unexplained = np.square(x).sum(axis=0), y @ x, 1.0
    for step in range(steps):
        gains = np.where(left > 1e-10, np.square(products) / np.maximum(left, 1e-10), 0)
        best = int(gains.argmax())
        if gains[best] == 0 or unexplained < _UNEXPLAINED / 10:
            break
        length = np.sqrt(left[best])
        factor[step] = (x[:, best] @ x - factor[:step, best] @ factor[:step]) / length
        products = products - factor[step] * products[best] / length
        left, unexplained = left - np.square(factor[step]), unexplained - gains[best]
        chosen.append(best)
    return chosen if unexplained < _UNEXPLAINED_IN_SAMPLE else []


def _standardised(x: Floats) -> Floats:
    centred = x - x.mean(axis=0)
    return centred / _lengths(centred)


def _lengths(centred: Floats) -> Floats:
    """Infinite for a constant column, which then counts as zeros. Huge values don't overflow."""
    spans = np.ptp(centred, axis=0)
    return np.where(
        spans > 0, spans * np.linalg.norm(centred / np.where(spans > 0, spans, 1), axis=0), np.inf
    )


def _regress(x: Floats, y: Floats) -> tuple[float, Floats]:
    """1 − R², and the slopes."""
    if len(y) < _FEWEST_ROWS or np.ptp(y) == 0:
        return 1.0, np.zeros(x.shape[1])
    scaled, centred = _standardised(x), y - y.mean()
    slopes = np.linalg.lstsq(scaled, centred)[0]
    unexplained = np.square(centred - scaled @ slopes).sum() / (centred @ centred)
    return float(unexplained), slopes / _lengths(x - x.mean(axis=0))
