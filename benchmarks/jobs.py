"""A workload with its data and folds, ready to run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

import glmnet_bridge as gb
from benchmarks.program import Program
from benchmarks.workloads import ALPHAS, Workload

_LARGE_BYTES = 8_000_000


@dataclass(frozen=True)
class Job:
    """`large` describes the workload's own x, and so outlasts shrinking."""

    name: str
    family: str
    x: Any
    y: Any
    folds: int
    options: dict
    target: float
    large: bool

    @classmethod
    def of(cls, workload: Workload) -> "Job":
        x, y = workload.make()
        large = not sparse.issparse(x) and x.nbytes >= _LARGE_BYTES
        return cls(
            workload.name, workload.family, x, y, workload.folds, workload.options, workload.target, large
        )

    @property
    def alphas(self) -> tuple[float, ...]:
        return ALPHAS if self.folds else (1.0,)

    @cached_property
    def foldid(self) -> np.ndarray:
        return np.random.default_rng(1).permutation(len(self.y)) % self.folds + 1

    def shrunken(self) -> "Job":
        """Tall data stay tall, and wide data wide."""
        n, p = self.x.shape
        rows, width = (600, 25) if n > p else (100, 150)
        kept = np.random.default_rng(1).permutation(n)[:rows]
        return replace(self, x=self.x[kept][:, :width].copy(), y=self.y[kept], folds=min(self.folds, 3))

    def run(self, engine: str = "python", n_jobs: int = 1) -> list[gb.Fit]:
        """The sweep, or the single path. Returns each alpha's fit to all rows."""
        options = {"family": self.family, "engine": engine, **self.options}
        if not self.folds:
            return [gb.glmnet(self.x, self.y, **options)]
        sweep = gb.alpha_sweep(self.x, self.y, self.alphas, foldid=self.foldid, n_jobs=n_jobs, **options)
        return [fit.glmnet_fit for fit in sweep.fits.values()]

    def time(self, program: Program, engine: str = "python", n_jobs: int = 1) -> tuple[float, list[gb.Fit]]:
        fits = self.shrunken().run(engine, n_jobs)

        def run() -> None:
            fits[:] = self.run(engine, n_jobs)

        return program.time(run, threads=n_jobs), fits

    def outcome_columns(self) -> np.ndarray:
        """y as numbers, (n, K); for Cox, the time and the event."""
        columns = (self.y.time, self.y.event) if self.family == "cox" else (self.y,)
        return np.column_stack(columns).astype(float)


def chosen_jobs(program: Program, workloads: Sequence[Workload]) -> Iterator[Job]:
    for workload in workloads:
        if program.wants(workload.name):
            job = Job.of(workload)
            yield job.shrunken() if program.quick else job
