"""Warm workers, lent to one caller at a time. Each ends when its parent does, however that happens."""

import atexit
import os
import queue
import signal
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from glmnet_bridge.core.progress import progress
from glmnet_bridge.engines.r.process import Worker
from glmnet_bridge.engines.r.runtime import Runtime

# Adding to and taking from these is atomic, so there is no lock for a fork to inherit.
_idle: defaultdict[Runtime, deque[Worker]] = defaultdict(deque)
_running: set[Worker] = set()
# Kept, because collecting a process object that is not ours would warn.
_inherited: list[Worker] = []


@contextmanager
def borrow(runtime: Runtime) -> Iterator[Worker]:
    """Lend a worker. After any exception, such as Ctrl-C, it may be in mid-fit, so it is stopped."""
    worker = _take(runtime)
    try:
        yield worker
    except BaseException:
        _stop(worker)
        raise
    _idle[runtime].append(worker)


def call_each(
    runtime: Runtime, function: str, arguments: Sequence[dict[str, Any]], n_jobs: int
) -> list[dict[str, Any]]:
    """Call an R function on each argument, on up to `n_jobs` workers, and return the answers in order."""
    if hasattr(signal, "siginterrupt"):
        # Importing polars turns this off, and Ctrl-C would then wait for R's answer.
        signal.siginterrupt(signal.SIGINT, True)
    count, answers = min(n_jobs, len(arguments)), []
    free: queue.SimpleQueue[Worker] = queue.SimpleQueue()

    def call(argument: dict[str, Any]) -> dict[str, Any]:
        worker = free.get()
        try:
            return worker.call(function, argument)
        finally:
            free.put(worker)

    # The workers stop before the threads are joined, or Ctrl-C would wait for the fits.
    with ThreadPoolExecutor(count) as threads, ExitStack() as stack:
        for _ in range(count):
            free.put(stack.enter_context(borrow(runtime)))
        report = stack.enter_context(progress("Fitting in R", len(arguments)))
        for answer in (threads.map if count > 1 else map)(call, arguments):
            answers.append(answer)
            report(len(answers))
    return answers


@atexit.register
def stop_idle_workers() -> None:
    for workers in list(_idle.values()):
        with suppress(IndexError):
            while True:
                _stop(workers.pop())


def _take(runtime: Runtime) -> Worker:
    with suppress(IndexError):
        while not (worker := _idle[runtime].pop()).is_alive():
            _stop(worker)
        return worker
    worker = Worker(runtime)
    _running.add(worker)
    return worker


def _stop(worker: Worker) -> None:
    worker.stop()
    _running.discard(worker)


def _forget_parents_workers() -> None:
    for worker in _running:
        worker.disown()
    _inherited.extend(_running)
    _running.clear()
    _idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_workers)
