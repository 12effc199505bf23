"""What R was found, what is broken, and the command that mends it."""

from dataclasses import dataclass

from glmnet_bridge.engines.r.engine import engine_info
from glmnet_bridge.engines.r.runtime import PrivateR, Runtime, StartError, SystemR, chosen_runtime


@dataclass(frozen=True)
class Check:
    """One R, after an attempt to start it.

    Attributes
    ----------
    name : which R, and where
    chosen : whether `engine="r"` uses this one
    detail : the versions if it is `ok`, and else what is wrong
    remedy : the command that mends it, if it is not `ok`
    """

    name: str
    chosen: bool
    ok: bool
    detail: str
    remedy: str | None = None

    def __str__(self) -> str:
        role = "used by engine='r'" if self.chosen else "not used"
        state = (
            f"works: {self.detail}" if self.ok else f"unavailable: {self.detail}\n  to mend: {self.remedy}"
        )
        return f"{self.name[0].upper()}{self.name[1:]} ({role})\n  {state}"


@dataclass(frozen=True)
class Diagnosis:
    """The private R and the user's own. `str` gives a report."""

    checks: tuple[Check, ...]

    @property
    def ok(self) -> bool:
        """Whether `engine="r"` works."""
        return any(check.chosen and check.ok for check in self.checks)

    def __str__(self) -> str:
        verdict = (
            "The R engine works." if self.ok else "The R engine can't start. The Python engine needs no R."
        )
        return "\n".join([*map(str, self.checks), verdict])


def diagnose() -> Diagnosis:
    """Try to start the private R and the user's own, and say how each fared."""
    chosen = chosen_runtime()
    return Diagnosis(tuple(_check(r, r == chosen) for r in (PrivateR.default(), SystemR.default())))


def _check(runtime: Runtime, chosen: bool) -> Check:
    try:
        return Check(str(runtime), chosen, True, engine_info(runtime).version)
    except StartError as error:
        return Check(str(runtime), chosen, False, error.fault, error.remedy)
