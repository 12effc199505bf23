"""Which R the worker embeds: the private one that `install-r` builds, or the user's own."""

import importlib.util
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from glmnet_bridge.core import checks
from glmnet_bridge.core.errors import EngineUnavailableError

CHOICE_VARIABLE = "GLMNET_BRIDGE_R"
FOLDER_VARIABLE = "GLMNET_BRIDGE_R_DIR"
INSTALL_COMMAND = "glmnet-bridge install-r"
# glmnet's solvers hardly use BLAS. One thread keeps results the same for any n_jobs.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class PrivateR:
    """A conda-forge environment with its own Python, rpy2, R and glmnet."""

    folder: Path

    @classmethod
    def default(cls) -> "PrivateR":
        folder = os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_path("glmnet_bridge") / "r"
        return cls(Path(folder).expanduser().absolute())

    def __str__(self) -> str:
        return f"the private R in {self.folder}"

    @property
    def prefix(self) -> Path:
        return self.folder / "environment"

    @property
    def receipt(self) -> Path:
        """Written last, so an installation that was cut short has none."""
        return self.folder / "installed.txt"

    @property
    def command(self) -> list[str]:
        return [str(self.prefix / ("python.exe" if os.name == "nt" else "bin/python")), "-I"]

    def environment(self) -> dict[str, str]:
        """The user's variables, less those that would bring in another R's libraries."""
        foreign = ("R_", "RPY2_", "LD_LIBRARY_PATH")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        home, programs = (
            self.prefix / "lib" / "R",
            self.prefix / ("Library/bin" if os.name == "nt" else "bin"),
        )
        return {
            **kept,
            **_ONE_THREAD,
            "PATH": os.pathsep.join([str(programs), kept.get("PATH", os.defpath)]),
            "R_HOME": str(home),
            "R_LIBS_USER": str(home / "library"),
            "R_ENVIRON_USER": os.devnull,
            "R_PROFILE_USER": os.devnull,
        }

    def missing(self) -> tuple[str, str] | None:
        """What is plainly absent, and the command that brings it."""
        if os.access(self.receipt, os.R_OK) and (self.prefix / "lib/R/library/glmnet/DESCRIPTION").exists():
            return None
        return "it is not installed", INSTALL_COMMAND

    def remedy(self, stage: str) -> str:
        return INSTALL_COMMAND


@dataclass(frozen=True)
class SystemR:
    """The R that `R_HOME` or `PATH` names, embedded by the rpy2 of this Python."""

    location: str | None

    @classmethod
    def default(cls) -> "SystemR":
        return cls(os.environ.get("R_HOME") or shutil.which("R"))

    def __str__(self) -> str:
        return f"your own R in {self.location}" if self.location else "your own R"

    @property
    def command(self) -> list[str]:
        return [sys.executable, "-P"]

    def environment(self) -> dict[str, str]:
        return {**os.environ, **_ONE_THREAD}

    def missing(self) -> tuple[str, str] | None:
        if self.location is None:
            return "there is no R on PATH, and R_HOME is not set", INSTALL_COMMAND
        if not Path(self.location).exists():
            return "R_HOME names a folder that does not exist", "unset R_HOME"
        if importlib.util.find_spec("rpy2") is None:
            return "this Python has no rpy2", 'pip install "rpy2-rinterface>=3.6.2,<3.6.6"'
        return None

    def remedy(self, stage: str) -> str:
        """The command that mends a failure to load "rpy2" or "glmnet"."""
        if stage == "glmnet":
            return """Rscript -e 'install.packages("glmnet")'"""
        # rpy2 is compiled against one R, so a cached build for another must not be reused.
        return 'pip install --force-reinstall --no-cache-dir "rpy2-rinterface>=3.6.2,<3.6.6"'


Runtime = PrivateR | SystemR


def chosen_runtime() -> Runtime:
    """The R that GLMNET_BRIDGE_R names; else the private one, unless only the user's own is there."""
    private, system = PrivateR.default(), SystemR.default()
    if choice := os.environ.get(CHOICE_VARIABLE):
        choice = checks.one_of(f"The environment variable {CHOICE_VARIABLE}", choice, ("private", "system"))
        return private if choice == "private" else system
    return system if private.missing() and not system.missing() else private


class StartError(EngineUnavailableError):
    """An R can't be started: why, and the command that mends it."""

    def __init__(self, runtime: Runtime, fault: str, remedy: str) -> None:
        super().__init__(runtime, fault, remedy)
        self.runtime, self.fault, self.remedy = runtime, fault, remedy

    def __str__(self) -> str:
        return (
            f"The R engine can't use {self.runtime}: {self.fault.rstrip('.')}. "
            f"Run `{self.remedy}`, or use engine='python', which needs no R."
        )


def script(name: str) -> Path:
    """A file of r_scripts, which a wheel holds inside the package and a checkout beside it."""
    package = Path(__file__).resolve().parents[2]
    shipped = package / "r_scripts" / name
    return shipped if shipped.exists() else package.parent / "r_scripts" / name
