"""The Python engine beside R's own cv.glmnet loop: time, accuracy and memory, on one thread.

Run from the repository's root: python -m benchmarks.sweeps [--quick] [NAME ...]
It fails if the Python engine ends further from the optimum than R does.
"""

import sys
from collections.abc import Sequence
from statistics import geometric_mean

from benchmarks.accuracy import errors, tight_fits
from benchmarks.jobs import Job, chosen_jobs
from benchmarks.memory import extra_memory
from benchmarks.plain_r import r_versions, time_plain_r
from benchmarks.program import Program, Table, seconds, target, times
from benchmarks.workloads import REAL, SHAPES, TARGETS

_MEAN_TARGET = 10
_COLUMNS = (
    "workload",
    "folds",
    "Python",
    "R",
    "faster by",
    "target",
    "Python's error",
    "R's error",
    "memory",
)
_LEGEND = """
An error is the largest, over the alphas and lambdas of the fit to all rows, of a standardised coefficient, as
a share of the largest one. Where the lasso has many optima, its objective is judged instead. Memory is the
Python engine's extra peak, as a multiple of x."""


def main(arguments: Sequence[str] | None = None) -> None:
    program, further = Program.start(__doc__, arguments), []
    print(r_versions())
    for title, workloads in (("Targets", TARGETS), ("Other shapes", SHAPES), ("Real data", REAL)):
        table, ratios = Table(title, *_COLUMNS), []
        for job in chosen_jobs(program.within(title), workloads):
            ratio, is_further = _measure(program, job, table)
            ratios.append(ratio)
            further += [job.name] * is_further
        if workloads is TARGETS and len(ratios) == len(TARGETS):
            mean = geometric_mean(ratios)
            goal = target(times(_MEAN_TARGET), mean >= _MEAN_TARGET)
            table.add("**geometric mean**", "", "", "", times(mean), goal, "", "", "")
    print(_LEGEND)
    if further:
        sys.exit(f"The Python engine is further from the optimum than R on: {'; '.join(further)}.")


def _measure(program: Program, job: Job, table: Table) -> tuple[float, bool]:
    """Add the job's row. Return the speed-up, and whether the Python engine is the less accurate."""
    ours, fits = job.time(program)
    theirs, solutions = time_plain_r(job, program.runs)
    our_error, their_error = errors(
        tight_fits(job), [(fit.lambdas, fit.path.coefs) for fit in fits], solutions
    )
    ratio, is_further = theirs / ours, our_error.exceed(their_error)
    memory = extra_memory(job) if job.large else None
    table.add(
        job.name if "×" in job.name else "{} ({} {:,} × {:,})".format(job.name, job.family, *job.x.shape),
        str(job.folds or ""),
        seconds(ours),
        seconds(theirs),
        times(ratio),
        target(times(job.target), ratio >= job.target),
        target(str(our_error), not is_further),
        str(their_error),
        "" if memory is None else times(memory),
    )
    return ratio, is_further


if __name__ == "__main__":
    main()
