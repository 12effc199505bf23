"""Columns made by cutting the outcome, such as a flag for large claims, a band, or a capped copy."""

from collections.abc import Iterator

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.study.findings import BLOCK, REMEDY, REMEDY_IF_REAL, WARN, Finding
from glmnet_bridge.study.leaks.signals import FEWEST_ROWS, FEWEST_UNUSUAL, Signal, fractional
from glmnet_bridge.study.predictors import Feature

# Chance would part the outcomes so cleanly once in 2**30 tries at most.
_BITS = 30
# Natural groups, such as species, thin out towards each other. Rows crowd a cut, to this share of a spread.
_ROOM = 0.5
_MOST_CUTS, _MANY_VALUES = 3, 20


def outcome_bands(feature: Feature, signal: Signal) -> Finding | None:
    """Whether the column tells, without one exception, on which side of some value the outcome lies."""
    outcome, sample = signal.values, signal.sample
    if signal.is_binary or signal.is_nominal or len(outcome) < FEWEST_ROWS:
        return None
    if not any(len(_cuts(codes, outcome[sample])) for _, codes in _groupings(feature, sample)):
        return None
    findings = []
    for subject, codes in _groupings(feature, slice(None)):
        cuts = _cuts(codes, outcome)
        for cut in cuts[np.abs(cuts - np.median(outcome)).argsort()[:_MOST_CUTS]]:
            if _is_beyond_chance(codes, outcome, above := outcome >= cut):
                evidence = (
                    f"{subject} tells in every row whether {signal.name} is at least {cut:.6g} "
                    f"({above.sum():,} of {len(above):,} rows)."
                )
                # One firm may top all others, and late rows early ones. Bands overlap nowhere.
                is_band = len(cuts) == codes.max() and np.count_nonzero(np.diff(above)) > 1
                is_exact = is_band and _is_crowded(codes, outcome, above)
                severity, remedy = (BLOCK, REMEDY) if is_exact else (WARN, REMEDY_IF_REAL)
                findings.append(Finding("outcome_bands", severity, (feature.name,), evidence, remedy))
    return min(findings, key=lambda finding: finding.severity, default=None)


def _groupings(feature: Feature, rows: Ints | slice) -> Iterator[tuple[str, Ints]]:
    """The column's values; whether it is missing; whether it holds one number among many, as 0 or a cap."""
    found, codes, counts = np.unique(feature.values[rows], return_inverse=True, return_counts=True)
    if 2 * len(found) <= len(codes):
        yield f"The value of {feature.name!r}", codes
    marks = {"missing": feature.gaps(rows)}
    if feature.levels is None and len(found) >= _MANY_VALUES:
        marks[f"{found[counts.argmax()]:g}"] = codes == counts.argmax()
    for word, marked in marks.items():
        if len(found) > 2 and marked.sum() >= FEWEST_UNUSUAL:
            yield f"Whether {feature.name!r} is {word}", marked.astype(np.intp)


def _cuts(codes: Ints, outcome: Floats) -> Floats:
    """The outcomes at which a group begins that no group below it reaches."""
    low, high = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(low, codes, outcome)
    np.maximum.at(high, codes, outcome)
    order = low.argsort()
    return low[order][1:][np.maximum.accumulate(high[order])[:-1] < low[order][1:]]


def _is_beyond_chance(codes: Ints, outcome: Floats, above: Mask) -> bool:
    """Rows that share an amount may be copies of one unit, so they count once. Counts repeat by nature."""
    from scipy.special import betaln

    if not _is_count(outcome):
        rows = np.unique(outcome, return_index=True)[1]
        codes, above = codes[rows], above[rows]
    # One row of each group could fall anywhere: only the others have to follow it.
    high, low = (side.sum() - len(np.unique(codes[side])) + 1 for side in (above, ~above))
    return bool(-betaln(high, low) / np.log(2) >= _BITS)


def _is_crowded(codes: Ints, outcome: Floats, above: Mask) -> bool:
    """Whether a tenth of one of the two groups at the cut lie close to the other group."""
    nearest = codes[above][outcome[above].argmin()], codes[~above][outcome[~above].argmax()]
    high, low = (np.sort(outcome[codes == code]) for code in nearest)
    upper, lower = (max(FEWEST_UNUSUAL, len(side) // 10) for side in (high, low))
    room = min(high[:upper][-1] - low[-1], high[0] - low[-lower:][0])
    return bool(room <= _ROOM * max(high.std(), low.std()) or (room == 1 and _is_count(outcome)))


def _is_count(outcome: Floats) -> bool:
    return bool(not fractional(outcome).any() and np.ptp(outcome) <= 2 * len(np.unique(outcome)))
