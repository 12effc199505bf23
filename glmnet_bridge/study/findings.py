"""What an audit returns."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from glmnet_bridge.core.display import html_summary

BLOCK, WARN = "block", "warn"
REMEDY = "Remove it from known, or waive the finding with a reason if it is truly known at prediction."
REMEDY_IF_REAL = "That may be real. Confirm that it is known at prediction and not derived from the outcome."
CAUTION = (
    "An audit can't show that there is no leakage: many leaks look like ordinary predictors. "
    "Only a correct list of the columns known at prediction keeps those out."
)


@dataclass(frozen=True)
class Finding:
    """
    Attributes
    ----------
    check : the name of the check, as in the manual
    severity : "block" for exact evidence, "warn" otherwise
    waiver : the recorded reason for going on despite a blocking finding
    """

    check: str
    severity: str
    columns: tuple[str, ...]
    evidence: str
    remedy: str
    waiver: str | None = None

    @property
    def message(self) -> str:
        return f"{self.evidence} {self.remedy}"

    @property
    def blocks(self) -> bool:
        return self.severity == BLOCK and self.waiver is None

    def __str__(self) -> str:
        if self.waiver is not None:
            return f"[waived] {self.check}: {self.evidence} Waived because: {self.waiver}"
        return f"[{self.severity}] {self.check}: {self.message}"


@dataclass(frozen=True, repr=False)
class Audit:
    """The result of `Study.audit`: the `findings`, blocking ones first, and the columns that are left out."""

    findings: tuple[Finding, ...]
    later: tuple[str, ...] = ()
    undeclared: tuple[str, ...] = ()

    @property
    def blocked(self) -> bool:
        return any(finding.blocks for finding in self.findings)

    @property
    def table(self) -> pd.DataFrame:
        names = ["severity", "check", "columns", "evidence", "remedy", "waiver"]
        return pd.DataFrame(
            [[getattr(item, name) for name in names] for item in self.findings], columns=names
        )

    @property
    def headline(self) -> str:
        blocking = sum(finding.blocks for finding in self.findings)
        waived = sum(finding.waiver is not None for finding in self.findings)
        counts = f"{blocking} blocking, {waived} waived, {len(self.findings) - blocking - waived} warning(s)"
        return f"Audit: {'tuning is blocked' if blocking else 'nothing blocks tuning'} ({counts})"

    def __repr__(self) -> str:
        parts = [self.headline, *map(str, self.findings), *self._left_out(), CAUTION]
        return "\n".join(textwrap.fill(part, 100, subsequent_indent="    ") for part in parts)

    def _repr_html_(self) -> str:
        return html_summary(self.headline, self.table.dropna(axis=1, how="all"), *self._left_out(), CAUTION)

    def _left_out(self) -> list[str]:
        kinds = {"recorded later": self.later, "not declared": self.undeclared}
        return [f"Left out, {kind}: {', '.join(names)}." for kind, names in kinds.items() if names]
