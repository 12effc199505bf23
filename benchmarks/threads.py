"""Two cores against one, and the R engine against plain R.

Run from the repository's root: python -m benchmarks.threads [--quick] [NAME ...]
"""

from functools import partial

from benchmarks.jobs import Job, chosen_jobs
from benchmarks.plain_r import r_versions, time_plain_r
from benchmarks.program import Program, Table, seconds, target, times
from benchmarks.workloads import TARGETS

_TWO_CORES, _BRIDGE_COST = 1.6, 1.1
# Each takes R more than a second. The other long ones would add minutes and show nothing new.
_R_ROWS = ("3,000 × 200", "100,000 × 100", "200 × 10,000", "multinomial", "cox", "sparse")


def main() -> None:
    program = Program.start(__doc__)
    print(r_versions())
    title = "Python engine"
    table = Table(title, "workload", "one core", "two cores", "faster by", "target")
    for job in chosen_jobs(program.within(title), TARGETS):
        if job.large:
            one, two = program.in_turns(
                *(partial(_seconds, program, job, "python", count) for count in (1, 2))
            )
            goal = target(times(_TWO_CORES), one / two >= _TWO_CORES)
            table.add(job.name, seconds(one), seconds(two), times(one / two), goal)
    title = "R engine"
    columns = ("plain R", "one worker", "cost", "target", "two workers", "faster than plain R by", "target")
    table = Table(title, "workload", *columns)
    workloads = [workload for workload in TARGETS if any(part in workload.name for part in _R_ROWS)]
    for job in chosen_jobs(program.within(title), workloads):
        table.add(job.name, *_r_engine_cells(program, job))


def _seconds(program: Program, job: Job, engine: str, n_jobs: int) -> float:
    return job.time(program, engine, n_jobs)[0]


def _r_engine_cells(program: Program, job: Job) -> list[str]:
    plain = time_plain_r(job, program.runs)[0]
    one, two = (_seconds(program, job, "r", count) for count in (1, 2))
    return [
        seconds(plain),
        seconds(one),
        times(one / plain),
        target(f"≤ {times(_BRIDGE_COST)}", one / plain <= _BRIDGE_COST),
        seconds(two),
        times(plain / two),
        target("> 1×", two < plain),
    ]


if __name__ == "__main__":
    main()
