"""The audit: every check, run on a study's development outcomes and never on its test outcomes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from glmnet_bridge.core.errors import listing
from glmnet_bridge.study.dataset import Dataset
from glmnet_bridge.study.findings import BLOCK, WARN, Audit, Finding
from glmnet_bridge.study.leaks import layout
from glmnet_bridge.study.leaks.identities import identities
from glmnet_bridge.study.leaks.overlap import Overlap, duplicate_rows, structural_overlaps
from glmnet_bridge.study.leaks.signals import Signal, correlation, outcome_signals, ranks
from glmnet_bridge.study.leaks.single_columns import exact_leak, suggestive_pattern
from glmnet_bridge.study.leaks.strength import strong_predictors
from glmnet_bridge.study.predictors import Feature


class Auditor:
    """Runs each check once. Tuning waits only for those that can block it."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def blocking(self, waivers: Mapping[str, str]) -> list[Finding]:
        return [finding for finding in _waived(self._exact, waivers) if finding.blocks]

    def audit(self, waivers: Mapping[str, str]) -> Audit:
        findings = sorted(_waived([*self._exact, *self._warnings], waivers), key=lambda item: item.severity)
        return Audit(tuple(findings), self._data.roles.later, self._data.roles.having("undeclared"))

    @property
    def overlaps(self) -> list[Overlap]:
        return [*self._structural, self._duplicates]

    @cached_property
    def _structural(self) -> list[Overlap]:
        return list(structural_overlaps(self._data))

    @cached_property
    def _duplicates(self) -> Overlap:
        return duplicate_rows(self._data)

    @cached_property
    def _signals(self) -> list[Signal]:
        data = self._data
        observed = data.development[list(data.target.outcome_columns)]
        return outcome_signals(data.outcomes, observed, data.structure.groups)

    @cached_property
    def _exact(self) -> list[Finding]:
        data = self._data
        leaks = [
            leak
            for feature in data.predictors.features
            if (leak := exact_leak(feature, self._signals)) and not self._restates_exposure(feature)
        ]
        return [
            *layout.timing(data.frame, data.roles),
            *layout.declared_identifier(data.roles),
            *leaks,
            *identities(
                [item for item in self._suspects(leaks) if item.name != data.target.exposure], self._signals
            ),
            *(overlap.finding for overlap in self._structural if overlap.finding),
        ]

    @cached_property
    def _warnings(self) -> list[Finding]:
        data, features = self._data, self._suspects(self._exact)
        findings = [
            *(suggestive_pattern(feature, self._signals) for feature in features),
            *strong_predictors(features, data.outcomes, data.folds),
            *(layout.identifier(item, data) for item in self._suspects([]) if item.name != data.roles.id),
            self._duplicates.finding,
            *layout.repeated_entities(data, next(iter(self._signals), None)),
            *layout.time_order(data),
            *self._mostly_missing(),
        ]
        return list(filter(None, findings))

    def _suspects(self, named: Iterable[Finding]) -> list[Feature]:
        """The predictors not yet blocked."""
        skipped = {name for finding in named if finding.severity == BLOCK for name in finding.columns}
        return [feature for feature in self._data.predictors.features if feature.name not in skipped]

    def _restates_exposure(self, feature: Feature) -> bool:
        """Large counts follow their exposure closely, and so follow any transform of it."""
        offset = self._data.outcomes.offset
        if offset is None or feature.levels is not None or feature.gaps().any():
            return False
        return abs(correlation(ranks(feature.values), ranks(offset[:, 0]))) > 1 - 1e-9

    def _mostly_missing(self) -> Iterator[Finding]:
        rows = len(self._data.development)
        if names := tuple(name for name, gaps in self._data.predictors.gaps.items() if 2 * gaps > rows):
            evidence = f"More than half of the values of {listing(names)} are missing, and will be filled in."
            yield Finding("mostly_missing", WARN, names, evidence, "Check why, or remove them from known.")


def _waived(findings: Iterable[Finding], waivers: Mapping[str, str]) -> Iterator[Finding]:
    for finding in findings:
        if finding.severity == BLOCK and all(name in waivers for name in finding.columns):
            finding = replace(
                finding, waiver="; ".join(dict.fromkeys(waivers[name] for name in finding.columns))
            )
        yield finding
