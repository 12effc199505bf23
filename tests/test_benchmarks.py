"""The benchmark's workloads and its comparison with R still run. Nothing here looks at a time."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import sweeps
from benchmarks.jobs import Job
from benchmarks.workloads import REAL, SHAPES, TARGETS

# One for each way in which data reach R and coefficients come back.
NAMES = ["gaussian 2,000 × 20", "multinomial 3,000 × 50", "cox 5,000 × 50", "binomial 10,000 × 1,000, sparse"]


@pytest.mark.parametrize("workload", [*TARGETS, *SHAPES, *REAL], ids=lambda workload: workload.name)
def test_each_workload_can_be_fitted(workload):
    job = Job.of(workload).shrunken()
    fits = replace(job, options=job.options | {"nlambda": 10}).run()
    assert [fit.alpha for fit in fits] == list(job.alphas)
    assert all(np.isfinite(fit.beta).all() and fit.dev_ratio[-1] > 0 for fit in fits)


def test_the_python_engine_is_no_further_from_the_optimum_than_r(needs_r, capsys):
    sweeps.main(["--quick", *NAMES])
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines() if "× |" in line]
    assert [row[0] for row in rows] == NAMES
    # Data garbled on the way to R would give it an error near 1.
    assert all(float(row[6].split()[0]) <= float(row[7].split()[0]) < 0.1 for row in rows)


def test_a_less_accurate_engine_fails_the_benchmark(needs_r, monkeypatch):
    # Only the Python engine's timed run gets these limits, so it alone misses the optimum.
    limited = replace(TARGETS[0], options={"lower_limits": -0.1, "upper_limits": 0.1})
    monkeypatch.setattr(sweeps, "TARGETS", [limited])
    with pytest.raises(SystemExit, match="further from the optimum than R on: gaussian"):
        sweeps.main(["--quick", limited.name])
