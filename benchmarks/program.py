"""What the benchmark programs share: their arguments, and the Markdown that they print."""

import argparse
import os
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import glmnet_bridge as gb
from benchmarks import timing

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Program:
    names: Sequence[str]
    quick: bool

    @classmethod
    def start(cls, description: str, arguments: Sequence[str] | None = None) -> "Program":
        """Read the command line, and say what is measured on what."""
        parser = argparse.ArgumentParser(
            description=description, formatter_class=argparse.RawTextHelpFormatter
        )
        parser.add_argument("names", nargs="*", help="a part of a row's name, or a table's title")
        parser.add_argument("--quick", action="store_true", help="check the program on shrunken inputs")
        program = cls(**vars(parser.parse_args(arguments)))
        print(_machine(), "Quick mode: the times mean nothing." if program.quick else timing.RULE, sep="\n")
        # Any compilation happens here, and not in the first row.
        gb.glmnet(np.eye(3), [1, 2, 4], engine="python")
        return program

    @property
    def runs(self) -> int:
        return 1 if self.quick else timing.MOST_RUNS

    def wants(self, name: str) -> bool:
        return not self.names or any(_plain(part) in _plain(name) for part in self.names)

    def within(self, title: str) -> "Program":
        """A name that is a table's title asks for all of its rows."""
        return replace(self, names=()) if _plain(title) in map(_plain, self.names) else self

    def time(self, run: Callable, prepare: Callable | None = None, threads: int = 1) -> float:
        with threadpool_limits(threads):
            return timing.best_time(run, prepare, self.runs)

    def in_turns(self, *timers: Callable[[], float]) -> list[float]:
        return timing.best_in_turns(*timers, rounds=1 if self.quick else timing.ROUNDS)


class Table:
    """Prints each row as it comes, and nothing if none does."""

    def __init__(self, title: str, *columns: str) -> None:
        self._head = f"\n### {title}\n\n{_line(columns)}\n|---|{'--:|' * (len(columns) - 1)}\n"

    def add(self, *cells: str) -> None:
        print(self._head + _line(cells), flush=True)
        self._head = ""


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def times(ratio: float) -> str:
    return f"{ratio:.3g}×"


def target(text: str, met: bool) -> str:
    return text if met else f"{text} **missed**"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _plain(name: str) -> str:
    """So that "2000x20" finds "2,000 × 20"."""
    return re.sub("[ ,]", "", name.lower().replace("×", "x"))


def _machine() -> str:
    # scipy brings a BLAS of its own, which must be loaded to be listed and limited.
    import_module("scipy.linalg")
    kernels = {
        f"{library['internal_api']} {library['version']} ({library.get('architecture', 'unknown')} kernel)"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba", "pandas"))
    return (
        f"glmnet_bridge {gb.__version__}, Python {platform.python_version()}, {packages}.\n"
        f"{model[1] if model else platform.processor()}, {os.cpu_count()} cores, {platform.system()}. "
        f"BLAS: {', '.join(sorted(kernels))}."
    )
