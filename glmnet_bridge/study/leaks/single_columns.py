"""Single columns that give the outcome away."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.study.findings import BLOCK, REMEDY, WARN, Finding
from glmnet_bridge.study.leaks.bands import outcome_bands
from glmnet_bridge.study.leaks.signals import (
    FEWEST_ROWS,
    FEWEST_UNUSUAL,
    Signal,
    correlation,
    is_varied,
    rank_agreement,
)
from glmnet_bridge.study.predictors import Feature

_EXACT = 0.9999
_REVEALING, _REVEALING_IF_ONE_SIDED, _SUGGESTIVE = 0.95, 0.85, 0.5
# What is exact on all rows passes this on a sample, with room for chance.
_SCREEN = 0.5
_RATE_CARD, _RATE_CARD_REPEATS = 0.99, 1 / 3
_FLAG_VALUES, _STATUS_LEVELS = 3, 10


def exact_leak(feature: Feature, signals: Sequence[Signal]) -> Finding | None:
    """The first exact relation between a predictor and some form of the outcome."""
    suspect = [signal for signal in signals if _may_be_exact(feature, signal)]
    for check, signal in product((_monotone, _pattern, _category, _class_flag, outcome_bands), suspect):
        if (finding := check(feature, signal)) and finding.severity == BLOCK:
            return finding
    return None


def suggestive_pattern(feature: Feature, signals: Sequence[Signal]) -> Finding | None:
    """Gaps, zeros or levels that say much about the outcome, short of giving it away."""
    findings = (check(feature, signal) for check, signal in product((_pattern, outcome_bands), signals))
    return next(filter(None, findings), None)


def _may_be_exact(feature: Feature, signal: Signal) -> bool:
    """A quick look at a sample, which lets most columns of a large table off."""
    if feature.levels is not None or signal.is_nominal:
        return True
    values = feature.values[signal.sample]
    order = values.argsort()
    # Gaps and repeated values can reveal the outcome in other ways than by their order.
    return not (np.diff(values[order]) > 0).all() or signal.trend(order) > _SCREEN


def _monotone(feature: Feature, signal: Signal) -> Finding | None:
    if feature.levels is not None:
        return None
    sample = signal.sample[~feature.gaps(signal.sample)]
    if is_varied(signal.values[sample]) and rank_agreement(feature.values[sample], signal, sample) < 0.9:
        return None
    rows = np.flatnonzero(~feature.gaps())
    if not is_varied(signal.values[rows]):
        return None
    if (agreement := rank_agreement(feature.values[rows], signal, rows)) < _EXACT:
        return None
    name = "AUC" if signal.is_binary or signal.is_nominal else "rank correlation"
    evidence = (
        f"{feature.name!r} gives away {signal.name}, as a copy or a transform would "
        f"({name} {agreement:.5f} on {len(rows):,} rows)."
    )
    return Finding("monotone_copy", BLOCK, (feature.name,), evidence, REMEDY)


def _pattern(feature: Feature, signal: Signal) -> Finding | None:
    """Whether being missing, or being zero, reveals the outcome."""
    if not is_varied(signal.values[signal.sample]):
        return None
    marks = {"missingness": ("missing", feature.gaps())}
    if feature.levels is None and (signal.is_binary or signal.is_nominal):
        marks["zero_pattern"] = ("zero", feature.values == 0)
    findings = []
    for check, (word, marked) in marks.items():
        if not FEWEST_UNUSUAL <= marked.sum() <= len(marked) - FEWEST_UNUSUAL:
            continue
        explained, certain = _explained_by(marked, signal), _certain_side(marked, signal)
        # A flag is zero or one by nature, so for a flag only one-sided certainty is more than strength.
        is_flag = word == "zero" and np.nanmin(feature.values[~marked]) == np.nanmax(feature.values[~marked])
        exact = (explained >= _REVEALING and not is_flag) or (
            certain and explained >= _REVEALING_IF_ONE_SIDED
        )
        if exact or explained >= _SUGGESTIVE or (certain and word == "missing"):
            evidence = (
                f"Whether {feature.name!r} is {word} ({marked.sum():,} of {len(marked):,} rows) explains "
                f"{explained:.1%} of {signal.name}"
                + (f", and in {certain:,} rows on one side it never varies." if certain else ".")
            )
            remedy = REMEDY if exact else "Check that it is filled in before the outcome is known."
            findings.append(Finding(check, BLOCK if exact else WARN, (feature.name,), evidence, remedy))
    return min(findings, key=lambda finding: finding.severity, default=None)


def _explained_by(marked: Mask, signal: Signal) -> float:
    if signal.is_nominal:
        return max(
            correlation(marked, (signal.values == label) * 1.0) ** 2 for label in np.unique(signal.values)
        )
    return correlation(marked, signal.values) ** 2


def _certain_side(marked: Mask, signal: Signal) -> int:
    """The size of a side on which a binary outcome is constant, if chance can't account for that."""
    if signal.is_binary:
        for side in (signal.values[marked], signal.values[~marked]):
            if np.ptp(side) == 0 and np.mean(signal.values == side[0]) ** len(side) < 1e-9:
                return len(side)
    return 0


def _category(feature: Feature, signal: Signal) -> Finding | None:
    """Whether the other rows of a row's level give its outcome."""
    if feature.levels is not None:
        codes = feature.values + 1
    else:
        sample = np.unique(feature.values[signal.sample], return_inverse=True)[1]
        if (
            sample.max() > 0.9 * len(sample)
            or _predicted_by_level(sample, signal, signal.sample)[0] < _SCREEN
        ):
            return None
        codes = np.unique(feature.values, return_inverse=True)[1]
    explained, repeated, rows = _predicted_by_level(codes, signal, np.arange(len(codes)))
    # A rate card that was revised on some day fixes the outcome too, though not to the last digit.
    is_card = explained >= _RATE_CARD and repeated >= _RATE_CARD_REPEATS and not signal.is_binary
    if rows < max(FEWEST_ROWS, len(codes) / 2) or not (explained >= _EXACT or is_card):
        return None
    evidence = (
        f"The level of {feature.name!r} fixes {signal.name}: the other rows of a level explain "
        f"{explained:.2%} of it in {rows:,} held-out rows."
    )
    return Finding("category_fixes_outcome", BLOCK, (feature.name,), evidence, REMEDY)


def _class_flag(feature: Feature, signal: Signal) -> Finding | None:
    """Whether a flag or a status fixes one of several classes. Measurements and names may, by nature."""
    most = _FLAG_VALUES if feature.levels is None else _STATUS_LEVELS
    if not signal.is_nominal or len(np.unique(feature.values[signal.sample])) > most:
        return None
    codes = np.unique(feature.values, return_inverse=True)[1]
    sizes = np.bincount(codes)
    for label, name in enumerate(signal.classes):
        is_class = signal.values == label
        # Only levels that are wholly in the class or wholly outside it can fix it.
        if (np.bincount(codes[is_class], minlength=len(sizes)) % sizes).any():
            continue
        alone = Signal(f"whether the class is {name!r}", is_class.astype(float), groups=signal.groups)
        if finding := _category(feature, alone):
            return finding
    return None


def _predicted_by_level(codes: Ints, signal: Signal, rows: Ints) -> tuple[float, float, int]:
    """Leave-one-out R², the share of rows equal to one chosen row of their level, and the rows judged."""
    units, one_unit = rows if signal.groups is None else signal.groups[rows], np.empty(codes.max() + 1)
    one_unit[codes] = units
    shared = np.bincount(codes, units != one_unit[codes])[codes] > 0
    codes, outcome = codes[shared], signal.values[rows][shared]
    if not is_varied(outcome):
        return 0.0, 0.0, 0
    counts, chosen = np.bincount(codes)[codes], np.empty(codes.max() + 1)
    chosen[codes] = outcome
    forms: list[Floats] = [outcome]
    if signal.is_nominal:
        forms = [(outcome == label) * 1.0 for label in np.unique(outcome)]
    error = spread = 0.0
    for form in forms:
        centred = form - form.mean()
        error += np.square(centred - (np.bincount(codes, centred)[codes] - centred) / (counts - 1)).sum()
        spread += float(centred @ centred)
    return 1 - error / spread, float(np.mean(outcome == chosen[codes])), len(codes)
