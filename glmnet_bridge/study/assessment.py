"""A model's score on test rows, beside a baseline and with bootstrap intervals."""

import textwrap
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import measures
from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.display import html_summary
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.study.metrics import to_link
from glmnet_bridge.study.target import Outcomes

Interval = tuple[float, float]
RESAMPLES = 1000
# A metric of ranks is sorted again for each resample, so on many rows it gets fewer.
_FEWEST_RESAMPLES, _RANKED_ROWS = 200, 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """The result of `Study.assess`.

    Attributes
    ----------
    metrics, baseline : the test error of the model and of the baseline, by metric
    intervals : 95% bootstrap intervals of `metrics`
    difference_intervals : the same for the model's metric less the baseline's, on the same resamples
    independent : False if the rows had been used before; `reuse` then holds the user's reason
    assessed_at : when the ledger recorded it, in UTC
    recorded : whether this is an earlier result, read back from the ledger
    resampled : "rows" or "groups"
    observed, predicted : for each test row, on the response scale: (n,), or (n, K) for K classes or
        responses. A binomial outcome is 1 for the event. For Cox, `observed` holds start, stop, event
        and stratum, and `predicted` the relative risk.
    weights, exposure : (n,); `exposure` may be None
    has_rows : False, and those four are empty, for new rows that an earlier process assessed
    """

    metrics: dict[str, float]
    baseline: dict[str, float]
    intervals: dict[str, Interval]
    difference_intervals: dict[str, Interval]
    reuse: str | None
    assessed_at: str
    recorded: bool
    model: str
    baseline_name: str
    resampled: str
    notes: tuple[str, ...]
    family: Family
    labels: tuple[Any, ...]
    rows: int
    observed: Floats = field(default_factory=lambda: np.empty(0))
    predicted: Floats = field(default_factory=lambda: np.empty(0))
    weights: Floats = field(default_factory=lambda: np.empty(0))
    exposure: Floats | None = None

    @property
    def independent(self) -> bool:
        return self.reuse is None

    @property
    def has_rows(self) -> bool:
        return len(self.weights) > 0

    @property
    def headline(self) -> str:
        mark = "" if self.independent else f", NOT INDEPENDENT (reused because: {self.reuse})"
        return f"Test error on {self.rows:,} rows{mark}"

    @property
    def table(self) -> pd.DataFrame:
        """A row for each metric. The model's column is named "test", or "test (not independent)"."""
        test = "test" if self.independent else "test (not independent)"
        names = ["metric", test, "low", "high", "baseline", "difference low", "difference high"]
        rows = [
            [name, value, *self.intervals[name], self.baseline[name], *self.difference_intervals[name]]
            for name, value in self.metrics.items()
        ]
        return pd.DataFrame(rows, columns=names)

    def __repr__(self) -> str:
        table = self.table.to_string(index=False, float_format="{:.6g}".format)
        details = (textwrap.fill(line, 100, subsequent_indent="    ") for line in self._details())
        return "\n".join([self.headline, "", table, "", *details])

    def _repr_html_(self) -> str:
        return html_summary(self.headline, self.table, *self._details())

    def _details(self) -> list[str]:
        return [
            f"Model: {self.model}.",
            f"Baseline: {self.baseline_name}. Intervals: 95%, resampling {self.resampled}.",
            *self.notes,
            *([f"This is the result recorded at {self.assessed_at}."] if self.recorded else []),
        ]


def baseline_predictor(development: Outcomes, test: Outcomes, constant: Any) -> Floats:
    """η (1, K, n) on the test rows: the development rows' null model, or the user's constant."""
    family, rows = test.family, len(test.y)
    outputs = test.y.shape[1] if family.multivariate else 1
    if constant is not None:
        eta = to_link("baseline", family, constant, rows, outputs)
    else:
        eta = np.broadcast_to(null_intercept(development)[:, None], (1, outputs, rows))
    return eta if test.offset is None else eta + test.offset.T


def null_intercept(outcomes: Outcomes) -> Floats:
    """The intercepts (K,) of the model that has only the offset besides."""
    family, y, weights, offset, _ = outcomes
    if not family.has_intercept:
        return np.zeros(1)
    mean = np.average(y, axis=0, weights=weights)
    if offset is None:
        return family.link(mean)
    from scipy.optimize import brentq

    likelihood = family.likelihood(y)
    # With every row at the least or at the greatest exposure, the solution would lie at these ends.
    low, high = family.link(mean).item() - offset.max() - 1, family.link(mean).item() - offset.min() + 1
    root = brentq(lambda a: likelihood.loss_and_gradient(a + offset.T[None], weights)[1].sum(), low, high)
    return np.array([root])


def measure(
    outcomes: Outcomes, eta: Floats, names: tuple[str, ...], units: Ints, seed: int
) -> dict[str, Any]:
    """The numbers of an assessment. `eta` is (2, K, n), the model's and then the baseline's.

    `units` are codes from 0: the rows that share one are resampled together.
    """
    family, y, weights = outcomes[:3]
    numbers: dict[str, Any] = {
        key: {} for key in ("metrics", "baseline", "intervals", "difference_intervals")
    }
    with np.errstate(invalid="ignore", divide="ignore"):
        for name in names:
            point = measures.score(family, name, y, eta, weights)
            numbers["metrics"][name], numbers["baseline"][name] = point.tolist()
            model, baseline = _resample(outcomes, eta, name, units, np.random.default_rng(abs(seed))).T
            numbers["intervals"][name] = _interval(model)
            numbers["difference_intervals"][name] = _interval(model - baseline)
    return numbers


def _resample(outcomes: Outcomes, eta: Floats, name: str, units: Ints, rng: np.random.Generator) -> Floats:
    """The metric of both models on each resample: (resamples, 2)."""
    family, y, weights = outcomes[:3]
    count = int(units.max()) + 1
    if count < 2:
        return np.full((1, 2), np.nan)

    def draw() -> Floats:
        return np.bincount(rng.integers(count, size=count), minlength=count).astype(float)

    if name == "rmse" or measures.is_row_mean(family, name):
        losses = measures.row_losses(family, name, y, eta) * weights
        sums = np.array([np.bincount(units, values) for values in (*losses, weights)])
        totals = np.array([sums @ draw() for _ in range(RESAMPLES)])
        means = totals[:, :2] / totals[:, 2:]
        return np.sqrt(means) if name == "rmse" else means
    resamples = int(np.clip(_RANKED_ROWS // len(y), _FEWEST_RESAMPLES, RESAMPLES))
    draws = (weights * draw()[units] for _ in range(resamples))
    if name != "deviance":
        return np.array([measures.score(family, name, y, eta, drawn) for drawn in draws])
    # A row drawn twice is no tie, so Cox's saturated term stays that of the real rows.
    likelihood = family.likelihood(y)
    losses = np.array([likelihood.loss_and_gradient(eta, w)[0] / w.sum() for w in chain([weights], draws)])
    return measures.score(family, name, y, eta, weights) + 2 * (losses[1:] - losses[0])


def _interval(values: Floats) -> Interval:
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [2.5, 97.5]) if len(values) else (np.nan, np.nan)
    return float(low), float(high)
