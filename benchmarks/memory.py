"""A job's extra peak memory, in a fresh process. Only Linux lets a process reset its peak."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.jobs import Job

_RESET = Path("/proc/self/clear_refs")


def extra_memory(job: Job) -> float | None:
    """The rise of resident memory after a warm-up on shrunken data, results included, as a multiple of x."""
    if not _RESET.exists():
        return None
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_rise, job).result() / job.x.nbytes


def _rise(job: Job) -> int:
    job.shrunken().run()
    with threadpool_limits(1):
        _RESET.write_text("5")
        before = _peak()
        job.run()
        return _peak() - before


def _peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
