"""Cox's partial likelihood, with strata, (start, stop] rows and both ways to treat ties.

y has four columns: start (−inf for none), stop, event (0 or 1) and a stratum code.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.families.base import Family, StopRule, bounded_exp, x_log_x
from glmnet_bridge.core.families.risk_sets import RiskSets

START, STOP, EVENT, STRATUM = range(4)


@dataclass(frozen=True)
class Cox(Family):
    ties: str = "breslow"

    name = "cox"
    measures = ("deviance", "C")
    separable = False
    has_intercept = False

    @property
    def stop_rule(self) -> StopRule:
        return StopRule(4, 0.0, 100.0)

    @property
    def link_name(self) -> str:
        return "log"

    @property
    def exact_curvature(self) -> bool:
        return False

    def mean(self, eta: Floats) -> Floats:
        return bounded_exp(eta)

    def likelihood(self, y: Floats) -> "PartialLikelihood":
        return PartialLikelihood(y, self.ties)


class _Terms(NamedTuple):
    """Per row: `risk` = w·exp(η). Per event: its weight, Efron's fraction and its denominator."""

    centred_eta: Floats
    risk: Floats
    share: Floats
    fraction: Floats | None
    denominator: Floats


class PartialLikelihood:
    """loss = Σ over events of [share · log(denominator) − w·η]."""

    def __init__(self, y: Floats, ties: str) -> None:
        self.sets = RiskSets(y[:, START], y[:, STOP], y[:, EVENT] > 0, y[:, STRATUM])
        self._event = np.ascontiguousarray(y[:, EVENT])
        self._efron = ties == "efron" and self.sets.has_ties

    def deviance(self, eta: Floats, weights: Floats) -> Floats:
        terms = self._terms(eta, weights)
        tied_weight = self.sets.tie_sums(np.atleast_2d(weights)[:, self.sets.events])
        if terms.fraction is None:
            saturated = x_log_x(tied_weight).sum(axis=-1)
        else:
            # At saturation only the tied events are at risk, and equally so.
            remaining = tied_weight[:, self.sets.tie] * (1 - terms.fraction)
            saturated = np.vecdot(terms.share, np.log(np.where(terms.share > 0, remaining, 1.0)))
        return 2 * (self._loss(terms, weights) - saturated)

    def loss_and_gradient(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        loss, expected = self._loss_and_expected(eta, weights)
        return loss, (expected - weights * self._event)[:, None]

    def curvature(self, eta: Floats, weights: Floats) -> Floats:
        return self.expansion(eta, weights)[2]

    def expansion(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The curvature is a diagonal that bounds the second derivative from above."""
        loss, expected = self._loss_and_expected(eta, weights)
        return loss, (expected - weights * self._event)[:, None], np.maximum(expected, 0)[:, None, None]

    def hessian_product(self, eta: Floats, weights: Floats, directions: Floats) -> Floats:
        """One model's whole second derivative times each of `directions` (count, n)."""
        terms = self._terms(eta, weights)
        hazard = terms.share / terms.denominator
        average = self._to_events(terms.risk * directions, terms.fraction) / terms.denominator
        return terms.risk * (
            self._to_rows(terms, hazard) * directions - self._to_rows(terms, hazard * average)
        )

    def hazard_steps(self, eta: Floats, weights: Floats) -> Floats:
        """The baseline (η = 0) cumulative hazard's step at each event time: (models, event times)."""
        terms = self._terms(eta, weights)
        shift = (eta[:, 0] - terms.centred_eta)[:, :1]
        return self.sets.tie_sums(terms.share / terms.denominator) * np.exp(-shift)

    def _terms(self, eta: Floats, weights: Floats) -> _Terms:
        sets, weights = self.sets, np.atleast_2d(weights)
        centred = eta[:, 0] - (np.vecdot(eta[:, 0], weights) / weights.sum(axis=-1))[:, None]
        risk = bounded_exp(centred)
        risk *= weights
        share, fraction = weights.take(sets.events, axis=-1), None
        if self._efron:
            counts = (share > 0).astype(float)
            tied = np.maximum(sets.tie_sums(counts), 1)[:, sets.tie]
            before = counts.cumsum(axis=-1) - counts
            fraction = counts * (before - before[:, sets.tie_starts[sets.tie]]) / tied
            share = counts * sets.tie_sums(share)[:, sets.tie] / tied
        # An event without weight may have nobody at risk.
        denominator = np.maximum(self._to_events(risk, fraction), 1e-150)
        return _Terms(centred, risk, share, fraction, denominator)

    def _loss_and_expected(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Also each row's expected number of events."""
        terms = self._terms(eta, weights)
        return self._loss(terms, weights), terms.risk * self._to_rows(terms, terms.share / terms.denominator)

    def _loss(self, terms: _Terms, weights: Floats) -> Floats:
        events = np.vecdot(terms.centred_eta, weights * self._event)
        return np.vecdot(terms.share, np.log(terms.denominator)) - events

    def _to_events(self, values: Floats, fraction: Floats | None) -> Floats:
        """For each event, the sum of `values` over the rows at risk, less Efron's fraction of its ties."""
        sums = self.sets.sum_over_rows(values)
        if fraction is not None:
            sums -= fraction * self.sets.tie_sums(values[:, self.sets.events])[:, self.sets.tie]
        return sums

    def _to_rows(self, terms: _Terms, values: Floats) -> Floats:
        """The transpose of `_to_events`."""
        sums = self.sets.sum_over_events(values)
        if terms.fraction is not None:
            sums[:, self.sets.events] -= self.sets.tie_sums(terms.fraction * values)[:, self.sets.tie]
        return sums
